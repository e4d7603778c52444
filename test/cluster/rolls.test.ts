// Rolls under a serving workload. Bounds are checked on every watch event, so no dip can pass between samples.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { annotations, labels, NodeClaim, NodePool, NodeTemplate, recordNames } from '../../crds/index.js';
import {
  ConfigMap,
  Deployment,
  Node,
  PersistentVolumeClaim,
  StatefulSet,
  StorageClass,
} from '../../operator/sdk/index.js';
import { runCli } from '../support/cli.js';
import {
  defaultStorageClass,
  onlyType,
  storyPool,
  storyTemplate,
  volumeClaimSpec,
  workload,
} from '../support/objects/stories.js';
import { conditionOf, nameOf, patience, until, useOperator, useStories } from '../support/operator.js';

const small = { requirements: onlyType('general.small') };
const larger = { disks: [{ size: '30Gi' }] };
const ofPool = (name) => ({ labelSelector: `${labels.pool}=${name}` });

describe('a roll', function () {
  this.timeout(patience);
  const rig = useOperator({ sandbox: { audit: true } });
  before(() => rig.client.create(StorageClass, defaultStorageClass));
  const story = useStories();
  const commit = (name, templateSpec = {}, poolSpec = {}) =>
    rig.commit({
      [`${name}.yaml`]: [storyTemplate(name, templateSpec), storyPool(name, { ...small, ...poolSpec })],
    });
  const writes = () => rig.sandbox.controlPlane.writes();
  const evicted = async (app) =>
    (await writes())
      .filter(
        ({ resource, name, code }) =>
          resource === 'pods/eviction' && code < 300 && name.startsWith(`${app}-`),
      )
      .map(({ name }) => name)
      .sort();

  story(
    'replaces 50 nodes within the budgets, moves each pod once, and shows its progress (kubernetes-sigs/karpenter#3071)',
    async () => {
      const spec = { disruption: { budgets: [{ nodes: '30%' }] } };
      await commit('fleet', {}, spec);
      await rig.client.create(Deployment, workload('fleet', { replicas: 50, cpu: '1' }));
      await rig.protect('fleet', { minAvailable: 40 });
      const pods = await rig.running('fleet', 50);
      // Every outdated node has room for these, so only the roll's care keeps them from moving twice.
      await rig.client.create(Deployment, workload('nomad', { pool: 'fleet', replicas: 10 }));
      const nomads = await rig.running('nomad', 10);
      const old = (await rig.nodes('fleet')).map(nameOf);
      assert.equal(old.length, 50);

      const fewestReady = await rig.watchReady('fleet');
      const disrupted = await rig.watch(NodeClaim, ofPool('fleet'), (claims) => {
        const replaced = new Set(claims.flatMap(({ spec }) => spec.replaces ?? []));
        return claims.filter(
          ({ metadata, status }) => metadata.deletionTimestamp || replaced.has(status?.nodeName),
        ).length;
      });
      // A budget is a share of the pool, which grows if a moved pod has to wait for a node of its own.
      const sizes = await rig.watch(NodeClaim, ofPool('fleet'), (claims) => {
        const nodes = new Set(claims.map(({ status }) => status?.nodeName));
        return claims.filter(({ spec }) => !spec.replaces?.some((name) => nodes.has(name))).length;
      });
      const draining = await rig.watch(
        Node,
        ofPool('fleet'),
        (nodes) => nodes.filter(({ metadata }) => metadata.annotations?.[annotations.draining]).length,
      );
      const statuses = await rig.watch(
        NodePool,
        { fieldSelector: 'metadata.name=fleet' },
        ([{ status }]) => status,
      );
      await commit('fleet', larger, spec);
      await rig.rolledOut('fleet');
      await Promise.all([rig.running('fleet', 50), rig.running('nomad', 10)]);

      const disks = (await rig.nodes('fleet')).map(({ status }) => status.capacity['ephemeral-storage']);
      assert.deepEqual(disks, Array(50).fill('30Gi'));
      assert.deepEqual((await rig.departures('fleet')).map(({ node }) => node).sort(), old.sort());
      const [most, size] = [Math.max(...(await disrupted())), Math.max(...(await sizes()))];
      const budget = Math.ceil((30 * size) / 100);
      assert.ok(most >= 15 && most <= budget && size <= 53, `${most} of ${size} nodes at once`);
      assert.ok(Math.max(...(await draining())) <= budget);
      assert.ok((await fewestReady()) >= 40);
      assert.deepEqual(await evicted('fleet'), pods.map(nameOf).sort());
      assert.deepEqual(await evicted('nomad'), nomads.map(nameOf).sort());

      // Only the template changed, and the pool alone tells how far the roll is.
      const seen = (await statuses()).filter((status) => status.observedTemplateGeneration === 2);
      assert.ok(seen.some(({ updatedNodes, desiredNodes }) => updatedNodes === 1 && desiredNodes === 50));
      for (const status of seen.filter(({ updatedNodes }) => updatedNodes < 50)) {
        assert.deepEqual(
          [status.observedGeneration, conditionOf({ status }, 'RolledOut').status],
          [1, 'False'],
        );
      }
    },
  );

  const faults = { NeverJoins: 'NeverJoined', NotReady: 'NeverReady', PodsFail: 'PodsFail' };
  for (const [fault, verdict] of Object.entries(faults)) {
    story(
      `onto ${fault} stalls after one canary, still scales up, and a revert replaces only the failed nodes (aws/karpenter-provider-aws#3979)`,
      async () => {
        const name = fault.toLowerCase();
        const bad = { userData: `fault: ${fault}` };
        // Without the canary, this budget would take every node at once.
        const spec = { disruption: { budgets: [{ nodes: '100%' }] } };
        await commit(name, {}, spec);
        await rig.client.create(Deployment, workload(name, { replicas: 3, cpu: '1500m' }));
        await rig.protect(name, { minAvailable: 2 });
        await rig.running(name, 3);
        const old = await rig.claims(name);
        const { templateHash: good } = old[0].spec;
        const ofBad = (claims) => claims.filter(({ spec }) => spec.templateHash !== good);
        const fewestReady = await rig.watchReady(name);
        const canaries = await rig.watch(NodeClaim, ofPool(name), ofBad);

        await commit(name, bad, spec);
        // The timeout is short only while the canary alone is booting, so a slow machine fails no good node.
        const opens = fault === 'PodsFail';
        if (!opens) {
          const field = fault === 'NotReady' ? 'nodeName' : 'providerID';
          await until(async () => ofBad(await rig.claims(name)).some(({ status }) => status?.[field]));
          await commit(name, bad, { ...spec, startup: { timeout: '10s' } });
        }
        const { reason, message } = await rig.poolHas(name, 'Stalled');
        assert.equal(reason, 'CanaryFailed');
        assert.match(message, new RegExp(`^${verdict}: `));
        if (!opens) await commit(name, bad, spec);

        await rig.scale(name, 4);
        await rig.running(name, 4);
        assert.equal((await rig.poolHas(name, 'Stalled')).reason, 'CanaryFailed');

        await commit(name, {}, spec);
        await rig.rolledOut(name);
        await rig.poolHas(name, 'Ready');
        await rig.running(name, 4);
        assert.deepEqual(ofBad(await rig.claims(name)), []);
        assert.equal((await rig.nodes(name)).length, 4);
        const tried = new Map(
          (await canaries()).flat().map(({ metadata, spec }) => [metadata.name, spec.replaces]),
        );
        // A machine that does not open is tried in a second place before its revision is blamed.
        assert.equal(tried.size, opens ? 1 : 2);
        // Only a canary that opens can cost its predecessor. No other node goes.
        const [predecessors] = tried.values();
        const gone = (await rig.departures(name)).filter(
          ({ node }) => !(opens && predecessors.includes(node)),
        );
        assert.deepEqual(
          [predecessors.length, gone.map(({ claim }) => claim).sort()],
          [1, [...tried.keys()].sort()],
        );
        assert.equal(await fewestReady(), opens ? 2 : 3);
      },
    );
  }

  story('moves a StatefulSet one pod at a time, each with its volume and within its zone', async () => {
    const spec = { disruption: { budgets: [{ nodes: '100%' }] } };
    const volumeClaimTemplates = [{ metadata: { name: 'data' }, spec: volumeClaimSpec }];
    const spread = {
      topologyKey: labels.zone,
      maxSkew: 1,
      minDomains: 3,
      whenUnsatisfiable: 'DoNotSchedule',
      labelSelector: { matchLabels: { app: 'db' } },
    };
    const podSpec = { topologySpreadConstraints: [spread] };
    await commit('db', {}, spec);
    await rig.client.create(
      StatefulSet,
      workload('db', { replicas: 3, podManagementPolicy: 'Parallel', volumeClaimTemplates, podSpec }),
    );
    await rig.protect('db', { minAvailable: 2 });
    const places = async () =>
      Promise.all(
        (await rig.running('db', 3)).map(async ({ metadata, spec }) => {
          const node = await rig.client.get(Node, spec.nodeName);
          const claim = await rig.client.get(PersistentVolumeClaim, `data-${metadata.name}`, 'default');
          return {
            zone: node.metadata.labels[labels.zone],
            volume: claim.spec.volumeName,
            disk: node.status.capacity['ephemeral-storage'],
          };
        }),
      );
    const before = await places();
    const fewestReady = await rig.watchReady('db');

    await commit('db', larger, spec);
    await rig.rolledOut('db');
    assert.deepEqual(
      await places(),
      before.map((place) => ({ ...place, disk: '30Gi' })),
    );
    assert.equal(await fewestReady(), 2);
    assert.deepEqual([await evicted('db'), await rig.launches('db')], [['db-0', 'db-1', 'db-2'], 6]);
  });

  const cli = (line) => runCli(line.split(' '), { env: { KUBECONFIG: rig.sandbox.kubeconfig } });
  async function prints(line, code, text) {
    const result = await cli(line);
    assert.match(result.stdout + result.stderr, text);
    assert.equal(result.code, code, result.stdout + result.stderr);
  }
  const paused = () =>
    until(async () => (await rig.client.get(NodePool, 'manual')).status.phase === 'Paused');

  story('is followed, retried and undone from the command line', async () => {
    await commit('manual');
    await rig.client.create(Deployment, workload('manual'));
    await rig.running('manual', 1);
    await prints('rollout pause manual', 0, /is paused/);
    const { commit: id } = await commit('manual', { ...larger, userData: 'fault: PodsFail' });
    await paused();
    await prints('rollout status manual --timeout 1ms', 2, /^Paused: 0 of 1 nodes[^]*not ended within 1ms/);
    await prints('rollout resume manual', 0, /no longer paused/);
    await prints('rollout status manual', 1, /CanaryFailed: PodsFail: .*\n$/);
    await prints(
      'rollout history manual',
      0,
      new RegExp(
        `^Revision 2 .*commit ${id.slice(0, 7)}.*\\n  Failed [^]*20Gi → 30Gi[^]*Revision 1 .*scale-up.*\\n  Good`,
      ),
    );

    await rig.running('manual', 1);
    await prints('rollout retry manual', 0, /again, from its canary/);
    await prints('rollout status manual', 1, /CanaryFailed: PodsFail: .*\n$/);
    assert.equal(
      rig.log().filter(({ msg, pool }) => msg === 'A revision failed' && pool === 'manual').length,
      2,
    );
    await prints('rollout undo manual', 0, /returns to .*revision 1/);
    await prints('rollout status manual', 0, /Current: (\d) of \1 nodes .*\n$/);
  });

  it('is held by a freeze, and overrides show in the status and in a plan', async () => {
    await Promise.all([
      prints(`plan ${rig.repo.dir}`, 0, /manual is overridden\n( +.*frozen.*\n)? +undone to manual-/),
      prints('status -o json', 0, /"overrides": \[\s+"undone to manual-/),
      prints('rollout freeze --namespace default', 1, /^error: .*Give the operator's --namespace/),
      prints('rollout freeze --reason sale', 0, /is frozen/),
    ]);
    await commit('manual', larger, { rollout: { canary: 0 } });
    await paused();
    await Promise.all([
      prints('status', 0, /manual +yes +\d +0\/\d +Paused +\w{7} +\$\d+[^]*frozen since .*: sale/),
      prints('rollout status manual --watch=false', 2, /^Paused: .*frozen/),
      prints('rollout status manuel', 1, /^error: .*did you mean "manual"/),
    ]);
    await prints('rollout unfreeze', 0, /lifted/);
    await rig.rolledOut('manual');
  });

  it('gives no new generation when the same manifests are applied again (kubernetes-sigs/karpenter#3071)', async () => {
    const generations = async () =>
      [...(await rig.client.list(NodePool)), ...(await rig.client.list(NodeTemplate))].map(
        ({ metadata }) => metadata.generation,
      );
    const before = await generations();
    await rig.commit({ 'README.md': 'Pools.\n' });
    assert.deepEqual(await generations(), before);
  });

  it('leaves a cluster that sees no writes but lease renewals, through periodic jobs and a restart', async () => {
    // A pod that no pool serves earns an event from each new process, which shows that it has planned.
    await rig.client.create(Deployment, workload('stray'));
    const [stray] = await until(async () =>
      (await rig.pods('stray')).length > 0 ? rig.pods('stray') : false,
    );
    const isMemory = ({ name }) => name === recordNames.memory;
    const own = async () =>
      (await writes()).filter(
        (it) => ['poolwright', 'simulator'].includes(it.user) && it.resource !== 'leases' && !isMemory(it),
      );
    const remembered = async () =>
      Object.entries(
        JSON.parse((await rig.client.get(ConfigMap, recordNames.memory, 'poolwright')).data.json),
      ).flatMap(([field, value]) =>
        typeof value === 'object'
          ? Object.entries(value).map(([key, it]) => JSON.stringify([field, Array.isArray(value) || key, it]))
          : `${field} ${value}`,
      );
    const memoryWrites = async () => (await writes()).filter(isMemory).length;
    await until(async () =>
      (await rig.events(nameOf(stray))).some(({ reason }) => reason !== 'FailedScheduling'),
    );
    const settled = await until(async () => {
      const { length } = await own();
      await sleep(1500);
      return (await own()).length === length && length;
    });

    const [memory, writesBefore] = [await remembered(), await memoryWrites()];
    for (const job of ['machines', 'sweep', 'images', 'catalog'] as const) rig.tick(job);
    await sleep(1000);
    assert.deepEqual((await own()).slice(settled), []);

    await rig.stop();
    await rig.start();
    await until(async () => (await own()).length > settled);
    await sleep(1000);
    assert.deepEqual(
      (await own()).slice(settled).map(({ resource }) => resource),
      ['events'],
    );
    // The earlier stories left backoffs that lapse, and shapes whose nodes settle, by the clock and so at any moment.
    // Only that may cost a write.
    const [count, left] = [(await memoryWrites()) - writesBefore, await remembered()];
    const unsettled = (it) => it.replaceAll(',"isSettled":true', '');
    const changed = left.filter((it) => !memory.includes(it));
    assert.deepEqual(
      changed.filter((it) => !memory.map(unsettled).includes(unsettled(it))),
      [],
    );
    assert.ok(count <= memory.length - left.length + changed.length, `${count} writes of the memory`);
    assert.deepEqual(
      rig.log().filter(({ level }) => level >= 50),
      [],
    );
  });
});
