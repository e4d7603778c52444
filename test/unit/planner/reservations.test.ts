import assert from 'node:assert/strict';
import { labels } from '../../../crds/index.js';
import { forecast, plan } from '../../../operator/planner/index.js';
import { snapshotOf } from '../../support/objects/holding.js';
import * as w from '../../support/world/index.js';
import { ec2Catalog, ec2Template, zoneA, zoneB } from './ec2.js';

const catalog = ec2Catalog(/^[cmr]5\.(large|xlarge|2xlarge)$/);
const selecting = { capacityReservations: [{ tags: { team: 'data' } }] };
const slots = (available: number, more = {}) => ({
  id: 'cr-1',
  instanceType: 'm5.xlarge',
  zone: zoneA,
  available,
  inUse: 0,
  ...more,
});
const reserving = (...reservations) => ec2Template(selecting, { reservations });
const allowing = (...types: string[]) => ({ requirements: [w.only(labels.capacityType, ...types)] });
const either = allowing('reserved', 'on-demand');
const stepOf = (...objects) => plan(snapshotOf(objects.flat(), catalog));
const bought = (launches) => launches.map(({ capacityType }) => capacityType).sort();
const big = (count: number, options = {}) => w.pendingPods('web', count, { cpu: '3', ...options });

describe('a reservation', () => {
  it('is filled first, and no further than its free slots', () => {
    const { launch } = stepOf(reserving(slots(2)), w.pool('general', either), big(3));
    assert.deepEqual(bought(launch), ['on-demand', 'reserved', 'reserved']);
    const { instanceType, zone, price } = launch.find((it) => it.capacityType === 'reserved');
    assert.deepEqual([instanceType, zone, price], ['m5.xlarge', zoneA, 0.000192]);
  });

  it('is not used by a pool that does not allow it', () => {
    assert.deepEqual(bought(stepOf(reserving(slots(2)), w.pool(), big(1)).launch), ['on-demand']);
  });

  it('shares its slots among pools, and hides no other reservation of its type', () => {
    const pools = ['a', 'b'].map((name) => w.pool(name, either));
    const pods = ['a', 'b'].map((name) =>
      w.pendingPods(name, 2, { cpu: '3', nodeSelector: { [labels.pool]: name } }),
    );
    const { launch } = stepOf(reserving(slots(1), slots(2, { id: 'cr-2', zone: zoneB })), pools, ...pods);
    assert.deepEqual(bought(launch), ['on-demand', 'reserved', 'reserved', 'reserved']);
  });

  it('has the next offerings behind it in the claim, in case it is full', () => {
    const [{ offerings }] = stepOf(reserving(slots(1)), w.pool('general', either), big(1)).launch;
    assert.deepEqual(
      offerings.slice(0, 2).map((it) => `${it.instanceType} ${it.capacityType}`),
      ['m5.xlarge reserved', 'c5.xlarge on-demand'],
    );
  });

  it('is counted once where templates select it among different others', () => {
    const other = reserving(slots(2), slots(1, { id: 'cr-2' }));
    const pools = [w.pool('a', either), w.pool('b', { ...either, templateRef: { name: 'other' } })];
    const pods = ['a', 'b'].map((name) =>
      w.pendingPods(name, 3, { cpu: '3', nodeSelector: { [labels.pool]: name } }),
    );
    const { launch } = stepOf(reserving(slots(2)), { ...other, metadata: { name: 'other' } }, pools, ...pods);
    assert.equal(bought(launch).filter((it) => it === 'reserved').length, 3);
  });

  it('is passed over where it would use up the limit and leave pods pending', () => {
    const template = reserving(slots(1, { instanceType: 'm5.2xlarge' }));
    const pods = w.deployment('web', 3, { cpu: '1', apartBy: labels.hostname });
    const world = new w.World({ catalog }).apply(
      template,
      w.pool('general', { ...either, limits: { cpu: 8 } }),
      pods,
    );
    assert.equal(world.run('3h').ready('web'), 3);
  });

  it('is filled whatever minValues asks of other launches', () => {
    const least = { key: labels.instanceType, operator: 'Exists', minValues: 3 };
    const pool = w.pool('general', { requirements: [...either.requirements, least] });
    const template = reserving(slots(1, { instanceType: 'r5.2xlarge' }));
    const { launch } = stepOf(template, pool, big(2, { memory: '20Gi' }));
    assert.deepEqual(bought(launch), ['reserved']);
  });

  describe('of a type with GPUs', () => {
    const withGpus = ec2Catalog(/^(c5\.(large|xlarge)|p4d\.24xlarge)$/);
    const launchesFor = (pods) =>
      plan(
        snapshotOf(
          [reserving(slots(1, { instanceType: 'p4d.24xlarge' })), w.pool('general', either), ...pods],
          withGpus,
        ),
      ).launch;

    it('is kept for the pods that no plain type can serve', () => {
      assert.deepEqual(bought(launchesFor(big(1))), ['on-demand']);
      assert.deepEqual(bought(launchesFor(big(1, { cpu: '40' }))), ['reserved']);
    });
  });

  it('has no offering behind it that costs far more than its pods would without it', () => {
    const large = ec2Catalog(/^(c5\.xlarge|x1e\.32xlarge|r5\.24xlarge)$/);
    const objects = [
      reserving(slots(1, { instanceType: 'r5.24xlarge' })),
      w.pool('general', either),
      ...big(8),
    ];
    const [{ offerings }] = plan(snapshotOf(objects, large)).launch;
    assert.deepEqual(bought(offerings), ['reserved']);
  });

  it('serves minNodes, and then the next offering does', () => {
    const { launch } = stepOf(reserving(slots(1)), w.pool('general', { ...either, minNodes: 2 }));
    assert.deepEqual(bought(launch), ['on-demand', 'reserved']);
  });

  it('tells a pod that can have nothing else when it is full, or when there is none', () => {
    const messageOf = (template) =>
      stepOf(template, w.pool('general', allowing('reserved')), big(2)).unschedulable.at(-1).message;
    assert.match(messageOf(reserving(slots(1))), /the reservation cr-1 is full/);
    assert.match(messageOf(reserving(slots(0))), /the reservation cr-1 is full/);
    assert.match(messageOf(reserving()), /only reserved capacity, and no reservation is known/);
  });

  describe('that becomes free', () => {
    const start = () =>
      new w.World({ catalog })
        .apply(
          ec2Template(selecting),
          w.pool('general', either),
          w.deployment('web', 3, { cpu: '3', apartBy: labels.hostname }),
        )
        .run('1h')
        .forget();
    const report = (world, ...reservations) =>
      world.patch('NodeTemplate', 'default', { status: { reservations } });
    const running = (world) => bought(world.cloud.running.map(({ offering }) => offering));

    it("takes over running nodes up to its slots, though the cloud's count is never read again", () => {
      const world = report(start(), slots(2)).run('6h');
      assert.deepEqual(
        [running(world), world.launched.length, world.ready('web')],
        [['on-demand', 'reserved', 'reserved'], 2, 3],
      );
    });

    it('takes over the empty nodes that minNodes keeps', () => {
      const world = new w.World({ catalog })
        .apply(ec2Template(selecting), w.pool('general', { ...either, minNodes: 3 }))
        .run('1h')
        .forget();
      report(world, slots(2)).run('6h');
      assert.deepEqual([running(world), world.launched.length], [['on-demand', 'reserved', 'reserved'], 2]);
    });

    it('shows in a plan as that move, and as its saving', () => {
      const { launch, cost } = forecast(report(start(), slots(2)).snapshot);
      assert.equal(bought(launch).filter((it) => it === 'reserved').length, 2);
      assert.ok(Math.abs(cost.after - cost.before / 3) < 0.001, JSON.stringify(cost));
    });

    it('is added by a commit that rolls nothing, and the plan says that it cannot know it', () => {
      const world = start();
      const changed = ec2Template({ capacityReservations: [{ id: 'cr-9' }] });
      const { launch, warnings } = forecast(world.snapshot, {
        templates: [changed],
        pools: [w.pool('general', either)],
      });
      assert.deepEqual([launch, warnings.map(({ reason }) => reason)], [[], ['ReservationsUnknown']]);
      assert.deepEqual(world.apply(changed).run('1h').launched, []);
    });
  });
});

describe('a roll of a pool whose reservation is full', () => {
  it('is blocked by that, and other pools are not said to refuse for a spread', () => {
    const pools = [w.pool('general', { ...allowing('reserved'), weight: 10 }), w.pool('other')];
    const world = new w.World({ catalog })
      .apply(reserving(slots(1)), ...pools, w.deployment('web', 1, { cpu: '3' }))
      .run('1h');
    world.patch('NodeTemplate', 'default', { spec: { userData: '#!/bin/sh' } }).run('1h');
    const { message } = plan(world.snapshot).blocked[0].blockedBy[0];
    assert.match(message, /the reservation cr-1 is full/);
    assert.doesNotMatch(message, /spread/);
  });
});
