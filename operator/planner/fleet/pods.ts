// The pods of a node, as a drain and a trial tell them apart.
import { parseDuration } from '../../../crds/index.js';
import { jobsWaitUntil, mustFinish } from '../../snapshot/completion.js';
import type { PodRecord } from '../../snapshot/pod.js';
import type { Fleet, FleetView } from './index.js';
import type { ManagedNode } from './nodes.js';
import type { Pool } from './pools.js';

export const isReady = (pod: PodRecord): boolean => pod.readySince !== undefined && !pod.terminating;

export function workloadsOn({ cluster }: Fleet, { name }: ManagedNode): PodRecord[] {
  return [...cluster.pods.on(name)].filter((pod) => pod.role === 'workload' && !pod.terminating);
}

/** The pods that the node's drain would let finish, and not evict. */
export function jobsOn({ fleet, clock }: FleetView, managed: ManagedNode): PodRecord[] {
  const { name, node, nodeClaim } = managed;
  const { pods, retriedJobs } = fleet.cluster;
  if (!node || nodeClaim?.status.interrupted) return [];
  const jobs = [...pods.on(name)].filter(
    (pod) => pod.role === 'workload' && mustFinish(pod, node, (job) => retriedJobs.has(job)),
  );
  const disruption = fleet.pools.get(managed.pool)?.spec.disruption;
  return jobs.length === 0 || clock.reached(jobsWaitUntil(node, disruption)) ? [] : jobs;
}

/** The pods that the node's drain would evict. */
export function movablePodsOn(view: FleetView, managed: ManagedNode): PodRecord[] {
  const jobs = jobsOn(view, managed);
  return workloadsOn(view.fleet, managed).filter((pod) => !jobs.includes(pod));
}

export function holdsOnlyJobs(view: FleetView, managed: ManagedNode): boolean {
  const { length } = jobsOn(view, managed);
  return length > 0 && length === view.fleet.cluster.pods.load(managed.name).workloads;
}

/** Its drain has nothing left to do but wait. It then holds no budget, and holds up no other node. */
export const waitsForJobs = (view: FleetView, managed: ManagedNode): boolean =>
  managed.phase === 'draining' && holdsOnlyJobs(view, managed);

/** A workload pod on it has gone a whole soak without being Ready, or still crashes a soak after it came. */
export function hasFailingPods({ fleet, clock }: FleetView, pool: Pool, { name }: ManagedNode): boolean {
  const soak = parseDuration(pool.spec.rollout.soak);
  return [...fleet.cluster.pods.on(name)].some(
    ({ role, terminating, crashing, readySince, boundAt, lostReadinessAt = 0 }) =>
      role === 'workload' &&
      !terminating &&
      readySince === undefined &&
      clock.reached(Math.max(boundAt, crashing ? 0 : lostReadinessAt) + soak),
  );
}
