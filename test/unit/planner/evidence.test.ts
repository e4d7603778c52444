// A canary is judged on all that happens during its soak, against the same workloads elsewhere and before.
import assert from 'node:assert/strict';
import { explainNode } from '../../../operator/planner/index.js';
import * as w from '../../support/world/index.js';
import {
  disk,
  faultyTemplate,
  halted,
  hasEvicted,
  minute,
  rolledOut,
  serving,
} from '../../support/world/index.js';

const verdictOf = (world) => world.revisions().at(-1).verdict;
const withAgent = (spec, options) =>
  serving(4, spec).apply(w.daemonSet('agent', options)).run('30m').forget();

/** The app's pods, and those that follow them, behave so from now on. */
function behave(world, app, behaviour, kind = 'ReplicaSet') {
  world.patch(kind, app, { spec: { template: { behaviour } } });
  for (const { metadata } of world.store.list('Pod'))
    if (metadata.labels.app === app) world.patch('Pod', metadata.name, { behaviour });
  return world;
}

describe('a canary', () => {
  for (const [fault, reason, seen] of [
    ['CrashLoop', 'PodsFail', /restarted [3-9] times/],
    ['CrashesThrice', 'PodsFail', /restarted [3-9] times/],
    ['Flaps', 'PodsFail', /stopped being Ready [3-9] times/],
    ['DiskFills', 'NodePressure', /DiskPressure/],
    ['DaemonsCrash', 'DaemonsFail', /agent.* restarted [3-9] times/],
  ])
    it(`fails for ${fault}, after one node`, () => {
      const world = withAgent().apply(faultyTemplate('default', fault)).run('3h');
      assert.deepEqual(
        [verdictOf(world)?.result, verdictOf(world)?.reason],
        ['Failed', reason],
        world.story(),
      );
      assert.match(verdictOf(world).architectures.amd64.evidence.seen.join(), seen);
      assert.equal(world.launched.filter((it) => it.fault).length, 1);
      assert.equal(world.ready('web'), 8);
    });

  it('fails for a crash loop of a workload that has no other pod', () => {
    const world = serving(1, {}, { budget: null }).apply(faultyTemplate('default', 'CrashLoop')).run('1h');
    assert.deepEqual([halted(world), world.ready('web')], [true, 2]);
  });

  it('counts the restarts of pods that have since gone, across a restart of the operator', () => {
    const world = serving(3, {}, { budget: null }).apply(faultyTemplate('default', 'CrashLoop'));
    world.runUntil(hasEvicted);
    for (let round = 0; round < 6 && !halted(world); round++) {
      for (const { name, node } of world.run('100s').restart().pods())
        if (node === 'general-004') world.delete('Pod', name.split('/')[1]);
    }
    assert.equal(verdictOf(world)?.reason, 'PodsFail');
  });

  it('does not open on the first moment that an awaited DaemonSet is Ready', () => {
    const world = withAgent({ startup: { waitFor: ['default/agent'] } });
    world.apply(faultyTemplate('default', 'DaemonsExit')).run('1h');
    assert.deepEqual([verdictOf(world)?.reason, world.all('open'), world.evictions], ['DaemonsFail', [], []]);
  });

  it('passes after one restart, a whole soak later', () => {
    const world = serving(3).apply(disk('30Gi')).runUntil(hasEvicted).run('2m');
    const [pod] = world.pods().filter(({ node }) => node === 'general-004');
    const exitsAt = world.now + minute;
    world.patch('Pod', pod.name.split('/')[1], {
      behaviour: { exits: { after: 60, times: 1, from: world.now } },
    });
    world.runUntil(w.hasVerdict);
    assert.equal(verdictOf(world).result, 'Good');
    assert.ok(verdictOf(world).at >= exitsAt + 5 * minute);
  });

  it('shows its nodes, its workloads and what it has seen', () => {
    const world = serving(3).apply(faultyTemplate('default', 'CrashLoop')).runUntil(hasEvicted).run('100s');
    const [{ architecture, nodes, workloads, seen }] = world.report().status.trials;
    assert.deepEqual(
      [architecture, nodes, workloads],
      ['amd64', ['general-004'], ['ReplicaSet/default/web']],
    );
    assert.match(seen[0], /restarted/);
    const { details } = explainNode(world.snapshot, 'general-004');
    assert.match(details.find(({ topic }) => topic === 'trial').message, /default\/web.*restarted/);
  });
});

describe('a good template', () => {
  const passes = (world) => assert.equal(verdictOf(world.run('2h'))?.result, 'Good', world.story());
  const withApp = (replicas, behaviour) =>
    serving(3, {}, { budget: null })
      .apply(w.deployment('app', replicas, { cpu: '50m', behaviour }))
      .run('30m');

  it('passes beside an app that was crashing now and then before', () => {
    passes(withApp(1, { exits: { after: 75 } }).apply(disk('30Gi')));
  });

  it('passes beside an app that always crashes a few times as it starts', () => {
    passes(withApp(1, { exits: { after: 5, times: 3 } }).apply(disk('30Gi')));
  });

  it('passes beside an app that starts to crash everywhere during the soak', () => {
    const world = withApp(6).apply(disk('30Gi')).runUntil(hasEvicted).run('1m');
    behave(world, 'app', { exits: { after: 20, from: world.now } });
    passes(world);
  });

  it('passes beside a new app that crashes wherever it runs', () => {
    const world = serving(3).apply(disk('30Gi')).runUntil(hasEvicted);
    passes(world.apply(w.deployment('new', 1, { cpu: '50m', behaviour: { exits: { after: 5 } } })));
  });

  it('passes beside a DaemonSet that crashes on every node', () => {
    passes(withAgent({}, { behaviour: { exits: { after: 30 } } }).apply(disk('30Gi')));
  });
});

describe('a later wave', () => {
  /** `api` is not on the canary, and it alone fails on the new template. */
  function rolling(replicas) {
    const world = serving(5, {}, { budget: null }).apply(
      w.deployment('a', 1, { cpu: '10m' }),
      w.deployment('b', 1, { cpu: '10m' }),
    );
    world.scheduler.refuses = ({ labels: { app } }, { name }) =>
      name <= 'general-005' &&
      (app === 'api' ? name === 'general-001' : app !== 'web' && name !== 'general-001');
    world
      .apply(w.deployment('api', replicas, { cpu: '10m' }))
      .run('10m')
      .apply(disk('30Gi'))
      .runUntil(w.hasVerdict);
    assert.equal(verdictOf(world).result, 'Good');
    return world.patch('ReplicaSet', 'api', { spec: { template: { behaviour: { crashes: true } } } });
  }

  it('fails the revision for a workload that is still healthy on the old nodes', () => {
    const world = rolling(4).runUntil(halted);
    assert.equal(verdictOf(world).reason, 'PodsFail');
    assert.ok(world.fewestReady('api') >= 3 || world.ready('api') >= 3);
  });

  it('only stalls for a workload that has nothing to be compared with', () => {
    const world = rolling(1).run('3h');
    assert.deepEqual([verdictOf(world).result, world.report().reason], ['Good', 'MovedPodsNotReady']);
    assert.ok(!rolledOut(world));
  });
});
