import type { Clock } from '../sdk/index.js';
import type { Machine } from './cloud.js';

/** No time at all for a small fleet, and the half minute that a poll allows from 1,200 machines. */
const lastsMs = (machines: number): number => Math.min(Math.floor(machines / 200) * 5000, 30_000);

/** `Cloud.list` for a provider that reads every machine to answer it. In a large fleet, one listing answers several polls. */
export class PolledListing {
  readonly #clock: Clock;
  readonly #read: (signal: AbortSignal) => Promise<Machine[]>;
  #last: { readonly machines: readonly Machine[]; readonly until: number } | undefined;

  constructor(clock: Clock, read: (signal: AbortSignal) => Promise<Machine[]>) {
    this.#clock = clock;
    this.#read = read;
  }

  async list(signal: AbortSignal, purpose?: 'poll'): Promise<Machine[]> {
    const now = this.#clock.monotonic();
    if (purpose && this.#last && now < this.#last.until) return [...this.#last.machines];
    const machines = await this.#read(signal);
    this.#last = { machines: [...machines], until: now + lastsMs(machines.length) };
    return machines;
  }
}
