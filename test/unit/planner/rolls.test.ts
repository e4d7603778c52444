import assert from 'node:assert/strict';
import { labels, taints } from '../../../crds/index.js';
import * as w from '../../support/world/index.js';
import { disk, minute, names, rolledOut, serving, smallPool } from '../../support/world/index.js';

const budget = (nodes) => ({ disruption: { budgets: [{ nodes }] } });
const revisionsIn = (world) => [...new Set(world.nodes().map(({ revision }) => revision))];
const target = (world) => world.revisions().at(-1).name;

describe('a roll', () => {
  it('replaces 50 nodes within the budget, and moves each pod once', () => {
    const world = serving(50, {}, { budget: { maxUnavailable: 4 } });
    world.apply(disk('30Gi')).runUntil(rolledOut);
    assert.deepEqual(revisionsIn(world), [target(world)]);
    assert.equal(world.launched.length, 50);
    assert.equal(world.evictions.length, 100);
    assert.equal(world.mostMoves(), 1);
    assert.equal(world.mostDraining(), 5);
    assert.equal(Math.max(...world.timeline.map(({ nodes }) => nodes)), 55);
    assert.equal(world.fewestReady('web'), 96);
  });

  it('moves each pod once under a hard zone spread', () => {
    const world = serving(6, budget(2), { spreadOver: labels.zone });
    world.apply(disk('30Gi')).runUntil(rolledOut);
    assert.equal(world.mostMoves(), 1);
    assert.equal(world.nodes().length, 6);
  });

  it('moves the pods of a StatefulSet once, though their successors come late', () => {
    const world = new w.World().apply(w.template(), smallPool(), w.statefulSet('db', 6, { cpu: '800m' }));
    world.apply(w.pdb('db')).run('10m').forget().apply(disk('30Gi')).runUntil(rolledOut);
    assert.deepEqual([world.mostMoves(), world.fewestReady('db'), world.launched.length], [1, 5, 3]);
  });

  it('drains a node only once its replacement is open', () => {
    const world = serving(3).apply(disk('30Gi')).runUntil(rolledOut);
    const opened = new Map(world.all('open').map(({ node, at }) => [node, at]));
    assert.equal(world.all('drain').length, 3);
    for (const { node, at } of world.all('drain'))
      assert.ok(opened.get(world.launched.find(({ replaces }) => replaces.includes(node)).node) <= at);
  });

  it('starts only once the hash has stood for `settle`, so a commit in two parts rolls once', () => {
    const world = serving(2).apply(disk('30Gi')).run('20s');
    assert.equal(world.report().status.phase, 'Settling');
    const second = world.apply(smallPool('general', { labels: { team: 'a' } })).now;
    world.runUntil(rolledOut);
    assert.equal(world.launched[0].at, second + 30_000);
    assert.equal(world.launched.length, 2);
  });

  it('replaces nothing for a change that is taken back while it settles', () => {
    const world = serving(2).apply(disk('30Gi')).run('20s').apply(w.template()).run('1h');
    assert.deepEqual(world.launched, []);
    assert.deepEqual(
      world.nodes().flatMap((node) => node.taints),
      [],
    );
  });

  it('makes outdated nodes repel new pods', () => {
    const world = serving(2).apply(disk('30Gi')).run('1s');
    for (const node of world.nodes())
      assert.deepEqual(node.taints, [{ key: taints.outdated, value: undefined, effect: 'PreferNoSchedule' }]);
  });

  it('waits with the next wave until the moved pods are Ready', () => {
    const world = serving(3, { rollout: { canary: 0 } }, { budget: null, startSeconds: 240 });
    world.apply(disk('30Gi')).runUntil(w.hasEvicted).run('3m');
    assert.equal(world.launched.length, 1);
    assert.match(world.report().rolledOut.message, /waiting for default\/web-.* to be Ready/);
    assert.equal(world.runUntil(rolledOut).fewestReady('web'), 4);
  });

  it('is superseded by a new commit, whose canary comes first', () => {
    const world = serving(4).apply(disk('30Gi'));
    world.runUntil(() => world.launched.length === 3);
    const booting = world.launched[2].claim;
    world.forget().apply(disk('40Gi')).runUntil(rolledOut);
    assert.deepEqual(
      world.all('abandon').map(({ nodeClaim, reason }) => [nodeClaim, reason]),
      [[booting, 'Superseded']],
    );
    assert.deepEqual(
      world.launched.map(({ revision }) => revision),
      Array(4).fill(target(world)),
    );
    assert.ok(world.launched[1].at >= world.launched[0].at + 5 * minute);
    assert.equal(world.mostMoves(), 1);
  });

  it('when reverted halfway, replaces only the new nodes, with no canary', () => {
    const world = serving(5).apply(disk('30Gi'));
    world.runUntil(() => world.evictions.length === 4 && world.nodes().length === 5);
    world.forget().apply(w.template()).runUntil(rolledOut, '5m');
    assert.deepEqual(names(world.all('drain')), ['general-006', 'general-007']);
  });

  it('goes on from where it was when the operator restarts', () => {
    const world = serving(4).apply(disk('30Gi'));
    for (let turn = 0; turn < 40; turn++) world.run('20s').restart();
    assert.ok(rolledOut(world));
    assert.deepEqual([world.launched.length, world.mostMoves(), world.mostDraining()], [4, 1, 1]);
  });

  it('exceeds a limit by maxSurge and no more, whatever the budget', () => {
    const world = serving(6, { limits: { nodes: 6 }, rollout: { maxSurge: 2 }, ...budget('100%') });
    world.apply(disk('30Gi')).runUntil(rolledOut);
    assert.equal(Math.max(...world.timeline.map(({ nodes }) => nodes)), 8);
    assert.equal(world.nodes().length, 6);
  });

  it('does not serve the pods that wait at a limit by replacing the same node again and again', () => {
    const world = serving(3, { limits: { nodes: 3 }, rollout: { maxSurge: 1 } }, { budget: null }).scale(
      'web',
      20,
    );
    world.run('1m').apply(disk('30Gi')).run('3h');
    assert.equal(Math.max(...world.timeline.map(({ nodes }) => nodes)), 4);
    assert.match(world.report().status.blocked[0].message, /limit/);
    world.scale('web', 6).runUntil(rolledOut).run('20m');
    assert.equal(world.nodes().length, 3);
  });

  it('goes on with the surge that a node beyond the limit leaves', () => {
    const world = serving(2, { limits: { nodes: 2 }, rollout: { maxSurge: 2 } }, { budget: null });
    world.scale('web', 6).run('1m').apply(disk('30Gi')).runUntil(rolledOut);
    assert.equal(Math.max(...world.timeline.map(({ nodes }) => nodes)), 4);
  });

  it('keeps to maxSurge when commits overtake its replacements', () => {
    const world = serving(3, { limits: { nodes: 3 }, rollout: { maxSurge: 1, settle: '1s' } });
    for (const size of ['30Gi', '40Gi', '50Gi']) {
      const launched = world.launched.length;
      world.apply(disk(size)).runUntil(() => world.launched.length > launched);
      world.pause().run('2m').pause(false);
    }
    world.runUntil(rolledOut);
    assert.equal(Math.max(...world.timeline.map(({ nodes }) => nodes)), 4);
    assert.equal(world.nodes().length, 3);
  });

  it('rolls a pool whose limit was lowered under it, with its surge on top of what it had', () => {
    const world = serving(4, { limits: { nodes: 4 } });
    world.apply(smallPool('general', { limits: { nodes: 2 } }), disk('30Gi')).runUntil(rolledOut);
    assert.equal(Math.max(...world.timeline.map(({ nodes }) => nodes)), 5);
  });

  it('counts as surge only the replacements that are beyond the limit', () => {
    const types = (type) => ({ requirements: [w.only(labels.instanceType, type)], limits: { nodes: 2 } });
    const world = new w.World()
      .apply(w.template(), w.pool('general', types('compute.medium')), w.web(4))
      .run('10m');
    assert.equal(world.nodes().length, 1);
    world
      .apply(w.pool('general', types('compute.small')))
      .runUntil((it) => it.nodes().length === 2 && rolledOut(it));
    assert.equal(world.ready('web'), 4);
  });

  it('leaves replicas together where keeping them apart would take more than the surge', () => {
    const pool = (...types) =>
      w.pool('general', {
        requirements: [{ key: labels.instanceType, operator: 'In', values: types }],
        limits: { cpu: 4 },
        rollout: { maxSurge: 1, canary: 0 },
      });
    const world = new w.World().apply(w.template(), pool('general.medium'), w.web(3)).run('10m');
    assert.equal(world.nodes().length, 1);
    world.apply(pool('general.medium', 'compute.small'), disk('30Gi')).runUntil(rolledOut, '1h');
    assert.equal(world.ready('web'), 3);
  });

  it('moves pods to another pool if their own would need more nodes than its surge, and only then', () => {
    const pool = (type) =>
      w.pool('general', {
        requirements: [w.only(labels.instanceType, type)],
        limits: { cpu: 8 },
        weight: 10,
        rollout: { maxSurge: 1, canary: 0 },
        ...budget(2),
      });
    const poolsAfter = (type) => {
      const world = new w.World().apply(w.template(), pool('general.medium'), w.web(8)).run('10m');
      world.apply(smallPool('other', { rollout: { canary: 0 } }), pool(type), disk('30Gi'));
      assert.equal(world.runUntil(rolledOut, '1h').run('2m').ready('web'), 8);
      return new Set(world.nodes().map(({ pool }) => pool));
    };
    assert.ok(poolsAfter('compute.small').has('other'));
    assert.deepEqual(poolsAfter('compute.medium'), new Set(['general']));
  });

  it('does not empty a full pool into another in place of its canary', () => {
    const pool = (type) =>
      w.pool('general', {
        requirements: [w.only(labels.instanceType, type)],
        limits: { cpu: 4 },
        weight: 10,
        rollout: { maxSurge: 1 },
      });
    const world = new w.World()
      .apply(w.template(), smallPool('other'), pool('general.medium'), w.web(4))
      .run('20m');
    world.apply(pool('compute.small'), disk('30Gi')).run('1h');
    assert.deepEqual(world.evictions, []);
    assert.match(world.report('general').status.blocked[0].message, /maxSurge allows 1/);
  });

  it('gives up a claim that outlived its pool, once that is not on its way back', () => {
    const world = serving(0);
    world.launch('compute.small');
    world.store.delete(world.store.get('NodePool', 'general'));
    assert.equal(world.run('14m').cloud.running.length, 1);
    assert.deepEqual([world.run('2m').cloud.running, world.store.list('NodeClaim')], [[], []]);
  });

  it('empties a deleted pool whose canary crashes the pods that were moved to it', () => {
    const world = serving(1, {}, { budget: null }).apply(w.faultyTemplate('default', 'PodsFail'));
    world.runUntil(w.hasEvicted).run('1m');
    world.apply(w.template('good'), smallPool('other', { templateRef: { name: 'good' } }));
    world.delete('NodePool', 'general').run('30m');
    assert.deepEqual([world.nodes('general'), world.ready('web')], [[], 2]);
  });

  it("replaces another pool's outdated replacement whose failing pods hold up the drain", () => {
    const other = smallPool('other', { templateRef: { name: 'other' }, weight: 0 });
    const world = serving(1).apply(w.faultyTemplate('other', 'PodsFail'), other);
    world.delete('NodePool', 'general').runUntil(w.hasEvicted).run('1m');
    world.apply(w.template('other')).run('1h');
    assert.deepEqual([world.nodes('general'), world.ready('web')], [[], 2]);
  });

  it('says that a full pool with no surge cannot roll', () => {
    const world = serving(2, { limits: { nodes: 2 }, rollout: { maxSurge: 0 } })
      .apply(disk('30Gi'))
      .run('10m');
    assert.deepEqual([world.launched, world.evictions], [[], []]);
    assert.match(world.report().status.blocked[0].message, /nodes limit.*maxSurge allows 0/);
  });

  it('with byZone, finishes each zone before the next, though a PodDisruptionBudget delays one', () => {
    const world = serving(9, { rollout: { byZone: true }, ...budget(2) });
    const zones = new Map(world.nodes().map((node) => [node.name, node.labels[labels.zone]]));
    world.apply(disk('30Gi')).runUntil(rolledOut);
    const order = names(world.all('drain')).map((name) => zones.get(name));
    assert.equal(new Set(order).size, 3);
    assert.deepEqual(order, order.toSorted());
  });

  it('with byZone, leaves a zone in which only a blocked node remains', () => {
    const world = serving(6, { rollout: { byZone: true } });
    world
      .annotate('Node', 'general-001', 'poolwright.dev/do-not-disrupt', 'true')
      .apply(disk('30Gi'))
      .run('30m');
    assert.equal(world.report().status.updatedNodes, 5);
  });

  it('is Stalled after progressDeadline without progress, and recovers by itself', () => {
    const world = serving(
      3,
      { rollout: { canary: 0, progressDeadline: '20m' } },
      { budget: { minAvailable: 6 } },
    );
    const began = world.apply(disk('30Gi')).now;
    world.runUntil(() => world.report().health === 'stalled');
    assert.equal(world.now, began + 20.5 * minute);
    assert.equal(world.report().reason, 'ProgressDeadlineExceeded');
    assert.match(world.report().message, /PodDisruptionBudget default\/web/);
    world.delete('PodDisruptionBudget', 'web').runUntil(rolledOut);
    assert.equal(world.report().health, 'ready');
  });

  it('follows a newer image only with followImage, and then with a canary', () => {
    const world = serving(2);
    world.cloud.images = { amd64: 'image-2' };
    assert.deepEqual(world.run('1h').launched, []);
    world.apply(smallPool('general', { rollout: { followImage: true } })).runUntil(rolledOut);
    assert.deepEqual(
      world.launched.map(({ request }) => request.images.amd64),
      ['image-2', 'image-2'],
    );
    assert.equal(world.revisions().at(-1).verdict.reason, 'Soaked');
  });

  it('replaces the nodes that no longer meet the requirements, and no other', () => {
    const world = serving(3);
    const requirements = [
      w.only(labels.instanceType, 'compute.small'),
      w.only(labels.zone, 'local-a', 'local-b'),
    ];
    world.apply(smallPool('general', { requirements })).runUntil(rolledOut);
    assert.deepEqual(names(world.all('drain')), ['general-003']);
  });

  it('replaces nothing for tags, annotations, limits or weights', () => {
    const world = serving(2).apply(w.template('default', { tags: { team: 'a' } }));
    world.apply(smallPool('general', { annotations: { a: 'b' }, limits: { cpu: 1 }, weight: 3 })).run('1h');
    assert.deepEqual([world.launched, world.evictions], [[], []]);
  });

  it('disrupts nothing while the template is missing, and still scales up', () => {
    const world = serving(2, { expireAfter: '20m' })
      .delete('NodeTemplate', 'default')
      .scale('web', 6)
      .run('1h');
    assert.deepEqual(
      [world.report().reason, world.evictions, world.ready('web')],
      ['TemplateMissing', [], 6],
    );
  });
});

describe('overrides', () => {
  for (const [how, set] of [
    ['by hand', (world, paused) => world.pause(paused)],
    ['in the spec', (world, paused) => world.apply(smallPool('general', { rollout: { paused } }))],
  ]) {
    it(`a pause ${how} starts no further drain, never counts as a stall, and can be lifted`, () => {
      const world = serving(3).apply(disk('30Gi'));
      world.runUntil(() => world.launched.length === 2);
      set(world.forget(), true).run('3h');
      assert.deepEqual(world.evictions, []);
      assert.deepEqual([world.report().status.phase, world.report().health], ['Paused', 'ready']);
      set(world, false).runUntil(rolledOut);
      assert.equal(world.launched.length, 1);
    });
  }

  it('a pause does not leave pods on a canary that fails', () => {
    const world = serving(3)
      .apply(w.faultyTemplate('default', 'PodsFail'))
      .runUntil(w.hasEvicted)
      .pause()
      .run('15m');
    assert.equal(world.ready('web'), 6);
  });

  it('undo rolls back to the revision, and shows in status', () => {
    const world = serving(3);
    const first = target(world);
    world.apply(disk('30Gi')).runUntil(rolledOut).undo(first).runUntil(rolledOut, '5m');
    assert.deepEqual(revisionsIn(world), [first]);
    assert.match(world.report().status.overrides[0], new RegExp(`undone to ${first}`));
  });

  it('undo ends with the next commit, whose scale-up avoids the undone revision', () => {
    const world = serving(2);
    const first = target(world);
    world.apply(disk('30Gi')).runUntil(rolledOut).undo(first).runUntil(rolledOut).forget();
    world.apply(disk('40Gi')).scale('web', 6).runUntil(w.hasLaunched);
    assert.equal(world.launched[0].revision, first);
    assert.deepEqual(revisionsIn(world.runUntil(rolledOut)), [target(world)]);
    assert.equal(world.report().status.overrides, undefined);
  });

  it('undo stays ended when a later commit brings the undone hash back', () => {
    const world = serving(2);
    const first = target(world);
    world.apply(disk('30Gi')).runUntil(rolledOut).undo(first).runUntil(rolledOut);
    world.apply(w.template()).run('10m').apply(disk('30Gi')).run('30m');
    assert.deepEqual(revisionsIn(world), [target(world)]);
    assert.notEqual(target(world), first);
  });

  it('undo waits for a window, and with --now does not, but never skips a PodDisruptionBudget', () => {
    const world = serving(3);
    const first = target(world);
    world.apply(disk('30Gi')).runUntil(rolledOut).forget();
    world.apply(
      smallPool('general', { disruption: { windows: [{ schedule: '0 2 * * *', duration: '1h' }] } }),
    );
    assert.deepEqual(world.undo(first).run('30m').launched, []);
    world.apply(w.pdb('web', { minAvailable: 6 })).undo(first, { now: true });
    assert.deepEqual(world.run('30m').evictions, []);
    world.apply(w.pdb('web')).runUntil(rolledOut, '5m');
    assert.equal(world.fewestReady('web'), 5);
  });

  it('undo to a revision that never passed runs a canary, and with --now does not', () => {
    const verdicts = [false, true].map((now) => {
      const world = serving(3).apply(disk('30Gi')).run('1s');
      const untried = target(world);
      world.apply(disk('40Gi')).run('1s').undo(untried, { now }).runUntil(rolledOut);
      return world.all('verdicts').map(({ verdict }) => verdict.reason);
    });
    assert.deepEqual(verdicts, [['Soaked'], ['Opened']]);
  });

  it('a freeze takes back a drain, launches nothing for it, and lets the roll end once lifted', () => {
    const world = serving(3, { rollout: { canary: 0 } }, { startSeconds: 60 });
    world.apply(disk('30Gi')).runUntil(w.hasEvicted).forget().freeze().run('2h');
    assert.deepEqual([world.evictions, world.launched], [[], []]);
    assert.ok(world.nodes().every(({ cordoned }) => !cordoned));
    assert.match(world.report().status.overrides[0], /frozen: incident/);
    assert.equal(world.freeze(false).runUntil(rolledOut).nodes().length, 3);
  });

  it('a freeze keeps empty nodes, and holds up neither scale-up nor repair', () => {
    const world = serving(5).freeze().scale('web', 12).run('5m');
    assert.equal(world.ready('web'), 12);
    world.cloud.setFault('general-001', 'NotReady');
    world.run('20m').scale('web', 0).run('1h');
    assert.deepEqual(
      world.all('drain').map(({ reason }) => reason),
      ['Unhealthy'],
    );
  });
});
