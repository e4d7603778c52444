import assert from 'node:assert/strict';
import * as w from '../../support/world/index.js';

/** Each takes a node of `smallPool`. */
const size = { cpu: '1500m' };
const floor = w.policy({ minPodPriority: -10 });
const filler = (replicas) => w.deployment('filler', replicas, { cpu: '300m', priority: -20 });

describe('a pod under minPodPriority', () => {
  it('buys no node, and one at that priority does', () => {
    const world = new w.World().apply(w.template(), w.smallPool(), floor, filler(3)).run('10m');
    assert.deepEqual([world.launched, world.step.unschedulable], [[], []]);
    world.apply(w.deployment('web', 1, { ...size, priority: -10 })).run('5m');
    assert.deepEqual([world.launched.length, world.ready('web'), world.ready('filler')], [1, 1, 1]);
  });

  it('holds no node, and is evicted from one that goes', () => {
    const world = new w.World()
      .apply(w.template(), w.smallPool(), floor, filler(1), w.deployment('web', 1, size))
      .run('10m');
    world.scale('web', 0).run('20m');
    assert.deepEqual([world.nodes(), world.launched.length, world.evictions.length], [[], 1, 1]);
  });

  it('counts as any other once the policy goes', () => {
    const world = new w.World().apply(w.template(), w.smallPool(), floor, filler(3)).run('10m');
    assert.equal(world.delete('ClusterPolicy', 'default').run('5m').ready('filler'), 3);
  });
});

describe('a stockout', () => {
  it('leaves the last machines to the higher priority', () => {
    const world = new w.World();
    world.cloud.isSoldOut = () => world.cloud.running.length >= 2;
    const tiers = [
      w.deployment('a-low', 3, { cpu: '1600m' }),
      w.deployment('high', 2, { ...size, priority: 100 }),
    ];
    world.apply(w.template(), w.smallPool(), ...tiers).run('2m');
    assert.deepEqual([world.ready('high'), world.ready('a-low')], [2, 0]);
  });
});
