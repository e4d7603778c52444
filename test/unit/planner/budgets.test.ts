import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { annotations, NodePool } from '../../../crds/index.js';
import { allowanceOf } from '../../../operator/planner/disruption/allowance.js';
import { plan } from '../../../operator/planner/index.js';
import * as w from '../../support/world/index.js';
import { disk, minute, names, rolledOut, serving, smallPool } from '../../support/world/index.js';

const allowance = (disruption, reason, time = '2026-01-05T12:00:00Z', nodes = 25) =>
  allowanceOf(
    NodePool.spec.parse(w.pool('general', { disruption }).spec).disruption,
    reason,
    nodes,
    Date.parse(time),
  );

describe('budgets', () => {
  it('round a percentage up, and let the strictest that covers the reason win', () => {
    const budgets = [{ nodes: '30%' }, { nodes: 2, reasons: ['Drifted'] }, { nodes: 20, reasons: ['Empty'] }];
    const caps = ['Drifted', 'Empty', 'Expired'].map((reason) => allowance({ budgets }, reason).cap);
    assert.deepEqual(caps, [2, 8, 8]);
  });

  it('give 10% to a reason that none covers', () => {
    assert.equal(allowance({ budgets: [{ nodes: 0, reasons: ['Empty'] }] }, 'Drifted').cap, 3);
  });

  it("do what the manual's example says", () => {
    const { disruption } = parse(/```yaml\n(.*?)```/s.exec(readFileSync('docs/rolls.md', 'utf8'))[1]).spec;
    const [drifted, expired] = ['Drifted', 'Expired'].map((reason) => allowance(disruption, reason));
    assert.deepEqual([drifted.cap, drifted.opensAt, expired.cap], [5, Date.parse('2026-01-05T21:00Z'), 0]);
  });

  it('count a claim whose Node has just gone', () => {
    const world = serving(3, { disruption: { budgets: [{ nodes: 2 }] } }, { budget: null });
    const [{ name }] = world.nodes();
    world.delete('NodeClaim', `${name}-claim`).store.delete(world.store.get('Node', name));
    assert.equal(plan(world.snapshot, 'operate').pools[0].status.disruptionsAllowed.Drifted, 1);
  });

  it('hold one reason and not another', () => {
    const budgets = [{ nodes: 0, reasons: ['Drifted'] }];
    const world = serving(3, { disruption: { budgets } }).apply(disk('30Gi')).scale('web', 0).run('1m');
    assert.deepEqual(world.report().status.disruptionsAllowed, {
      ...{ Drifted: 0, Expired: 1, Empty: 1, Underutilized: 1, Unhealthy: 1, PoolRemoved: 1 },
    });
    world.run('30m');
    assert.deepEqual(
      world.all('drain').map(({ reason }) => reason),
      ['Empty', 'Empty', 'Empty'],
    );
  });

  it('count a node that is not Ready', () => {
    const world = serving(
      4,
      { rollout: { canary: 0 }, disruption: { unhealthyAfter: 'Never' } },
      { budget: null },
    );
    world.cloud.setFault('general-004', 'NotReady');
    world
      .apply(
        smallPool('general', { rollout: { canary: 0 }, disruption: { unhealthyAfter: 'Never' } }),
        disk('30Gi'),
      )
      .run('40s');
    assert.deepEqual(names(world.all('replace')), ['general-004']);
  });

  it('pace the removal of empty nodes', () => {
    const world = serving(6, { disruption: { budgets: [{ nodes: 2 }] } })
      .scale('web', 0)
      .run('10m');
    assert.deepEqual([world.nodes().length, world.mostDraining()], [0, 2]);
  });
});

describe('windows', () => {
  const berlin = (schedule, duration) => ({ windows: [{ schedule, duration, timeZone: 'Europe/Berlin' }] });
  /** The stretches in which the window is open, found by following `changesAt` alone. */
  function openings(disruption, from, to) {
    const edges = [];
    for (let time = Date.parse(from); time < Date.parse(to);) {
      const { opensAt, changesAt } = allowance(disruption, 'Drifted', new Date(time).toISOString());
      assert.ok(changesAt > time);
      if (opensAt === undefined)
        edges.push([time, changesAt].map((it) => new Date(it).toISOString().slice(8, 16)).join(' '));
      time = changesAt;
    }
    return edges;
  }

  it('keep their local hour across both changes of the clocks, and their length in real time', () => {
    assert.deepEqual(openings(berlin('0 22 * * *', '6h'), '2026-03-28T12:00Z', '2026-03-30T12:00Z'), [
      '28T21:00 29T03:00',
      '29T20:00 30T02:00',
    ]);
    assert.deepEqual(openings(berlin('0 22 * * *', '6h'), '2026-10-24T12:00Z', '2026-10-26T12:00Z'), [
      '24T20:00 25T02:00',
      '25T21:00 26T03:00',
    ]);
  });

  it('open once at an hour that is skipped, and once at one that is repeated', () => {
    assert.deepEqual(openings(berlin('30 2 * * *', '20m'), '2026-03-28T12:00Z', '2026-03-29T12:00Z'), [
      '29T01:00 29T01:20',
    ]);
    assert.deepEqual(openings(berlin('30 2 * * *', '20m'), '2026-10-24T12:00Z', '2026-10-25T12:00Z'), [
      '25T00:30 25T00:50',
    ]);
  });

  it('open in both of the repeated hours only if they open in every hour', () => {
    const night = (schedule) =>
      openings(berlin(schedule, '10m'), '2026-10-24T23:30Z', '2026-10-25T02:30Z').map((it) => it.slice(3, 8));
    for (const schedule of ['0 * * * *', '0 0-23 * * *', '@hourly'])
      assert.deepEqual(night(schedule), ['00:00', '01:00', '02:00'], schedule);
    assert.deepEqual(night('0 1-3 * * *'), ['00:00', '02:00']);
    assert.deepEqual(night('0,30 2 * * *'), ['00:00', '00:30']);
  });

  // The starts are those that a CronJob's parser gives after Thursday, 1 January 2026.
  for (const [schedule, ...starts] of [
    ['0 0/4 * * *', '01T04:00', '01T08:00'],
    ['5/30 0 * * *', '01T00:05', '01T00:35', '02T00:05'],
    ['0 0 ? * MON-fri/2', '02T00:00', '05T00:00', '07T00:00'],
    ['0 0 * jan wed/2', '02T00:00', '07T00:00'],
    ['0 0 */10 * 1', '05T00:00', '11T00:00', '12T00:00'],
    ['0 0 */1 * 1', '05T00:00', '12T00:00'],
    ['0 0 3,* * 1', '05T00:00', '12T00:00'],
    ['0 0 1-31 * 1', '02T00:00', '03T00:00'],
    ['*/90 3 * * *', '01T03:00', '02T03:00'],
    [' 0\t03  * * * ', '01T03:00', '02T03:00'],
    ['@midnight', '02T00:00', '03T00:00'],
  ])
    it(`read ${JSON.stringify(schedule)} as a CronJob does`, () => {
      const edges = openings(
        { windows: [{ schedule, duration: '1m' }] },
        '2026-01-01T00:01Z',
        '2026-01-15T00:00Z',
      );
      assert.deepEqual(
        edges.slice(0, starts.length).map((it) => it.slice(0, 8)),
        starts,
      );
    });

  for (const bad of [{ schedule: '0 25 * * *' }, { timeZone: 'Europe/Berln' }])
    it(`with ${JSON.stringify(bad)} stall their pool, which goes on launching and disrupts nothing`, () => {
      const world = serving(2);
      const before = names(world.nodes());
      const disruption = { windows: [{ schedule: '0 * * * *', duration: '1h', ...bad }] };
      world.apply(smallPool('general', { disruption, expireAfter: '1m' }), disk('50Gi'));
      world.apply(w.pendingPod('late-0', { cpu: '1500m' })).run('30m');
      const [{ health, reason, message }] = plan(world.snapshot, 'operate').pools;
      assert.deepEqual([health, reason], ['stalled', 'InvalidSpec']);
      assert.match(message, new RegExp(`windows.0.${Object.keys(bad)[0]}: expected`));
      assert.deepEqual(
        [world.nodes().length, names(world.nodes()).filter((it) => before.includes(it))],
        [3, before],
      );
    });

  it('hold only the reasons that they name, and by default all but Unhealthy', () => {
    const night = { schedule: '0 22 * * *', duration: '1h' };
    const isClosed = (window, reason) => allowance({ windows: [window] }, reason).opensAt !== undefined;
    assert.deepEqual(
      ['Drifted', 'Empty'].map((it) => isClosed({ ...night, reasons: ['Drifted'] }, it)),
      [true, false],
    );
    assert.deepEqual(
      ['Empty', 'Unhealthy'].map((it) => isClosed(night, it)),
      [true, false],
    );
  });

  it('start a roll on the minute, stop it when they close, and finish it the next night with no stall', () => {
    const world = serving(6, { disruption: berlin('0 22 * * *', '8m') }, { start: '2026-03-28T12:00:00Z' });
    world.apply(disk('30Gi')).runUntil(rolledOut, '48h');
    const opens = ['2026-03-28T21:00Z', '2026-03-29T20:00Z'].map(Date.parse);
    assert.equal(world.launched[0].at, opens[0]);
    const nights = world
      .all('drain')
      .map(({ at }) => opens.findIndex((open) => at >= open && at < open + 8 * minute));
    assert.deepEqual([...new Set(nights)], [0, 1]);
    assert.ok(world.steps.every(({ pools }) => pools[0].health === 'ready'));
  });

  it('do not keep pods on a failed canary', () => {
    const world = serving(2, { disruption: { windows: [{ schedule: '10 12 * * *', duration: '3m' }] } });
    assert.equal(
      world.apply(w.faultyTemplate('default', 'PodsFail')).runUntil(w.halted).run('5m').ready('web'),
      4,
    );
  });
});

describe('expiry', () => {
  it('replaces a node at its age, replacement first', () => {
    const world = serving(1, { expireAfter: '24h' });
    const [{ createdAt }] = world.store.cluster.nodeClaims.values();
    world.run('25h');
    assert.deepEqual(
      world.launched.map(({ at, reason }) => [at - createdAt, reason]),
      [[24 * 60 * minute, 'Expired']],
    );
    assert.deepEqual([names(world.nodes()), world.fewestReady('web')], [['general-002'], 1]);
  });

  it('goes on while a roll is held', () => {
    const disruption = { budgets: [{ nodes: 0, reasons: ['Drifted'] }] };
    const world = serving(2, { expireAfter: '24h', disruption }).apply(disk('30Gi')).run('25h');
    assert.deepEqual(
      world.all('drain').map(({ reason }) => reason),
      ['Expired', 'Expired'],
    );
  });
});

describe('a node that cannot be drained', () => {
  const keep = { [annotations.doNotDisrupt]: 'true' };
  const cases = {
    'a do-not-disrupt node': [
      (world) => world.annotate('Node', 'general-001', annotations.doNotDisrupt, 'true'),
      'Node',
    ],
    'a do-not-disrupt pod': [(world) => world.apply(w.pod('job', { cpu: '10m', annotations: keep })), 'Pod'],
    'a budget that allows nothing': [
      (world) => world.apply(w.deployment('db', 1, { cpu: '10m' }), w.pdb('db', { minAvailable: 1 })),
      'PodDisruptionBudget',
    ],
    'a pod that fits nowhere else': [
      (world) =>
        world.apply(
          w.deployment('tied', 1, { cpu: '10m', nodeSelector: { 'kubernetes.io/hostname': 'general-001' } }),
        ),
      'Pod',
    ],
  };
  for (const [what, [arrange, kind]] of Object.entries(cases)) {
    it(`is listed, gets no replacement and is never cordoned: ${what}`, () => {
      const world = arrange(serving(3)).run('1m').apply(disk('30Gi')).run('2h');
      assert.deepEqual(
        world.step.blocked.map(({ node, blockedBy }) => [node, blockedBy[0].kind]),
        [['general-001', kind]],
      );
      assert.deepEqual(names(world.all('drain')).sort(), ['general-002', 'general-003']);
      assert.equal(world.launched.length, 2);
    });
  }

  it('is not cordoned if the obstacle comes while its replacement boots', () => {
    const world = serving(1).apply(disk('30Gi')).runUntil(w.hasLaunched);
    world.apply(w.pdb('web', { minAvailable: 2 })).run('2h');
    assert.deepEqual(
      [world.all('drain').filter(({ reason }) => reason === 'Drifted'), world.launched.length],
      [[], 1],
    );
  });

  it('is uncordoned if the obstacle comes during the drain, and goes once it has cleared', () => {
    const world = serving(1).apply(disk('30Gi')).runUntil(w.hasEvicted);
    world.apply(w.pdb('web', { minAvailable: 2 })).run('10m');
    assert.deepEqual([world.nodes()[0].cordoned, names(world.step.blocked)], [false, ['general-001']]);
    world.apply(w.pdb('web')).runUntil(rolledOut, '5m');
  });

  it('goes after drainTimeout, if the pool sets one', () => {
    const world = serving(1, { disruption: { drainTimeout: '10m' } }, { budget: { minAvailable: 2 } });
    world.apply(disk('30Gi')).runUntil(() => !names(world.nodes()).includes('general-001'));
    assert.equal(Math.floor((world.now - world.all('drain')[0].at) / minute), 10);
  });
});
