// How far a pool, or the cluster, may run beyond its limits: by `maxSurge` replacements, and by nothing else.
import { hourlyCost, type Amounts, type Memory } from '../../../crds/index.js';
import type { ManagedNode } from '../fleet/nodes.js';
import type { Pool } from '../fleet/pools.js';
import { wholeCluster, type Limits } from '../packing/limits.js';
import {
  holdsPool,
  limitsOf,
  maxSurgeOf,
  plannedIn,
  unusedIn,
  usageOf,
  type Scope,
} from '../provisioning/limits.js';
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

export function surgeOf(view: SchedulingView, scope: Scope): Surge {
  const stays = (managed: ManagedNode): boolean => !view.turnover.isLeaving(managed);
  const usage = usageOf(view, scope, stays);
  const staying = capacitiesOf(view, scope, stays);
  const ceilings: Surge['ceilings'] = {};
  let stranded = 0;
  for (const [resource, limit] of Object.entries(scope.limits)) {
    const [used, nodes] = [usage[resource] ?? 0, usage.nodes ?? 0];
    const stored = view.fleet.cluster.memory.ceilings[scope.name]?.[resource];
    let most = stored?.limit === limit ? stored.ceiling : Infinity;
    // Nodes that have become dearer are no surge, and must not hold up every roll.
    if (stored?.last?.nodes === nodes) most += Math.max(0, used - Math.max(most, stored.last.used));
    const ceiling = Math.max(limit, Math.min(most, used));
    ceilings[resource] = { limit, ceiling, ...(resource === hourlyCost && { last: { nodes, used } }) };
    stranded = Math.max(stranded, fewestToCover(used - ceiling, resource, staying));
  }
  return { ceilings, stranded };
}

const capacitiesOf = (
  view: SchedulingView,
  scope: Scope,
  counts: (managed: ManagedNode) => boolean,
): Amounts[] => scope.nodes.filter(counts).map((managed) => view.capacityOf(managed));

/** How many nodes it takes to make up the excess. It takes the groups in turn, and the largest of each first. */
function fewestToCover(excess: number, resource: string, ...groups: (readonly Amounts[])[]): number {
  if (excess <= 0) return 0;
  let left = excess;
  const sizes = groups.flatMap((nodes) => nodes.map((node) => node[resource] ?? 0).sort((a, b) => b - a));
  return sizes.findIndex((size) => (left -= size) <= 0) + 1;
}

function isSpentIn(view: DisruptionView, scope: Scope, pool: Pool): boolean {
  const { stranded } = view.surges.get(scope.name)!;
  return stranded > 0 && stranded >= maxSurgeOf(view, pool);
}

/** Stranded nodes hold all of the surge, so waiting frees none of it. */
export const isSurgeSpent = (view: DisruptionView, pool: Pool): boolean =>
  view.scopes.some((scope) => holdsPool(scope, pool.name) && isSpentIn(view, scope, pool));

/** Whether nodes come or go under the pool's limits, so that waiting may free some of its surge. */
export const isSurgeInUse = (view: DisruptionView, pool: Pool): boolean =>
  view.scopes.some(
    (scope) =>
      holdsPool(scope, pool.name) &&
      (plannedIn(view, scope).length > 0 || scope.nodes.some((it) => isChanging(view, it))),
  );

const isChanging = ({ turnover }: DisruptionView, managed: ManagedNode): boolean =>
  turnover.isReplacement(managed) || turnover.isLeaving(managed);

/** Once these nodes of one pool are gone, each limit must hold, or be no further exceeded than it is now. */
export function limitsWithout(view: DisruptionView, going: readonly ManagedNode[]): Limits {
  const { fleet, turnover } = view;
  return limitsOf(
    view,
    (scope) => {
      const pool = scope.pool ?? fleet.pools.get(going[0]?.pool ?? '');
      if (!pool || isSpentIn(view, scope, pool)) return unusedIn(view, scope);
      const before = usageOf(view, scope, (it) => !turnover.isLeaving(it) || going.includes(it));
      const after = usageOf(view, scope, (it) => !turnover.isLeaving(it) && !going.includes(it));
      return (resource, limit) => Math.max(limit, before[resource] ?? 0) - (after[resource] ?? 0);
    },
    going,
  );
}

/**
 * Until they are gone, a pool may be above its ceilings by `maxSurge` nodes, and may take the cluster above its own by
 * as many. Says so if these launches would go further.
 */
export function surgeObjection(view: DisruptionView, launches: readonly NodeInfo[]): string | undefined {
  const { fleet, surges } = view;
  for (const name of new Set(launches.map(({ option }) => option!.poolRevision.pool)))
    for (const scope of view.scopes.filter((it) => holdsPool(it, name))) {
      const usage = usageOf(view, scope);
      // The excess is put down to the nodes that come or go first.
      const groups = [
        [...plannedIn(view, scope), ...capacitiesOf(view, scope, (it) => isChanging(view, it))],
        capacitiesOf(view, scope, (it) => !isChanging(view, it)),
      ];
      const surge = maxSurgeOf(view, fleet.pools.get(name)!);
      const owner = scope.name === wholeCluster ? 'the cluster' : `the pool ${name}`;
      for (const [resource, { ceiling }] of Object.entries(surges.get(scope.name)!.ceilings))
        if (fewestToCover((usage[resource] ?? 0) - ceiling, resource, ...groups) > surge)
          return `its replacement would exceed the ${resource} limit of ${owner}, and maxSurge allows ${surge} such nodes`;
    }
  return undefined;
}
