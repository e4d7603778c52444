import assert from 'node:assert/strict';
import fc from 'fast-check';
import { budgetedReasons, NodePool } from '../../../crds/index.js';
import { allowanceOf } from '../../../operator/planner/disruption/allowance.js';
import { converted, nodeClass, pool } from './objects.js';

const minute = 60_000;

/** Each schedule with when it fires, so that the model shares no cron code with the product. */
const schedules: Record<string, (time: Date) => boolean> = {
  '@hourly': (time) => time.getUTCMinutes() === 0,
  '@midnight': (time) => time.getUTCMinutes() + time.getUTCHours() === 0,
  '30 9 * * mon-fri': (time) =>
    time.getUTCMinutes() === 30 && time.getUTCHours() === 9 && time.getUTCDay() % 6 > 0,
  '0 */6 1 * 0': (time) =>
    time.getUTCMinutes() + (time.getUTCHours() % 6) === 0 &&
    (time.getUTCDate() === 1 || time.getUTCDay() === 0),
};

const budget = fc.record(
  {
    nodes: fc.constantFrom('0', '1', '7', '0%', '10%', '10%', '35%', '100%', '2000000'),
    reasons: fc.subarray(['Drifted', 'Empty', 'Underutilized']),
    window: fc.record({
      schedule: fc.constantFrom(...Object.keys(schedules)),
      minutes: fc.constantFrom(10, 90, 480, 1505),
    }),
  },
  { requiredKeys: [] },
);
type Budget = typeof budget extends fc.Arbitrary<infer T> ? T : never;

function karpenterCap(
  budgets: Budget[],
  version: string,
  reason: string,
  nodes: number,
  now: number,
): number {
  // The one reason for which the importer keeps our own default.
  if (reason === 'PoolRemoved') return Math.ceil(nodes / 10);
  if (reason === 'Unhealthy' || (reason === 'Expired' && version === 'v1')) return nodes;
  const caps = budgets
    .filter(({ reasons }) => reasons?.includes(reason) ?? true)
    .filter(({ window }) => {
      if (!window) return true;
      const starts = Array.from({ length: window.minutes }, (_, ago) => new Date(now - ago * minute));
      return starts.some(schedules[window.schedule]!);
    })
    .map(({ nodes: size = '10%' }) =>
      size.endsWith('%') ? Math.ceil((parseInt(size) * nodes) / 100) : Number(size),
    );
  return Math.min(nodes, ...caps);
}

describe("Karpenter's budgets", () => {
  it('allow the same number of nodes after import, for every reason, size and time, and a tenth of a removed pool', () => {
    const times = fc
      .integer({ min: 0, max: 14 * 48 })
      .map((step) => Date.UTC(2026, 5, 24) + step * 30 * minute);
    fc.assert(
      fc.property(
        fc.option(fc.array(budget, { maxLength: 4 }), { nil: undefined }),
        fc.constantFrom('v1', 'v1beta1'),
        fc.integer({ min: 1, max: 300 }),
        times,
        (budgets, version, nodes, now) => {
          const written = budgets?.map(({ window, ...rest }) => ({
            ...rest,
            ...(window && { schedule: window.schedule, duration: `${window.minutes}m0s` }),
          }));
          const ours = converted(
            pool({ disruption: { budgets: written } }, {}, { version }),
            nodeClass(),
          ).pool;
          const { disruption } = NodePool.spec.parse(ours);
          for (const reason of budgetedReasons)
            assert.equal(
              Math.min(nodes, allowanceOf(disruption, reason, nodes, now).cap),
              karpenterCap(budgets ?? [{}], version, reason, nodes, now),
              reason,
            );
        },
      ),
      { seed: 1, numRuns: 500 },
    );
  });
});
