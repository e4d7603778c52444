import type { MoveRecord } from '../../../crds/index.js';
import type { Cluster } from '../../snapshot/cluster.js';
import type { PodRecord } from '../../snapshot/pod.js';
import type { Fleet } from '../fleet/fleet.js';
import type { Member } from '../fleet/members.js';
import { restartedAt, type Pool } from '../fleet/pools.js';
import { sum } from '../memo.js';

/** How long the pods of a node that was not rolled are waited for. A roll waits until someone acts. */
const patience = 600_000;

export const isReady = (pod: PodRecord): boolean => pod.readySince !== undefined && !pod.terminating;

export const readyCount = ({ pods }: Cluster, owner: string): number =>
  sum(pods.ownedBy(owner), (pod) => Number(isReady(pod)));

/** Remembers how the node's workloads stood before its drain. */
export function noteDrain(fleet: Fleet, member: Member, reason: string): void {
  const { cluster } = fleet.snapshot;
  const owners = new Set(
    [...cluster.pods.on(member.name)].flatMap(({ role, owner }) =>
      role === 'workload' && owner ? [owner] : [],
    ),
  );
  if (owners.size === 0 || fleet.waitsPass) return;
  const counts = [...owners].sort().map((owner) => [owner, readyCount(cluster, owner)] as const);
  fleet.memory.moves = fleet.memory.moves.filter(({ node }) => node !== member.name);
  fleet.memory.moves.push({
    pool: member.pool,
    node: member.name,
    reason,
    at: fleet.now,
    owners: Object.fromEntries(counts),
  });
}

/** Successors of the move's pods that are not Ready, where their workload has fewer Ready pods than before. */
function stragglersOf(cluster: Cluster, move: MoveRecord): PodRecord[] {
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
export function forgetMoves(fleet: Fleet): void {
  fleet.memory.moves = fleet.memory.moves.filter((move) => {
    const pool = fleet.pools.get(move.pool);
    if (!pool || restartedAt(pool) > move.at) return false;
    if (fleet.member(move.node)?.phase === 'draining' || (move.reason === 'Drifted' && fleet.isOnTrial(pool)))
      return true;
    return (
      stragglersOf(fleet.snapshot.cluster, move).length > 0 &&
      (move.reason === 'Drifted' || !fleet.reached(move.at + patience))
    );
  });
}

/** A moved pod that the pool's next wave waits for. */
export function awaitedPod(fleet: Fleet, pool: Pool): string | undefined {
  if (fleet.waitsPass) return undefined;
  const moves = fleet.memory.moves.filter((move) => move.pool === pool.name);
  // No commit will come to cure a node of a deleted pool, so only the next wave can.
  const isTrapped = ({ crashing, node = '' }: PodRecord): boolean =>
    pool.deleting && crashing && fleet.member(node)?.pool === pool.name;
  return moves
    .flatMap((move) => stragglersOf(fleet.snapshot.cluster, move))
    .flatMap((pod) => (isTrapped(pod) ? [] : pod.name))
    .sort()[0];
}
