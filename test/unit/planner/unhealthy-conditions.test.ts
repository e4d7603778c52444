import assert from 'node:assert/strict';
import * as w from '../../support/world/index.js';
import { names, serving } from '../../support/world/index.js';

function report(world, name, type, status) {
  const { conditions } = world.store.get('Node', name).status;
  const condition = { type, status, lastTransitionTime: new Date(world.now).toISOString() };
  return world.patch('Node', name, {
    status: { conditions: [...conditions.filter((it) => it.type !== type), condition] },
  });
}

describe('a node with an unhealthy condition', () => {
  for (const [type, status, minutes] of [
    ['AcceleratedHardwareReady', 'False', 10],
    ['NetworkingReady', 'False', 30],
    ['KernelDeadlock', 'True', 10],
  ])
    it(`is replaced after ${minutes} minutes of ${type}=${status}`, () => {
      const world = report(serving(3), 'general-002', type, status).run(`${minutes - 1}m`);
      assert.deepEqual(world.launched, []);
      const [{ node, reason, message }] = world.run('10m').all('drain');
      assert.deepEqual([node, reason, world.ready('web')], ['general-002', 'Unhealthy', 6]);
      assert.match(message, new RegExp(type));
    });

  it('stays if the condition clears, or the pool does not list it', () => {
    const cleared = report(
      report(serving(3), 'general-002', 'KernelDeadlock', 'True').run('5m'),
      'general-002',
      'KernelDeadlock',
      'False',
    );
    const unlisted = report(
      serving(3, { disruption: { unhealthyConditions: [] } }),
      'general-002',
      'KernelDeadlock',
      'True',
    );
    assert.deepEqual([cleared.run('1h').launched, unlisted.run('1h').launched], [[], []]);
  });

  it('stays while most of its pool has it too, and the pool says so', () => {
    const world = serving(4);
    for (const name of names(world.nodes())) report(world, name, 'StorageReady', 'False');
    assert.deepEqual([world.run('2h').launched, world.report().reason], [[], 'TooManyUnhealthy']);
  });

  it('is replaced for a condition that the pool names, and for none once repair is off', () => {
    const launches = (disruption, type) =>
      report(serving(3, { disruption }), 'general-002', type, 'True').run('1h').launched.length;
    const own = { unhealthyConditions: [{ type: 'example.com/Hot', status: 'True' }] };
    assert.deepEqual(
      [launches(own, 'example.com/Hot'), launches({ unhealthyAfter: 'Never' }, 'KernelDeadlock')],
      [1, 0],
    );
  });

  it('is replaced while a node that is down holds the whole budget', () => {
    const world = serving(10, {
      disruption: {
        budgets: [{ nodes: 1 }],
        unhealthyAfter: 'Never',
        unhealthyConditions: [{ type: 'Hot', status: 'True' }],
      },
    });
    world.cloud.setFault('general-001', 'NotReady');
    report(world, 'general-002', 'Hot', 'True').run('1h');
    assert.deepEqual(
      world.all('drain').map(({ node }) => node),
      ['general-002'],
    );
  });

  it('is cured by a roll, even while all of its pool has it', () => {
    const world = serving(4);
    for (const name of names(world.nodes())) report(world, name, 'StorageReady', 'False');
    world.run('1h').apply(w.disk('30Gi')).run('3h');
    assert.deepEqual([world.launched.length, world.nodes().length, world.report().reason], [4, 4, 'Ready']);
  });

  it('gets no moved pods', () => {
    const drains = (status) => {
      const world = serving(3, {
        disruption: { unhealthyConditions: [{ type: 'Hot', status: 'True', after: '1d' }] },
      });
      for (const name of ['general-002', 'general-003']) report(world, name, 'Hot', status);
      world.apply(w.deployment('web', 3, { cpu: '800m' })).run('2m');
      world.patch('Node', 'general-001', { metadata: { annotations: { 'poolwright.dev/replace': 'true' } } });
      return world.run('10m').launched.length;
    };
    assert.deepEqual([drains('False'), drains('True')], [0, 1]);
  });

  it('fails its canary', () => {
    const world = serving(3).apply(w.disk('30Gi')).runUntil(w.hasEvicted).run('1m');
    report(world, 'general-004', 'KernelReady', 'False').run('1h');
    assert.match(world.report().message, /^NodeNotReady: general-004 .*KernelReady/);
  });
});

describe('a pool at its limit whose nodes are all down', () => {
  it('says what is wrong', () => {
    const world = serving(6, { limits: { nodes: 6 } });
    for (const name of names(world.nodes())) world.cloud.setFault(name, 'NotReady');
    const { health, reason, message } = world.run('1m').report();
    assert.deepEqual([health, reason], ['waiting', 'TooManyUnhealthy']);
    assert.match(message, /6 of 6 nodes/);
  });

  it('says so of a single node too, which is repaired in its time', () => {
    const world = serving(1, { limits: { nodes: 1 } });
    world.cloud.setFault('general-001', 'NotReady');
    assert.equal(world.run('1m').report().reason, 'NodesNotReady');
  });
});
