import type { Clock } from '../sdk/index.js';

/** Answers that are kept for a while. Callers share one that is on its way; a failure is not kept. */
export class Recall<T> {
  readonly #known = new Map<string, { until: number; answer: Promise<T> }>();
  readonly #clock: Clock;
  readonly #ms: number;

  constructor(clock: Clock, ms: number) {
    this.#clock = clock;
    this.#ms = ms;
  }

  get(key: string, ask: () => Promise<T>): Promise<T> {
    const now = this.#clock.monotonic();
    for (const [each, { until }] of this.#known) if (until <= now) this.#known.delete(each);
    let answer = this.#known.get(key)?.answer;
    if (!answer) {
      answer = ask();
      this.#known.set(key, { until: now + this.#ms, answer });
      answer.catch(() => this.forget(key));
    }
    return answer;
  }

  forget(key: string): void {
    this.#known.delete(key);
  }
}
