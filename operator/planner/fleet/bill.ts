// What some machines are billed for an hour. A commitment is paid whether or not it is used, and covers on-demand
// machines at its discount until it is used up.
import type { PolicySpec } from '../../../crds/index.js';
import { sum } from '../../snapshot/collections.js';

export interface Price {
  /** For an hour. Zero where the list price is unknown and no rule gives one. */
  readonly net: number;
  /** The commitments that can cover it, by their places in the policy. */
  readonly commitments: readonly number[];
}

type Commitments = PolicySpec['commitments'];

/** The machines that a commitment pays for, at their price before its discount. */
const reachOf = ({ hourly, discount }: Commitments[number]): number =>
  hourly / (1 - parseFloat(discount) / 100);

interface Settled {
  /** By commitment, how much of its reach is not used. */
  readonly unused: readonly number[];
  readonly uncovered: number;
}

export class Bill {
  /** The machines' prices, added up by the commitments that can cover them. */
  readonly #usage = new Map<string, Price>();
  #settled: Settled | undefined;

  constructor(
    readonly commitments: Commitments,
    prices: Iterable<Price> = [],
  ) {
    for (const price of prices) this.add(price);
  }

  copy(): Bill {
    return new Bill(this.commitments, this.#usage.values());
  }

  add({ net, commitments }: Price, times = 1): void {
    const key = commitments.join();
    // Rounded, so that taking a machine out again leaves no trace.
    const total = Math.round(((this.#usage.get(key)?.net ?? 0) + times * net) * 1e9) / 1e9;
    this.#usage.set(key, { net: total, commitments });
    this.#settled = undefined;
  }

  get total(): number {
    return sum(this.commitments, ({ hourly }) => hourly) + this.#settle().uncovered;
  }

  /** The price of the further machines that the commitments could pay for. */
  get unused(): number {
    return sum(this.#settle().unused, (it) => it);
  }

  /** Of each commitment, from 0 to 1. */
  get shares(): number[] {
    return this.#settle().unused.map((unused, index) => 1 - unused / reachOf(this.commitments[index]!));
  }

  /** Of all that is committed, from 0 to 1. */
  get share(): number {
    const { commitments, shares } = this;
    return (
      sum(shares.entries(), ([index, share]) => share * commitments[index]!.hourly) /
      sum(commitments, ({ hourly }) => hourly)
    );
  }

  /** Equal where the same further machines would be covered. */
  get id(): string {
    return this.#settle().unused.join();
  }

  /** The part of a further machine's price that no commitment has room for. */
  uncoveredOf({ net, commitments }: Price): number {
    const { unused } = this.#settle();
    return Math.max(0, net - sum(commitments, (index) => unused[index]!));
  }

  /** What the bill would fall by without these machines, which it must hold. */
  savingWithout(prices: readonly Price[]): number {
    const rest = this.copy();
    for (const price of prices) rest.add(price, -1);
    return this.total - rest.total;
  }

  /** The deepest discount is applied first, and to the machines that the fewest others could cover. */
  #settle(): Settled {
    if (this.#settled) return this.#settled;
    const left = [...this.#usage]
      .sort(([a], [b]) => a.length - b.length || (a < b ? -1 : 1))
      .map(([, { net, commitments }]) => ({ net, commitments }));
    const unused = this.commitments.map(reachOf);
    const discountOf = (index: number): number => parseFloat(this.commitments[index]!.discount);
    for (const index of [...unused.keys()].sort((a, b) => discountOf(b) - discountOf(a)))
      for (const usage of left.filter(({ commitments }) => commitments.includes(index))) {
        const covered = Math.min(usage.net, unused[index]!);
        usage.net -= covered;
        unused[index]! -= covered;
      }
    return (this.#settled = { unused, uncovered: sum(left, ({ net }) => net) });
  }
}
