// Keeps calls few and slow enough for limits that the whole account shares.
import type { Clock } from '../../sdk/index.js';

export interface Rate {
  readonly burst: number;
  readonly perSecond: number;
}

/** A token bucket. Callers are served in the order in which they ask. */
export class Bucket {
  readonly #rate: Rate;
  readonly #clock: Clock;
  #tokens: number;
  #at: number;

  constructor(rate: Rate, clock: Clock) {
    this.#rate = rate;
    this.#clock = clock;
    this.#tokens = rate.burst;
    this.#at = clock.monotonic();
  }

  async take(count: number, signal: AbortSignal): Promise<void> {
    const { burst, perSecond } = this.#rate;
    const now = this.#clock.monotonic();
    this.#tokens = Math.min(burst, this.#tokens + ((now - this.#at) * perSecond) / 1000) - count;
    this.#at = now;
    if (this.#tokens >= 0) return;
    try {
      await this.#clock.sleep((-this.#tokens * 1000) / perSecond, signal);
    } catch (error) {
      this.#tokens += count;
      throw error;
    }
  }
}

const gatherMs = 50;
/** EC2 takes 200 values in all of a call's filters, and the cluster's tag is one. */
const mostKeys = 199;

/** Gives a function whose callers within a moment share one call of `run`, and all get its whole result. */
export function batched<T>(
  clock: Clock,
  run: (keys: string[], signal: AbortSignal) => Promise<T>,
): (key: string, signal: AbortSignal) => Promise<T> {
  let open: { asked: { key: string; signal: AbortSignal }[]; result: Promise<T> } | undefined;
  return (key, signal) => {
    if (!open || open.asked.length >= mostKeys) {
      const asked: { key: string; signal: AbortSignal }[] = [];
      const result = clock.sleep(gatherMs).then(() => {
        if (open?.asked === asked) open = undefined;
        const live = asked.filter((each) => !each.signal.aborted);
        if (!live[0]) throw signal.reason;
        return run([...new Set(live.map((each) => each.key))], live[0].signal);
      });
      open = { asked, result };
    }
    open.asked.push({ key, signal });
    return open.result.then((result) => (signal.throwIfAborted(), result));
  };
}
