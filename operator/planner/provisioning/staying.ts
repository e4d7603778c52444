// The nodes that there will be once the moves under way are done. Commitments and a pool's `capacity` are planned for those.
import { Bill } from '../fleet/bill.js';
import { CapacityMix, type Member } from '../fleet/capacity-mix.js';
import type { ManagedNode } from '../fleet/nodes.js';
import type { Pool } from '../fleet/pools.js';
import type { Mixes } from '../packing/diversify.js';
import { memberOf } from '../scheduling/launch-option.js';
import type { SchedulingView } from './view.js';

const staying = (
  { turnover, abandoned }: SchedulingView,
  nodes: readonly ManagedNode[],
  alsoGoing: readonly ManagedNode[] = [],
): ManagedNode[] =>
  nodes.filter(
    (it) =>
      !turnover.isLeaving(it) && !turnover.isDraining(it) && !abandoned.has(it) && !alsoGoing.includes(it),
  );

/** With the nodes that this pass has planned. Nothing, where there are no commitments. */
export function billOf(view: SchedulingView, alsoGoing: readonly ManagedNode[] = []): Bill | undefined {
  const { prices, nodes } = view.fleet;
  if (prices.commitments.length === 0) return undefined;
  return new Bill(prices.commitments, [
    ...staying(view, nodes, alsoGoing).map(({ pool, offering }) => prices.of(pool, offering)),
    ...view.state.planned.map(({ option }) => option!),
  ]);
}

/** With the nodes that this pass has planned. Nothing, for a pool with no `capacity`. */
export function mixOf(
  view: SchedulingView,
  pool: Pool,
  alsoGoing: readonly ManagedNode[] = [],
): CapacityMix | undefined {
  const { capacity } = pool.spec;
  if (!capacity) return undefined;
  const planned = view.state.planned.filter(({ option }) => option!.poolRevision.pool === pool.name);
  return new CapacityMix(capacity, [
    ...staying(view, view.fleet.nodesOf(pool), alsoGoing).map((it): Member => ({
      offering: it.offering,
      cpu: view.capacityOf(it).cpu ?? 0,
    })),
    ...planned.map(({ option }) => memberOf(option!)),
  ]);
}

export function mixesOf(view: SchedulingView, alsoGoing: readonly ManagedNode[] = []): Mixes {
  const mixes = new Map<string, CapacityMix>();
  for (const pool of view.fleet.pools.values()) {
    const mix = mixOf(view, pool, alsoGoing);
    if (mix) mixes.set(pool.name, mix);
  }
  return mixes;
}
