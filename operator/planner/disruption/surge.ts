// How far a pool may run beyond its limits: by `maxSurge` replacements, and by nothing else.
import { amountOf, type Amounts, type Memory } from '../../../crds/index.js';
import type { ManagedNode } from '../fleet/nodes.js';
import type { Pool } from '../fleet/pools.js';
import type { Limits } from '../packing/limits.js';
import { limitsOf, maxSurgeOf, unusedIn, usageOf } from '../provisioning/limits.js';
import type { SchedulingView } from '../provisioning/view.js';
import type { NodeInfo } from '../scheduling/node-info.js';
import type { DisruptionView } from './index.js';

export interface Surge {
  /**
   * By resource, what the pool may keep once its replacements are done. That is its limit, or what it had when the
   * limit was lowered. Each pass stores it, as the cluster does not show when a limit was lowered.
   */
  readonly ceilings: Memory['ceilings'][string];
  /**
   * How many nodes stay on above the ceilings. A replacement does so when its move is cancelled or a commit overtakes
   * it. It counts against `maxSurge` until the pool has shrunk again, or each such move would add a node for good.
   */
  readonly stranded: number;
}

export function surgeOf(view: SchedulingView, pool: Pool): Surge {
  const stays = (managed: ManagedNode): boolean => !view.turnover.isLeaving(managed);
  const usage = usageOf(view, pool, stays);
  const staying = capacitiesOf(view, pool, stays);
  const stored = view.fleet.cluster.memory.ceilings[pool.name];
  const ceilings: Surge['ceilings'] = {};
  let stranded = 0;
  for (const [resource, quantity] of Object.entries(pool.spec.limits)) {
    const limit = amountOf(resource, quantity);
    const used = usage[resource] ?? 0;
    const last = stored?.[resource]?.limit === limit ? stored[resource].ceiling : Infinity;
    const ceiling = Math.max(limit, Math.min(last, used));
    ceilings[resource] = { limit, ceiling };
    stranded = Math.max(stranded, fewestToCover(used - ceiling, resource, staying));
  }
  return { ceilings, stranded };
}

function capacitiesOf(
  view: SchedulingView,
  pool: Pool,
  counts: (managed: ManagedNode) => boolean,
): Amounts[] {
  return view.fleet
    .nodesOf(pool)
    .filter(counts)
    .map((managed) => view.capacityOf(managed));
}

/** How many nodes it takes to make up the excess. It takes the groups in turn, and the largest of each first. */
function fewestToCover(excess: number, resource: string, ...groups: (readonly Amounts[])[]): number {
  if (excess <= 0) return 0;
  let left = excess;
  const sizes = groups.flatMap((nodes) => nodes.map((node) => node[resource] ?? 0).sort((a, b) => b - a));
  return sizes.findIndex((size) => (left -= size) <= 0) + 1;
}

/** Stranded nodes hold all of the surge, so waiting frees none of it. */
export function isSurgeSpent(view: DisruptionView, pool: Pool): boolean {
  const stranded = view.surges.get(pool.name)?.stranded ?? 0;
  return stranded > 0 && stranded >= maxSurgeOf(view, pool);
}

/** Once these nodes are gone, a pool must be within its limits, or no further over them than it is now. */
export function limitsWithout(view: DisruptionView, going: readonly ManagedNode[]): Limits {
  const { turnover } = view;
  return limitsOf(
    view,
    (pool) => {
      if (isSurgeSpent(view, pool)) return unusedIn(view, pool);
      const before = usageOf(view, pool, (it) => !turnover.isLeaving(it) || going.includes(it));
      const after = usageOf(view, pool, (it) => !turnover.isLeaving(it) && !going.includes(it));
      return (resource, limit) => Math.max(limit, before[resource] ?? 0) - (after[resource] ?? 0);
    },
    going,
  );
}

/** Until they are gone, a pool may be above its ceilings by `maxSurge` nodes. Says so if these launches would go further. */
export function surgeObjection(view: DisruptionView, launches: readonly NodeInfo[]): string | undefined {
  const { fleet, turnover, state, surges } = view;
  for (const name of new Set(launches.map(({ option }) => option!.poolRevision.pool))) {
    const ceilings = surges.get(name)?.ceilings;
    if (!ceilings) continue;
    const pool = fleet.pools.get(name)!;
    const usage = usageOf(view, pool);
    const isChanging = (it: ManagedNode): boolean => turnover.isReplacement(it) || turnover.isLeaving(it);
    const planned = state.planned.flatMap(({ option }) =>
      option!.poolRevision.pool === name ? [option!.capacity] : [],
    );
    // The excess is put down to the nodes that come or go first.
    const groups = [
      [...planned, ...capacitiesOf(view, pool, isChanging)],
      capacitiesOf(view, pool, (it) => !isChanging(it)),
    ];
    const surge = maxSurgeOf(view, pool);
    for (const [resource, { ceiling }] of Object.entries(ceilings))
      if (fewestToCover((usage[resource] ?? 0) - ceiling, resource, ...groups) > surge)
        return `its replacement would exceed the ${resource} limit of the pool ${name}, and maxSurge allows ${surge} such nodes`;
  }
  return undefined;
}
