// When a pass runs. What a pass does is up to the caller: the operator, or the observer.
import { type Context, type Loop, messageOf, type Operator, type Permission } from '../../sdk/index.js';
import type { PlannerStatus } from '../shared/index.js';
import { untilAborted } from '../shared/jobs.js';
import type { PlannerClient } from './client.js';

export interface LoopOptions {
  readonly planner: PlannerClient;
  readonly plannerStatus: Pick<PlannerStatus, 'catalog' | 'trouble'>;
  /** Returns the time by which the next pass is due, even if nothing changes. */
  readonly pass: (ctx: Context) => Promise<number>;
  readonly writes?: readonly Permission[];
  /** Called when no pass can be made. */
  readonly onTrouble?: () => void;
}

/** A pass this often makes up for anything that was missed. */
export const longestRestMs = 60_000;
const shortestRestMs = 100;
export const retryAfter = (failures: number): number => Math.min(250 * 2 ** failures, 30_000);

export function addPlanningLoop(operator: Operator, options: LoopOptions): Loop {
  const { planner, plannerStatus, pass, writes, onTrouble } = options;
  let lookAgainAt = 0;
  let notBefore = 0;
  let crashes = 0;
  const dueAt = (): number => Math.max(notBefore, Math.min(lookAgainAt, planner.changesDueAt));

  /** Makes a pass if one is due. Returns how long it is until the next. */
  async function run(ctx: Context): Promise<number | undefined> {
    const { clock } = ctx;
    if (!plannerStatus.catalog) {
      onTrouble?.();
      return undefined;
    }
    if (dueAt() > clock.now()) return dueAt() - clock.now();
    // A trigger during the pass sets this to 0, which must outlast the pass.
    lookAgainAt = Infinity;
    try {
      const next = await pass(ctx);
      lookAgainAt = Math.min(lookAgainAt, Math.max(clock.now() + shortestRestMs, next));
      // A pass that gave up before planning has left its changes waiting, and they would be due again at once.
      notBefore = Math.max(planner.restUntil, clock.now() + shortestRestMs);
      crashes = 0;
    } catch (error) {
      // The SDK's own backoff grows to minutes, which is too long to leave pods waiting.
      lookAgainAt = 0;
      notBefore = clock.now() + retryAfter(crashes++);
      ctx.signal.throwIfAborted();
      ctx.log.error({ error: messageOf(error), stack: (error as Error).stack }, 'Planning failed');
      plannerStatus.trouble = `Planning failed, and is tried again: ${messageOf(error)}`;
      onTrouble?.();
    }
    return Math.max(0, dueAt() - clock.now());
  }

  const loop = operator.loop({ name: 'planning', timeout: 10 * 60_000, writes, run });
  for (const cache of planner.caches) {
    cache.onChange((before, after) => {
      const now = operator.clock.now();
      planner.noteChange(before, after, now);
      if (planner.changesDueAt < Infinity) loop.trigger(Math.max(1, planner.changesDueAt - now));
    });
  }
  operator.task((signal) => untilAborted(signal).then(() => planner.close()));
  return {
    trigger: (delay) => {
      lookAgainAt = 0;
      loop.trigger(delay);
    },
  };
}
