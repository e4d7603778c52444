// What a drain does next. Pure.
import { budgetedReasons } from '../../../crds/index.js';
import { compareText, timeOf } from '../../snapshot/metadata.js';
import { type PodRecord, readPod, underMinPriority } from '../../snapshot/pod.js';
import { isProtected } from '../../snapshot/protection.js';
import {
  comesBack,
  countReturns,
  exhausted,
  ignoresDrain,
  mayReturn,
  type Returns,
  workloadOf,
} from '../../snapshot/returns.js';
import type { CachedPod } from '../shared/caches.js';
import { listed } from '../shared/causes.js';
import type { Progress } from './hand-over/progress.js';

export interface DrainFacts {
  /** Every pod that is bound to the node. */
  readonly pods: readonly CachedPod[];
  readonly now: number;
  /** When the drain began. */
  readonly since: number;
  /** The count of pods that came back, from the Node's annotation. */
  readonly returns?: Returns;
  /** When `drainTimeout` ends. */
  readonly deadline: number;
  readonly nodeReady: boolean;
  readonly kubeletDead: boolean;
  readonly interrupted: boolean;
  readonly handOverOf?: (pod: CachedPod, record: PodRecord) => Progress | undefined;
  /** Nothing can call the drain off, so a successor is not waited for once it is overdue. */
  readonly isFinal?: boolean;
  /** The node is sound, so a pod that nothing would recreate is kept. The planner then cancels the drain if it can. */
  readonly isVoluntary?: boolean;
  /** Pods of a lower priority are neither let finish nor kept for want of a controller. */
  readonly minPodPriority?: number;
  /** Set if pods that run to completion are let finish, which they are until `until` or `deadline`. */
  readonly jobs?: { readonly until: number; readonly mustFinish: (pod: PodRecord) => boolean };
}

/** Those that the planner can call a drain off for. A test holds the list to its policies. */
const cancellableReasons: readonly (string | undefined)[] = [...budgetedReasons, 'Asleep', 'Unbalanced'];

/** `isDeleted` is about the Node or its claim. */
export function drainTerms(drain: {
  readonly reason: string | undefined;
  readonly hasPool: boolean;
  readonly isDeleted: boolean;
  readonly nodeReady: boolean;
}): Pick<DrainFacts, 'isFinal' | 'isVoluntary'> {
  const { reason, hasPool, isDeleted, nodeReady } = drain;
  const isCancellable = cancellableReasons.includes(reason);
  const mayCancel = hasPool && !isDeleted && isCancellable;
  // We delete a claim once its node looks empty, and a watch that was behind may show a pod only then.
  const isChosen = reason === 'Deleted' || (isCancellable && reason !== 'Unhealthy');
  return { isFinal: !mayCancel, isVoluntary: hasPool && isChosen && (mayCancel || nodeReady) };
}

export interface DrainPlan {
  /** To be written to the Node before any pod is touched. Absent if they have not changed. */
  readonly returns?: Returns;
  /** Pods whose successors may come back. They are tried first, in this order, until one eviction is granted. */
  readonly evictOneOf: readonly CachedPod[];
  /** In this order. */
  readonly evict: readonly CachedPod[];
  /** To be detached from their ReplicaSets, so that successors start. */
  readonly detach: readonly CachedPod[];
  /** Those to be evicted that asked for a successor first, and why they get none. */
  readonly declined: readonly { readonly pod: CachedPod; readonly message: string }[];
  readonly remove: readonly { readonly pod: CachedPod; readonly gracePeriodSeconds: number }[];
  /** What else the drain waits for. */
  readonly holds: readonly string[];
  /** No pod is left to wait for. */
  readonly done: boolean;
  /** When time alone changes the answer. */
  readonly lookAgainAt: number;
}

type PodOnNode = PodRecord & { readonly pod: CachedPod };

/** From system-cluster-critical up. Such pods go last, as the others may need them to shut down. */
const criticalPriority = 2_000_000_000;
/** A pod this far past its grace period is held by a finalizer or a stuck kubelet, and no longer by its work. */
const overdueMs = 60_000;
/** Once `drainTimeout` has passed, this is all that a pod gets to shut down, whatever its grace period. */
const lastGraceMs = 120_000;
/**
 * How long the other pods wait for those that may come back. The scheduler prefers the emptier node, so these stand
 * the best chance while this node is still full and its replacement is still empty.
 */
const headStartMs = 120_000;

const readPods = (pods: readonly CachedPod[]): PodOnNode[] =>
  pods.flatMap((pod) => {
    const record = readPod(pod);
    // A detached pod reads as terminating, but the drain has yet to evict it.
    return record ? [{ ...record, terminating: Boolean(pod.metadata.deletionTimestamp), pod }] : [];
  });

/** Evicting one of these would only bring it back, so it ends with the machine. The CSI driver is one. */
const stays = ({ role }: PodOnNode): boolean => role !== 'workload';

/**
 * A pod that tolerates the drain's taints, and that the drain does not wait for: it is not running, keeps crashing, or
 * came after `drainTimeout`. If it were evicted its successor would land here too, until the machine ends.
 */
function isStranded(it: PodOnNode, isBlocked: boolean, { now, deadline, nodeReady }: DrainFacts): boolean {
  if (!mayReturn(it) || it.terminating) return false;
  // Creation times are whole seconds.
  const cameLate = now >= deadline && it.createdAt > deadline - 1000;
  return cameLate || (!nodeReady && !it.running) || (isBlocked && it.crashing);
}

const gracePeriodOf = (pod: CachedPod): number => pod.spec?.terminationGracePeriodSeconds ?? 30;

/** The largest go first, while there is most room for their successors. */
const largestFirst = (a: PodOnNode, b: PodOnNode): number =>
  (b.requests.cpu ?? 0) - (a.requests.cpu ?? 0) ||
  (b.requests.memory ?? 0) - (a.requests.memory ?? 0) ||
  compareText(a.name, b.name);

type PodAction =
  | { readonly type: 'evict'; readonly declined?: string }
  | { readonly type: 'detach' }
  | { readonly type: 'wait'; readonly until: number };

/** What becomes of a pod that is due to go. */
function actionFor(it: PodOnNode, { handOverOf, now, interrupted, isFinal }: DrainFacts): PodAction {
  const progress = interrupted ? undefined : handOverOf?.(it.pod, it);
  switch (progress?.type) {
    case undefined:
      return { type: 'evict' };
    case 'declined':
      return { type: 'evict', declined: progress.message };
    case 'possible':
      return { type: 'detach' };
    case 'underway': {
      const { relievedAt, overdueAt } = progress;
      const until = relievedAt ?? (isFinal ? overdueAt : Infinity);
      if (now < until) return { type: 'wait', until };
      const overdue = `${it.name} is evicted with no Ready successor, as its progressDeadlineSeconds have passed and the drain cannot be called off`;
      return { type: 'evict', declined: relievedAt === undefined ? overdue : undefined };
    }
  }
}

export function planDrain(facts: DrainFacts): DrainPlan {
  const {
    pods,
    now,
    since,
    deadline,
    nodeReady,
    kubeletDead,
    interrupted,
    jobs,
    returns: before = [],
  } = facts;
  const late = now >= deadline;
  const givenUpAt = ({ pod }: PodOnNode): number => {
    const graceEndsAt = timeOf(pod.metadata.deletionTimestamp) ?? Infinity;
    // A kubelet never shortens a grace period that has begun, so only the end of the machine can.
    const deletedAt = graceEndsAt - (pod.metadata.deletionGracePeriodSeconds ?? gracePeriodOf(pod)) * 1000;
    return Math.min(graceEndsAt + overdueMs, Math.max(deadline, deletedAt) + lastGraceMs);
  };
  const mayHold = (it: PodOnNode): boolean => !it.terminating && !interrupted && !late;
  const isExpendable = (it: PodOnNode): boolean =>
    underMinPriority(it, facts.minPodPriority).role === 'expendable';
  const isKept = (it: PodOnNode): boolean =>
    !isExpendable(it) && it.isIrreplaceable === true && facts.isVoluntary === true && mayHold(it);
  const protects = (it: PodOnNode): boolean => it.role === 'workload' && isProtected(it, now) && mayHold(it);
  const isLetFinish = (it: PodOnNode): boolean =>
    jobs !== undefined && now < jobs.until && mayHold(it) && !isExpendable(it) && jobs.mustFinish(it);
  const present = readPods(pods);
  // They take no part in the drain, so not even critical pods wait for them.
  const finishing = present.filter(isLetFinish);
  const all = present.filter((it) => !isLetFinish(it));
  const returns = countReturns(before, all, now);
  // No successor can start under a dead kubelet, so evictions there come to an end by themselves.
  const blocking = new Set(kubeletDead ? [] : exhausted(returns).map(({ workload }) => workload));
  const isBlocked = (it: PodOnNode): boolean => blocking.has(workloadOf(it));
  const left = all
    .filter((it) => !stays(it) && !isStranded(it, isBlocked(it), facts))
    .filter((it) => !it.terminating || (!kubeletDead && now < givenUpAt(it)))
    .sort(largestFirst);

  const ordinary = left.filter(({ priority }) => priority < criticalPriority);
  const due = (late || ordinary.length === 0 ? left : ordinary).filter(
    (it) => !it.terminating && !protects(it) && !isKept(it),
  );

  // Half of `drainTimeout` is always left for the other pods to be evicted in.
  const headStartEnds = since + Math.min(headStartMs, (deadline - since) / 2);
  const hasHeadStart =
    nodeReady &&
    !interrupted &&
    now < headStartEnds &&
    ordinary.some((it) => ignoresDrain(it) && !protects(it) && !isKept(it));
  // A pod that is not Ready never waits its turn: it may be what uses up the PodDisruptionBudget of the others.
  const yields = (it: PodOnNode): boolean => hasHeadStart && !mayReturn(it) && it.readySince !== undefined;
  const actions = (late ? [] : due)
    .filter((it) => !isBlocked(it) && !yields(it))
    .map((it) => ({ ...it, action: actionFor(it, facts) }));
  const isOneLeaving = left.some((it) => mayReturn(it) && it.terminating);
  const evictions = actions.filter((it) => it.action.type === 'evict' && !(isOneLeaving && mayReturn(it)));
  const hold = (some: PodOnNode[], what: string): string[] =>
    some.length > 0 ? [`${what}: ${listed(some.map(({ name }) => name))}.`] : [];
  return {
    returns: returns === before ? undefined : returns,
    evictOneOf: evictions.filter(mayReturn).map(({ pod }) => pod),
    evict: evictions.filter((it) => !mayReturn(it)).map(({ pod }) => pod),
    detach: actions.filter(({ action }) => action.type === 'detach').map(({ pod }) => pod),
    declined: evictions.flatMap(({ pod, action }) =>
      action.type === 'evict' && action.declined ? [{ pod, message: action.declined }] : [],
    ),
    // A grace period of 0 skips the kubelet, and could leave two copies of a StatefulSet's pod running.
    remove: (late ? due : []).map(({ pod }) => ({
      pod,
      gracePeriodSeconds: Math.max(1, gracePeriodOf(pod)),
    })),
    holds: [
      ...[...new Set((late ? [] : due).filter(isBlocked).map(workloadOf))].map(
        (workload) => `Blocked, as ${comesBack(workload)}.`,
      ),
      ...hold(due.filter(yields), 'Waiting for pods that tolerate every taint to go first'),
      ...hold(finishing, 'Waiting for pods that run to completion'),
      ...hold(left.filter(protects), 'Marked do-not-disrupt'),
      ...hold(left.filter(isKept), 'No controller would recreate'),
      ...hold(
        actions.filter(({ action }) => action.type !== 'evict'),
        'Waiting for a Ready successor',
      ),
      ...hold(
        left.filter(({ terminating }) => terminating),
        'Shutting down',
      ),
    ],
    done: left.length + finishing.length === 0,
    lookAgainAt: Math.min(
      late ? Infinity : deadline,
      finishing.length > 0 ? (jobs?.until ?? Infinity) : Infinity,
      due.some(yields) ? headStartEnds : Infinity,
      ...left.map(givenUpAt),
      ...actions.map(({ action }) => (action.type === 'wait' ? action.until : Infinity)),
      ...left.filter(protects).map(({ protection }) => protection?.until ?? Infinity),
    ),
  };
}

/** The attached volumes that are worth waiting for: those of pods that stay never detach. */
export function volumesToDetach(
  attached: readonly string[],
  pods: readonly CachedPod[],
  volumeOf: (volumeClaim: string) => string | undefined,
): string[] {
  const kept = readPods(pods)
    .filter((it) => stays(it) || it.terminating)
    .flatMap(({ volumes }) => volumes.map(({ volumeClaim }) => volumeClaim && volumeOf(volumeClaim)));
  return attached.filter((volume) => !kept.includes(volume)).sort();
}
