import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { NodeClaim, NodePool, NodeTemplate } from '../../dist/crds/index.js';
import { LocalCloud, localCatalog } from '../../dist/operator/cloud/local/index.js';
import { addControllers } from '../../dist/operator/controllers/index.js';
import { startSandbox } from '../../dist/operator/sandbox/index.js';
import { connect, Node, Operator, Pod } from '../../dist/operator/sdk/index.js';
import { now, only, pendingPod, pool, template } from '../support/objects/index.js';
import { random } from '../support/workloads/random.js';
import { printTable, verdict } from './measure.js';
import { Cluster, plan } from './product.js';

const requirements = [only('node.kubernetes.io/instance-type', 'general.medium')];
const silent = { debug() {}, info() {}, warn() {}, error() {}, child: () => silent };

/** Cuts each of 100 nodes' 3.9 CPUs into two to five pods. */
function exactPods() {
  const { int } = random(5);
  return Array.from({ length: 100 }, (_, node) => {
    const cuts = [...new Set([0, 39, ...Array.from({ length: int(1, 4) }, () => int(3, 36))])].sort(
      (a, b) => a - b,
    );
    return cuts
      .slice(1)
      .map((cut, index) =>
        pendingPod(`p${node}x${index}`, { cpu: `${(cut - cuts[index]) * 100}m`, memory: '64Mi' }),
      );
  }).flat();
}

async function until(check) {
  for (let tries = 0; !(await check()); tries++) {
    if (tries > 600) throw new Error('The sandbox did not get there in five minutes');
    await sleep(500);
  }
}

/** The pool is limited to the nodes of the first plan, so that what the scheduler strands stays pending. */
async function stranded(pods, nodes, steer) {
  const dir = mkdtempSync(join(tmpdir(), 'poolwright-bench-'));
  const { client, kubeconfig, stop } = await startSandbox({ dir });
  const operator = new Operator({ name: 'poolwright', client: await connect({ kubeconfig }), log: silent });
  const stopping = new AbortController();
  let running;
  try {
    await client.create(NodeTemplate, template());
    await client.create(
      NodePool,
      pool('general', { requirements, limits: { nodes }, consolidation: { policy: 'Never' } }),
    );
    for (const { metadata, spec } of pods)
      await client.create(Pod, { metadata: { name: metadata.name, namespace: 'default' }, spec });
    await until(async () => (await client.list(Pod)).every(({ status }) => status.conditions?.length));
    addControllers(operator, {
      cloud: new LocalCloud({ client: operator.client }),
      namespace: 'poolwright',
      steer,
    });
    running = operator.run(stopping.signal);
    const isOpen = ({ metadata }) => metadata.annotations?.['poolwright.dev/opened-at'];
    await until(
      async () =>
        (await client.list(Node)).filter(isOpen).length === (await client.list(NodeClaim)).length &&
        (await client.list(Node)).length > 0,
    );
    const pending = async () => (await client.list(Pod)).filter(({ spec }) => !spec.nodeName).length;
    let [before, after] = [Infinity, await pending()];
    while (after < before) [before, after] = [after, await sleep(12_000).then(pending)];
    return after;
  } finally {
    stopping.abort();
    await running;
    operator.client.close();
    await stop();
    rmSync(dir, { recursive: true });
  }
}

export async function steering() {
  const pods = exactPods();
  const nodes = plan({
    cluster: Cluster.of([template(), pool('general', { requirements }), ...pods]),
    catalog: localCatalog,
    now,
  }).launch.length;
  const [steered, unsteered] = [await stranded(pods, nodes, true), await stranded(pods, nodes, false)];
  const share = (count) => `${count} (${((100 * count) / pods.length).toFixed(1)}%)`;
  printTable('Pods left pending after tightly packed nodes open, on the real scheduler', [
    {
      nodes,
      pods: pods.length,
      steered: share(steered),
      'not steered': share(unsteered),
      target: `1% ${verdict(steered <= pods.length / 100)}`,
    },
  ]);
}
