import { setMaxListeners } from 'node:events';

/** All waiting goes through a Clock, so that tests can run in virtual time. Times are in milliseconds. */
export interface Clock {
  /** Since the Unix epoch. */
  now(): number;
  /** Since any fixed moment. Setting the system's time does not move it. */
  monotonic(): number;
  /** Rejects with the signal's reason if that fires first. */
  sleep(ms: number, signal?: AbortSignal): Promise<void>;
  /** Calls `callback` once after `ms`. Returns a function that cancels it. */
  timer(ms: number, callback: () => void): () => void;
}

/** Node fires a longer timeout at once. */
const longestTimeout = 2 ** 31 - 1;

/** Real time. */
export const systemClock: Clock = {
  now: () => Date.now(),
  monotonic: () => performance.now(),
  sleep: (ms, signal) => sleepOn(systemClock, ms, signal),
  timer(ms, callback) {
    let handle: NodeJS.Timeout;
    const arm = (left: number): void => {
      handle =
        left > longestTimeout
          ? setTimeout(arm, longestTimeout, left - longestTimeout)
          : setTimeout(callback, Math.max(0, left));
    };
    arm(ms);
    return () => clearTimeout(handle);
  },
};

/** `Clock.sleep` in terms of `Clock.timer`. */
export function sleepOn(clock: Clock, ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const abort = (): void => {
      cancel();
      reject(signal?.reason as Error);
    };
    const cancel = clock.timer(ms, () => {
      signal?.removeEventListener('abort', abort);
      resolve();
    });
    signal?.addEventListener('abort', abort, { once: true });
  });
}

/** A controller whose signal any number of requests may listen to. */
export function sharedAbortController(): AbortController {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  return controller;
}

const checks = new WeakMap<AbortSignal, () => void>();

/**
 * Calls `check`, which may fire the signal, whenever anyone asks whether it has fired. Code that looks at a signal
 * before it sends, as HTTP clients do, is then stopped by a deadline whose timer has not had its turn yet.
 */
export function checkOnRead(signal: AbortSignal, check: () => void): void {
  checks.set(signal, check);
  Object.defineProperties(signal, {
    aborted: {
      get(): boolean {
        check();
        return Reflect.get(AbortSignal.prototype, 'aborted', signal);
      },
    },
    throwIfAborted: {
      value(): void {
        if (signal.aborted) throw signal.reason;
      },
    },
  });
}

/**
 * Runs `work` with a signal that fires with any of `parents`, or after `ms` with the error from `expired`.
 * It waits for `work` to settle either way. (`AbortSignal.any` leaks on a long-lived parent in Node 20.)
 */
export async function withDeadline<T>(
  limit: { clock: Clock; ms: number; parents: readonly AbortSignal[]; expired: () => Error },
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const { clock, ms, parents, expired } = limit;
  for (const parent of parents) parent.throwIfAborted();
  const controller = sharedAbortController();
  const inherited = parents.flatMap((parent) => checks.get(parent) ?? []);
  if (inherited.length > 0) checkOnRead(controller.signal, () => inherited.forEach((check) => check()));
  const abort = (): void => controller.abort(parents.find((parent) => parent.aborted)?.reason);
  for (const parent of parents) parent.addEventListener('abort', abort, { once: true });
  const cancel = clock.timer(ms, () => controller.abort(expired()));
  try {
    return await work(controller.signal);
  } catch (error) {
    throw controller.signal.aborted ? controller.signal.reason : error;
  } finally {
    cancel();
    for (const parent of parents) parent.removeEventListener('abort', abort);
  }
}
