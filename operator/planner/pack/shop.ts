import type { Counter } from '../fit/counter.js';
import type { Aisle, Candidate } from './aisles.js';
import { Bin, type BinRules, type Item } from './bin.js';
import type { Company } from './company.js';
import type { Limits } from './limits.js';
import type { Option } from './market.js';
import type { OptionSet } from './option-set.js';

/** `cheapest`: the least money. `fewest`: the fewest nodes. `thrifty`: the least of what the pools' limits allow. */
export type Goal = 'cheapest' | 'fewest' | 'thrifty';

/** What one packing may buy, and on what terms. */
export class Shop implements BinRules {
  readonly #atStart: Limits;

  constructor(
    readonly aisles: readonly Aisle[],
    readonly limits: Limits,
    readonly goal: Goal,
    readonly slack: number,
    readonly daemonsOf: (candidate: Candidate) => readonly Company[],
    readonly started: Set<Counter>,
  ) {
    this.#atStart = limits.copy();
  }

  costOf(option: Option): number {
    if (this.goal === 'cheapest') return option.price;
    // The price only breaks ties.
    return (
      (this.goal === 'fewest' ? 1 : this.#atStart.shareOf(option) + 1e-4) *
      (1 + 1e-4 * Math.log1p(option.price))
    );
  }

  /** The cheapest candidate, at or below the price, with room for the load and within the limits. */
  cheapestFor(
    allowed: Iterable<OptionSet>,
    fits: (room: Float64Array) => boolean,
    price: number,
    suits?: (candidate: Candidate) => boolean,
  ): Candidate | undefined {
    let best: Candidate | undefined;
    for (const aisle of this.aisles) {
      if (!admitsAll(aisle, allowed)) continue;
      for (const candidate of aisle.candidates) {
        const { option } = candidate;
        if (option.price > price || (best && option.index > best.option.index)) break;
        if (
          fits(candidate.room) &&
          this.limits.exceededBy(option) === undefined &&
          (!suits || suits(candidate))
        )
          best = candidate;
      }
    }
    return best;
  }

  /** Moves the bin to the cheapest candidate that holds it. */
  downsize(bin: Bin): void {
    const { option } = bin.candidate;
    const suits = (other: Candidate): boolean =>
      (this.goal !== 'thrifty' || this.costOf(other.option) <= this.costOf(option)) &&
      this.#keepsCompany(bin, other);
    bin.candidate =
      this.cheapestFor(bin.allowed, (room) => bin.fitsIn(room), option.price, suits) ?? bin.candidate;
  }

  /** A bin of exactly these items, if they get along on the candidate. */
  binOf(candidate: Candidate, items: readonly Item[]): Bin | undefined {
    const bin = new Bin(candidate, { daemonsOf: this.daemonsOf, slack: this.slack, started: new Set() });
    for (const item of items) {
      if (!bin.admits(item)) return undefined;
      bin.add(item);
    }
    return bin;
  }

  #keepsCompany(bin: Bin, other: Candidate): boolean {
    return (
      other.option.daemons === bin.candidate.option.daemons || this.binOf(other, bin.items) !== undefined
    );
  }
}

function admitsAll({ sample }: Aisle, sets: Iterable<OptionSet>): boolean {
  for (const set of sets) if (!set.has(sample.index)) return false;
  return true;
}
