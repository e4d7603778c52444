// The stand-in that the benchmark at Kubernetes' limits runs on, held against the real API server.
import assert from 'node:assert/strict';
import { ConfigMap, connect, Namespace, Operator } from '../../operator/sdk/index.js';
import { ApiServer } from '../bench/limits/api-server.js';
import { useFolders } from '../support/cli.js';
import { eventually, useControlPlane } from '../support/control-plane.js';

const namespace = 'trial';
const named = (name, metadata = {}) => ({ metadata: { name, namespace, ...metadata } });
const gistOf = (object) =>
  object && [object.metadata.name, object.data, object.metadata.deletionTimestamp !== undefined];

/** Makes each kind of request that the operator does. Gives the answers, and what a watch saw meanwhile. */
async function transcriptOf(kubeconfig) {
  const [client, watching] = [await connect({ kubeconfig }), await connect({ kubeconfig })];
  const watcher = new Operator({ name: 'watcher', client: watching });
  const selection = { namespace, labelSelector: 'seen' };
  const changes = [];
  watcher.cache(ConfigMap, selection).onChange((before, after) => changes.push([before, after].map(gistOf)));
  const stop = new AbortController();
  const running = watcher.run(stop.signal);
  const answers = [];
  const note = async (request) =>
    answers.push(await request.then(gistOf, ({ code, reason }) => [code, reason]));
  try {
    await watcher.ready;
    await client.create(Namespace, { metadata: { name: namespace } });
    const labels = { seen: 'yes' };
    const first = await client.create(ConfigMap, { ...named('b', { labels }), data: { x: '1', y: '2' } });
    const lock = { resourceVersion: first.metadata.resourceVersion };
    await note(client.create(ConfigMap, named('b')));
    await note(client.patch(ConfigMap, named('b'), { data: { x: '1' } }, lock));
    await note(client.patch(ConfigMap, named('b'), { data: { x: null, z: '3' } }, lock));
    await note(client.patch(ConfigMap, named('b'), { data: { z: '4' } }, lock));
    await note(client.patch(ConfigMap, named('absent'), { data: {} }));
    await note(client.get(ConfigMap, 'b', 'default'));
    await client.create(ConfigMap, named('unseen'));
    await client.create(ConfigMap, named('a', { labels, finalizers: ['example.com/hold'] }));

    const page = (query) =>
      client.request({
        path: `/api/v1/namespaces/${namespace}/configmaps`,
        query: { limit: 1, labelSelector: 'seen', ...query },
      });
    const { items, metadata } = await page();
    await client.delete(ConfigMap, named('b'));
    answers.push(items.map(gistOf), (await page({ continue: metadata.continue })).items.map(gistOf));

    await client.delete(ConfigMap, named('a'));
    await note(client.get(ConfigMap, 'a', namespace));
    await client.patch(ConfigMap, named('a'), { metadata: { finalizers: null } });
    await note(client.get(ConfigMap, 'a', namespace));
    await eventually(() => assert.equal(changes.length, 6));
    return { answers, changes };
  } finally {
    stop.abort();
    await running;
    for (const each of [client, watching]) each.close();
  }
}

describe("the benchmark's stand-in for the API server", () => {
  const plane = useControlPlane({ scheduler: false, controllerManager: false });
  const folder = useFolders();

  it('answers and notifies as the real one does', async () => {
    const { kubeconfig, close } = await new ApiServer([ConfigMap, Namespace]).listen(folder());
    try {
      assert.deepEqual(await transcriptOf(kubeconfig), await transcriptOf(plane().kubeconfig));
    } finally {
      close();
    }
  });
});
