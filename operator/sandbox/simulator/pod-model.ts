// What happens next to a pod on a simulated machine. Pure.
import type { DeepReadonly, Pod } from '../../sdk/index.js';
import { isCritical, refusalOf } from './admission.js';
import {
  advance,
  hasStarted,
  isOver,
  type Life,
  type Step,
  stopped,
  timestamp,
  unstarted,
} from './container-model.js';
import { isMirror } from './mirror-pods.js';
import { condition, type Status, statusFor, withConditions } from './pod-status.js';
import type { Staging } from './staging.js';
import type { Machine } from './world.js';

type CachedPod = DeepReadonly<Pod>;

export interface PodFacts {
  readonly machine: Machine;
  readonly staging: Staging;
  readonly hasDiskPressure: boolean;
  readonly claimsBound: boolean;
  /** The pods that are bound to the same node. */
  readonly neighbours: () => readonly CachedPod[];
  readonly now: number;
}

export interface Next {
  readonly status?: Status;
  /** When to look again. */
  readonly dueAt?: number;
}

/** A ReplicaSet replaces a failed pod at once, so a failure must take a while or the two would spin. */
const failsAfterMs = 2000;

/** 128 and the number of SIGKILL or of SIGTERM. */
const exitCodes = { slow: 137, clean: 0, default: 143 };

function lifeOf({ status }: CachedPod): Life {
  const first = status?.containerStatuses?.[0];
  return first && hasStarted(first) ? first : unstarted;
}

/** For a pod that has not finished, on a machine whose kubelet runs. */
export function nextFor(pod: CachedPod, facts: PodFacts): Next {
  const { machine, staging, hasDiskPressure, now } = facts;
  const failsAt = Date.parse(pod.metadata.creationTimestamp ?? '') + failsAfterMs;
  const failure = (status: Status): Next => (now < failsAt ? { dueAt: failsAt } : { status });

  if (!pod.status?.startTime) {
    const refusal = refusalOf(pod, machine, facts.neighbours(), hasDiskPressure);
    if (refusal) return failure({ ...refusal, phase: 'Failed', startTime: timestamp(now) });
  } else if (hasDiskPressure && !isCritical(pod)) return { status: evicted(pod, staging, now) };

  const before = lifeOf(pod);
  const hasNetwork = machine.spec.fault !== 'NotReady' || pod.spec?.hostNetwork === true;
  const canStart = hasNetwork && (hasStarted(before) || facts.claimsBound);
  if (staging.fail === 'init' && canStart && !hasStarted(before))
    return failure(statusFor(pod, { life: before, isOver: true, initFailed: true }, now));

  // Daemons run, so that the node opens and only its workload shows the fault.
  const isDaemon = isMirror(pod) || pod.metadata.ownerReferences?.some(({ kind }) => kind === 'DaemonSet');
  const failsAtOnce = machine.spec.fault === 'PodsFail' && !isDaemon;
  const restartPolicy = pod.spec?.restartPolicy;
  const { life, dueAt } = advance(before, { restartPolicy, exit: staging.exit, failsAtOnce, canStart }, now);
  const report = { life, isOver: isOver(life, restartPolicy), probeFails: staging.fail === 'ready' };
  return { status: statusFor(pod, report, now), dueAt };
}

/** A container that is being stopped may still exit by itself, and is not restarted. */
const windDown = (pod: CachedPod, { exit }: Staging, now: number): Step =>
  advance(lifeOf(pod), { restartPolicy: 'Never', exit, failsAtOnce: false, canStart: false }, now);

/** When a pod that ignores SIGTERM ends, if its kubelet kills it at `killAt`. */
export function endOf(pod: CachedPod, staging: Staging, killAt: number, now: number): number {
  const { life, dueAt = Infinity } = windDown(pod, staging, now);
  return life.state?.running ? Math.min(killAt, dueAt) : now;
}

/** The last status of a pod that its kubelet stops. The phase follows from the exit code alone. */
export function terminated(pod: CachedPod, staging: Staging, now: number): Status {
  const life = stopped(windDown(pod, staging, now).life, exitCodes[staging.stop ?? 'default'], now);
  return statusFor(pod, { life, isOver: true }, now);
}

/** An eviction under pressure gives no grace period. */
function evicted(pod: CachedPod, staging: Staging, now: number): Status {
  const message = 'The node was low on resource: ephemeral-storage. ';
  const status = terminated(pod, staging, now);
  const target = condition('DisruptionTarget', true, 'TerminationByKubelet', message);
  return {
    ...status,
    ...(status.phase === 'Failed' && { reason: 'Evicted', message }),
    conditions: withConditions(status, now, [target]),
  };
}

/** What the node controller writes once a kubelet is silent. The rest stays as the kubelet left it. */
export function unreachable({ status }: CachedPod, now: number): Status | undefined {
  const isReady = status?.conditions?.some((it) => it.type === 'Ready' && it.status === 'True');
  return isReady ? { conditions: withConditions(status, now, [condition('Ready', false)]) } : undefined;
}

/** What Kubernetes' collector writes before it deletes a pod whose Node is gone. */
export function orphaned({ status }: CachedPod, now: number): Status {
  const target = condition('DisruptionTarget', true, 'DeletionByPodGC', 'PodGC: node no longer exists');
  return { phase: 'Failed', conditions: withConditions(status, now, [target]) };
}
