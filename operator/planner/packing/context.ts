import type { TopologyCounter } from '../scheduling/topology-counter.js';
import type { OptionGroup, BinType } from './option-groups.js';
import { Bin, type BinRules, type Item } from './bin.js';
import type { ColocationRules } from './colocation.js';
import type { Limits } from './limits.js';
import type { LaunchOption } from '../scheduling/launch-option.js';
import type { OptionSet } from '../options/option-set.js';

/** `cheapest`: the least money. `fewest`: the fewest nodes. `withinLimits`: the least of what the pools' limits allow. */
export type Goal = 'cheapest' | 'fewest' | 'withinLimits';

/** What all parts of one packing share: the bin types, the limits and the goal. */
export class PackingContext implements BinRules {
  readonly #atStart: Limits;

  constructor(
    readonly groups: readonly OptionGroup[],
    readonly limits: Limits,
    readonly goal: Goal,
    readonly slack: number,
    readonly daemonsOf: (binType: BinType) => readonly ColocationRules[],
    readonly started: Set<TopologyCounter>,
  ) {
    this.#atStart = limits.copy();
  }

  costOf(option: LaunchOption): number {
    if (this.goal === 'cheapest') return option.price;
    // The price only breaks ties.
    return (
      (this.goal === 'fewest' ? 1 : this.#atStart.shareOf(option) + 1e-4) *
      (1 + 1e-4 * Math.log1p(option.price))
    );
  }

  /** The cheapest bin type, at or below the price, with room for the load and within the limits. */
  cheapestFor(
    allowed: Iterable<OptionSet>,
    fits: (room: Float64Array) => boolean,
    price: number,
    suits?: (binType: BinType) => boolean,
  ): BinType | undefined {
    let best: BinType | undefined;
    for (const group of this.groups) {
      if (!admitsAll(group, allowed)) continue;
      for (const binType of group.binTypes) {
        const { option } = binType;
        if (option.price > price || (best && option.index > best.option.index)) break;
        if (fits(binType.room) && this.limits.exceededBy(option) === undefined && (!suits || suits(binType)))
          best = binType;
      }
    }
    return best;
  }

  /** Moves the bin to the cheapest type that holds it. */
  downsize(bin: Bin): void {
    const { option } = bin.binType;
    const suits = (other: BinType): boolean =>
      (this.goal !== 'withinLimits' || this.costOf(other.option) <= this.costOf(option)) &&
      bin.isServedBy(other.option.devices) &&
      this.#allowsDaemonsOf(bin, other);
    bin.binType =
      this.cheapestFor(bin.allowed, (room) => bin.fitsIn(room), option.price, suits) ?? bin.binType;
  }

  /** A bin of exactly these items, if their rules let them share one of this type. */
  binOf(binType: BinType, items: readonly Item[]): Bin | undefined {
    const bin = new Bin(binType, { daemonsOf: this.daemonsOf, slack: this.slack, started: new Set() });
    for (const item of items) {
      if (!bin.admits(item)) return undefined;
      bin.add(item);
    }
    return bin;
  }

  #allowsDaemonsOf(bin: Bin, other: BinType): boolean {
    return other.option.daemons === bin.binType.option.daemons || this.binOf(other, bin.items) !== undefined;
  }
}

function admitsAll({ sample }: OptionGroup, sets: Iterable<OptionSet>): boolean {
  for (const set of sets) if (!set.has(sample.index)) return false;
  return true;
}
