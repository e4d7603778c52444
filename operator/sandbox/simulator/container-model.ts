// The life of a container: it starts, exits, backs off and starts again. Its status is all the state there is. Pure.
import type { DeepReadonly, Pod } from '../../sdk/index.js';
import type { Exit } from './staging.js';

type ContainerStatus = NonNullable<NonNullable<Pod['status']>['containerStatuses']>[number];
export type ContainerState = DeepReadonly<NonNullable<ContainerStatus['state']>>;
type Terminated = NonNullable<ContainerState['terminated']>;

export interface Life {
  readonly state?: ContainerState;
  readonly lastState?: ContainerState;
  readonly restartCount: number;
}

export interface Rules {
  readonly restartPolicy: string | undefined;
  readonly exit: Exit | undefined;
  /** The fault PodsFail. */
  readonly failsAtOnce: boolean;
  readonly canStart: boolean;
}

export interface Step {
  readonly life: Life;
  /** When it changes next, if nothing else does. */
  readonly dueAt?: number;
}

export const unstarted: Life = { state: { waiting: { reason: 'ContainerCreating' } }, restartCount: 0 };

/** The API server keeps whole seconds. */
export const timestamp = (ms: number): string => new Date(ms).toISOString().replace(/\.\d+Z$/, 'Z');

export function exited(exitCode: number, startedAt: string | undefined, at: number): ContainerState {
  const reason = exitCode === 0 ? 'Completed' : 'Error';
  return { terminated: { exitCode, reason, startedAt, finishedAt: timestamp(at) } };
}

export const hasStarted = ({ state, lastState }: Life): boolean =>
  Boolean(state?.running ?? state?.terminated ?? lastState?.terminated);

/** Whether it has exited and will not be restarted. */
export function isOver({ state }: Life, restartPolicy: string | undefined): boolean {
  if (!state?.terminated) return false;
  return restartPolicy === 'Never' || (restartPolicy === 'OnFailure' && state.terminated.exitCode === 0);
}

/** One step at a time, so that a watch sees every state. */
export function advance(life: Life, rules: Rules, now: number): Step {
  const { state, lastState, restartCount } = life;
  if (state?.running) {
    const { startedAt = '' } = state.running;
    if (rules.failsAtOnce) return crash(restartCount, rules, now);
    if (!rules.exit) return { life };
    const dueAt = Date.parse(startedAt) + rules.exit.afterMs;
    if (now < dueAt) return { life, dueAt };
    return { life: { ...life, state: exited(rules.exit.code, startedAt, dueAt) } };
  }

  const ended = state?.terminated ?? lastState?.terminated;
  if (!rules.canStart || isOver(life, rules.restartPolicy)) return { life };
  // A container that only the fault held back recovers as soon as the fault is removed.
  if (ended && (rules.exit || rules.failsAtOnce)) {
    const finishedAt = Date.parse(ended.finishedAt ?? '');
    const delay = backoffMs(restartCount, ended);
    if (now < finishedAt + delay) {
      // A kubelet goes on showing the exit until it next looks at the pod, which is 10 to 15 s later.
      const shownAt = finishedAt + Math.min(delay - 2000, 12_000);
      if (!state?.terminated || delay < firstBackoffMs) return { life, dueAt: finishedAt + delay };
      return now < shownAt ? { life, dueAt: shownAt } : { life: backingOff(restartCount, ended) };
    }
  }
  const count = ended ? restartCount + 1 : 0;
  if (rules.failsAtOnce) return crash(count, rules, now);
  const running = { startedAt: timestamp(now) };
  return { life: { state: { running }, lastState: ended && { terminated: ended }, restartCount: count } };
}

/** What is left once the kubelet has stopped it for good. `exitCode` is for one that still runs. */
export function stopped(life: Life, exitCode: number, now: number): Life {
  const { state, lastState, restartCount } = life;
  if (state?.running) return { ...life, state: exited(exitCode, state.running.startedAt, now) };
  if (state?.terminated) return life;
  if (lastState?.terminated) return { state: lastState, restartCount };
  return { state: { terminated: { exitCode: 137, reason: 'ContainerStatusUnknown' } }, restartCount };
}

const firstBackoffMs = 10_000;
const longestBackoffMs = 300_000;

/** The first restart is immediate, and so is one after a run of ten minutes. */
function backoffMs(restartCount: number, { startedAt = '', finishedAt = '' }: Terminated): number {
  if (restartCount === 0 || Date.parse(finishedAt) - Date.parse(startedAt) > 2 * longestBackoffMs)
    return 1000;
  return Math.min(firstBackoffMs * 2 ** (restartCount - 1), longestBackoffMs);
}

function backingOff(restartCount: number, terminated: Terminated): Life {
  const seconds = backoffMs(restartCount, terminated) / 1000;
  const delay = seconds < 60 ? `${seconds}s` : `${Math.floor(seconds / 60)}m${seconds % 60}s`;
  const waiting = { reason: 'CrashLoopBackOff', message: `back-off ${delay} restarting failed container` };
  return { state: { waiting }, lastState: { terminated }, restartCount };
}

/** Goes straight to the back-off, which a real container reaches after its first restart. */
function crash(restartCount: number, { restartPolicy }: Rules, now: number): Step {
  const terminated = { exitCode: 1, reason: 'Error', startedAt: timestamp(now), finishedAt: timestamp(now) };
  if (restartPolicy === 'Never') return { life: { state: { terminated }, restartCount } };
  return { life: backingOff(Math.max(1, restartCount), terminated) };
}
