// What a pod on a simulated machine does, and the status that says so. Pure.
import type { DeepReadonly, Pod } from '../../sdk/index.js';
import { isReachable, type Machine } from './world.js';

type CachedPod = DeepReadonly<Pod>;
type Status = NonNullable<Pod['status']>;
type ContainerStatus = NonNullable<Status['containerStatuses']>[number];
type ContainerState = NonNullable<ContainerStatus['state']>;

export const failAnnotation = 'sandbox.poolwright.dev/fail';

export type PodState = 'waiting' | 'ready' | 'unready' | 'crashing' | 'failedInit' | 'killed';

export function stateOf(pod: CachedPod, machine: Machine | undefined, claimsBound: boolean): PodState {
  const started = pod.status?.phase === 'Running';
  if (!isReachable(machine) || machine.spec.fault === 'NotReady') return started ? 'unready' : 'waiting';
  if (!started && !claimsBound) return 'waiting';

  const fail = pod.metadata.annotations?.[failAnnotation];
  if (fail === 'init' && !started) return 'failedInit';
  // Daemons run, so that the node opens and only its workload shows the fault.
  const isDaemon = pod.metadata.ownerReferences?.some(({ kind }) => kind === 'DaemonSet');
  if (machine.spec.fault === 'PodsFail' && !isDaemon) return 'crashing';
  const gatesOpen = (pod.spec?.readinessGates ?? []).every(({ conditionType }) =>
    pod.status?.conditions?.some(({ type, status }) => type === conditionType && status === 'True'),
  );
  return fail === 'ready' || !gatesOpen ? 'unready' : 'ready';
}

/** The status for this state, or nothing if the pod shows it already. Others' conditions stay. */
export function statusFor(pod: CachedPod, state: PodState, now: string): DeepReadonly<Status> | undefined {
  if (state === 'waiting') return undefined;
  const current = pod.status ?? {};
  const phase = state === 'failedInit' || state === 'killed' ? 'Failed' : 'Running';
  const ready = state === 'ready';
  const wasReady =
    current.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True') ?? false;
  const wasCrashing = current.containerStatuses?.[0]?.state?.waiting?.reason === 'CrashLoopBackOff';
  if (current.phase === phase && wasReady === ready && wasCrashing === (state === 'crashing'))
    return undefined;

  const startedAt = current.startTime ?? now;
  const running = { running: { startedAt } };
  const exited = (exitCode: number): ContainerState => ({
    terminated: { exitCode, reason: exitCode === 0 ? 'Completed' : 'Error', startedAt, finishedAt: now },
  });
  const initializing = { waiting: { reason: 'PodInitializing' } };
  const main = {
    ready: running,
    unready: running,
    crashing: { waiting: { reason: 'CrashLoopBackOff', message: 'The machine has the fault PodsFail.' } },
    failedInit: initializing,
    killed: exited(137),
  }[state];
  const init = (isSidecar: boolean, index: number): ContainerState => {
    if (state === 'failedInit') return index === 0 ? exited(1) : initializing;
    return isSidecar ? main : exited(0);
  };
  const container = (
    { name, image = '' }: { name: string; image?: string },
    is: ContainerState,
  ): ContainerStatus => ({
    name,
    image,
    imageID: '',
    state: is,
    started: is.running !== undefined,
    ready: is.running ? ready : is.terminated?.exitCode === 0,
    restartCount: is.waiting?.reason === 'CrashLoopBackOff' ? 3 : 0,
  });

  const own = { Initialized: state !== 'failedInit', ContainersReady: ready, Ready: ready };
  const conditions = Object.entries(own).map(([type, holds]) => {
    const status = holds ? 'True' : 'False';
    const same = current.conditions?.find((old) => old.type === type && old.status === status);
    return same ?? { type, status, lastTransitionTime: now };
  });
  return {
    phase,
    startTime: startedAt,
    conditions: [...(current.conditions ?? []).filter(({ type }) => !(type in own)), ...conditions],
    initContainerStatuses: pod.spec?.initContainers?.map((c, i) =>
      container(c, init(c.restartPolicy === 'Always', i)),
    ),
    containerStatuses: pod.spec?.containers.map((c) => container(c, main)),
  };
}
