import cron from 'node-cron';
import { type Context, type Logger, type Loop, messageOf, type Operator } from '../../sdk/index.js';

/** With a leading field for seconds. */
const timetable = {
  machines: '*/5 * * * * *',
  sweep: '10 * * * * *',
  networks: '15,45 * * * * *',
  images: '20 */5 * * * *',
  catalog: '30 */15 * * * *',
} as const;

export type JobName = keyof typeof timetable;

/** Calls `tick` whenever the job is due. Returns a function that ends it. */
export type Schedule = (job: JobName, tick: () => void) => () => void;

export function cronSchedule(log: Logger): Schedule {
  // A missed tick is made up for by the next, and node-cron would print it to the console.
  const note = (message: unknown): void => log.debug({ message: messageOf(message) }, 'Timetable');
  const logger = { info: note, warn: note, error: note, debug: note };
  return (job, tick) => {
    const task = cron.schedule(timetable[job], tick, { name: job, timezone: 'UTC', logger });
    return () => void task.destroy();
  };
}

/** Runs at the start and at each tick, never twice at once, and with backoff after an error. */
export function addJob(
  operator: Operator,
  schedule: Schedule,
  name: JobName,
  run: (ctx: Context) => Promise<void> | void,
): Loop {
  const loop = operator.loop({ name, run });
  operator.task(async (signal) => {
    const end = schedule(name, () => loop.trigger());
    await untilAborted(signal);
    end();
  });
  return loop;
}

export function untilAborted(signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal.aborted) resolve();
    else signal.addEventListener('abort', () => resolve(), { once: true });
  });
}
