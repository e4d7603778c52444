import assert from 'node:assert/strict';
import { labels } from '../../../crds/index.js';
import { plan } from '../../../operator/planner/index.js';
import * as w from '../../support/world/index.js';
import { minute, names, serving, smallPool, template, web, World } from '../../support/world/index.js';

const drains = (world) => world.all('drain').map(({ node, reason }) => `${node} ${reason}`);

describe('a settled cluster', () => {
  it('yields an empty step and the same memory, now and a week later', () => {
    const spec = { minNodes: 2, headroom: [{ requests: { cpu: 1 } }], consolidation: {} };
    const world = serving(4, spec).apply(w.daemonSet('agent'), w.disk('30Gi')).run('3h');
    const { version, cluster } = world.store;
    const { pools, memory, lookAgainAt, rotation, searched, searchedInVain, ...actions } = plan(
      world.run('168h').snapshot,
      'operate',
    );
    assert.deepEqual(Object.values(actions).flatMap(Object.values), []);
    assert.deepEqual([memory, lookAgainAt, pools[0].rolledOut.done], [cluster.memory, Infinity, true]);
    assert.deepEqual([rotation, searched, searchedInVain], [undefined, ['general'], ['general']]);
    assert.equal(world.store.version, version);
  });
});

describe('a node that fails', () => {
  it('is replaced after unhealthyAfter, though it uses up the budget itself', () => {
    const world = serving(5);
    const since = world.now;
    world.cloud.setFault('general-002', 'NotReady');
    world.run('20m');
    assert.deepEqual(drains(world), ['general-002 Unhealthy']);
    assert.equal(world.all('drain')[0].at, since + 10 * minute);
    assert.deepEqual([world.ready('web'), world.nodes().length], [10, 5]);
  });

  it('stays if it recovers in time', () => {
    const world = serving(5);
    world.cloud.setFault('general-002', 'NotReady');
    world.run('4m').cloud.setFault('general-002', undefined);
    assert.deepEqual([drains(world.run('1h')), world.launched], [[], []]);
  });

  it('stays while so many others fail that the fault is not its own', () => {
    const world = serving(5);
    for (const name of ['general-001', 'general-002', 'general-003']) world.cloud.setFault(name, 'NotReady');
    assert.deepEqual([drains(world.run('1h')), w.warningsOf(world)], [[], ['TooManyUnhealthy']]);
    world.cloud.setFault('general-001', undefined);
    assert.ok(drains(world.run('1m')).includes('general-002 Unhealthy'));
  });

  it('is drained and replaced at once when interrupted, past budgets and a freeze', () => {
    const world = serving(3, { disruption: { budgets: [{ nodes: 0 }] } }).freeze();
    world.interrupt('general-001').interrupt('general-002').run('1s');
    assert.deepEqual(
      [drains(world), world.launched.length],
      [['general-001 Interrupted', 'general-002 Interrupted'], 2],
    );
    assert.deepEqual([world.run('5m').ready('web'), world.launched.length], [6, 2]);
  });

  it('is replaced at once when its machine vanishes', () => {
    const world = serving(2);
    world.cloud.terminate('general-001-claim');
    assert.equal(world.run('1s').launched.length, 1);
  });

  it('is replaced within maxSurge when deleted from a full pool, so that its drain can end', () => {
    const world = serving(3, { limits: { nodes: 3 } })
      .delete('Node', 'general-001')
      .delete('Node', 'general-002');
    world.run('10m');
    assert.deepEqual([world.ready('web'), world.fewestReady('web')], [6, 5]);
    assert.deepEqual(names(world.nodes()), ['general-003', 'general-004', 'general-005']);
    assert.equal(Math.max(...world.timeline.map(({ nodes }) => nodes)), 4);
  });
});

describe('a launch that fails', () => {
  it('takes the next offering, sets the sold-out one aside, and returns to it later', () => {
    const world = new World();
    world.cloud.isSoldOut = ({ instanceType }) => instanceType === 'compute.small';
    world.apply(template(), w.pool(), web(2)).run('1m');
    assert.deepEqual([world.ready('web'), world.report().reason], [2, 'Ready']);
    const firstChoice = (replicas) =>
      world.forget().scale('web', replicas).run('1m').all('launch')[0].instanceType;
    assert.notEqual(firstChoice(4), 'compute.small');
    world.run('3m');
    assert.equal(firstChoice(6), 'compute.small');
  });

  it('is tried every few minutes while everything is sold out', () => {
    const world = new World();
    world.cloud.isSoldOut = () => true;
    world.apply(template(), smallPool(), web(2)).run('10m');
    assert.equal(world.all('launch').length, 4);
    assert.match(world.step.unschedulable[0].message, /sold out|capacity/);
    world.cloud.isSoldOut = () => false;
    assert.equal(world.run('4m').ready('web'), 2);
  });

  it('makes the pool back off, for twice as long each time and half an hour at most', () => {
    const world = new World().apply(w.faultyTemplate('default', 'Rejected'), smallPool(), web(6)).run('2h');
    const times = [...new Set(world.all('launch').map(({ at }) => at / 1000))];
    const pauses = times.slice(1).map((time, index) => time - times[index]);
    assert.deepEqual(pauses, [10, 20, 40, 80, 160, 320, 640, 1280, 1800, 1800]);
    assert.equal(world.report().reason, 'BackingOff');
    assert.match(world.report().message, /no such image/);
  });

  it('is forgiven at once by a new commit', () => {
    const world = new World().apply(w.faultyTemplate('default', 'Rejected'), smallPool(), web(2)).run('2h');
    assert.deepEqual([world.apply(template()).run('1m').ready('web'), world.report().reason], [2, 'Ready']);
  });

  it('is forgotten in time when no pod waits any more', () => {
    const world = new World().apply(w.faultyTemplate('default', 'Rejected'), smallPool(), web(2)).run('10m');
    assert.equal(world.scale('web', 0).run('1h').report().reason, 'Ready');
  });

  for (const fault of ['Rejected', 'NeverJoins']) {
    it(`lets pods fall through to the next pool: ${fault}`, () => {
      const world = new World().apply(w.faultyTemplate('bad', fault), template(), smallPool(), web(2));
      world.apply(smallPool('preferred', { weight: 10, templateRef: { name: 'bad' } })).run('32m');
      assert.deepEqual(
        world.all('launch').map(({ pool }) => pool),
        [...(fault === 'NeverJoins' ? ['preferred'] : []), 'preferred', 'general'],
      );
      assert.deepEqual([world.ready('web'), world.report().reason], [2, 'Ready']);
    });
  }
});

describe('spare capacity', () => {
  it('keeps minNodes, and no more', () => {
    const world = serving(4, { minNodes: 2 }).scale('web', 0).run('1h');
    assert.deepEqual([world.nodes().length, world.launched], [2, []]);
    world.delete('Node', world.nodes()[0].name).run('1h');
    assert.deepEqual([world.nodes().length, world.launched.map(({ reason }) => reason)], [2, ['Deleted']]);
    world.cloud.terminate(`${world.nodes()[0].name}-claim`);
    assert.deepEqual([world.run('1h').nodes().length, world.launched[1].reason], [2, 'MinNodes']);
  });

  it('keeps minNodes within the limits', () => {
    assert.equal(serving(0, { minNodes: 5, limits: { cpu: 4 } }).nodes().length, 2);
  });

  it('keeps headroom that pods take at once, restores it, and gives it up when it is no longer asked for', () => {
    const world = serving(1, { headroom: [{ count: 2, requests: { cpu: '800m' } }] }).run('1h');
    assert.deepEqual([world.nodes().length, world.launched], [2, []]);
    assert.equal(world.scale('web', 4).run('10s').ready('web'), 4);
    assert.deepEqual(
      world.run('1h').launched.map(({ reason }) => reason),
      ['Headroom'],
    );
    assert.equal(world.apply(smallPool()).run('10m').nodes().length, 2);
  });

  describe('a large headroom', () => {
    const headroom = [{ count: 12, requests: { cpu: '800m' } }];
    const spread = () => serving(3, {}, { spreadOver: 'topology.kubernetes.io/zone' });
    const large = w.pool('general', { headroom, consolidation: { policy: 'WhenEmpty' } });

    it('has room in each zone where the pool has pods', () => {
      const world = spread().apply(large).run('1h').scale('web', 12).run('10s');
      assert.equal(world.ready('web'), 12);
    });

    it('stays where it is while such a zone is sold out', () => {
      const world = spread();
      world.cloud.isSoldOut = ({ zone }) => zone === 'local-c';
      world.apply(large).run('20m').forget().run('3h');
      assert.deepEqual([w.warningsOf(world), world.all('drain'), world.launched], [[], [], []]);
    });
  });

  it('keeps headroom through a roll', () => {
    const world = serving(2, { headroom: [{ count: 2, requests: { cpu: '800m' } }] }).apply(w.disk('30Gi'));
    assert.deepEqual([world.runUntil(w.rolledOut).run('1h').nodes().length, world.launched.length], [3, 3]);
  });

  it('warns of headroom that the limits forbid', () => {
    const world = serving(1, { headroom: [{ requests: { cpu: 1 } }], limits: { nodes: 1 } });
    assert.deepEqual(w.warningsOf(world), ['HeadroomUnmet']);
  });
});

describe('a deleted pool', () => {
  const isGone = (world) => world.report() === undefined;

  it('rolls its pods into another, under its budget', () => {
    const world = serving(3).apply(smallPool('next')).delete('NodePool', 'general').runUntil(isGone);
    assert.deepEqual(
      [world.nodes('next').length, world.mostDraining(), world.fewestReady('web'), world.mostMoves()],
      [3, 1, 5, 1],
    );
  });

  it('rolls into a pool whose own roll is paused, with one launch for each node', () => {
    const world = serving(2)
      .apply(smallPool('next', { minNodes: 1 }))
      .run('2m');
    world.apply(smallPool('next', { minNodes: 1, labels: { a: 'b' }, rollout: { paused: true } }));
    world.forget().delete('NodePool', 'general').runUntil(isGone, '10m');
    assert.deepEqual([world.launched.length, world.fewestReady('web')], [2, 3]);
  });

  it('keeps the nodes whose pods have nowhere to go, and says so', () => {
    const world = serving(2).delete('NodePool', 'general').run('2h');
    assert.deepEqual([world.evictions, world.report().health], [[], 'stalled']);
    assert.match(world.report().message, /would fit nowhere/);
  });

  it('gives up its booting nodes, and ignores minNodes', () => {
    const world = serving(0, { minNodes: 1 })
      .apply(smallPool('general', { minNodes: 2 }))
      .run('10s');
    world.delete('NodePool', 'general').runUntil(isGone, '1m');
    assert.deepEqual(world.cloud.running, []);
  });

  it('drains nothing with deletionPolicy Orphan', () => {
    const world = serving(2, { deletionPolicy: 'Orphan' }).apply(smallPool('next'));
    world.delete('NodePool', 'general').run('1h');
    assert.deepEqual([world.evictions, world.launched, world.cloud.running.length], [[], [], 2]);
  });
});

describe('a plan that turns out wrong', () => {
  it('gets a warning and one launch when the scheduler refuses a fit for two minutes', () => {
    const world = serving(1).run('5m');
    world.scheduler.refuses = (_, node) => node.name === 'general-001';
    const since = world.apply(w.deployment('odd', 1, { cpu: '100m' })).now;
    world.run('10m');
    assert.deepEqual(
      world.launched.map(({ at }) => at - since),
      [2 * minute],
    );
    assert.deepEqual([world.all('warnings')[0].reason, world.ready('odd')], ['SchedulerDisagrees', 1]);
  });

  it('launches ever more rarely for a pod that the scheduler refuses everywhere', () => {
    const world = serving(1);
    world.scheduler.refuses = (pod) => pod.labels.app === 'odd';
    world.apply(w.deployment('odd', 1, { cpu: '100m' })).run('6h');
    assert.ok(world.launched.length <= 7, world.story());
    assert.equal(world.scale('web', 4).run('1m').ready('web'), 4);
  });

  it('launches ever more rarely for such a pod that needs a node of its own', () => {
    const world = serving(1);
    world.scheduler.refuses = (pod) => pod.labels.app === 'odd';
    world.apply(w.deployment('odd', 1, { cpu: '1500m' })).run('6h');
    assert.ok(world.launched.length <= 20, world.story());
  });

  it('plans with what real nodes report, even after they have gone', () => {
    const world = new World();
    world.cloud.faultFor = () => 'HalfMemory';
    world.apply(template(), w.pool(), web(1, { memory: '3Gi' })).run('20m');
    const [tooSmall, large] = world.launched.map(({ offering }) => offering.instanceType);
    assert.deepEqual(
      [tooSmall, world.launched.length, world.ready('web')],
      ['compute.small', 2, 1],
      world.story(),
    );
    assert.ok(world.all('warnings').some(({ reason }) => reason === 'CapacityShort'));
    world.scale('web', 0).run('20m').restart().forget();
    assert.deepEqual(world.nodes(), []);
    assert.deepEqual(
      world
        .scale('web', 1)
        .run('5m')
        .launched.map(({ offering }) => offering.instanceType),
      [large],
    );
  });

  it('assumes an attach limit that every node reports for other types too', () => {
    const world = new World();
    world.cloud.drivers = { 'ebs.csi.aws.com': 5 };
    world
      .apply(template(), w.pool('general', { startupTaints: [{ key: 'cni', effect: 'NoSchedule' }] }), web(1))
      .run('5m');
    world
      .forget()
      .apply(w.pod('big', { nodeSelector: { [labels.instanceType]: 'general.large' } }))
      .run('1s');
    assert.deepEqual(world.all('launch')[0].volumeLimits, { 'ebs.csi.aws.com': 5 });
  });
});
