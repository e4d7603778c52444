// How much of its `limits` each pool uses, and how much is left for launches.
import { amountOf, countOf, type Amounts } from '../../../crds/index.js';
import { addAmounts } from '../../snapshot/pod-requests.js';
import type { ManagedNode } from '../fleet/nodes.js';
import { waitsForJobs } from '../fleet/pods.js';
import type { Pool } from '../fleet/pools.js';
import { takeSlots } from '../fleet/reservations.js';
import { Limits } from '../packing/limits.js';
import type { SchedulingView } from './view.js';

type Counts = (managed: ManagedNode) => boolean;
/** What is left of a pool's limit on one resource. */
type Left = (resource: string, limit: number) => number;

/** The capacity of those of the pool's machines that `counts`, and of the nodes that this pass has planned for it. */
export function usageOf(view: SchedulingView, pool: Pool, counts: Counts = () => true): Amounts {
  const usage: Record<string, number> = {};
  for (const managed of view.fleet.nodesOf(pool)) {
    const hasMachine = !(view.abandoned.has(managed) && managed.nodeClaim?.status.failure);
    if (hasMachine && counts(managed)) addAmounts(usage, view.capacityOf(managed));
  }
  for (const { option } of view.state.planned)
    if (option!.poolRevision.pool === pool.name) addAmounts(usage, option!.capacity);
  return usage;
}

export function unusedIn(view: SchedulingView, pool: Pool, counts?: Counts): Left {
  const usage = usageOf(view, pool, counts);
  return (resource, limit) => limit - (usage[resource] ?? 0);
}

/** What each pool may still launch. By default that is its limits less its usage. */
export function limitsOf(
  view: SchedulingView,
  leftIn: (pool: Pool) => Left = (pool) => unusedIn(view, pool),
  going: readonly ManagedNode[] = [],
): Limits {
  const limited = [...view.fleet.pools.values()].filter(
    ({ spec, deleting }) => deleting || Object.keys(spec.limits).length > 0,
  );
  const slots = { ...view.supply.freeSlots };
  for (const { option } of view.state.planned)
    if (option!.reservation !== undefined) takeSlots(slots, option!.reservation, 1);
  return new Limits(
    limited.map((pool) => {
      const left = leftIn(pool);
      const amounts = Object.entries(pool.spec.limits).map(
        ([name, limit]) => [name, left(name, amountOf(name, limit))] as const,
      );
      const all = Object.fromEntries(amounts);
      if (pool.deleting) all.nodes = Math.min(all.nodes ?? Infinity, lostNodesOf(view, pool, going));
      return [pool.name, all];
    }),
    slots,
  );
}

/** How many nodes a deleted pool lacks of the size that it keeps up. */
function lostNodesOf(view: SchedulingView, pool: Pool, going: readonly ManagedNode[]): number {
  const stays = (it: ManagedNode): boolean => !view.turnover.isDraining(it) && !going.includes(it);
  return (view.decisions.memory.removals[pool.name] ?? 0) - (usageOf(view, pool, stays).nodes ?? 0);
}

/** How many nodes may run beyond the pool's limits. */
export const maxSurgeOf = ({ turnover }: SchedulingView, pool: Pool): number =>
  countOf(pool.spec.rollout.maxSurge, turnover.sizeOf(pool));

/** A node that drains with no replacement gives up its share of the limits, or its drain could wait for ever for room. */
export function limitsWithSurge(view: SchedulingView): Limits {
  const { fleet, turnover } = view;
  return limitsOf(view, (pool) => {
    const nodes = fleet.nodesOf(pool);
    const replacements = nodes.filter((managed) => turnover.isReplacement(managed));
    const yielding = nodes
      .filter((it) => it.openedAt !== undefined && turnover.isDraining(it) && !turnover.hasReplacement(it))
      .filter((it) => !waitsForJobs(view, it))
      .slice(0, Math.max(0, maxSurgeOf(view, pool) - replacements.length));
    return unusedIn(view, pool, (managed) => !yielding.includes(managed));
  });
}
