import assert from 'node:assert/strict';
import { plan } from '../../../operator/planner/index.js';
import { overview } from '../../../operator/rollout/index.js';
import * as w from '../../support/world/index.js';
import { minute, only } from '../../support/world/index.js';

describe("a DaemonSet's pod that does not fit a full node", () => {
  const consolidation = { policy: 'WhenEmpty' };
  const types = { requirements: [only('poolwright.dev/instance-family', 'compute')], consolidation };
  const full = (spec = types, replicas = 1) =>
    new w.World()
      .apply(w.template(), w.pool('general', spec), w.deployment('big', replicas, { cpu: '1700m' }))
      .run('10m')
      .forget();
  function daemonPod(node, options = {}, name = `logs-${node}`) {
    const nodeSelectorTerms = [{ matchFields: [only('metadata.name', node)] }];
    const affinity = {
      nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } },
    };
    const metadata = { ownerReferences: [{ kind: 'DaemonSet', name: 'logs', controller: true }] };
    return w.pod(name, { cpu: '500m', affinity, metadata, ...options });
  }
  function withDaemon(world, options = {}) {
    // The world's scheduler does not read a daemon's node affinity.
    world.scheduler.refuses = (pod) => pod.role === 'daemon';
    return world.apply(w.daemonSet('logs', { cpu: '500m', ...options }), daemonPod('general-001', options));
  }
  const launchesOf = (world) =>
    world.launched.map(({ reason, offering }) => `${reason} ${offering.instanceType}`);
  function assertOnlyReported(world, why) {
    assert.deepEqual([world.launched, w.warningsOf(world)], [[], ['DaemonDoesNotFit']]);
    const [{ state, message }] = overview(world.snapshot, []).waitingPods;
    assert.equal(state, 'Unschedulable');
    assert.match(message, why);
  }

  it('has the node replaced as Drifted by one that holds both', () => {
    const world = withDaemon(full()).run('1h');
    assert.deepEqual(launchesOf(world), ['Drifted compute.medium']);
    assert.match(world.all('drain')[0].message, /default\/logs/);
    assert.deepEqual([world.nodes().length, world.ready('big'), world.all('cancelDrain')], [1, 1, []]);
  });

  it('waits for the budget', () => {
    const world = withDaemon(full({ ...types, disruption: { budgets: [{ nodes: 0 }] } })).run('1h');
    assert.deepEqual(world.launched, []);
  });

  it('is given a minute, and any time while it preempts', () => {
    assert.deepEqual(withDaemon(full()).run('50s').launched, []);
    const { snapshot } = withDaemon(full()).run('30s');
    const pod = snapshot.cluster.pods.get('default/logs-general-001');
    const launches = () => plan({ ...snapshot, now: snapshot.now + 5 * minute }).launch.length;
    assert.equal(launches(), 1);
    snapshot.cluster.setPod(pod.name, { ...pod, nominatedNode: 'general-001' });
    assert.equal(launches(), 0);
  });

  it('is only reported if no node could hold both', () => {
    assertOnlyReported(
      withDaemon(full(w.smallPool().spec)).run('1h'),
      /general-001 has too little cpu.*both it and default\/big/,
    );
  });

  it('is only reported if it wants a device that no node has', () => {
    const options = { cpu: '10m', requests: { 'example.com/device': 1 } };
    assertOnlyReported(withDaemon(full(), options).run('1h'), /no new node of the pool/);
  });

  it('is only reported if it surges beside the pod that it updates', () => {
    const world = full()
      .apply(w.daemonSet('logs', { cpu: '150m' }))
      .run('1m');
    world.scheduler.refuses = (pod) => pod.role === 'daemon';
    assertOnlyReported(
      world.apply(daemonPod('general-001', { cpu: '150m' }, 'logs-next')).run('1h'),
      /maxSurge/,
    );
  });

  it('does not replace a replacement on which it again has no room', () => {
    const world = withDaemon(full()).run('10m').forget();
    world.delete('Pod', 'logs-general-001').delete('Pod', 'logs-general-002');
    assertOnlyReported(
      world.apply(daemonPod('general-002', { cpu: '3' })).run('1h'),
      /another would fare the same/,
    );
  });

  it('is only reported if it was waiting before the upgrade, by a preview as by the operator', () => {
    const world = withDaemon(full()).run('10s').delete('ConfigMap', 'poolwright-memory');
    world.store.now += 2 * minute;
    assert.deepEqual(plan(world.snapshot).launch, []);
    assertOnlyReported(world.restart().run('1h'), /node replace general-001/);
  });
});
