/**
 * The time of one pass, and the time at which the next is due.
 *
 * Every deadline is tested with `reached`, which notes the earliest one that still lies ahead. So no rule can wait
 * for a time at which nobody wakes the planner. That note is the only trace that asking a question leaves.
 */
export class Clock {
  #nextPassAt = Infinity;

  constructor(readonly now: number) {}

  get nextPassAt(): number {
    return this.#nextPassAt;
  }

  reached(deadline: number): boolean {
    this.wakeAt(deadline);
    return deadline <= this.now;
  }

  /** Asks for a pass at that time, if it lies ahead. */
  wakeAt(time: number): void {
    if (time > this.now) this.#nextPassAt = Math.min(this.#nextPassAt, time);
  }
}
