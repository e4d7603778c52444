import type { Client } from './client.js';
import { withDeadline, type Clock } from './clock.js';
import type { Context } from './context.js';
import type { Logger } from './log.js';
import type { Meter } from './metrics.js';

/** What controllers and loops share while they may act. Its signal ends that right. */
export class Runtime {
  readonly signal: AbortSignal;
  readonly client: Client;
  readonly clock: Clock;
  readonly log: Logger;
  readonly #event: Context['event'];

  constructor({ signal, client, clock, log, event }: Context) {
    this.signal = signal;
    this.client = client.with({ signal });
    this.clock = clock;
    this.log = log;
    this.#event = event;
  }

  /** Runs user code with a deadline. It is awaited even past that, so that two runs of one key never overlap. */
  attempt<T>(
    fields: Record<string, unknown>,
    { timeout, meter }: { timeout?: number; meter: Meter },
    work: (ctx: Context) => T | Promise<T>,
  ): Promise<T> {
    const { clock } = this;
    const ms = timeout ?? 120_000;
    const expired = (): Error => {
      meter.timedOut();
      return new Error(`Timed out after ${ms / 1000} s.`);
    };
    return withDeadline({ clock, ms, parents: [this.signal], expired }, async (signal) => {
      const client = this.client.with({ signal });
      const result = await work({ signal, client, clock, log: this.log.child(fields), event: this.#event });
      // Code that swallowed the refusal of its writes has not done what it reports.
      signal.throwIfAborted();
      return result;
    });
  }
}
