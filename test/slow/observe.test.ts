// The real command, under the account that the chart gives an observer.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { stringify } from 'yaml';
import { NodeClaim, NodePool, NodeTemplate, recordNames } from '../../crds/index.js';
import { localCatalog } from '../../operator/cloud/local/index.js';
import { catalogKey } from '../../operator/controllers/index.js';
import { installResources } from '../../operator/sandbox/index.js';
import { freePort } from '../../operator/sandbox/ports.js';
import {
  type Client,
  ConfigMap,
  connect,
  Namespace,
  Node,
  PersistentVolumeClaim,
  Pod,
  StorageClass,
} from '../../operator/sdk/index.js';
import { installAccount, renderChart } from '../support/chart.js';
import { runCli, startCli, useFolders } from '../support/cli.js';
import { useControlPlane } from '../support/control-plane.js';
import { samplesOf, valueOf } from '../support/monitoring.js';
import { defaultStorageClass, volumeClaimSpec } from '../support/objects/stories.js';
import { conditionOf, patience, until } from '../support/operator.js';
import { pool, template } from '../support/objects/index.js';

describe('observing, and a pod selector', function () {
  this.timeout(patience);
  let client: Client;
  let account: string;
  let running: ReturnType<typeof startCli> | undefined;
  afterEach(async function () {
    const ended = await running?.stop('SIGKILL');
    if (this.currentTest?.state === 'failed') console.error(ended?.stderr.slice(-3000));
  });
  after(() => client?.close());
  const plane = useControlPlane({ audit: true });
  const folder = useFolders();

  const start = (args: string[], KUBECONFIG = account) => (running = startCli(args, { env: { KUBECONFIG } }));
  const logged = (wanted: string) =>
    running.output.stderr
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line))
      .filter(({ msg, reason }) => msg === wanted || reason === wanted);
  const createPod = (name: string, team: string, cpu: string, spec = {}) =>
    client.create(Pod, {
      metadata: { name, namespace: 'default', labels: { team } },
      spec: { containers: [{ name: 'app', image: 'app', resources: { requests: { cpu } } }], ...spec },
    });
  const writesOfAccount = async () => (await plane().writes()).filter(({ user }) => user === 'poolwright');

  before(async function () {
    this.timeout(15 * 60_000); // The first run on a machine installs Helm.
    client = await connect({ kubeconfig: plane().kubeconfig });
    await client.create(Namespace, { metadata: { name: 'poolwright' } });
    account = await installAccount({ client, controlPlane: plane() }, { cloud: undefined, observe: true });
    await client.create(Node, { metadata: { name: 'theirs' }, spec: { unschedulable: true } });
    await client.create(StorageClass, defaultStorageClass);
    await client.create(PersistentVolumeClaim, {
      metadata: { name: 'data', namespace: 'default' },
      spec: { ...volumeClaimSpec, storageClassName: 'gp3' },
    });
    // A pod is refused until its namespace has an account.
    await until(() => createPod('web', 'web', '1'));
    await createPod('giant', 'web', '900');
    await createPod('report', 'data', '1');
    await createPod('giant-report', 'data', '900');
    const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }];
    await createPod('pinned', 'data', '1', { nodeName: 'theirs', volumes });
    await until(async () =>
      (await client.list(Pod)).every((pod) => pod.spec.nodeName || conditionOf(pod, 'PodScheduled')),
    );
  });

  it('names the next step for a bad selector, for flags that do not go together, and for no pools', async () => {
    const cases = [
      [['--observe', '--pod-selector', 'team:web'], /--pod-selector: "team:web" is not a label selector/],
      [['--cloud', 'local', '--pod-selector', ''], /--pod-selector is empty/],
      [['--cloud', 'local', '--pools', 'examples/pools'], /--pools is for --observe/],
      [[], /required option '--cloud/],
      [['--observe'], /lacks the CRD for NodeTemplate\. Give --pools/],
    ] as const;
    await Promise.all(
      cases.map(async ([args, message]) => {
        const { code, stderr } = await runCli(['run', ...args], { env: { KUBECONFIG: account } });
        assert.notEqual(code, 0);
        assert.match(stderr, message);
      }),
    );
  });

  it('tells of launches, refusals and the pinned pod with no CRD and no namespace, and writes nothing', async () => {
    const port = await freePort();
    const pools = folder({ 'pools.yaml': [template(), pool()].map((it) => stringify(it)).join('---\n') });
    const flags = ['--pools', pools, '--pod-selector=team=web', '-n', 'absent', `--metrics-port=${port}`];
    start(['run', '--observe', '--cloud=local', ...flags]);
    await until(() => logged('The totals changed').length > 0);
    const [launch] = logged('Would launch a node');
    const offerings = localCatalog.instanceTypes.find(({ name }) => name === launch.instanceType).offerings;
    const { price } = offerings.find(
      (it) => it.zone === launch.zone && it.capacityType === launch.capacityType,
    );
    assert.deepEqual([launch.pool, launch.pods, launch.price], ['general', ['default/web'], price]);

    const page = await (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
    const value = (name: string, labels = {}) => valueOf(page, `poolwright_observed_${name}`, labels);
    const offering = { instance_type: launch.instanceType, zone: launch.zone };
    assert.deepEqual(
      [
        value('pending_launches', offering),
        value('launches_total', offering),
        value('launch_hourly_cost', { pool: 'general' }),
        value('unschedulable_pods'),
        value('warnings', { reason: 'PinnedPodWaitsForVolume' }),
      ],
      [1, 1, price, 1, 1],
    );
    const manual = readFileSync('docs/observe.md', 'utf8');
    for (const [, name] of page.matchAll(/^# TYPE (poolwright_\w+)/gm))
      assert.ok(manual.includes(name), name);
    const requests = samplesOf(page).filter(({ name }) => name === 'rest_client_requests_total');
    assert.deepEqual([...new Set(requests.map(({ labels }) => labels.method))], ['GET']);

    await client.patch(
      Pod,
      { metadata: { name: 'web', namespace: 'default' } },
      { metadata: { labels: { team: 'none' } } },
    );
    await until(() => logged('The totals changed').at(-1).launches === 0);
    assert.equal((await running.stop()).code, 0);
    assert.deepEqual(
      [
        logged('Would launch a node').length,
        logged('DefaultCatalog').length,
        logged('No pool could serve a pod').map(({ pod }) => pod),
        logged('PinnedPodWaitsForVolume').map(({ object }) => object),
      ],
      [1, 1, ['default/giant'], ['Pod default/pinned']],
    );
    assert.deepEqual(await writesOfAccount(), []);
  });

  it("uses the cluster's pools and catalog with the chart's arguments, and leaves them untouched", async () => {
    await installResources(client);
    await client.create(NodeTemplate, template());
    await client.create(NodePool, pool('installed'));
    const catalog = {
      ...localCatalog,
      instanceTypes: [{ ...localCatalog.instanceTypes[0], name: 'recorded' }],
    };
    await client.create(ConfigMap, {
      metadata: { name: recordNames.catalog, namespace: 'poolwright' },
      binaryData: { [catalogKey]: gzipSync(JSON.stringify(catalog)).toString('base64') },
    });
    const objects = await renderChart({ cloud: undefined, observe: true, podSelector: 'team in (data)' });
    const [{ args }] = objects.find(({ kind }) => kind === 'Deployment').spec.template.spec.containers;
    start(args.filter((arg) => !/^--(bind-address|\w+-port)=/.test(arg)));
    await until(() => logged('The totals changed').length > 0);
    assert.equal((await running.stop()).code, 0);
    assert.deepEqual(
      logged('Would launch a node').map((it) => [it.pool, it.instanceType, it.pods]),
      [['installed', 'recorded', ['default/report']]],
    );
    assert.doesNotMatch(running.output.stderr, /may not read|forbidden|DefaultCatalog/);
    assert.deepEqual(await writesOfAccount(), []);
  });

  it('would have shown a refused write in the audit log', async () => {
    const observer = await connect({ kubeconfig: account });
    await assert.rejects(observer.delete(Node, 'theirs'), { code: 403 }).finally(() => observer.close());
    await until(async () =>
      assert.deepEqual(
        (await writesOfAccount()).map(({ code }) => code),
        [403],
      ),
    );
  });

  it('has the operator launch for the selected pods alone, and count no other as waiting', async () => {
    const port = await freePort();
    start(['run', '--cloud=local', '--pod-selector=team=data', `--metrics-port=${port}`], plane().kubeconfig);
    await until(() => logged('Launching a node').length > 0);
    assert.deepEqual(
      (await client.list(NodeClaim)).map(({ spec }) => spec.pods),
      [['default/report']],
    );
    const page = await (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
    assert.deepEqual(
      [valueOf(page, 'poolwright_waiting_pods'), valueOf(page, 'poolwright_unschedulable_pods')],
      [1, 1],
    );
    assert.equal((await running.stop()).code, 0);
  });
});
