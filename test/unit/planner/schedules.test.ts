import assert from 'node:assert/strict';
import { annotations } from '../../../crds/index.js';
import { forecast } from '../../../operator/planner/index.js';
import * as w from '../../support/world/index.js';

// Each world starts on a Monday at 12:00 UTC.
const peak = (more) => ({
  name: 'peak',
  schedule: '0 15 * * 1-5',
  duration: '2h',
  timeZone: 'Europe/Berlin',
  ...more,
});
const night = { name: 'night', schedule: '0 20 * * *', duration: '10h', sleep: true };
const until = (world, time) => world.run(`${(Date.parse(`2026-01-${time}:00Z`) - world.now) / 1000}s`);
const open = (world) => world.nodes().filter(({ openedAt }) => openedAt).length;

describe('a schedule', () => {
  it('has its minNodes open by its start, in its time zone, and lets them go after its end', () => {
    const world = w.serving(1, { schedules: [peak({ minNodes: 4 })] });
    assert.deepEqual(
      ['05T13:44', '05T13:59', '05T15:59', '05T16:30'].map((at) => open(until(world, at))),
      [1, 4, 4, 1],
    );
  });

  it('spares the pods of its peak the wait, with headroom and the limit that goes with it', () => {
    const schedules = [peak({ headroom: [{ count: 6, requests: { cpu: '800m' } }], limits: { nodes: 4 } })];
    const world = until(w.serving(1, { limits: { nodes: 1 }, schedules }), '05T14:00');
    assert.deepEqual([world.forget().scale('web', 8).run('20s').ready('web'), world.launched], [8, []]);
  });

  it('lowers a limit from its start and no sooner, and removes no node for that', () => {
    const world = until(w.serving(1, { schedules: [peak({ limits: { nodes: 1 } })] }), '05T13:55');
    assert.equal(until(world.scale('web', 4), '05T14:05').ready('web'), 4);
    assert.deepEqual(
      [until(world.scale('web', 6), '05T15:59').ready('web'), until(world, '05T16:05').ready('web')],
      [4, 6],
    );
  });

  it('is left out, and the rest kept, if only it is wrong', () => {
    const world = w.serving(1, {
      schedules: [{ ...night, timeZone: 'Mars/Olympus' }, peak({ minNodes: 2 })],
    });
    assert.deepEqual([open(until(world, '05T14:00')), world.report().reason], [2, 'InvalidSpec']);
  });

  it('is told of in a plan', () => {
    const { pools } = forecast(w.serving(2, { schedules: [peak({ minNodes: 4 }), night] }).snapshot);
    assert.deepEqual(
      pools[0].schedules.map(({ start, message }) => `${start} ${message}`),
      [
        '2026-01-05T14:00:00Z sets minNodes to 4 (the pool now has 2); nodes are launched 15m ahead',
        '2026-01-05T20:00:00Z drains every node (now 2, at $0.16 an hour), and their pods wait unless another pool takes them',
      ],
    );
  });
});

describe('a pool that sleeps', () => {
  const sleeping = (spec = {}, options = { budget: null }) =>
    w.serving(4, { schedules: [night], ...spec }, options);

  it('is drained within its budget, evicts each pod once, launches nothing, and comes back in the morning', () => {
    const windows = [{ schedule: '0 2 * * 6', duration: '1h' }];
    const world = until(
      sleeping({ minNodes: 1, disruption: { budgets: [{ nodes: 2 }], windows } }),
      '06T05:30',
    );
    assert.deepEqual(
      [world.nodes(), world.launched, world.evictions.length, world.mostDraining()],
      [[], [], 8, 2],
    );
    assert.match(
      world.step.unschedulable[0].message,
      /asleep until 2026-01-06T06:00:00.000Z; wait, or run `poolwright wake general`/,
    );
    assert.deepEqual([world.report().health, world.report().status.holds[0].reason], ['ready', 'Asleep']);
    assert.deepEqual(
      [until(world, '06T06:00').nodes().length > 0, until(world, '06T06:05').ready('web')],
      [true, 8],
    );
  });

  it('keeps to a PodDisruptionBudget, and empties the other nodes meanwhile', () => {
    const world = sleeping({}, { budget: { minAvailable: 7 } }).apply(
      w.deployment('other', 4, { cpu: '800m' }),
    );
    until(world, '06T05:00');
    assert.deepEqual([world.fewestReady('web'), world.ready('other'), world.nodes().length], [7, 0, 4]);
    assert.match(world.step.blocked[0].blockedBy[0].message, /PodDisruptionBudget/);
    assert.deepEqual([until(world, '06T06:30').ready('web'), world.ready('other')], [8, 4]);
    assert.deepEqual(
      world.nodes().flatMap(({ taints }) => taints.filter(({ effect }) => effect === 'NoSchedule')),
      [],
    );
  });

  it('lets a Job finish whose container has crashed', () => {
    const flaky = w.job('batch', 1, {
      cpu: '10m',
      seconds: 3600,
      behaviour: { exits: { after: 60 } },
      restartPolicy: 'OnFailure',
    });
    const world = until(until(sleeping(), '05T19:50').apply(flaky), '05T20:30');
    assert.ok(world.pods('batch')[0].restarts.count > 0);
    assert.doesNotMatch(JSON.stringify(world.evictions), /batch/);
  });

  it('lets its Jobs finish', () => {
    const world = until(sleeping(), '05T19:50').apply(w.job('batch', 1, { seconds: 3600 }));
    assert.deepEqual(
      [until(world, '05T20:40').nodes().length, until(world, '05T21:00').nodes().length],
      [1, 0],
    );
    assert.equal(world.evictions.length, 8);
  });

  it('wakes when it is asked to, for that night alone', () => {
    const world = until(sleeping(), '05T22:00');
    world.annotate('NodePool', 'general', annotations.wokenAt, new Date(world.now).toISOString());
    assert.deepEqual(
      ['05T22:05', '06T19:59', '06T21:00'].map((at) => until(world, at).ready('web')),
      [8, 8, 0],
    );
  });

  it('is awake in a freeze', () => {
    assert.equal(
      until(sleeping().freeze().scale('web', 8), '05T23:00').scale('web', 10).run('5m').ready('web'),
      10,
    );
  });

  it('neither rolls nor stalls for a commit in the night', () => {
    const world = until(sleeping({}, { budget: { minAvailable: 8 } }), '05T21:00').apply(w.disk('30Gi'));
    assert.deepEqual([until(world, '06T05:00').launched, world.report().health], [[], 'ready']);
  });

  it('is emptied in a plan for that time', () => {
    const { remove, cost, unschedulable, warnings } = forecast({
      ...sleeping().snapshot,
      now: Date.parse('2026-01-05T21:00:00Z'),
    });
    assert.deepEqual(
      [remove.map(({ reason }) => reason), cost.after, unschedulable.length, warnings],
      [Array(4).fill('Asleep'), 0, 8, []],
    );
  });
});

describe('schedules that meet other things', () => {
  it('launch first where another pool takes the pods of one that sleeps', () => {
    const world = w
      .serving(4, { weight: 10, schedules: [night] }, { budget: null })
      .apply(w.smallPool('other'));
    until(world, '05T21:30');
    assert.ok(world.fewestReady('web') >= 4, String(world.fewestReady('web')));
    assert.deepEqual([...new Set(world.nodes().map(({ pool }) => pool))], ['other']);
  });

  it('let a later schedule wake the pool for its nodes', () => {
    const batch = { name: 'batch', schedule: '0 2 * * *', duration: '1h', minNodes: 3 };
    const world = w.serving(1, { schedules: [night, batch] }, { budget: null });
    assert.deepEqual(
      ['06T01:30', '06T02:00', '06T02:30', '06T04:00'].map((at) => open(until(world, at))),
      [0, 3, 3, 0],
    );
  });

  it('have headroom of another shape open by the start', () => {
    const schedules = [peak({ headroom: [{ count: 1, requests: { cpu: 2, 'nvidia.com/gpu': 1 } }] })];
    const pool = w.pool('general', { headroom: [{ count: 3, requests: { cpu: 3 } }], schedules });
    const world = until(new w.World().apply(w.template(), pool), '05T13:59');
    assert.ok(
      world.nodes().some(({ openedAt, allocatable }) => openedAt && allocatable['nvidia.com/gpu'] > 0),
    );
  });
});
