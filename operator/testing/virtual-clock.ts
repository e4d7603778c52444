import { setImmediate as nextTurn } from 'node:timers/promises';
import { sleepOn, type Clock } from '../sdk/clock.js';

/** Enough for work with no real I/O: a busy queue yields a turn of the event loop only now and then. */
async function letPromisesSettle(): Promise<void> {
  for (let turn = 0; turn < 20; turn++) await nextTurn();
}

/** A Clock that moves only when a test says so. */
export class VirtualClock implements Clock {
  #now: number;
  readonly #timers = new Set<{ at: number; callback: () => void }>();

  /** `start` is in milliseconds since the epoch. Default: the start of 2030. */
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

  /** Fires the timers of the next `ms` in order. `settle` is awaited before each instant is left. */
  async advance(ms = 0, settle: () => Promise<void> = letPromisesSettle): Promise<void> {
    const end = this.#now + ms;
    for (;;) {
      await settle();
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
