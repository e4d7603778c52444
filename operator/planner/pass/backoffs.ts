import type { Backoff, Memory } from '../../../crds/index.js';
import type { Clock } from './clock.js';

const minute = 60_000;

/** The first pause and the longest, for each thing that can keep failing. The pause doubles in between. */
const pauses = {
  /** A pool's launches. */
  launch: [minute / 6, 30 * minute],
  /** A revision's offering whose machine did not open. Others are preferred meanwhile. */
  offering: [30 * minute, 4 * 60 * minute],
  /** A workload's launches, after three rounds that it did not run on. Its record is in `wasted`. */
  workload: [5 * minute, 4 * 60 * minute],
  /** A gang's launches, after some that came to nothing. */
  gang: [3 * minute, 2 * 60 * minute],
  /** A pool's next test of what was learned, where that forbids every launch for a pod. */
  probe: [5 * minute, 4 * 60 * minute],
  /** A pool's launches for headroom, after one that could hold none. */
  headroom: [5 * minute, 4 * 60 * minute],
  /** Pauses nothing. The entry only records that the revision's latest launch failed. */
  revision: [0, 0],
  /** Moves of a workload's pods in a pool to save money, after one left a pod without a node. */
  consolidate: [15 * minute, 24 * 60 * minute],
  /** A node's drain, after it or its replacement was cancelled. */
  drain: [minute, 60 * minute],
  /** Launches for a workload that the scheduler refuses where the planner fits it. */
  disagree: [5 * minute, 4 * 60 * minute],
} as const;

type Kind = keyof typeof pauses;

export function pauseAfter(kind: Kind, failures: number): number {
  const [first, longest] = pauses[kind];
  return Math.min(longest, first * 2 ** (failures - 1));
}

/** Exponential backoffs. They are stored in the planner's memory as `kind/subject`, and so survive a restart. */
export class Backoffs {
  constructor(
    private readonly memory: Memory,
    private readonly clock: Clock,
  ) {}

  get(kind: Kind, subject: string): Backoff | undefined {
    return this.memory.backoff[`${kind}/${subject}`];
  }

  /** The subjects of this kind that have a backoff, in order. */
  subjects(kind: Kind): string[] {
    const prefix = `${kind}/`;
    return Object.keys(this.memory.backoff)
      .flatMap((key) => (key.startsWith(prefix) ? key.slice(prefix.length) : []))
      .sort();
  }

  /** The backoff, while its pause lasts. */
  active(kind: Kind, subject: string): Backoff | undefined {
    const backoff = this.get(kind, subject);
    return backoff && !this.clock.reached(backoff.until) ? backoff : undefined;
  }

  /** Counts a failure, unless the try began before the last one was counted. So ten launches that fail together count once. */
  fail(kind: Kind, subject: string, triedAt: number, message: string): void {
    const last = this.get(kind, subject);
    if (last && triedAt <= last.at) return;
    const failures = (last?.failures ?? 0) + 1;
    const { now } = this.clock;
    const until = now + pauseAfter(kind, failures);
    this.memory.backoff[`${kind}/${subject}`] = { failures, at: now, until, message };
    this.clock.wakeAt(until);
  }

  /** Keeps, of this kind, only those that still matter. */
  keep(kind: Kind, matters: (subject: string, backoff: Backoff) => boolean): void {
    const kept = Object.entries(this.memory.backoff).filter(
      ([key, backoff]) => !key.startsWith(`${kind}/`) || matters(key.slice(kind.length + 1), backoff),
    );
    this.memory.backoff = Object.fromEntries(kept);
  }
}
