// Each drain is remembered with how many Ready pods its workloads had. The next wave waits until they have as many
// again, and a canary is judged against those counts.
import type { MoveRecord } from '../../../crds/index.js';
import type { Cluster } from '../../snapshot/cluster.js';
import { sum } from '../../snapshot/collections.js';
import type { PodRecord } from '../../snapshot/pod.js';
import type { FleetView } from '../fleet/index.js';
import { restartedAt, type Pool } from '../fleet/pools.js';
import { isOnTrial } from '../fleet/roles.js';
import type { Deciding } from '../pass/index.js';
import type { Removal } from '../types.js';

/** How long moved pods are waited for, outside a roll. A roll waits until someone acts. */
const movedPodsWaitMs = 600_000;

export const isReady = (pod: PodRecord): boolean => pod.readySince !== undefined && !pod.terminating;

export const readyCount = ({ pods }: Cluster, owner: string): number =>
  sum(pods.ownedBy(owner), (pod) => Number(isReady(pod)));

export function rememberMove(
  { fleet: { cluster, mode }, clock, decisions: { memory } }: Deciding<FleetView>,
  { node, pool, reason }: Removal,
): void {
  const owners = new Set(
    [...cluster.pods.on(node)].flatMap(({ role, owner }) => (role === 'workload' && owner ? [owner] : [])),
  );
  if (owners.size === 0 || mode === 'forecast') return;
  const counts = [...owners].sort().map((owner) => [owner, readyCount(cluster, owner)] as const);
  memory.moves = memory.moves.filter((move) => move.node !== node);
  memory.moves.push({ pool, node, reason, at: clock.now, owners: Object.fromEntries(counts) });
}

/** Successors of the move's pods that are not Ready, where their workload has fewer Ready pods than before. */
function unreadySuccessors(cluster: Cluster, move: MoveRecord): PodRecord[] {
  // Creation times are whole seconds, and from another clock.
  const since = move.at - 5000;
  return Object.entries(move.owners).flatMap(([owner, before]) =>
    readyCount(cluster, owner) >= before
      ? []
      : [...cluster.pods.ownedBy(owner)].filter(
          (pod) => pod.createdAt >= since && !pod.terminating && !isReady(pod),
        ),
  );
}

/** Forgets the moves that are over. Those of a canary stay until its verdict, which they are evidence for. */
export function forgetMoves({ fleet, clock, decisions: { memory } }: Deciding<FleetView>): void {
  memory.moves = memory.moves.filter((move) => {
    const pool = fleet.pools.get(move.pool);
    if (!pool || restartedAt(pool) > move.at) return false;
    const isDrifted = move.reason === 'Drifted';
    if (fleet.node(move.node)?.phase === 'draining' || (isDrifted && isOnTrial(fleet, pool))) return true;
    return (
      unreadySuccessors(fleet.cluster, move).length > 0 &&
      (isDrifted || !clock.reached(move.at + movedPodsWaitMs))
    );
  });
}

/** A moved pod that the pool's next wave waits for. */
export function awaitedPod({ fleet, decisions }: FleetView, pool: Pool): string | undefined {
  if (fleet.mode === 'forecast') return undefined;
  // A pod that crashes on a node of a deleted pool is not waited for, as only the next wave can get it off there.
  const isTrapped = ({ crashing, node = '' }: PodRecord): boolean =>
    pool.deleting && crashing && fleet.node(node)?.pool === pool.name;
  return decisions.memory.moves
    .filter((move) => move.pool === pool.name)
    .flatMap((move) => unreadySuccessors(fleet.cluster, move))
    .flatMap((pod) => (isTrapped(pod) ? [] : pod.name))
    .sort()[0];
}
