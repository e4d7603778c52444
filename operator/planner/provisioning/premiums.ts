// What a pool may pay beyond the cheapest packing.
import { parseDuration } from '../../../crds/index.js';
import { groupBy, sum } from '../../snapshot/collections.js';
import type { FleetView } from '../fleet/index.js';
import { grownAt } from '../fleet/growth.js';
import type { Pool } from '../fleet/pools.js';
import { trueCostOf } from '../fleet/true-cost.js';
import type { Outcome, Premiums } from '../packing/attempt.js';

/** For spare room in a pool that is growing. It also at most doubles the launch. */
const growthShare = 0.3;
/** For room that spares pods which cannot be steered a second launch, which tends to cost as much. */
const unsteeredShare = { ofPool: 0.03, ofLaunch: 0.2 };

export const maxPremiumOf = ({ spec }: Pool): number => parseFloat(spec.availability.maxPremium) / 100;

/** A pool is growing for so many times `consolidation.after` after a launch for pending pods, as more tend to follow. */
const growthPeriods = 3;

/** Only a pool that consolidates can give spare room back. */
function isGrowing(view: FleetView, pool: Pool): boolean {
  const { policy, after } = pool.spec.consolidation;
  const since = view.clock.now - grownAt(view, pool);
  return policy === 'WhenEmptyOrUnderutilized' && since < growthPeriods * parseDuration(after);
}

/** Of the pools whose new or booting nodes get the pods, each with those new nodes. */
export function premiumsFor(view: FleetView, { placements }: Outcome): Premiums {
  const { fleet } = view;
  // A pod that runs to completion would hold a larger node for as long as it runs.
  const hasJobs = placements.some(({ podInfo, nodeInfo }) => nodeInfo.option && podInfo.pod.runsToCompletion);
  const nodeInfos = new Set(placements.map(({ nodeInfo }) => nodeInfo));
  const byPool = groupBy(
    [...nodeInfos].filter(({ kind }) => kind !== 'open'),
    ({ option, name }) => fleet.pools.get(option?.poolRevision.pool ?? fleet.node(name)?.pool ?? ''),
  );
  const pools = [...byPool].flatMap(([pool, own]) =>
    pool
      ? {
          pool,
          standing: trueCostOf(fleet, fleet.nodesOf(pool)),
          added: sum(own, (it) => it.option?.price ?? 0),
        }
      : [],
  );
  return {
    apart: sum(pools, ({ pool, standing, added }) => maxPremiumOf(pool) * (standing + added)),
    growth: sum(pools, ({ pool, standing, added }) =>
      isGrowing(view, pool) && !hasJobs ? Math.min(added, growthShare * standing) : 0,
    ),
    unsteered: sum(
      pools,
      ({ standing, added }) => unsteeredShare.ofPool * standing + unsteeredShare.ofLaunch * added,
    ),
  };
}
