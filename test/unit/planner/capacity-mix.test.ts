import assert from 'node:assert/strict';
import { labels, offeringKey } from '../../../crds/index.js';
import { plan } from '../../../operator/planner/index.js';
import { snapshotOf } from '../../support/objects/holding.js';
import * as w from '../../support/world/index.js';

const stepOf = (...objects) => plan(snapshotOf([w.template(), ...objects.flat()]));
const smallTypes = w.only(labels.size, 'small');
const poolWith = (capacity, spec = {}) =>
  w.pool('general', { requirements: [w.spotToo, smallTypes], capacity, ...spec });
const large = (count, options = {}) => w.pendingPods('web', count, { cpu: '1500m', ...options });
const worldWith = (pool, replicas) =>
  new w.World().apply(w.template(), pool, w.deployment('web', replicas, { cpu: '1500m' }));
const offeringsOf = (world) => world.cloud.running.map(({ offering }) => offering);
const spotIn = (offerings) => offerings.filter(({ capacityType }) => capacityType === 'spot');
const mostOnOne = (offerings) => {
  const keys = spotIn(offerings).map(offeringKey);
  return Math.max(0, ...keys.map((key) => keys.filter((it) => it === key).length));
};

describe("a pool's capacity", () => {
  it('has its base on demand, and spot for its share of the rest', () => {
    const spotOf = (pods) =>
      spotIn(stepOf(poolWith({ onDemandBase: 3, spotPercent: 70 }), large(pods)).launch).length;
    assert.deepEqual([2, 3, 4, 5, 13].map(spotOf), [0, 0, 0, 1, 7]);
  });

  it('allows spot by giving it a share', () => {
    const pool = poolWith({ spotPercent: 50 }, { requirements: [smallTypes] });
    assert.equal(spotIn(stepOf(pool, large(4)).launch).length, 2);
  });

  it('holds for minNodes too', () => {
    const { launch } = stepOf(poolWith({ onDemandBase: 2, maxPerOffering: '25%' }, { minNodes: 6 }));
    assert.deepEqual([launch.length, spotIn(launch).length, mostOnOne(launch)], [6, 4, 2]);
  });

  it('caps each spot offering, whichever fallbacks the cloud chooses', () => {
    const { launch } = stepOf(poolWith({ maxPerOffering: '25%' }), large(8));
    assert.deepEqual([spotIn(launch).length, mostOnOne(launch)], [8, 2]);
    assert.equal(mostOnOne(launch.flatMap(({ offerings }) => offerings)), 2);
  });

  it('packs onto smaller types where the cheapest has too few offerings', () => {
    const requirements = [w.only(labels.capacityType, 'spot'), w.only(labels.family, 'compute')];
    const { launch, unschedulable } = stepOf(
      poolWith({ maxPerOffering: '20%' }, { requirements }),
      w.pendingPods('web', 150),
    );
    assert.ok(mostOnOne(launch) <= Math.ceil(launch.length / 5), launch.map(offeringKey).join());
    assert.deepEqual(unschedulable, []);
  });

  it('is not met in name only, by small on-demand nodes beside large spot ones', () => {
    const pool = poolWith({ spotPercent: 50 }, { requirements: [w.spotToo] });
    const world = new w.World()
      .apply(w.template(), pool, w.deployment('web', 120, { cpu: '900m' }))
      .run('24h');
    const cpus = (nodes) => nodes.reduce((sum, { capacity }) => sum + capacity.cpu, 0);
    const spot = world.nodes().filter((it) => it.labels[labels.capacityType] === 'spot');
    assert.ok(
      spot.length > 0 && cpus(spot) < cpus(world.nodes()) / 2 + 16_000,
      `${cpus(spot)} of ${cpus(world.nodes())}`,
    );
  });

  it('holds through consolidation, as the pool shrinks', () => {
    const world = worldWith(poolWith({ onDemandBase: 2, maxPerOffering: '25%' }), 16).run('1h');
    for (const replicas of [16, 11, 7, 3, 1]) {
      const offerings = offeringsOf(world.scale('web', replicas).run('12h'));
      assert.equal(offerings.length, replicas, world.story());
      assert.equal(offerings.length - spotIn(offerings).length, Math.min(2, replicas));
      assert.ok(mostOnOne(offerings) <= Math.ceil(replicas / 4));
    }
  });

  it('gives way to pods in a stockout, says so, and is restored afterwards, even with no consolidation', () => {
    const world = worldWith(
      poolWith({ onDemandBase: 2, maxPerOffering: '25%' }, { consolidation: { policy: 'Never' } }),
      8,
    );
    world.cloud.isSoldOut = (it) => offeringKey(it) !== 'compute.small/local-b/spot';
    world.run('2h');
    assert.deepEqual([world.ready('web'), mostOnOne(offeringsOf(world)), world.evictions], [8, 8, []]);
    assert.ok(world.all('warnings').some(({ reason }) => reason === 'CapacityUnmet'));
    world.cloud.isSoldOut = () => false;
    const offerings = offeringsOf(world.forget().run('12h'));
    assert.deepEqual([offerings.length, spotIn(offerings).length, mostOnOne(offerings)], [8, 6, 2]);
    assert.deepEqual([...new Set(world.all('drain').map(({ reason }) => reason))], ['Unbalanced']);
    assert.deepEqual([world.evictions.length, world.fewestReady('web'), w.warningsOf(world)], [6, 7, []]);
  });

  it('returns to spot after a stockout of that', () => {
    const world = worldWith(poolWith({ spotPercent: 50 }), 8);
    world.cloud.isSoldOut = ({ capacityType }) => capacityType === 'spot';
    assert.equal(spotIn(offeringsOf(world.run('1h'))).length, 0);
    world.cloud.isSoldOut = () => false;
    assert.equal(spotIn(offeringsOf(world.run('24h'))).length, 4);
  });

  it('moves no pod that can only run where it is', () => {
    const nodeSelector = { [labels.capacityType]: 'spot' };
    const world = new w.World()
      .apply(
        w.template(),
        poolWith({ spotPercent: 50 }),
        w.deployment('web', 4, { cpu: '1500m', nodeSelector }),
      )
      .run('6h');
    assert.deepEqual(
      [world.ready('web'), world.launched.length, w.warningsOf(world)],
      [4, 4, ['CapacityUnmet']],
    );
  });
});

describe('a mix under a limit in dollars', () => {
  for (const capacity of [
    { onDemandBase: 3 },
    { spotPercent: 50 },
    { spotPercent: 0 },
    { maxPerOffering: '25%' },
  ])
    it(`keeps to the limit with ${JSON.stringify(capacity)}`, () => {
      for (const [hourlyCost, replicas] of [
        [1, 50],
        [0.5, 12],
        [0.5, 30],
      ]) {
        const pool = w.pool('general', {
          requirements: [w.spotToo],
          limits: { hourlyCost: String(hourlyCost) },
          capacity,
        });
        const { cost } = worldWith(pool, replicas).run('1h');
        assert.ok(cost > 0 && cost <= hourlyCost + 1e-9, `${cost} under ${hourlyCost}`);
      }
    });
});
