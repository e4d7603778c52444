import type { Step } from '../step.js';

/**
 * The time of one pass, and the time at which the next is due.
 *
 * Every deadline is tested with `reached`, which notes the earliest one that still lies ahead. So no rule can wait
 * for a time at which nobody wakes the planner. That note is the only trace that asking a question leaves.
 */
export class Clock {
  #nextPassAt = Infinity;
  #nextTurnAt = Infinity;
  #rotationMs = 0;

  constructor(readonly now: number) {}

  get nextPassAt(): number {
    return Math.min(this.#nextPassAt, this.#nextTurnAt);
  }

  get rotation(): Step['rotation'] {
    return this.#rotationMs > 0 ? { lastsMs: this.#rotationMs, otherwiseAt: this.#nextPassAt } : undefined;
  }

  reached(deadline: number): boolean {
    this.wakeAt(deadline);
    return deadline <= this.now;
  }

  /** Asks for a pass at that time, if it lies ahead. */
  wakeAt(time: number): void {
    if (time > this.now) this.#nextPassAt = Math.min(this.#nextPassAt, time);
  }

  /** Asks for a pass at the next turn of a search that comes round to the same nodes after `rotationMs`. */
  wakeForTurn(time: number, rotationMs: number): void {
    this.#nextTurnAt = Math.min(this.#nextTurnAt, time);
    this.#rotationMs = Math.max(this.#rotationMs, rotationMs);
  }
}
