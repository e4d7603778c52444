import assert from 'node:assert/strict';
import { labels } from '../../../crds/index.js';
import { forecast } from '../../../operator/planner/index.js';
import * as w from '../../support/world/index.js';
import { disk, names, serving, smallPool, template } from '../../support/world/index.js';

const foresee = (world, objects) =>
  forecast(world.snapshot, {
    pools: objects.filter(({ kind }) => kind === 'NodePool'),
    templates: objects.filter(({ kind }) => kind === 'NodeTemplate'),
  });

/** Merges the objects, and holds what then happens against the forecast. */
function assertComesTrue(world, ...objects) {
  const plan = foresee(world, objects);
  const before = Number(world.cost.toFixed(6));
  for (const name of world.store.cluster.pools.keys())
    if (!plan.pools.some((pool) => pool.name === name && pool.change !== 'Removed'))
      world.delete('NodePool', name);
  world
    .forget()
    .apply(...objects)
    .run('2h');
  const launches = (all) =>
    all.map(({ pool, reason, instanceType }) => `${pool} ${reason} ${instanceType}`).sort();
  const removals = (all) => all.map(({ node, reason }) => `${node} ${reason}`).sort();
  assert.deepEqual(launches(plan.launch), launches(world.all('launch')));
  assert.deepEqual(removals(plan.remove.filter(({ wave }) => wave)), removals(world.all('drain')));
  assert.deepEqual(removals(plan.remove.filter(({ blockedBy }) => blockedBy)), removals(world.step.blocked));
  assert.deepEqual(plan.cost, { before, after: Number(world.cost.toFixed(6)) });
  return plan;
}

describe('the forecast', () => {
  it('is empty for the manifests that are applied', () => {
    const plan = assertComesTrue(serving(3), template(), smallPool());
    assert.deepEqual([plan.launch, plan.remove, plan.pools[0].changes], [[], [], []]);
  });

  it('comes true for a roll: the field, the canary, then waves the size of the budget', () => {
    const pool = smallPool('general', { disruption: { budgets: [{ nodes: 2 }] } });
    const plan = assertComesTrue(serving(6), disk('30Gi'), pool);
    assert.deepEqual(
      plan.remove.map(({ wave }) => wave),
      [1, 2, 2, 3, 3, 4],
    );
    assert.match(plan.pools[0].changes[0].field, /disks/);
    assert.equal(plan.launch.flatMap(({ pods }) => pods).length, 12);
  });

  it('comes true for a roll with a blocked node', () => {
    const world = serving(3)
      .apply(w.deployment('db', 1, { cpu: '10m' }), w.pdb('db', { minAvailable: 1 }))
      .run('1m');
    const plan = assertComesTrue(world, disk('30Gi'), smallPool());
    assert.equal(plan.remove.at(-1).blockedBy[0].name, 'default/db');
  });

  it('comes true for a roll at the limits, with daemons and a zone spread', () => {
    const spec = { limits: { nodes: 6 }, disruption: { budgets: [{ nodes: 3 }] } };
    const world = serving(6, spec, { spreadOver: labels.zone }).apply(w.daemonSet('agent')).run('1m');
    assert.equal(assertComesTrue(world, disk('30Gi'), smallPool('general', spec)).launch.length, 6);
  });

  for (const [title, budget, blocked] of [
    ['is blocked if a budget would keep the zone from emptying', { maxUnavailable: 1 }, 1],
    ['goes ahead if all of its pods may go at once', { maxUnavailable: 2 }, 0],
  ])
    it(`comes true for dropping a zone of a hard spread, which ${title}`, () => {
      const world = serving(3, {}, { spreadOver: labels.zone, budget });
      const requirements = [
        w.only(labels.instanceType, 'compute.small'),
        w.only(labels.zone, 'local-a', 'local-b'),
      ];
      const plan = assertComesTrue(world, template(), smallPool('general', { requirements }));
      assert.deepEqual(
        [plan.remove.filter(({ blockedBy }) => blockedBy).length, world.ready('web')],
        [blocked, 6],
      );
    });

  it('comes true for a change of instance type', () => {
    const pool = smallPool('general', { requirements: [w.only(labels.instanceType, 'general.medium')] });
    assert.equal(assertComesTrue(serving(4), template(), pool).launch.length, 2);
  });

  it('comes true for a pool that is renamed', () => {
    const plan = assertComesTrue(serving(3), template(), smallPool('next'));
    assert.deepEqual(
      plan.pools.map(({ change }) => change),
      ['Removed', 'Added'],
    );
  });

  it('comes true for minNodes and headroom', () => {
    const pool = smallPool('general', { minNodes: 3, headroom: [{ requests: { cpu: 1 } }] });
    assert.equal(assertComesTrue(serving(1), template(), pool).launch.length, 2);
  });

  for (const [title, hold, lift, says] of [
    ['a pause by hand', (world) => world.pause(), (world) => world.pause(false), /rollout resume general/],
    ['a freeze', (world) => world.freeze(), (world) => world.freeze(false), /rollout unfreeze/],
  ])
    it(`looks past ${title}, and says what lifts it`, () => {
      const world = hold(serving(2));
      const held = foresee(world, [disk('30Gi'), smallPool()]);
      assert.equal(held.pools[0].overrides.length, 1);
      assert.deepEqual(
        held.warnings.map(({ reason }) => reason),
        ['WaitsForOverride'],
      );
      assert.match(held.warnings[0].message, says);
      assert.deepEqual(held.launch, assertComesTrue(lift(world), disk('30Gi'), smallPool()).launch);
    });

  it('comes true under a pause that is committed', () => {
    const plan = assertComesTrue(
      serving(2),
      disk('30Gi'),
      smallPool('general', { rollout: { paused: true } }),
    );
    assert.deepEqual([plan.launch, plan.remove.length], [[], 2]);
  });

  it('looks past a closed window, and says when it opens', () => {
    const pool = smallPool('general', {
      disruption: { windows: [{ schedule: '0 13 * * *', duration: '1h' }] },
    });
    const plan = assertComesTrue(serving(2), disk('30Gi'), pool);
    assert.match(plan.warnings[0].message, /before 2026-01-05T13:00:00Z/);
  });

  it('says of an interrupted node that it goes, and not that it waits for a budget', () => {
    const budgets = [{ nodes: 0, schedule: '0 0 * * *', duration: '23h' }];
    const world = serving(2, { disruption: { budgets } });
    const { remove, warnings } = forecast(world.interrupt('general-001').snapshot);
    assert.deepEqual([names(remove), warnings], [['general-001'], []]);
  });

  it('tells the rest of a roll that is under way', () => {
    const world = serving(4).apply(disk('30Gi')).runUntil(w.hasLaunched);
    const plan = forecast(world.snapshot);
    assert.deepEqual([plan.launch.length, names(plan.remove).sort()], [3, names(world.nodes())]);
  });

  it('shows a halted roll as blocked, and its revert as free', () => {
    const world = serving(2).apply(w.faultyTemplate('default', 'NeverJoins')).runUntil(w.halted).run('1m');
    assert.deepEqual(
      forecast(world.snapshot).remove.map(({ blockedBy }) => /halted/.test(blockedBy[0].message)),
      [true, true],
    );
    assert.deepEqual(assertComesTrue(world, template(), smallPool()).remove, []);
  });

  it('leaves the snapshot as it was', () => {
    const world = serving(2);
    const before = JSON.stringify([world.nodes(), world.pods(), world.store.cluster.memory]);
    foresee(world, [disk('30Gi'), smallPool()]);
    assert.equal(JSON.stringify([world.nodes(), world.pods(), world.store.cluster.memory]), before);
  });
});
