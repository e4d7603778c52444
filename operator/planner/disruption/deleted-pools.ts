// A deleted pool goes on serving the pods that cannot leave it. As a last resort it launches again, up to the size
// that its removal has brought it down to. That replaces the nodes that it loses, and never lets it grow.
import { isEmpty, type FleetView } from '../fleet/index.js';
import type { Pool } from '../fleet/pools.js';
import type { Deciding } from '../pass/index.js';
import type { Turnover } from '../provisioning/view.js';
import type { Removal } from '../types.js';
import type { DisruptionView } from './index.js';

export function noteDeletedPool(
  { fleet, decisions }: Deciding<FleetView>,
  pool: Pool,
  turnover: Turnover,
): void {
  if (!pool.deleting) return;
  // It grows back when a drain is cancelled.
  const serving = fleet.nodesOf(pool).filter((it) => it.phase === 'open' && !turnover.isReplacement(it));
  decisions.memory.removals[pool.name] = Math.max(
    fleet.cluster.memory.removals[pool.name] ?? 0,
    serving.length,
  );
}

/** Not for a canary's drain, as its pods may have to come back. A node that is down is a loss, whatever it goes as. */
export function shrinkDeletedPool(
  { fleet, decisions: { memory } }: Deciding<FleetView>,
  { node, pool, reason }: Removal,
): void {
  if (reason !== 'PoolRemoved' || !fleet.node(node)?.node?.ready) return;
  memory.removals[pool] = Math.max(0, (memory.removals[pool] ?? 0) - 1);
}

/** Whether the pool must outlast its last node, as the pods of its canary may yet have to come back. */
export function awaitsTrial(
  { fleet, rollouts, candidates, decisions, state }: DisruptionView,
  pool: Pool,
): boolean {
  if (!pool.deleting || !decisions.memory.removals[pool.name]) return false;
  const isOnItsWay = decisions.memory.moves.some((move) => move.pool === pool.name && move.trials);
  const isSoaking = [...rollouts.values()].some(({ trials }) =>
    trials.some(
      ({ kind, record, holding }) =>
        kind === 'canary' && holding.length > 0 && record.sources.includes(pool.name),
    ),
  );
  const hasJustFailed = [...candidates.all].some(
    ([managed, { policy }]) =>
      policy.isRollback &&
      !isEmpty(fleet, managed) &&
      (fleet.pools.get(managed.pool)!.failure?.at ?? 0) > (pool.deletedAt ?? 0),
  );
  return (
    isOnItsWay ||
    isSoaking ||
    hasJustFailed ||
    state.planned.some(({ option }) => option!.poolRevision.pool === pool.name)
  );
}
