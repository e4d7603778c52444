// The true cost ranks offerings and judges savings. It is the price after the policy's `prices`, and what a node costs
// besides. `bill.ts` says how much of it a commitment has paid for. What we publish stays the list price.
import { diskCostOf, surchargeOf } from '../../cloud/planning/index.js';
import { sum } from '../../snapshot/collections.js';
import type { Revision } from '../../snapshot/pool.js';
import type { Fleet } from './index.js';
import { typeNamed, type ManagedNode } from './nodes.js';
import type { Pool } from './pools.js';
import { revisionOf } from './roles.js';

/** What each node of the revision costs for an hour, whatever its type. */
export const overheadOf = (pool: Pool, revision: Revision | undefined): number =>
  (pool.planning.hourlyOverhead ?? 0) + (revision ? diskCostOf(revision.blueprint.template) : 0);

/**
 * For an hour. A burstable node's surcharge is only a guess, so it is left out: no running node is replaced for it.
 * A node whose price is unknown costs nothing, so none is replaced for that either.
 */
export function trueCostOf(fleet: Fleet, nodes: readonly ManagedNode[]): number {
  return sum(nodes, (managed) => {
    const price = fleet.prices.of(managed.pool, managed.offering).net;
    const pool = fleet.pools.get(managed.pool);
    return pool && price > 0 ? price + overheadOf(pool, revisionOf(managed, pool) ?? pool.serving) : price;
  });
}

/** What the burstable ones among these nodes, or launch options, are charged for an hour of busy CPUs. */
export const surchargeOn = ({ catalog }: Fleet, nodes: readonly Pick<ManagedNode, 'offering'>[]): number =>
  sum(nodes, ({ offering }) => {
    const type = typeNamed(catalog, offering.instanceType);
    return type ? surchargeOf(type) : 0;
  });
