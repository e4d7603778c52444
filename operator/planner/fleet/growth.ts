// When each pool last grew. It is remembered, as the node that shows it is often the first to go.
import type { Fleet, FleetView } from './index.js';
import type { Pool } from './pools.js';

/** By pool, for the planner's memory. */
export function growthOf(fleet: Fleet): Record<string, number> {
  const times = [...fleet.pools.values()].flatMap((pool): [string, number][] => {
    let last = fleet.cluster.memory.grownAt?.[pool.name] ?? 0;
    for (const { nodeClaim, createdAt } of fleet.nodesOf(pool))
      if (nodeClaim?.spec.reason === 'PendingPods') last = Math.max(last, createdAt);
    return last > 0 ? [[pool.name, last]] : [];
  });
  return Object.fromEntries(times);
}

/** When the pool last claimed a node for pending pods, or zero if that is not known. */
export const grownAt = ({ decisions }: FleetView, { name }: Pool): number =>
  decisions.memory.grownAt?.[name] ?? 0;
