import { memo } from '../memo.js';
import type { Candidate } from './aisles.js';
import { Backlog, nextOf, totalSize, type Lane } from './backlog.js';
import { Bin, type Item } from './bin.js';
import { Loners } from './loners.js';
import type { OptionSet } from './option-set.js';
import { dot, resourcePrices } from './prices.js';
import type { Shop } from './shop.js';

interface Rated {
  readonly candidate: Candidate;
  /** What a perfect fill would be worth. */
  readonly worth: number;
  /** That worth for each unit of cost. */
  readonly bound: number;
}

interface Trial {
  readonly bin: Bin;
  readonly tried: Rated;
  /** Worth placed for each unit of cost. */
  readonly value: number;
}

/** Steps of trial filling: what a packing starts with, and what each placed pod earns. Time so grows in line with pods. */
const startingSteps = 6000;
const stepsPerPod = 2;
const stepsPerTrial = 6;
/** Resources are priced again once this share of the backlog has been placed, and enough pods to pay for it. */
const repriceAfter = { share: 0.04, podsPerCandidate: 1 / 16 };
/** The share of a pod's worth that goes by its plain size, so that a resource which is free at the margin still counts. */
const plainShare = 0.02;
/** A kind of node is used again while it does this well, compared with when it last won. */
const holdsWithin = 0.995;
/** Forced nodes take this much more than their even share, so that the other pods run out before they do. */
const pace = 1.1;

/** Packs one set of items into new nodes: each time the node that places the most worth for its cost. */
export class Packer {
  readonly #shop: Shop;
  readonly #backlog: Backlog;
  readonly #loners: Loners;
  readonly #candidates: readonly Candidate[];
  readonly #rankings = new Map<OptionSet, Rated[]>();
  readonly #winners = new Map<OptionSet, Trial>();
  /** Those that need another pod beside them cannot start a node, so they come last. */
  readonly #seeds: Lane[];
  #prices: Float64Array;
  #pricedAt: number;
  #steps: number;

  constructor(shop: Shop, items: readonly Item[], effort: number) {
    this.#shop = shop;
    const sets = [...new Set(items.map((item) => item.allowed))];
    this.#candidates = shop.aisles
      .filter(({ sample }) => sets.some((set) => set.has(sample.index)))
      .flatMap((aisle) => aisle.candidates);
    this.#prices = this.#price(totalSize(items));
    this.#backlog = new Backlog(items, this.#prices);
    this.#loners = new Loners(this.#backlog.lanes);
    const follows = (lane: Lane): number =>
      Number(lane.items[0]!.company.needs.some(({ mayStart }) => !mayStart));
    this.#seeds = this.#backlog.lanes.toSorted((a, b) => follows(a) - follows(b)).reverse();
    this.#pricedAt = items.length;
    this.#steps = startingSteps * effort;
  }

  /** Uses the room that the bin has anyway. */
  topUp(bin: Bin): void {
    const before = bin.items.length;
    if (this.#backlog.count > 0) this.#backlog.fill(bin, []);
    this.#settle(bin.items.slice(before));
  }

  /** Items that no candidate can take are left out. */
  pack(): Bin[] {
    const bins: Bin[] = [];
    const backlog = this.#backlog;
    while (backlog.count > 0) {
      const due = Math.max(
        this.#pricedAt * repriceAfter.share,
        this.#candidates.length * repriceAfter.podsPerCandidate,
      );
      if (this.#pricedAt - backlog.count >= due) this.#reprice();
      while (this.#seeds.at(-1)!.left === 0) this.#seeds.pop();
      const forced = this.#loners.next();
      const first = forced.lanes.length > 0 ? forced.lanes : [this.#seeds.at(-1)!];
      const share = forced.nodes > 0 ? (pace * dot(backlog.demand, this.#prices)) / forced.nodes : Infinity;
      const bin = this.#choose(first, share);
      if (bin) {
        bins.push(bin);
        this.#shop.limits.take(bin.candidate.option);
        this.#settle(bin.items);
        this.#steps += stepsPerPod * bin.items.length;
      } else {
        const lane = first[0]!;
        const { size } = nextOf(lane);
        while (lane.left > 0 && nextOf(lane).size === size) backlog.remove([nextOf(lane)]);
      }
    }
    return bins;
  }

  #settle(items: readonly Item[]): void {
    this.#backlog.remove(items);
    for (const { company } of items) for (const counter of company.marks) this.#shop.started.add(counter);
  }

  /** The best node for the next pod of `first[0]`. Where nodes are forced anyway, one worth about `share`. */
  #choose(first: readonly Lane[], share: number): Bin | undefined {
    const seed = nextOf(first[0]!);
    const ranking = this.#ranking(seed.allowed);
    const isPaced = this.#shop.goal === 'cheapest' && share < Infinity;
    const last = this.#winners.get(seed.allowed);
    if (last && (!isPaced || (last.tried.worth >= share && last.tried.worth <= 2 * share))) {
      const again = this.#try(last.tried, first);
      if (
        again &&
        (this.#steps <= 0 ||
          (again.value >= last.value * holdsWithin && this.#backlog.count > 4 * again.bin.items.length))
      )
        return again.bin;
    }
    let best: Trial | undefined;
    if (isPaced) {
      best = this.#best(
        ranking.filter(({ worth }) => worth >= share && worth <= 2 * share),
        first,
      );
      // A node of that size is worth a little, as each spare pod that it takes may save one; not a much dearer type.
      const toBeat = (best?.value ?? 0) * 1.1;
      if (!best || this.#steps > 0)
        best =
          this.#best(
            ranking.filter(({ worth }) => worth < share),
            first,
            toBeat,
          ) ?? best;
    }
    best ??= this.#best(ranking, first);
    if (best) this.#winners.set(seed.allowed, best);
    return best?.bin;
  }

  #best(ranking: readonly Rated[], first: readonly Lane[], toBeat = 0): Trial | undefined {
    const seed = nextOf(first[0]!);
    let best: Trial | undefined;
    let trials = 0;
    for (const rated of ranking) {
      if (rated.bound <= (best?.value ?? toBeat) || (best && this.#steps <= 0 && trials >= 2)) break;
      if (seed.size.some((amount, d) => amount > rated.candidate.room[d]!)) continue;
      const trial = this.#try(rated, first);
      if (!trial) continue;
      trials++;
      this.#steps -= stepsPerTrial + trial.bin.items.length;
      if (trial.value > (best?.value ?? toBeat)) best = trial;
    }
    return best;
  }

  #try(tried: Rated, first: readonly Lane[]): Trial | undefined {
    const shop = this.#shop;
    if (shop.limits.exceededBy(tried.candidate.option) !== undefined) return undefined;
    const bin = new Bin(tried.candidate, shop);
    if (!bin.admits(nextOf(first[0]!))) return undefined;
    this.#backlog.fill(bin, first);
    shop.downsize(bin);
    return { bin, tried, value: dot(bin.load, this.#prices) / shop.costOf(bin.candidate.option) };
  }

  /** The candidates for a seed, the most promising first. */
  #ranking(allowed: OptionSet): Rated[] {
    return memo(this.#rankings, allowed, () => {
      const { demand } = this.#backlog;
      return this.#candidates
        .filter(({ option }) => allowed.has(option.index))
        .map((candidate) => {
          let worth = 0;
          for (let d = 0; d < demand.length; d++)
            worth += Math.min(demand[d]!, candidate.room[d]!) * this.#prices[d]!;
          return { candidate, worth, bound: worth / this.#shop.costOf(candidate.option) };
        })
        .sort((a, b) => b.bound - a.bound || a.candidate.option.index - b.candidate.option.index);
    });
  }

  #reprice(): void {
    this.#prices = this.#price(this.#backlog.demand);
    this.#pricedAt = this.#backlog.count;
    this.#rankings.clear();
    this.#loners.recount();
  }

  #price(demand: Float64Array): Float64Array {
    const prices = resourcePrices(demand, this.#candidates);
    const bound = dot(prices, demand) || 1;
    return prices.map(
      (price, d) =>
        (1 - plainShare) * price + (d < 3 && demand[d]! > 0 ? (plainShare * bound) / 3 / demand[d]! : 0),
    );
  }
}
