// Which nodes are a pool's canaries, and which of them hold pods that can prove or fail the target.
import { byName } from '../../snapshot/metadata.js';
import type { PodRecord } from '../../snapshot/pod.js';
import { isMigrating, type Fleet, type FleetView } from '../fleet/index.js';
import type { ManagedNode } from '../fleet/nodes.js';
import { skipsCanary, type Pool } from '../fleet/pools.js';
import { isOfTarget, isOnTrial } from '../fleet/roles.js';
import { isReady, readyCount } from './moved-pods.js';

/**
 * A migration into a revision that passed by merely opening a node. It must hold pods for the soak first, but cannot
 * fail any more: a failure would condemn every node that it already has.
 */
const awaitsSoak = (fleet: Fleet, pool: Pool): boolean =>
  pool.verdict?.reason === 'Opened' && isMigrating(fleet, pool) && !skipsCanary(pool);

export const needsCanary = (fleet: Fleet, pool: Pool): boolean =>
  isOnTrial(fleet, pool) || awaitsSoak(fleet, pool);

export interface Trial {
  /** The open nodes of the target. */
  readonly canaries: readonly ManagedNode[];
  /** Those whose soak counts: they hold a pod that is Ready or should be, or the pool is idle. */
  readonly proving: readonly ManagedNode[];
  /** How many must soak. */
  readonly wanted: number;
  /** No node of the pool has a Ready workload pod, so an empty canary is proof enough. */
  readonly isIdle: boolean;
}

export function workloadsOn({ cluster }: Fleet, { name }: ManagedNode): PodRecord[] {
  return [...cluster.pods.on(name)].filter((pod) => pod.role === 'workload' && !pod.terminating).sort(byName);
}

export const holdsReadyPods = (fleet: Fleet, managed: ManagedNode): boolean =>
  workloadsOn(fleet, managed).some(isReady);

/** For a pool that `needsCanary`. */
export function trialOf(view: FleetView, pool: Pool): Trial {
  const { fleet, decisions } = view;
  const opened = fleet.disruptableOf(pool).filter((managed) => managed.openedAt !== undefined);
  const canaries = opened.filter(
    (managed) => managed.phase === 'open' && !managed.isForeign && isOfTarget(managed, pool),
  );
  const holding = canaries.filter((managed) =>
    workloadsOn(fleet, managed).some((pod) => isReady(pod) || shouldBeReady(view, pool, pod, canaries)),
  );
  const others = opened.filter((managed) => !canaries.includes(managed) && holdsReadyPods(fleet, managed));
  // Evicted pods that have yet to land are on no node at all.
  const isMoving = decisions.memory.moves.some(
    (move) =>
      move.pool === pool.name &&
      Object.entries(move.owners).some(([owner, before]) => isOnItsWay(fleet, move.node, owner, before)),
  );
  const isIdle = holding.length + others.length === 0 && !isMoving;
  const wanted = Math.max(1, Math.min(pool.spec.rollout.canary, holding.length + others.length));
  return { canaries, proving: isIdle ? canaries : holding, wanted, isIdle };
}

/** Once the node has gone, a workload with fewer pods than before, all of them Ready, has been scaled down. */
function isOnItsWay(fleet: Fleet, from: string, owner: string, before: number): boolean {
  const [ready, all] = [readyCount(fleet.cluster, owner), fleet.cluster.pods.ownedBy(owner).size];
  return ready < before && all > 0 && (ready < all || fleet.node(from) !== undefined);
}

/** Whether the pod's workload is healthy elsewhere, or was before its move. If so, the pod's failure is blamed on its node. */
export function shouldBeReady(
  { fleet: { cluster }, decisions }: FleetView,
  pool: Pool,
  { owner }: PodRecord,
  canaries: readonly ManagedNode[],
): boolean {
  if (owner === undefined) return false;
  const before = decisions.memory.moves.flatMap((move) =>
    move.pool === pool.name ? (move.owners[owner] ?? []) : [],
  );
  const elsewhere = [...cluster.pods.ownedBy(owner)].filter(
    (pod) => pod.node && !pod.terminating && !canaries.some(({ name }) => name === pod.node),
  );
  const isHealthyElsewhere = elsewhere.length > 0 && elsewhere.every(isReady);
  if (before.length === 0) return isHealthyElsewhere;
  // A workload that fails on the old nodes too has a fault of its own.
  if (elsewhere.length > 0 && !elsewhere.some(isReady)) return false;
  // After a scale-up the count may not drop, so healthy siblings count too. Not so in a StatefulSet, where one pod
  // can be broken by its own volume.
  return (
    readyCount(cluster, owner) < Math.max(...before) ||
    (isHealthyElsewhere && !owner.startsWith('StatefulSet/'))
  );
}
