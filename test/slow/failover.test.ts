// Real processes of the built command hand one roll from one to the next. The steps follow one another.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { stringify } from 'yaml';
import { GitSource, NodeClaim, NodePool } from '../../crds/index.js';
import { syncRequestAnnotation } from '../../gitops/index.js';
import { LocalMachine } from '../../operator/cloud/local/index.js';
import { Deployment, Lease, Node, Operator, Pod, PodDisruptionBudget } from '../../operator/sdk/index.js';
import { startCli } from '../support/cli.js';
import { useSandbox } from '../support/control-plane.js';
import { createRepo } from '../support/git.js';
import { needsOf, queries, samplesOf, valueOf } from '../support/monitoring.js';
import { policy } from '../support/objects/index.js';
import { onlyType, storyPool, storyTemplate, workload } from '../support/objects/stories.js';
import { conditionOf, nameOf, namespace, patience, until } from '../support/operator.js';
import { findPrograms } from '../support/programs.js';

describe('a failover in the middle of a roll', function () {
  this.timeout(2 * patience);
  const leaseSeconds = 9;
  const replicas: ReturnType<typeof replica>[] = [];
  const stopWatching = new AbortController();
  const readyCounts: number[] = [];
  let watching, claims, repo, promtool, client, first, second, third, oldNodes;

  // Declared first, so that the operators stop before their cluster does.
  after(async () => {
    stopWatching.abort();
    await Promise.all([watching, ...replicas.map((each) => each.stop('SIGKILL'))]);
    repo?.remove();
  });
  afterEach(function () {
    if (this.currentTest?.state === 'failed') for (const { output } of replicas) console.error(output.stderr);
  });
  const sandbox = useSandbox({ audit: true });

  /** The audit log tells replicas apart by their user. */
  function replica(user) {
    const flags = `--leader-elect-lease-duration ${leaseSeconds}s --metrics-port 0 --health-port 0`;
    const env = { KUBECONFIG: sandbox().controlPlane.kubeconfigOf(user) };
    const cli = startCli(`run --cloud local --allow-local-git ${flags}`.split(' '), { env });
    const logged = (msg) =>
      cli.output.stderr
        .split('\n')
        .filter((line) => /^\{.*\}$/.test(line))
        .map((line) => JSON.parse(line))
        .find((line) => line.msg === msg);
    const says = (msg) => until(() => logged(msg) ?? false);
    const get = (path) => fetch(`http://127.0.0.1:${logged('Serving').port}${path}`);
    const started = { ...cli, logged, says, get, metrics: async () => (await get('/metrics')).text() };
    replicas.push(started);
    return started;
  }
  const commit = (size, soak) => {
    const spec = {
      requirements: onlyType('general.small'),
      disruption: { budgets: [{ nodes: '1' }] },
      rollout: { soak },
    };
    const money = {
      limits: { hourlyCost: 100 },
      commitments: [{ name: 'compute', hourly: 0.05, discount: '28%' }],
    };
    const manifests = [storyTemplate('web', { disks: [{ size }] }), storyPool('web', spec), policy(money)];
    repo.commit({ 'web.yaml': manifests.map((each) => stringify(each)).join('---\n') });
    const metadata = { name: 'pools', annotations: { [syncRequestAnnotation]: `${size} ${soak}` } };
    return client.apply(GitSource, { metadata, spec: { url: repo.url, interval: '1h' } });
  };
  const lease = async () => (await client.get(Lease, 'poolwright', namespace)).spec;
  const status = async () => (await client.get(NodePool, 'web')).status;
  const writesOf = async (user) =>
    (await sandbox().controlPlane.writes()).filter((write) => write.user === user);

  before(async function () {
    this.timeout(15 * 60_000);
    ({ promtool } = await findPrograms(['promtool']));
    ({ client } = sandbox());
    repo = createRepo();
    first = replica('admin');
    await commit('20Gi', '1s');
    await client.create(Deployment, workload('web', { replicas: 3, cpu: '1' }));
    await client.create(Deployment, workload('giant', { pool: 'web', cpu: '900' }));
    await client.create(PodDisruptionBudget, {
      metadata: { name: 'web', namespace: 'default' },
      spec: { maxUnavailable: 1, selector: { matchLabels: { app: 'web' } } },
    });
    await first.says('Became the leader');
    second = replica('poolwright');

    const watcher = new Operator({ name: 'watcher', client });
    const pods = watcher.cache(Pod, { labelSelector: 'app=web' });
    const ready = () =>
      pods
        .list()
        .filter((pod) => !pod.metadata.deletionTimestamp && conditionOf(pod, 'Ready')?.status === 'True')
        .length;
    claims = watcher.cache(NodeClaim);
    watching = watcher.run(stopWatching.signal);
    await until(
      async () => ready() === 3 && conditionOf({ status: await status() }, 'RolledOut').status === 'True',
    );
    pods.onChange(() => readyCounts.push(ready()));
    oldNodes = (await client.list(Node)).map(nameOf);
    assert.equal(oldNodes.length, 3);
  });

  it('keeps a standby ready, and writing nothing', async () => {
    assert.equal((await second.says('Standing by')).leader, first.logged('Became the leader').identity);
    for (const each of [first, second])
      for (const path of ['/healthz', '/readyz']) assert.equal((await each.get(path)).status, 200);
    const page = await second.metrics();
    assert.equal(valueOf(page, 'leader_election_master_status', { name: 'poolwright' }), 0);
    assert.deepEqual(page.match(/^poolwright_\w+ [^0].*|^poolwright_(pool|leading).*/gm), [
      'poolwright_leading 0',
    ]);
    assert.deepEqual(await writesOf('poolwright'), []);
  });

  it('exports every metric and label that the alerts, the dashboard and the docs name', async () => {
    const page = await until(async () => {
      const text = await first.metrics();
      assert.equal(valueOf(text, 'poolwright_unschedulable_pods'), 1);
      return text;
    });
    const samples = samplesOf(page);
    for (const query of queries) {
      const { metrics, labels } = needsOf(query);
      const used = samples.filter(({ name }) => metrics.includes(name));
      assert.ok(metrics.length > 0, query.expr);
      for (const metric of metrics)
        assert.ok(
          used.some(({ name }) => name === metric),
          `${metric} in ${query.expr}`,
        );
      for (const label of labels)
        assert.ok(
          used.some((it) => label in it.labels),
          `${label} in ${query.expr}`,
        );
    }
    assert.deepEqual(
      readFileSync('docs/monitoring.md', 'utf8')
        .match(/(?<=^\| `)poolwright_\w+/gm)
        .sort(),
      page.match(/(?<=^# TYPE )poolwright_\w+/gm).sort(),
    );
    assert.equal(valueOf(page, 'poolwright_pool_nodes', { pool: 'web' }), 3);
    assert.equal(valueOf(page, 'poolwright_pool_hourly_cost', { pool: 'web' }), (await status()).hourlyCost);
    const lint = spawnSync(promtool, ['check', 'metrics'], { input: page, encoding: 'utf8' });
    assert.equal(lint.status, 0, lint.stderr);
  });

  it('goes on with the roll on the standby, after a kill -9 as the first replacement is ordered', async () => {
    const killed = new Promise((resolve) =>
      claims.onChange(
        (before, after) => !before && after.spec.replaces?.length && resolve(first.stop('SIGKILL')),
      ),
    );
    // The long soak holds the roll after its canary, until the next step.
    await commit('30Gi', '1h');
    await killed;
    const last = await lease();
    const { identity } = await second.says('Became the leader');
    third = replica('admin');
    const taken = await lease();
    assert.deepEqual([taken.holderIdentity, taken.leaseTransitions], [identity, 1]);
    assert.ok(Date.parse(taken.acquireTime) - Date.parse(last.renewTime) > (leaseSeconds * 1000 * 2) / 3);
    await until(async () => {
      const { updatedNodes, nodes } = await status();
      assert.deepEqual([updatedNodes, nodes, readyCounts.at(-1)], [1, 3, 3]);
    });
  });

  it('finishes it on a third while the leader is frozen, which wakes to write nothing and exit with 1', async () => {
    // Frozen at rest, as a request that is on its way cannot be called back.
    const work = async () => (await writesOf('poolwright')).filter(({ resource }) => resource !== 'leases');
    await until(async () => (await work()).at(-1).at < Date.now() - 1000);
    second.child.kill('SIGSTOP');
    await commit('30Gi', '1s');
    await third.says('Became the leader');
    await until(async () => conditionOf({ status: await status() }, 'RolledOut').status === 'True');

    const before = await writesOf('poolwright');
    const { code, stderr } = await second.stop('SIGCONT');
    assert.equal(code, 1);
    assert.match(stderr, /\nerror: Lost the Lease poolwright\/poolwright: it was not renewed for 6 s/);
    assert.deepEqual(await writesOf('poolwright'), before);
  });

  it('has replaced each node once, and kept the budget', async () => {
    await until(async () => assert.equal((await client.list(LocalMachine)).length, 3));
    const nodes = await client.list(Node);
    assert.deepEqual(
      nodes.map((node) => node.status.capacity['ephemeral-storage']),
      ['30Gi', '30Gi', '30Gi'],
    );
    assert.deepEqual(
      claims
        .list()
        .flatMap(({ spec }) => spec.replaces)
        .sort(),
      oldNodes.sort(),
    );
    const launches = (await sandbox().controlPlane.writes()).filter(
      ({ resource, verb, code }) => resource === 'localmachines' && verb === 'create' && code < 300,
    );
    assert.equal(launches.length, 6);
    assert.equal(Math.min(...readyCounts), 2);
  });

  it('releases the Lease on SIGTERM', async () => {
    assert.equal((await third.stop('SIGTERM')).code, 0);
    assert.equal((await lease()).holderIdentity, undefined);
  });
});
