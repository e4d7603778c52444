import assert from 'node:assert/strict';
import { labels } from '../../../crds/index.js';
import { forecast, plan, Prices } from '../../../operator/planner/index.js';
import { holding, snapshotOf } from '../../support/objects/holding.js';
import * as w from '../../support/world/index.js';

const stepOf = (...objects) => plan(snapshotOf([w.template(), ...objects.flat()]));
const bought = ({ launch }) => launch.map((it) => `${it.instanceType} ${it.capacityType}`).sort();
const family = (...names) => [w.only(labels.family, ...names)];
const eitherWay = w.pool('general', {
  requirements: [w.spotToo, w.only(labels.instanceType, 'compute.small')],
});
/** Each takes a node of two CPUs. */
const large = (count, options = {}) => w.pendingPods('web', count, { cpu: '1500m', ...options });
/** Pays for so many compute.small. */
const commitmentFor = (nodes, more = {}) => ({
  name: 'compute',
  hourly: 0.04 * nodes,
  discount: '50%',
  ...more,
});
const onDemandIn = (world) =>
  world.cloud.running.filter(({ offering }) => offering.capacityType === 'on-demand');

describe("a policy's prices", () => {
  it('rank the offerings, and leave published prices as listed', () => {
    const step = stepOf(
      w.pool(),
      large(1),
      w.policy({ prices: [{ requirements: family('general'), adjust: '-28%' }] }),
    );
    assert.deepEqual([bought(step), step.launch[0].price], [['general.small on-demand'], 0.1]);
  });

  it('take the first rule that matches, in each of its forms', () => {
    const priceUnder = (...prices) =>
      new Prices(snapshotOf([w.pool('general', { labels: { team: 'a' } }), w.policy({ prices })])).of(
        'general',
        {
          ...{ instanceType: 'general.small', zone: 'local-a', capacityType: 'on-demand', price: 0.1 },
        },
      ).net;
    assert.equal(priceUnder({ adjust: '-28%' }, { price: 5 }), 0.072);
    assert.equal(priceUnder({ requirements: family('compute'), price: 1 }, { adjust: '+0.05' }), 0.15);
    assert.equal(priceUnder({ requirements: [w.only('team', 'a')], price: 5 }), 5);
    assert.equal(priceUnder({ adjust: '-3' }), 0.000001);
  });

  it('make consolidation move to what has become cheaper, and outdate no node', () => {
    const world = new w.World()
      .apply(w.template(), w.pool(), w.deployment('web', 1, { cpu: '1500m' }))
      .run('3h')
      .forget();
    world.apply(w.policy({ prices: [{ requirements: family('memory'), price: 0.01 }] })).run('3h');
    assert.deepEqual(
      world.launched.map((it) => it.reason),
      ['Underutilized'],
    );
    assert.match(world.launched[0].offering.instanceType, /^memory\./);
  });

  it('earn a warning where they can never apply', () => {
    const prices = [
      { requirements: family('m5'), price: 1 },
      { adjust: '-5%' },
      { requirements: family('general'), adjust: '-9%' },
    ];
    const commitments = [commitmentFor(1, { requirements: [w.only(labels.capacityType, 'spot')] })];
    const { warnings } = stepOf(w.pool(), w.policy({ prices, commitments }));
    assert.deepEqual(
      warnings.map(({ reason, message }) => `${reason}: ${message.split(/[,;]/)[0]}`),
      [
        'RuleMatchesNothing: prices[0] matches no offering of the catalog',
        'RuleMatchesNothing: prices[2] never applies',
        'RuleMatchesNothing: the commitment compute matches no on-demand offering of the catalog',
      ],
    );
  });

  it('lift no limit when they are invalid', () => {
    const step = stepOf(
      eitherWay,
      large(3),
      w.policy({ limits: { nodes: 1 }, prices: [{ adjust: 'half' }] }),
    );
    assert.deepEqual([step.launch.length, step.warnings[0].reason], [1, 'PolicyInvalid']);
  });
});

describe('a commitment', () => {
  it('is filled before spot is bought, and no further', () => {
    const step = stepOf(eitherWay, large(5), w.policy({ commitments: [commitmentFor(3)] }));
    assert.deepEqual(
      bought(step).map((it) => it.split(' ')[1]),
      ['on-demand', 'on-demand', 'on-demand', 'spot', 'spot'],
    );
  });

  it('is filled across pools, and with the family that it is for', () => {
    const spot = w.pool('spot', { requirements: [w.only(labels.capacityType, 'spot')] });
    const commitments = [{ name: 'r', requirements: family('memory'), hourly: 0.13, discount: '50%' }];
    const step = stepOf(w.pool(), spot, large(3), w.policy({ commitments }));
    assert.deepEqual(
      bought(step).filter((it) => it.endsWith('on-demand')),
      Array(2).fill('memory.small on-demand'),
    );
  });

  it('buys no accelerator for a pod that asks for none', () => {
    const commitments = [{ name: 'g', requirements: family('gpu'), hourly: 10, discount: '30%' }];
    assert.deepEqual(bought(stepOf(w.pool(), large(1), w.policy({ commitments }))), [
      'compute.small on-demand',
    ]);
  });

  it('draws running pods off spot, and the fleet then rests at its edge', () => {
    const world = new w.World()
      .apply(w.template(), eitherWay, w.deployment('web', 6, { cpu: '1500m' }))
      .run('3h');
    world.apply(w.policy({ commitments: [commitmentFor(3.5)] })).run('12h');
    assert.deepEqual([onDemandIn(world).length, world.nodes().length], [3, 6]);
    assert.deepEqual(world.step.policy.status.commitments, [{ name: 'compute', used: 0.8571 }]);
    assert.deepEqual(world.forget().run('72h').launched, []);
  });

  it('gives its nodes up to spot once it has ended', () => {
    const world = new w.World()
      .apply(
        w.template(),
        eitherWay,
        w.deployment('web', 4, { cpu: '1500m' }),
        w.policy({ commitments: [commitmentFor(4)] }),
      )
      .run('6h');
    assert.equal(onDemandIn(world).length, 4);
    assert.equal(onDemandIn(world.apply(w.policy()).run('12h')).length, 0);
  });

  it('is applied with the deepest discount first, and is billed when it is unused', () => {
    const commitments = [
      { name: 'any', hourly: 0.08, discount: '20%' },
      commitmentFor(1, { requirements: family('compute') }),
    ];
    const nodes = [
      holding('a', 'compute.small', [large(1)[0]]),
      holding('b', 'general.small', [w.pendingPod('db-0', { cpu: '1500m' })]),
    ];
    const { status } = stepOf(w.pool(), ...nodes, w.policy({ commitments })).policy;
    assert.deepEqual(
      [status.hourlyCost, status.hourlyBill, status.commitments.map(({ used }) => used)],
      [0.18, 0.12, [1, 1]],
    );
    assert.equal(stepOf(w.pool(), w.policy({ commitments })).policy.status.hourlyBill, 0.12);
  });

  it("shows in a plan's bill", () => {
    const { bill, cost } = forecast(
      snapshotOf([w.template(), eitherWay, ...large(3), w.policy({ commitments: [commitmentFor(2)] })]),
    );
    assert.deepEqual(
      [bill, cost],
      [
        { before: 0.08, after: 0.104 },
        { before: 0, after: 0.184 },
      ],
    );
  });
});

describe('a limit', () => {
  const small = (name, spec = {}) => w.smallPool(name, spec);

  it('in dollars holds pods back in a pool, and they say so', () => {
    const { launch, unschedulable } = stepOf(small('general', { limits: { hourlyCost: '0.25' } }), large(5));
    assert.deepEqual([launch.length, unschedulable.length, unschedulable[0].reason], [3, 2, 'LimitReached']);
    assert.match(unschedulable[0].message, /the limit of 0.25 hourlyCost; raise spec.limits.hourlyCost$/);
  });

  it("in dollars counts the policy's prices", () => {
    const policy = w.policy({ limits: { hourlyCost: '0.25' }, prices: [{ adjust: '-50%' }] });
    assert.equal(stepOf(small('general'), large(9), policy).launch.length, 6);
  });

  it('of the cluster is shared by its pools, and the higher priority is served first', () => {
    const on = (pool, priority) =>
      w.pendingPods(pool, 2, { cpu: '1500m', priority, nodeSelector: { [labels.pool]: pool } });
    for (const limits of [{ nodes: 3 }, { cpu: 6 }, { hourlyCost: '0.24' }]) {
      const step = stepOf(small('a'), small('b'), on('a', 0), on('b', 100), w.policy({ limits }));
      assert.deepEqual(step.launch.map(({ pool }) => pool).sort(), ['a', 'b', 'b']);
      assert.match(step.unschedulable[0].message, /exceed the cluster's limit of .* of the ClusterPolicy/);
    }
  });

  it('in dollars leaves a launch the fallbacks that it has room for, and no dearer ones', () => {
    const pricesUnder = (hourlyCost) =>
      stepOf(w.pool(), large(1), w.policy({ limits: { hourlyCost } })).launch[0].offerings.map(
        ({ price }) => price,
      );
    assert.deepEqual([Math.max(...pricesUnder('0.09')), Math.max(...pricesUnder('1'))], [0.08, 0.1]);
  });

  it('removes no node when it is lowered, says so in a plan, and lets a roll finish within its surge', () => {
    const world = w
      .serving(4)
      .apply(w.policy({ limits: { hourlyCost: '0.1' } }))
      .run('1h');
    assert.deepEqual([world.nodes().length, world.evictions], [4, []]);
    assert.deepEqual(
      forecast(world.snapshot).warnings.map((it) => [it.object, it.reason]),
      [['ClusterPolicy default', 'LimitBelowUse']],
    );
    world.apply(w.disk('30Gi')).run('1m').runUntil(w.rolledOut);
    assert.deepEqual([world.launched.length, Math.max(...world.timeline.map(({ nodes }) => nodes))], [4, 5]);
  });

  it('in dollars stops no roll after prices have risen above it', () => {
    const limits = { hourlyCost: '0.32' };
    const world = w.serving(4).apply(w.policy({ limits })).run('10m');
    world.apply(w.policy({ limits, prices: [{ adjust: '+50%' }] })).run('10m');
    assert.equal(world.apply(w.disk('30Gi')).run('1m').runUntil(w.rolledOut).launched.length, 4);
  });
});

describe('a commitment', () => {
  const anyType = (spec) => w.pool('general', { requirements: [w.spotToo], ...spec });

  it('is left unused where that lets more pods run within a limit', () => {
    const commitments = [{ name: 'c', hourly: 0.3, discount: '30%' }];
    const policy = w.policy({ limits: { hourlyCost: '0.5' }, commitments });
    const world = new w.World().apply(
      w.template(),
      anyType(),
      policy,
      w.deployment('web', 16, { cpu: '1500m' }),
    );
    assert.equal(world.run('3h').ready('web'), 16);
  });

  it('is not in the bill before the change that adds it', () => {
    const before = snapshotOf([w.template(), w.pool(), ...holding('a', 'compute.small', large(1))]);
    const policies = [w.policy({ commitments: [commitmentFor(100)] })];
    const { bill, cost } = forecast(before, { pools: [w.pool()], templates: [w.template()], policies });
    assert.deepEqual(bill, { before: cost.before, after: 4 });
  });

  it('leaves a fleet whose surplus marks come to rest', () => {
    const world = new w.World().apply(
      w.template(),
      anyType({ capacity: { maxPerOffering: '50%' } }),
      w.policy({ commitments: [{ name: 'c', hourly: 0.5, discount: '28%' }] }),
      w.deployment('d0', 15, { cpu: '300m', memory: '256Mi' }),
      w.deployment('d1', 3, { cpu: '900m', memory: '5Gi' }),
      w.deployment('d2', 15, { cpu: '900m', memory: '2Gi' }),
    );
    world.run('2h').apply(w.disk('30Gi')).run('3h');
    world.interrupt(world.nodes().find((node) => node.labels[labels.capacityType] === 'spot').name);
    assert.equal(world.run('3h').scale('d0', 6).run('3h').scale('d2', 0).run('1h').ready('d0'), 6);
  });
});
