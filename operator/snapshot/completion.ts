// Pods that run to completion: which of them a drain waits for, and how those that have ended did so.
import { parseDuration, taints, type Disruption } from '../../crds/index.js';
import type { DeepReadonly, Job, Pod } from '../../crds/kubernetes.js';
import { compareText, namespacedName, namespaceOf, timeOf } from './metadata.js';
import type { NodeRecord } from './node.js';
import { runsToCompletion, type PodRecord } from './pod.js';

/** Its `podFailurePolicy` replaces an evicted pod and counts no failure. */
export const ignoresDisruption = ({ spec }: DeepReadonly<Job>): boolean =>
  spec?.podFailurePolicy?.rules.some(
    ({ action, onPodConditions }) =>
      action === 'Ignore' &&
      onPodConditions?.some(
        ({ type, status }) => type === 'DisruptionTarget' && (status || 'True') === 'True',
      ),
  ) ?? false;

/**
 * An eviction would lose its work, and its owner has not accepted that. `isRetried` gets a Job as namespace/name.
 * A pod that crashes on a node of a failed revision would never finish there. A sleeping pool's nodes have the same taint.
 */
export function mustFinish(pod: PodRecord, node: NodeRecord, isRetried: (job: string) => boolean): boolean {
  const { runsToCompletion, isSafeToEvict, terminating, owner = '' } = pod;
  if (!runsToCompletion || isSafeToEvict || terminating) return false;
  if (
    pod.crashing &&
    node.draining?.reason !== 'Asleep' &&
    node.taints.some(({ key, effect }) => key === taints.outdated && effect === 'NoSchedule')
  )
    return false;
  return !(owner.startsWith('Job/') && isRetried(owner.slice('Job/'.length)));
}

/** Until when the node's drain lets such pods finish, `drainTimeout` aside. A node that is lost anyway does not wait. */
export function jobsWaitUntil(
  { draining, ready, readyChangedAt }: NodeRecord,
  disruption: Pick<Disruption, 'jobs' | 'unhealthyAfter'> | undefined,
): number {
  if (disruption?.jobs === 'Evict' || ['Unhealthy', 'Interrupted'].includes(draining?.reason ?? '')) return 0;
  return ready ? Infinity : readyChangedAt + parseDuration(disruption?.unhealthyAfter ?? '0s');
}

/**
 * What a pod is compared with. That is its controller, unless it runs to completion: the runs of a CronJob or a
 * pipeline each have their own, and differ in the last part of its name.
 */
export function kindOfWork(pod: Pick<PodRecord, 'name' | 'owner' | 'runsToCompletion'>): string | undefined {
  return pod.runsToCompletion ? (pod.owner ?? `Pod/${pod.name}`).replace(/(-[a-z0-9]+)?$/, '*') : pod.owner;
}

export interface FinishedPod {
  readonly uid: string;
  /** See `kindOfWork`. */
  readonly workload: string;
  readonly outcome: 'Completed' | 'Failed' | 'Evicted';
  readonly startedAt: number;
  readonly at: number;
}

/** Nothing, for a pod that runs, or whose end says nothing of its node, as when it was deleted or preempted. */
export function readFinishedPod({ metadata, spec, status }: DeepReadonly<Pod>): FinishedPod | undefined {
  if (!spec || (status?.phase !== 'Succeeded' && status?.phase !== 'Failed')) return undefined;
  const disruption = status.conditions?.find((it) => it.type === 'DisruptionTarget' && it.status === 'True');
  // The phase does not tell: a pod that exits cleanly when the kubelet evicts it has Succeeded.
  const isEvicted = disruption?.reason === 'TerminationByKubelet';
  const finishes = runsToCompletion(spec);
  if (!isEvicted && (disruption || !finishes || (metadata.deletionTimestamp && status.phase === 'Failed')))
    return undefined;
  const controller = metadata.ownerReferences?.find((owner) => owner.controller);
  const name = namespacedName(metadata);
  const workload = kindOfWork({
    name,
    owner: controller && `${controller.kind}/${namespaceOf(metadata)}/${controller.name}`,
    runsToCompletion: finishes,
  });
  const startedAt = timeOf(status.startTime ?? metadata.creationTimestamp) ?? 0;
  const ends = [
    disruption?.lastTransitionTime,
    ...(status.containerStatuses ?? []).map(({ state }) => state?.terminated?.finishedAt),
  ];
  return {
    uid: metadata.uid ?? name,
    workload: workload ?? `Pod/${name}`,
    outcome: isEvicted ? 'Evicted' : status.phase === 'Succeeded' ? 'Completed' : 'Failed',
    startedAt,
    at: Math.max(startedAt, ...ends.map((time) => timeOf(time) ?? 0)),
  };
}

const mostFinishedPerNode = 32;

/** A node's latest finished pods, newest first. They outlast their objects, which a TTL may delete at once. */
export function withFinished(known: readonly FinishedPod[] = [], pod: FinishedPod): FinishedPod[] {
  return [pod, ...known.filter(({ uid }) => uid !== pod.uid)]
    .sort((a, b) => b.at - a.at || compareText(a.uid, b.uid))
    .slice(0, mostFinishedPerNode);
}
