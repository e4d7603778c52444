// The canaries of a target that has no verdict yet, on all architectures together. The roll waits for these.
import { sum } from '../../snapshot/collections.js';
import type { Fleet, FleetView } from '../fleet/index.js';
import type { ManagedNode } from '../fleet/nodes.js';
import { isReady, workloadsOn } from '../fleet/pods.js';
import type { Pool } from '../fleet/pools.js';
import { readyCount } from './moved-pods.js';
import type { Trial } from './trial.js';

export interface FirstCanaries {
  readonly open: readonly ManagedNode[];
  /** Those whose soak counts: they hold pods that can prove them, or the pool is idle. */
  readonly proving: readonly ManagedNode[];
  /** How many must soak. */
  readonly wanted: number;
  /** The pool has no healthy pods, and that is not the roll's doing. Its empty nodes need only a canary that stays up. */
  readonly isIdle: boolean;
}

export const holdsReadyPods = (fleet: Fleet, managed: ManagedNode): boolean =>
  workloadsOn(fleet, managed).some(isReady);

export function firstCanariesOf(
  { fleet, decisions }: FleetView,
  pool: Pool,
  trials: readonly Trial[],
): FirstCanaries {
  const { cluster } = fleet;
  const open = trials.flatMap((trial) => trial.open);
  const holding = trials.flatMap((trial) => trial.holding);
  const others = sum(fleet.disruptableOf(pool), (it) =>
    Number(it.openedAt !== undefined && !open.includes(it) && holdsReadyPods(fleet, it)),
  );
  const isDraining = decisions.memory.moves.some((move) => move.pool === pool.name && fleet.node(move.node));
  // A workload that has fewer pods than before, all of them Ready, has been scaled down. Jobs are expected again.
  const isAway = (workload: string, before: number): boolean => {
    const all = cluster.pods.ownedBy(workload).size;
    return (
      workload.endsWith('*') ||
      (all > 0 && (all >= before || readyCount(cluster, workload) < all || isDraining))
    );
  };
  const wasEmptied = trials.some(({ record }) =>
    Object.entries(record.before).some(([workload, { ready }]) => ready > 0 && isAway(workload, ready)),
  );
  const isIdle = holding.length + others === 0 && !wasEmptied;
  const wanted = Math.max(1, Math.min(pool.spec.rollout.canary, holding.length + others));
  return { open, proving: isIdle ? open : holding, wanted, isIdle };
}
