import { setImmediate as nextTurn } from 'node:timers/promises';
import { sleepOn, type Clock } from '../../operator/sdk/clock.js';

/** A Clock that moves only when a test says so. It suits code with no real I/O. */
export class VirtualClock implements Clock {
  #now: number;
  readonly #timers = new Set<{ at: number; callback: () => void }>();

  constructor(start = Date.UTC(2030, 0, 1)) {
    this.#now = start;
  }

  /** How many timers are set. */
  get pending(): number {
    return this.#timers.size;
  }

  now(): number {
    return this.#now;
  }

  monotonic(): number {
    return this.#now;
  }

  sleep(ms: number, signal?: AbortSignal): Promise<void> {
    return sleepOn(this, ms, signal);
  }

  timer(ms: number, callback: () => void): () => void {
    const timer = { at: this.#now + Math.max(0, ms), callback };
    this.#timers.add(timer);
    return () => void this.#timers.delete(timer);
  }

  /** Fires the timers of the next `ms` in order, and lets the promises of each settle before the next. */
  async advance(ms = 0): Promise<void> {
    const end = this.#now + ms;
    for (;;) {
      // A busy work queue yields a turn of the event loop now and then.
      for (let turn = 0; turn < 20; turn++) await nextTurn();
      let next;
      for (const timer of this.#timers) if (timer.at <= end && (!next || timer.at < next.at)) next = timer;
      if (!next) break;
      this.#timers.delete(next);
      this.#now = next.at;
      next.callback();
    }
    this.#now = end;
  }
}
