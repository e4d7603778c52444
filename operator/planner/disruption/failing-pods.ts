// A pod that fails uses up its PodDisruptionBudget. If a node that holds the pool's budget waits for that, and the pod's
// own node waits for the pool's budget, neither ever goes. A drain that can be called off is, in `review-drains.ts`.
// These are the two other cases.
import type { FleetView } from '../fleet/index.js';
import { isDeleted, type ManagedNode } from '../fleet/nodes.js';
import { hasFailingPods, isReady, waitsForJobs, workloadsOn } from '../fleet/pods.js';
import { isOvertaken } from '../fleet/roles.js';
import type { DisruptionView } from './index.js';

/** Whether the node has a failing pod, whose workload also runs on such a node of the pool. */
function failsBeside(
  view: FleetView,
  managed: ManagedNode,
  isWaiting: (host: ManagedNode) => boolean,
): boolean {
  const { fleet } = view;
  const pool = fleet.pools.get(managed.pool);
  if (!pool || !hasFailingPods(view, pool, managed)) return false;
  const owners = new Set(
    workloadsOn(fleet, managed).flatMap((pod) => (isReady(pod) ? [] : (pod.owner ?? []))),
  );
  return [...owners].some((owner) =>
    [...fleet.cluster.pods.ownedBy(owner)].some(({ node = '' }) => {
      const host = fleet.node(node);
      return host?.pool === pool.name && isWaiting(host);
    }),
  );
}

/**
 * A deleted node's drain cannot be called off. This node may then be drained beside it, as none of its pods serves.
 * Only one at a time may, or an app that fails everywhere would have its whole pool drained at once.
 */
export function holdsUpDeletion(view: FleetView, managed: ManagedNode): boolean {
  const { fleet, decisions } = view;
  const drainsToo = (it: ManagedNode): boolean =>
    it !== managed &&
    !isDeleted(it) &&
    (it.phase === 'draining'
      ? !waitsForJobs(view, it)
      : decisions.drained.some(({ node }) => node === it.name));
  return (
    failsBeside(view, managed, (host) => host.phase === 'draining' && isDeleted(host)) &&
    !workloadsOn(fleet, managed).some(isReady) &&
    !fleet.disruptableOf(fleet.pools.get(managed.pool)!).some(drainsToo)
  );
}

/**
 * Every node that holds budget has its replacement and is blocked. None drains, so this one may go first. They may also
 * be waiting because their pods could land on it, if it has failed or is an overtaken canary with no Ready pod.
 */
export function holdsUpReplacements(view: DisruptionView, managed: ManagedNode): boolean {
  const { fleet, candidates, decisions } = view;
  const isBlocked = (host: ManagedNode): boolean =>
    host.phase === 'open' && decisions.blocked.some(({ node }) => node === host.name);
  const pool = fleet.pools.get(managed.pool)!;
  const isWaiting = (host: ManagedNode): boolean => candidates.hasReplacement(host) && isBlocked(host);
  const isBad =
    candidates.get(managed)!.policy.isRollback ||
    (isOvertaken(managed, pool) && !workloadsOn(fleet, managed).some(isReady));
  return (
    ((isBad && fleet.disruptableOf(pool).some(isWaiting)) || failsBeside(view, managed, isWaiting)) &&
    fleet.disruptableOf(pool).every((it) => !candidates.isMoving(it) || isBlocked(it))
  );
}
