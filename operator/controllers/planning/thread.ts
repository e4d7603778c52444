import { once } from 'node:events';
import { setImmediate as yieldToIO } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import type { PlanResponse, Planner } from './planner.js';
import type { Message } from './worker.js';

/** Copying a message blocks this thread, so a large cluster goes in parts. */
const deltasPerMessage = 1000;

/** Plans in a worker thread, so that a long pass holds up no watch, drain or lease. */
export function threadPlanner(worker = new Worker(new URL('./worker.js', import.meta.url))): Planner {
  let waiting: ((error: Error) => void) | undefined;
  /** If it ends between requests, the next one finds out. */
  let failure: Error | undefined;
  const fail = (error: Error): void => {
    failure ??= error;
    waiting?.(failure);
  };
  worker.on('error', fail);
  worker.on('exit', (code) => fail(new Error(`The planning thread ended with code ${code}.`)));
  const send = (message: Message): void => worker.postMessage(message);

  return {
    async plan({ deltas, ...request }, signal) {
      for (let from = 0; from < deltas.length; from += deltasPerMessage) {
        if (from > 0) await yieldToIO();
        send({ deltas: deltas.slice(from, from + deltasPerMessage) });
      }
      if (failure) throw failure;
      send({ request: { ...request, deltas: [] } });
      return new Promise<PlanResponse>((resolve, reject) => {
        waiting = reject;
        once(worker, 'message', { signal }).then(([response]) => resolve(response as PlanResponse), reject);
      });
    },
    async close() {
      await worker.terminate();
    },
  };
}
