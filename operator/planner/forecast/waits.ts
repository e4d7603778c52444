// A forecast shows nodes going that in truth wait for something, so it says what for.
import { formatDuration } from '../../../crds/index.js';
import { minNodeAgeOf, waitOf } from '../disruption/consolidate.js';
import { rolloutPolicyOf, type DisruptionView } from '../disruption/index.js';
import { settlesInMs } from '../disruption/payback.js';
import { policies, policyOfReason, type Policy } from '../disruption/policy.js';
import { grownAt } from '../fleet/growth.js';
import type { Pool } from '../fleet/pools.js';
import { isUnderway } from '../rollout/index.js';
import type { Step } from '../step.js';
import type { PlanWarning } from '../types.js';

/** The waits that this step has taken to be over. */
export function assumedWaitsOf(step: Step, view: DisruptionView): PlanWarning[] {
  const { fleet, clock, candidates, budgets, rollouts } = view;
  const started = [...step.replace, ...step.drain];
  return [...fleet.pools.values()].flatMap((pool) => {
    const savings = started.filter((it) => it.pool === pool.name && policyOfReason(it.reason)!.savesMoney);
    const open = fleet.disruptableOf(pool).filter(({ phase }) => phase === 'open');
    const inUse = new Set<Policy>([
      ...(isUnderway(rollouts.get(pool.name)!.phase) ? [rolloutPolicyOf(pool)] : []),
      ...open.flatMap((managed) => candidates.get(managed)?.policy ?? []),
      ...savings.map(({ reason }) => policyOfReason(reason)!),
    ]);
    const waits = [...inUse].flatMap((policy) => budgets.assumedWaits(pool, policy));
    const hasGrown = clock.now < grownAt(view, pool) + settlesInMs(pool);
    const isEarly = savings.some(
      ({ node, reason }) =>
        (hasGrown && reason !== policies.Empty.reason) || waitOf(view, pool, fleet.node(node)!) !== undefined,
    );
    if (isEarly) waits.push({ reason: 'WaitsForConsolidation', message: describeConsolidation(pool) });
    if (pool.awaited && !pool.awaited.isStuck)
      waits.push({ reason: 'WaitsForPool', message: pool.awaited.message });
    return waits.map((wait) => ({ object: `NodePool ${pool.name}`, ...wait }));
  });
}

function describeConsolidation(pool: Pool): string {
  const [age, calm] = [minNodeAgeOf(pool), settlesInMs(pool)].map(formatDuration);
  return `a node goes to save money only once it has been quiet for ${pool.spec.consolidation.after} and, if it has pods, is ${age!} old; small savings wait until the pool has not grown for ${calm!}`;
}
