import type { Machine } from '../model/machines.js';
import type { Sample } from '../types.js';

export const hourMs = 3_600_000;
const mostIntervals = 720;
const minutes = [1 / 6, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440];

export const rounded = (value: number, digits: number): number => Number(value.toFixed(digits));

/** Each figure is multiplied by the milliseconds for which it held. */
class Interval {
  cost = 0;
  bill = 0;
  commitmentUsed = 0;
  lowerBound = 0;
  nodes = 0;
  readonly nodesByType = new Map<string, number>();
  readonly nodesByPool = new Map<string, number>();
  mostPending = 0;
  evictions = 0;
}

/** The trace cut into equal intervals, and what happened in each. Times are milliseconds from its start. */
export class Series {
  readonly #stepMs: number;
  readonly #intervals: Interval[];

  constructor(private readonly lengthMs: number) {
    this.#stepMs = Math.round(60_000 * minutes.find((each) => each * 60_000 * mostIntervals >= lengthMs)!);
    this.#intervals = Array.from({ length: Math.ceil(lengthMs / this.#stepMs) }, () => new Interval());
  }

  bill({ offering, pool }: Machine, from: number, to: number): void {
    this.#during(from, to, (interval, ms) => {
      const { nodesByType, nodesByPool } = interval;
      interval.cost += offering.price * ms;
      interval.nodes += ms;
      nodesByType.set(offering.instanceType, (nodesByType.get(offering.instanceType) ?? 0) + ms);
      nodesByPool.set(pool, (nodesByPool.get(pool) ?? 0) + ms);
    });
  }

  hold(
    {
      lowerBound,
      bill,
      commitmentUsed,
      pending,
    }: Record<'lowerBound' | 'bill' | 'commitmentUsed' | 'pending', number>,
    from: number,
    to: number,
  ): void {
    this.#during(from, to, (interval, ms) => {
      interval.lowerBound += lowerBound * ms;
      interval.bill += bill * ms;
      interval.commitmentUsed += commitmentUsed * ms;
      interval.mostPending = Math.max(interval.mostPending, pending);
    });
  }

  countEviction(at: number): void {
    const interval = this.#intervals[Math.floor(at / this.#stepMs)] ?? this.#intervals.at(-1);
    if (interval) interval.evictions++;
  }

  /** The figure times its hours, which for a price is dollars. */
  total(figure: 'cost' | 'bill' | 'commitmentUsed' | 'lowerBound'): number {
    return rounded(this.#intervals.reduce((total, interval) => total + interval[figure], 0) / hourMs, 6);
  }

  samples(hasCommitments: boolean): Sample[] {
    return this.#intervals.map((interval, index) => {
      const from = index * this.#stepMs;
      const ms = Math.min(this.#stepMs, this.lengthMs - from);
      const means = (table: Map<string, number>): Record<string, number> =>
        Object.fromEntries([...table.keys()].sort().map((name) => [name, rounded(table.get(name)! / ms, 3)]));
      return {
        at: from / 1000,
        hourlyCost: rounded(interval.cost / ms, 6),
        ...(hasCommitments && { commitmentUsed: rounded(interval.commitmentUsed / ms, 4) }),
        hourlyLowerBound: rounded(interval.lowerBound / ms, 6),
        nodes: rounded(interval.nodes / ms, 3),
        nodesByType: means(interval.nodesByType),
        nodesByPool: means(interval.nodesByPool),
        pendingPods: interval.mostPending,
        evictions: interval.evictions,
      };
    });
  }

  #during(from: number, to: number, add: (interval: Interval, ms: number) => void): void {
    for (let at = from; at < to;) {
      const index = Math.floor(at / this.#stepMs);
      const until = Math.min(to, (index + 1) * this.#stepMs);
      add(this.#intervals[index]!, until - at);
      at = until;
    }
  }
}
