// The status that a kubelet writes for a pod. All of a pod's containers do the same. Pure.
import type { DeepReadonly, Pod } from '../../sdk/index.js';
import { type ContainerState, exited, hasStarted, type Life, timestamp } from './container-model.js';

type CachedPod = DeepReadonly<Pod>;
export type Status = DeepReadonly<NonNullable<Pod['status']>>;
type Condition = NonNullable<Status['conditions']>[number];
type ContainerStatus = NonNullable<Status['containerStatuses']>[number];

export interface Report {
  readonly life: Life;
  /** None of its containers will run again. */
  readonly isOver?: boolean;
  readonly probeFails?: boolean;
  readonly initFailed?: boolean;
}

const initializing: ContainerState = { waiting: { reason: 'PodInitializing' } };

export function statusFor(pod: CachedPod, report: Report, now: number): Status {
  const { life, isOver = false, probeFails = false, initFailed = false } = report;
  const { initContainers, containers = [], readinessGates = [] } = pod.spec ?? {};
  const startTime = pod.status?.startTime ?? timestamp(now);
  const started = hasStarted(life);
  const lastPhase = life.state?.terminated?.exitCode === 0 ? 'Succeeded' : 'Failed';
  const phase = isOver ? lastPhase : started ? 'Running' : 'Pending';
  const isInitialized = !initFailed && (started || !initContainers?.length);
  const containersReady = life.state?.running !== undefined && !probeFails;
  const gatesOpen = readinessGates.every(({ conditionType }) =>
    pod.status?.conditions?.some(({ type, status }) => type === conditionType && status === 'True'),
  );

  const initState = (isSidecar: boolean, index: number): ContainerState => {
    if (initFailed && index === 0) return exited(1, startTime, now);
    if (!isInitialized) return initializing;
    if (!isSidecar) return exited(0, startTime, Date.parse(startTime));
    return isOver ? exited(0, startTime, now) : { running: { startedAt: startTime } };
  };
  const unready = { Succeeded: 'PodCompleted', Failed: 'PodFailed' }[phase as string] ?? 'ContainersNotReady';
  const initialized = phase === 'Succeeded' ? 'PodCompleted' : undefined;
  return {
    phase,
    startTime,
    conditions: withConditions(pod.status, now, [
      condition('PodReadyToStartContainers', started && !isOver),
      condition('Initialized', isInitialized, isInitialized ? initialized : 'ContainersNotInitialized'),
      containersReady
        ? condition('Ready', gatesOpen, gatesOpen ? undefined : 'ReadinessGatesNotReady')
        : condition('Ready', false, unready),
      condition('ContainersReady', containersReady, containersReady ? undefined : unready),
      condition('PodScheduled', true),
    ]),
    initContainerStatuses: initContainers?.map((container, index) => {
      const isSidecar = container.restartPolicy === 'Always';
      const state = initState(isSidecar, index);
      const ready = isSidecar ? state.running !== undefined : state.terminated?.exitCode === 0;
      return containerStatus(container, { state, restartCount: 0 }, ready);
    }),
    containerStatuses: containers.map((container) =>
      containerStatus(
        container,
        isInitialized ? life : { state: initializing, restartCount: 0 },
        containersReady,
      ),
    ),
  };
}

export function condition(type: string, holds: boolean, reason?: string, message?: string): Condition {
  return { type, status: holds ? 'True' : 'False', reason, message };
}

/** Others' conditions stay, and so does the time of each that keeps its status. */
export function withConditions(
  status: Status | undefined,
  now: number,
  own: readonly Condition[],
): Condition[] {
  const present = status?.conditions ?? [];
  return [
    ...present.filter(({ type }) => !own.some((it) => it.type === type)),
    ...own.map((it) => {
      const same = present.find(({ type, status }) => type === it.type && status === it.status);
      return { ...it, lastTransitionTime: same?.lastTransitionTime ?? timestamp(now) };
    }),
  ];
}

/** Whether writing `next` would tell anything new. */
export function differs(present: Status | undefined, next: Status): boolean {
  const gist = ({ phase, conditions = [], containerStatuses = [] }: Status): string =>
    JSON.stringify([
      phase,
      conditions.map(({ type, status, reason }) => [type, status, reason].join()).sort(),
      containerStatuses.map(({ restartCount, state = {} }) => [restartCount, Object.keys(state)]),
    ]);
  return gist(present ?? {}) !== gist({ ...present, ...next });
}

function containerStatus(
  { name, image = '' }: { readonly name: string; readonly image?: string },
  { state, lastState, restartCount }: Life,
  ready: boolean,
): ContainerStatus {
  const started = state?.running !== undefined;
  return { name, image, imageID: '', state, lastState, restartCount, started, ready };
}
