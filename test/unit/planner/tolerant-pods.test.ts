// Drains of pods that the scheduler may put back on the draining node.
import assert from 'node:assert/strict';
import { annotations, labels, vacatedLabel } from '../../../crds/index.js';
import { explainNode, forecast } from '../../../operator/planner/index.js';
import * as w from '../../support/world/index.js';

const everything = { tolerations: [{ operator: 'Exists' }] };
const theCordon = { tolerations: [{ key: 'node.kubernetes.io/unschedulable', operator: 'Exists' }] };
const noSchedule = { tolerations: [{ operator: 'Exists', effect: 'NoSchedule' }] };
const small = w.only(labels.instanceType, 'compute.small');
const first = 'general-001';
const hasGone = (world) => !w.names(world.nodes()).includes(first);
const isBlocked = (world) => /ReplicaSet\/default\/web/.test(world.report().status.blocked?.[0].message);

/** Three nodes with one `web` pod each. */
const spreadOut = (options) =>
  new w.World()
    .apply(w.template(), w.smallPool(), w.web(3, { cpu: '1200m', ...options }), w.pdb('web'))
    .run('10m')
    .forget();

/** One pod, which the scheduler puts on the first node for as long as that exists. */
function alwaysReturning(spec = {}) {
  const world = new w.World().apply(
    w.template(),
    w.smallPool('general', spec),
    w.web(1, everything),
    w.pdb('web'),
  );
  world.run('10m').forget();
  world.scheduler.refuses = (_, { name }) => name !== first && !hasGone(world);
  return world;
}

describe('pods that tolerate a cordon', () => {
  const causes = {
    'a roll': (world) => world.apply(w.disk('30Gi')),
    expiry: (world) => world.apply(w.smallPool('general', { expireAfter: '1h' })),
    'the removal of their pool': (world) => world.apply(w.smallPool('next')).delete('NodePool', 'general'),
  };
  for (const [what, options] of Object.entries({ everything, theCordon, noSchedule }))
    for (const [cause, begin] of Object.entries(causes))
      it(`are evicted under their budget in ${cause}: ${what}`, () => {
        const world = spreadOut(options);
        const old = w.names(world.nodes());
        const pods = world.pods().map(({ name }) => name);
        begin(world).runUntil(() => w.names(world.nodes()).every((name) => !old.includes(name)));
        const evicted = world.evictions.map(({ pod }) => `default/${pod}`);
        assert.deepEqual([pods.filter((pod) => !evicted.includes(pod)), world.fewestReady('web')], [[], 2]);
      });

  it('are evicted from an interrupted node', () => {
    const world = spreadOut(theCordon).interrupt(first).run('30s');
    assert.deepEqual(w.names(world.evictions), [first]);
  });

  it('are evicted under their budget in a consolidation', () => {
    const spec = { consolidation: { policy: 'WhenEmptyOrUnderutilized' } };
    const world = new w.World().apply(
      w.template(),
      w.smallPool('general', spec),
      w.deployment('big', 3, { cpu: '1200m' }),
    );
    world
      .run('10m')
      .apply(w.web(3, { cpu: '300m', ...noSchedule }), w.pdb('web'))
      .run('10m')
      .forget();
    world.scale('big', 0).runUntil(() => world.nodes().length === 1);
    assert.deepEqual([world.evictions.length >= 2, world.fewestReady('web')], [true, 2]);
  });

  it('get an empty replacement in their zone, though other nodes have room for them', () => {
    const inOneZone = w.smallPool('general', { requirements: [small, w.only(labels.zone, 'local-c')] });
    const world = new w.World().apply(w.template(), inOneZone, w.web(3, { cpu: '1200m', ...everything }));
    world.run('10m').apply(w.smallPool());
    const zones = world
      .nodes()
      .map((node) => node.labels[labels.zone])
      .sort();
    world.apply(w.node('roomy', { cpu: '64' }), w.disk('30Gi'));
    const { launch } = forecast(world.run('1s').snapshot);
    assert.deepEqual(launch.map(({ zone }) => zone).sort(), zones);
  });

  it('leave a node that they share, though the last one comes back until it has an empty node', () => {
    const world = new w.World().apply(w.template(), w.smallPool(), w.web(3, { cpu: '300m', ...everything }));
    world.apply(w.pdb('web')).run('10m').forget().apply(w.disk('30Gi')).runUntil(hasGone);
    assert.deepEqual([world.fewestReady('web'), world.evictions.length >= 3], [2, true]);
  });
});

describe('a node to which three successors come back', () => {
  it('is put back into service, tried twice more over a restart, and then stays blocked with the workload named', () => {
    const world = alwaysReturning().apply(w.disk('30Gi')).runUntil(isBlocked);
    assert.equal(world.evictions.length, 3);
    world.restart().run('3h');
    const [node] = world.nodes();
    assert.deepEqual([world.evictions.length, world.ready('web'), isBlocked(world)], [9, 1, true]);
    assert.deepEqual(
      [node.name, node.cordoned, node.taints.map(({ key }) => key)],
      [first, false, ['poolwright.dev/outdated']],
    );
    const { details } = explainNode(world.snapshot, first);
    assert.match(details.find(({ topic }) => topic === 'blocked').message, /ReplicaSet\/default\/web/);
    assert.match(forecast(world.snapshot).remove[0].blockedBy[0].message, /ReplicaSet\/default\/web/);
  });

  it('is not consolidated again', () => {
    const world = alwaysReturning();
    const cheaper = { requirements: [], consolidation: { policy: 'WhenEmptyOrUnderutilized' } };
    world.apply(w.node('roomy', { cpu: '64' }), w.smallPool('general', cheaper)).run('6h');
    assert.deepEqual([world.evictions.length, world.ready('web'), world.nodes()[0].cordoned], [3, 1, false]);
    assert.match(explainNode(world.snapshot, first).details.at(-1).message, /ReplicaSet\/default\/web/);
  });

  it('is drained again after a retry', () => {
    const world = alwaysReturning().apply(w.disk('30Gi')).runUntil(isBlocked).run('1h');
    world.scheduler.refuses = () => false;
    assert.equal(world.retry().runUntil(hasGone).evictions.length, 10);
  });

  it('is reported as blocked when its drain cannot be called off', () => {
    const world = alwaysReturning().delete('Node', first).run('1h');
    assert.deepEqual([world.evictions.length, world.ready('web'), isBlocked(world)], [3, 1, true]);
    assert.ok(w.warningsOf(world).includes('DrainBlocked'));
    assert.ok(explainNode(world.snapshot, first).details.some(({ topic }) => topic === 'blocked'));
  });

  it('goes after drainTimeout', () => {
    const world = alwaysReturning({ disruption: { drainTimeout: '30m' } }).apply(w.disk('30Gi'));
    world.runUntil(isBlocked).run('25m');
    assert.deepEqual([hasGone(world), world.evictions.length], [false, 3]);
    world.runUntil(hasGone, '6m');
  });
});

describe('a vacated foreign node', () => {
  const theirs = { 'karpenter.sh/nodepool': 'default' };
  function vacated() {
    const world = new w.World().apply(w.node('k', { labels: { ...theirs, [labels.zone]: 'local-a' } }));
    world.apply(w.web(1)).run('1m');
    return world.apply(w.template(), w.smallPool('general', { replaces: { matchLabels: theirs } })).run('1h');
  }
  const marks = (world) => world.store.get('Node', 'k').metadata;

  it('is no place for a pod that tolerates everything', () => {
    const world = vacated();
    assert.ok(marks(world).labels[vacatedLabel] && marks(world).annotations[annotations.draining]);
    world.store.create(w.pod('any', { cpu: '1500m', ...everything }));
    assert.equal(forecast(world.snapshot).launch.length, 1);
  });

  it('loses its label, and is blocked, when such pods keep landing on it', () => {
    const world = vacated();
    world.scheduler.refuses = (_, { name }) => name !== 'k';
    world.apply(w.deployment('agent', 1, { cpu: '100m', ...everything })).run('10m');
    assert.equal(marks(world).labels[vacatedLabel], undefined);
    assert.match(world.report().status.blocked[0].message, /ReplicaSet\/default\/agent/);
  });
});
