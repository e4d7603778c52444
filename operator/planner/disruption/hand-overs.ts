// A hand-over detaches a pod from its ReplicaSet, so that its successor starts before it ends. This file finds the
// hand-overs that have failed.
import { formatDuration } from '../../../crds/index.js';
import { handOverOf, type HandOverLookups } from '../../snapshot/hand-over.js';
import type { PodRecord } from '../../snapshot/pod.js';
import type { FleetView } from '../fleet/index.js';
import type { ManagedNode } from '../fleet/nodes.js';
import { isReady } from '../fleet/pods.js';
import { skipsCanary } from '../fleet/pools.js';
import { conclusionOn, trialId } from '../fleet/proof.js';
import { isOfTarget } from '../fleet/roles.js';
import type { Blocker } from '../types.js';

/** Detached pods whose successors have had their time. They cancel the drain, which gives them back to their ReplicaSet. */
export function overdueHandOvers(
  { fleet, clock, decisions }: FleetView,
  { name }: ManagedNode,
  around: HandOverLookups,
): Blocker[] {
  const { pods } = fleet.cluster;
  // Giving the pod back would delete the successor, and with it the evidence against the canary.
  const awaitsVerdict = ({ node = '', owner = '', terminating }: PodRecord): boolean => {
    const managed = fleet.node(node);
    const pool = managed && fleet.pools.get(managed.pool);
    if (terminating || !pool || skipsCanary(pool) || !isOfTarget(managed, pool)) return false;
    const record = decisions.memory.trials[trialId(pool, managed.architecture)];
    return (
      record?.hasCanary === true &&
      owner in record.before &&
      !conclusionOn(pool, pool.target, managed.architecture)
    );
  };
  const detached = [...pods.on(name)].filter(({ detachedAt }) => detachedAt !== undefined);
  return detached.flatMap((pod): Blocker[] => {
    const handOver = handOverOf(pod, around);
    if (handOver?.type !== 'underway' || !clock.reached(handOver.overdueAt)) return [];
    if ([...pods.ownedBy(pod.owner!)].some((it) => isReady(it) || awaitsVerdict(it))) return [];
    const message = `${pod.name} got no Ready successor within ${formatDuration(handOver.deployment.progressDeadlineMs)}; see the events of its ReplicaSet and pods`;
    return [{ kind: 'Pod', name: pod.name, message }];
  });
}
