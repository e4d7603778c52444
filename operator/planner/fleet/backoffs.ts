import type { Backoff, Memory } from '../../../crds/index.js';

const minute = 60_000;

/** The first pause and the longest, for each thing that can keep failing. The pause doubles in between.
 * A revision's entry pauses nothing: it only says that its latest launch failed. */
const pauses = {
  launch: [minute / 6, 30 * minute],
  revision: [0, 0],
  consolidate: [15 * minute, 24 * 60 * minute],
  drain: [minute, 60 * minute],
  disagree: [5 * minute, 4 * 60 * minute],
} as const;

type Kind = keyof typeof pauses;

interface Clocked {
  readonly now: number;
  readonly memory: Memory;
  reached(time: number): boolean;
}

export class Backoffs {
  constructor(private readonly pass: Clocked) {}

  get(kind: Kind, subject: string): Backoff | undefined {
    return this.pass.memory.backoff[`${kind}/${subject}`];
  }

  /** The backoff, while its pause lasts. */
  active(kind: Kind, subject: string): Backoff | undefined {
    const backoff = this.get(kind, subject);
    return backoff && !this.pass.reached(backoff.until) ? backoff : undefined;
  }

  /** Tries that began before the last failure are part of it, so a burst counts once and a repeat not at all. */
  fail(kind: Kind, subject: string, triedAt: number, message: string): void {
    const last = this.get(kind, subject);
    if (last && triedAt <= last.at) return;
    const [first, longest] = pauses[kind];
    const failures = (last?.failures ?? 0) + 1;
    const { now, memory } = this.pass;
    const until = now + Math.min(longest, first * 2 ** (failures - 1));
    memory.backoff[`${kind}/${subject}`] = { failures, at: now, until, message };
    this.pass.reached(until);
  }

  /** Keeps, of this kind, only those that still matter. */
  keep(kind: Kind, matters: (subject: string, backoff: Backoff) => boolean): void {
    const { memory } = this.pass;
    const kept = Object.entries(memory.backoff).filter(
      ([key, backoff]) => !key.startsWith(`${kind}/`) || matters(key.slice(kind.length + 1), backoff),
    );
    memory.backoff = Object.fromEntries(kept);
  }
}
