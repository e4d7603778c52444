// Nodes that a person deletes, or asks to have replaced.
import assert from 'node:assert/strict';
import { annotations } from '../../../crds/index.js';
import * as w from '../../support/world/index.js';
import { names, rolledOut, serving } from '../../support/world/index.js';

const now = (world) => new Date(world.now).toISOString();
const noBudget = { disruption: { budgets: [{ nodes: 0 }] } };

describe('nodes that are deleted by hand', () => {
  for (const [kind, suffix] of [
    ['Node', ''],
    ['NodeClaim', '-claim'],
  ])
    it(`are replaced first, and one at a time under a budget of zero, when each ${kind} goes at once`, () => {
      const world = serving(4, noBudget, { budget: null });
      const old = names(world.nodes());
      for (const name of old) world.delete(kind, `${name}${suffix}`);
      world.run('1h');
      assert.deepEqual([world.mostDraining(), world.fewestReady('web'), world.ready('web')], [1, 6, 8]);
      assert.deepEqual([names(world.all('replace')), world.nodes().length], [old, 4]);
      assert.deepEqual([...new Set(world.all('drain').map(({ reason }) => reason))], ['Deleted']);
    });

  it('lend their budget to an overtaken canary whose failing pod holds up their drain', () => {
    const world = serving(3).apply(w.faultyTemplate('default', 'PodsFail')).runUntil(w.hasEvicted).run('1m');
    world.delete('Node', world.evictions[0].node).apply(w.disk('30Gi')).run('3h');
    assert.deepEqual(
      [world.ready('web'), world.report().status.phase, world.fewestReady('web')],
      [6, 'Current', 5],
    );
  });

  it('let such a canary go with no replacement, where the limit leaves room for none', () => {
    const world = serving(3, { limits: { nodes: 3 }, rollout: { maxSurge: 1 } });
    world.apply(w.faultyTemplate('default', 'PodsFail')).runUntil(w.hasEvicted).run('1m');
    world.delete('Node', world.evictions[0].node).apply(w.disk('30Gi')).run('3h');
    assert.deepEqual(
      [world.ready('web'), world.report().status.phase, world.fewestReady('web')],
      [6, 'Current', 5],
    );
  });

  it('keep a pod that nothing would recreate, and let the other nodes go meanwhile', () => {
    const world = serving(2, {}, { budget: null });
    world.scheduler.refuses = ({ name: pod }, { name }) => pod.endsWith('bare') && name !== 'general-001';
    world.apply(w.pod('bare', { cpu: '10m' })).run('1m');
    world.delete('Node', 'general-001').delete('Node', 'general-002').run('1h');
    assert.deepEqual(names(world.nodes()), ['general-001', 'general-003']);
    assert.match(JSON.stringify(world.step.blocked), /bare has no controller/);
    assert.ok(!names(world.delete('Pod', 'bare').run('1h').nodes()).includes('general-001'));
  });

  it('wait for a freeze to end', () => {
    const world = serving(2).freeze().delete('Node', 'general-001').run('1h');
    assert.deepEqual([world.evictions, names(world.step.blocked)], [[], ['general-001']]);
    assert.deepEqual(names(world.freeze(false).run('10m').nodes()), ['general-002', 'general-003']);
  });
});

describe('a node whose replacement is open, and that waits for a failing pod elsewhere', () => {
  it("lends its budget to that pod's node", () => {
    const world = serving(
      3,
      {},
      { budget: { maxUnavailable: 1, unhealthyPodEvictionPolicy: 'AlwaysAllow' } },
    ).apply(w.disk('30Gi'));
    world.runUntil(() => world.launched.length === 2);
    const [waiting] = world.launched[1].replaces;
    const other = world.pods('web').find(({ node }) => node !== waiting && node !== world.launched[0].node);
    world.cloud.setFault(other.node, 'PodsFail');
    world.delete('Pod', other.name.split('/')[1]).run('3h');
    assert.deepEqual(
      [world.ready('web'), world.report().status.phase, world.mostDraining()],
      [6, 'Current', 1],
      world.story(),
    );
  });
});

describe('a request to replace', () => {
  it('one node replaces that node, also while the roll is paused', () => {
    const world = serving(3).pause();
    world.annotate('Node', 'general-002', annotations.replace, now(world)).run('1h');
    assert.deepEqual(names(world.nodes()), ['general-001', 'general-003', 'general-004']);
    assert.deepEqual([world.launched[0].replaces, world.fewestReady('web')], [['general-002'], 5]);
  });

  it('a pool replaces each node once, within the budget', () => {
    const world = serving(3);
    world.annotate('NodePool', 'general', annotations.replaceBefore, now(world)).run('1s');
    assert.ok(!rolledOut(world));
    world.run('3h');
    for (const { rolledOut, status } of world.all('pools'))
      if (rolledOut.done) assert.deepEqual([status.updatedNodes, status.desiredNodes], [3, 3]);
    assert.deepEqual([world.launched.length, world.mostDraining(), rolledOut(world)], [3, 1, true]);
  });

  it('waits for a budget', () => {
    const world = serving(2, noBudget);
    world.annotate('Node', 'general-001', annotations.replace, now(world)).run('1h');
    assert.deepEqual([world.launched, names(world.step.blocked)], [[], ['general-001']]);
  });
});

describe('a repair that a PodDisruptionBudget holds up', () => {
  it('shows as blocked', () => {
    const world = serving(2, { disruption: { unhealthyAfter: '30s' } });
    world.cloud.setFault('general-001', 'NotReady');
    const { health, reason, status } = world.run('3m').report();
    assert.deepEqual(
      [health, reason, names(status.blocked ?? [])],
      ['waiting', 'RepairBlocked', ['general-001']],
    );
    assert.match(status.blocked[0].message, /PodDisruptionBudget default\/web/);
    assert.equal(world.run('10m').report().health, 'ready');
  });
});

describe('a pod that was resized below its template', () => {
  const resized = (kind, generation) => {
    const world = new w.World().apply(w.template(), w.pool(), w[kind]('api', 1, { cpu: '6' })).run('10m');
    const containers = [{ name: 'main', resources: { requests: { cpu: '500m', memory: '256Mi' } } }];
    return world
      .patch('Pod', world.pods()[0].name.split('/')[1], { metadata: { generation }, spec: { containers } })
      .forget();
  };

  for (const kind of ['deployment', 'statefulSet']) {
    it(`keeps the node that the successor of its ${kind} needs`, () => {
      assert.deepEqual(resized(kind, 2).run('2h').launched, []);
    });

    it(`gets a replacement that holds the successor of its ${kind}`, () => {
      const world = resized(kind, 2).apply(w.disk('30Gi')).run('1h');
      assert.deepEqual([world.launched.map(({ reason }) => reason), world.ready('api')], [['Drifted'], 1]);
    });
  }

  it('is taken as it is if it was admitted at that size', () => {
    assert.equal(resized('deployment', 1).runUntil(w.hasLaunched).launched[0].reason, 'Underutilized');
  });
});
