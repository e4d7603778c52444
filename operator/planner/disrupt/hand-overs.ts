// What the hand-overs of a node's pods mean for its drain.
import { formatDuration } from '../../../crds/index.js';
import { declinedReason, handOverOf, type Surroundings } from '../../snapshot/hand-over.js';
import { byName } from '../../snapshot/metadata.js';
import type { PodRecord } from '../../snapshot/pod.js';
import type { Fleet } from '../fleet/fleet.js';
import { isBuiltFrom, type Member } from '../fleet/members.js';
import type { Pool } from '../fleet/pools.js';
import type { Obstacle } from './blockers.js';
import { isReady } from './moved-pods.js';

export function warnOfDeclined(fleet: Fleet, { name }: Member, around: Surroundings): void {
  const { pods, deployments } = fleet.snapshot.cluster;
  for (const pod of pods.on(name)) {
    if (pod.terminating || (deployments.size === 0 && !pod.asksHandOver)) continue;
    const handOver = handOverOf(pod, around);
    if (handOver?.type === 'declined') fleet.warn(`Pod ${pod.name}`, declinedReason, handOver.message);
  }
}

/** Released pods whose successors have had their time. They call the drain off, which gives them back. */
export function overdueHandOvers(fleet: Fleet, member: Member, pool: Pool, around: Surroundings): Obstacle[] {
  const { pods } = fleet.snapshot.cluster;
  // Giving the pod back would delete the successor, and with it the evidence against the canary.
  const awaitsVerdict = ({ node = '', owner = '', terminating }: PodRecord): boolean => {
    const host = fleet.member(node);
    return (
      !terminating &&
      host?.pool === pool.name &&
      fleet.isOnTrial(pool) &&
      isBuiltFrom(host, pool.target!, pool) &&
      fleet.memory.moves.some((move) => move.pool === pool.name && owner in move.owners)
    );
  };
  const released = [...pods.on(member.name)].filter(({ releasedAt }) => releasedAt !== undefined);
  return released.sort(byName).flatMap((pod): Obstacle[] => {
    const handOver = handOverOf(pod, around);
    if (handOver?.type !== 'underway' || !fleet.reached(handOver.overdueAt)) return [];
    if ([...pods.ownedBy(pod.owner!)].some((it) => isReady(it) || awaitsVerdict(it))) return [];
    const message = `${pod.name} got no Ready successor within ${formatDuration(handOver.deployment.patience)}; see the events of its ReplicaSet and pods`;
    return [{ kind: 'Pod', name: pod.name, message, passes: false }];
  });
}
