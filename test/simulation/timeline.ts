import { setImmediate as nextTurn } from 'node:timers/promises';
import { sleepOn } from '../../operator/sdk/clock.js';

/** The one order in which everything happens. Nothing in a simulation does real I/O, so a seed fixes that order. */
export class Timeline {
  readonly start = Date.UTC(2030, 0, 1);
  now = this.start;
  /** The latest first, and of one instant the first to be set last. */
  #timers = [];

  after(ms, callback) {
    const timer = { at: this.now + Math.max(0, ms), callback };
    let index = this.#timers.length;
    while (index > 0 && this.#timers[index - 1].at <= timer.at) index--;
    this.#timers.splice(index, 0, timer);
    return () => {
      const index = this.#timers.lastIndexOf(timer);
      if (index >= 0) this.#timers.splice(index, 1);
    };
  }

  /** The clock of a process, whose timers end with it. */
  clockOf(process) {
    const clock = {
      now: () => this.now,
      monotonic: () => this.now,
      sleep: (ms, signal) => sleepOn(clock, ms, signal),
      timer: (ms, callback) => this.after(ms, () => process.isAlive && callback()),
    };
    return clock;
  }

  /** Lets the work of this instant end, and begins the next. */
  async step() {
    await nextTurn();
    await nextTurn();
    this.now = this.#timers.at(-1).at;
    while (this.#timers.at(-1)?.at === this.now) this.#timers.pop().callback();
  }
}
