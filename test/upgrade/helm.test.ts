// From the released commit to this one and back, with Helm, in the middle of a roll. The release is built from the
// repository's history. As no container runs, each Deployment's arguments are run as a process of that build.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { labels, NodeClaim, NodePool, NodeTemplate } from '../../crds/index.js';
import { LocalMachine } from '../../operator/cloud/local/index.js';
import {
  connect,
  Deployment,
  Namespace,
  Node,
  Operator,
  Pod,
  PodDisruptionBudget,
} from '../../operator/sdk/index.js';
import { kubeconfigOfAccount } from '../../operator/testing/account.js';
import { chart } from '../support/chart.js';
import { bin, startCli, useFolders } from '../support/cli.js';
import { useControlPlane } from '../support/control-plane.js';
import { onlyType, storyPool, storyTemplate, workload } from '../support/objects/stories.js';
import { conditionOf, nameOf, patience, until } from '../support/operator.js';
import { runProgram } from '../support/programs.js';

const released = '986650e';
const namespace = 'poolwright';
const size = 8;

describe(`an upgrade from ${released}`, function () {
  this.timeout(2 * patience);
  const stopWatching = new AbortController();
  const processes: ReturnType<typeof startCli>[] = [];
  const logs: { stderr: string }[] = [];
  const everClaimed = new Set<string>();
  let fewestReady = size;
  let client, watching, old, firstNodes;

  const stopAll = () => Promise.all(processes.splice(0).map((it) => it.stop()));
  // Declared first, so that the processes stop before their cluster does.
  after(async () => {
    stopWatching.abort();
    await Promise.all([watching, stopAll()]);
    client?.close();
  });
  afterEach(function () {
    if (this.currentTest?.state === 'failed')
      for (const { stderr } of logs) console.error(stderr.slice(-3000));
  });
  const plane = useControlPlane();
  const folder = useFolders();

  /** Runs Helm, and then what its Deployments say in place of what ran before. */
  async function deploy(program: string, ...helm: string[]) {
    await runProgram('helm', [...helm, '--namespace', namespace], plane());
    await stopAll();
    for (const { spec } of await client.list(Deployment, { namespace })) {
      const { serviceAccountName, containers } = spec.template.spec;
      const args = containers[0].args.map((arg) =>
        arg.replace(/^(--bind-address)=.*/, '$1=127.0.0.1').replace(/^(--\w+-port)=.*/, '$1=0'),
      );
      const KUBECONFIG = await kubeconfigOfAccount(
        { client, controlPlane: plane() },
        namespace,
        serviceAccountName,
      );
      processes.push(startCli(args, { env: { KUBECONFIG }, program }));
      logs.push(processes.at(-1).output);
    }
  }
  const upgrade = () => deploy(bin, 'upgrade', 'poolwright', chart, '--reset-then-reuse-values');
  const setDisk = (disk) => client.apply(NodeTemplate, storyTemplate('web', { disks: [{ size: disk }] }));
  const nodes = () => client.list(Node, { labelSelector: `${labels.pool}=web` });
  const replaced = async () => size - (await nodes()).filter((it) => firstNodes.includes(nameOf(it))).length;
  const isReady = (pod) => !pod.metadata.deletionTimestamp && conditionOf(pod, 'Ready')?.status === 'True';
  const settled = () =>
    until(async () => {
      const pool = await client.get(NodePool, 'web');
      const counts = await Promise.all([nodes(), client.list(NodeClaim), client.list(LocalMachine)]);
      const ready = (await client.list(Pod, { labelSelector: 'app=web' })).filter(isReady);
      assert.deepEqual(
        [conditionOf(pool, 'RolledOut')?.status, ...[...counts, ready].map(({ length }) => length)],
        ['True', size, size, size, size],
        JSON.stringify(pool.status),
      );
    });

  before(async function () {
    this.timeout(15 * 60_000);
    const dir = folder();
    execFileSync('tar', ['-x', '-C', dir], {
      input: execFileSync('git', ['archive', released], { maxBuffer: 2 ** 30 }),
    });
    for (const args of [
      ['ci', '--ignore-scripts'],
      ['run', 'build:quick'],
    ])
      execFileSync('npm', args, { cwd: dir, stdio: 'pipe' });
    old = { bin: join(dir, 'dist/operator/cli/main.js'), chart: join(dir, 'deploy/chart') };

    client = await connect({ kubeconfig: plane().kubeconfig });
    await client.create(Namespace, { metadata: { name: namespace } });
    await deploy(old.bin, 'install', 'poolwright', old.chart, '--set', 'cloud=local');
    await until(() => setDisk('20Gi'));
    const spec = { requirements: onlyType('general.small'), disruption: { budgets: [{ nodes: '1' }] } };
    await client.create(NodePool, storyPool('web', spec));
    await client.create(Deployment, workload('web', { replicas: size, cpu: '1500m' }));
    await client.create(PodDisruptionBudget, {
      metadata: { name: 'web', namespace: 'default' },
      spec: { maxUnavailable: 1, selector: { matchLabels: { app: 'web' } } },
    });
    await settled();
    firstNodes = (await nodes()).map(nameOf);

    const watcher = new Operator({ name: 'watcher', client });
    const pods = watcher.cache(Pod, { labelSelector: 'app=web' });
    watcher.cache(NodeClaim).onChange((_, claim) => claim && everClaimed.add(nameOf(claim)));
    watching = watcher.run(stopWatching.signal);
    await watcher.ready;
    pods.onChange(() => (fewestReady = Math.min(fewestReady, pods.list().filter(isReady).length)));
  });

  it('goes on with a roll that the release began', async () => {
    await setDisk('30Gi');
    await until(async () => (await replaced()) >= 1);
    await upgrade();
    const before = await replaced();
    await until(async () => (await replaced()) >= before + 2);
  });

  it('lets the release finish it after a rollback', async () => {
    await deploy(old.bin, 'rollback', 'poolwright');
    assert.ok((await replaced()) < size, 'the roll ended before the rollback');
    await until(async () => (await replaced()) === size);
    await settled();
  });

  it('has replaced each node once, within the budget', () => {
    assert.deepEqual([everClaimed.size, fewestReady], [2 * size, size - 1]);
  });

  it('outdates no node when it is upgraded again', async () => {
    await upgrade();
    await client.patch(
      Deployment,
      { metadata: { name: 'web', namespace: 'default' } },
      { spec: { replicas: size + 1 } },
    );
    await until(async () => {
      const { status } = await client.get(NodePool, 'web');
      assert.deepEqual(
        [status.updatedNodes, conditionOf({ status }, 'RolledOut').status],
        [size + 1, 'True'],
        JSON.stringify(status),
      );
    });
    const hashes = (await nodes()).map(({ metadata }) => metadata.labels[labels.templateHash]);
    assert.deepEqual([everClaimed.size, new Set(hashes).size], [2 * size + 1, 1]);
  });
});
