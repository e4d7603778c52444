// How much of their `limits` each pool and the whole cluster use, and how much is left for launches.
import { amountsOf, countOf, hourlyCost, type Amounts } from '../../../crds/index.js';
import { addAmounts } from '../../snapshot/pod-requests.js';
import type { Fleet } from '../fleet/index.js';
import type { ManagedNode } from '../fleet/nodes.js';
import { waitsForJobs } from '../fleet/pods.js';
import type { Pool } from '../fleet/pools.js';
import { takeSlots } from '../fleet/reservations.js';
import { Limits, wholeCluster } from '../packing/limits.js';
import { countedOf } from '../scheduling/launch-option.js';
import { billOf } from './staying.js';
import type { SchedulingView } from './view.js';

type Counts = (managed: ManagedNode) => boolean;
/** What is left of a limit on one resource. */
type Left = (resource: string, limit: number) => number;

/** A pool, or the whole cluster, with its limits. */
export interface Scope {
  /** The pool's, or `wholeCluster`. */
  readonly name: string;
  readonly limits: Amounts;
  readonly nodes: readonly ManagedNode[];
  readonly pool?: Pool;
}

/** Those that have limits. A deleted pool has one of its own. */
export function scopesOf(fleet: Fleet): Scope[] {
  const pools = [...fleet.pools.values()].map((pool) => ({
    name: pool.name,
    limits: amountsOf(pool.spec.limits),
    nodes: fleet.nodesOf(pool),
    pool,
  }));
  const cluster: Scope = {
    name: wholeCluster,
    limits: amountsOf(fleet.policy?.spec.limits),
    nodes: fleet.nodes,
  };
  return [...pools, cluster].filter(({ limits, pool }) => pool?.deleting || Object.keys(limits).length > 0);
}

export const holdsPool = ({ name }: Scope, pool: string): boolean => name === pool || name === wholeCluster;

/** What each of the nodes that this pass has planned there counts for. */
export const plannedIn = ({ state }: SchedulingView, scope: Scope): Amounts[] =>
  state.planned
    .filter(({ option }) => holdsPool(scope, option!.poolRevision.pool))
    .map(({ option }) => ({ ...option!.capacity, [hourlyCost]: countedOf(option!, hourlyCost) }));

/** The capacity of those of its machines that `counts`, and of the nodes that this pass has planned there. */
export function usageOf(view: SchedulingView, scope: Scope, counts: Counts = () => true): Amounts {
  const usage: Record<string, number> = {};
  for (const managed of scope.nodes) {
    const hasMachine = !(view.abandoned.has(managed) && managed.nodeClaim?.status.failure);
    if (hasMachine && counts(managed)) addAmounts(usage, view.capacityOf(managed));
  }
  for (const planned of plannedIn(view, scope)) addAmounts(usage, planned);
  return usage;
}

export function unusedIn(view: SchedulingView, scope: Scope, counts?: Counts): Left {
  const usage = usageOf(view, scope, counts);
  return (resource, limit) => limit - (usage[resource] ?? 0);
}

/** What may still be launched. By default that is the limits less the usage. */
export function limitsOf(
  view: SchedulingView,
  leftIn: (scope: Scope) => Left = (scope) => unusedIn(view, scope),
  going: readonly ManagedNode[] = [],
): Limits {
  const slots = { ...view.supply.freeSlots };
  for (const { option } of view.state.planned)
    if (option!.reservation !== undefined) takeSlots(slots, option!.reservation, 1);
  return new Limits(
    view.scopes.map((scope) => {
      const left = leftIn(scope);
      const all = Object.fromEntries(
        Object.entries(scope.limits).map(([name, limit]) => [name, left(name, limit)]),
      );
      if (scope.pool?.deleting) all.nodes = Math.min(all.nodes ?? Infinity, lostNodesOf(view, scope, going));
      return [scope.name, all];
    }),
    slots,
    billOf(view, going),
  );
}

/** How many nodes a deleted pool lacks of the size that it keeps up. */
function lostNodesOf(view: SchedulingView, scope: Scope, going: readonly ManagedNode[]): number {
  const stays = (it: ManagedNode): boolean => !view.turnover.isDraining(it) && !going.includes(it);
  return (view.decisions.memory.removals[scope.name] ?? 0) - (usageOf(view, scope, stays).nodes ?? 0);
}

/** How many nodes may run beyond the limits while the pool's nodes are replaced. */
export const maxSurgeOf = ({ turnover }: SchedulingView, pool: Pool): number =>
  countOf(pool.spec.rollout.maxSurge, turnover.sizeOf(pool));

/** A node that drains with no replacement gives up its share of the limits, or its drain could wait for ever for room. */
export function limitsWithSurge(view: SchedulingView): Limits {
  const { fleet, turnover } = view;
  return limitsOf(view, (scope) => {
    const replacements = scope.nodes.filter((managed) => turnover.isReplacement(managed)).length;
    const yielding = new Set<ManagedNode>();
    for (const managed of scope.nodes) {
      const pool = fleet.pools.get(managed.pool);
      if (!pool || managed.openedAt === undefined || !turnover.isDraining(managed)) continue;
      if (turnover.hasReplacement(managed) || waitsForJobs(view, managed)) continue;
      if (replacements + yielding.size < maxSurgeOf(view, pool)) yielding.add(managed);
    }
    return unusedIn(view, scope, (managed) => !yielding.has(managed));
  });
}
