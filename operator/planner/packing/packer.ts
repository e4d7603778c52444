import { memo } from '../../snapshot/collections.js';
import type { BinType } from './option-groups.js';
import { PodQueue, nextOf, totalSize, type PodGroup } from './pod-queue.js';
import { Bin, type Item } from './bin.js';
import { AntiAffinityGroups } from './anti-affinity-groups.js';
import type { OptionSet } from '../options/option-set.js';
import { dot, resourcePrices } from './lp/resource-prices.js';
import type { PackingContext } from './context.js';

interface Rated {
  readonly binType: BinType;
  /** What the pods of a perfect fill would be worth, at the resource prices. */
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

/** The budget for trial fills. A packing starts with some steps, and earns more with each pod, so time is linear in pods. */
const startingSteps = 6000;
const stepsPerPod = 2;
const stepsPerTrial = 6;
/** Resources are priced again once this share of the queue has been placed, and enough pods to be worth the time. */
const repriceAfter = { share: 0.04, podsPerBinType: 1 / 16 };
/** The share of a pod's worth that goes by its plain size, so that a resource which is free at the margin still counts. */
const plainShare = 0.02;
/** The last bin type is used again, with no search, while its value stays above this share of what it was. */
const holdsWithin = 0.995;
/** Where anti-affinity forces many nodes, each takes this multiple of an even share of the other pods, so that none are left over. */
const pace = 1.1;

/** A greedy packer. Each resource has a price, which gives each pod a worth. It opens, again and again, the bin that holds the most worth for its cost. */
export class Packer {
  readonly #context: PackingContext;
  readonly #queue: PodQueue;
  readonly #antiAffinityGroups: AntiAffinityGroups;
  readonly #binTypes: readonly BinType[];
  readonly #rankings = new Map<OptionSet, Rated[]>();
  readonly #winners = new Map<OptionSet, Trial>();
  /** The pod groups in the order in which they start bins, from the end. Those that need another pod beside them cannot, so they are taken last. */
  readonly #seeds: PodGroup[];
  #prices: Float64Array;
  #pricedAt: number;
  #steps: number;

  constructor(context: PackingContext, items: readonly Item[], effort: number) {
    this.#context = context;
    const sets = [...new Set(items.map((item) => item.allowed))];
    this.#binTypes = context.groups
      .filter(({ sample }) => sets.some((set) => set.has(sample.index)))
      .flatMap((group) => group.binTypes);
    this.#prices = this.#price(totalSize(items));
    this.#queue = new PodQueue(items, this.#prices);
    this.#antiAffinityGroups = new AntiAffinityGroups(this.#queue.podGroups);
    const follows = (podGroup: PodGroup): number =>
      Number(podGroup.items[0]!.colocation.needs.some(({ mayStart }) => !mayStart));
    this.#seeds = this.#queue.podGroups.toSorted((a, b) => follows(a) - follows(b)).reverse();
    this.#pricedAt = items.length;
    this.#steps = startingSteps * effort;
  }

  /** Uses the room that the bin has anyway. */
  topUp(bin: Bin): void {
    const before = bin.items.length;
    if (this.#queue.count > 0) this.#queue.fill(bin, []);
    this.#settle(bin.items.slice(before));
  }

  /** Items that no bin type can take are left out. */
  pack(): Bin[] {
    const bins: Bin[] = [];
    const queue = this.#queue;
    while (queue.count > 0) {
      const due = Math.max(
        this.#pricedAt * repriceAfter.share,
        this.#binTypes.length * repriceAfter.podsPerBinType,
      );
      if (this.#pricedAt - queue.count >= due) this.#reprice();
      while (this.#seeds.at(-1)!.left === 0) this.#seeds.pop();
      const forced = this.#antiAffinityGroups.next();
      const first = forced.podGroups.length > 0 ? forced.podGroups : [this.#seeds.at(-1)!];
      const share = forced.nodes > 0 ? (pace * dot(queue.total, this.#prices)) / forced.nodes : Infinity;
      const bin = this.#choose(first, share);
      if (bin) {
        bins.push(bin);
        this.#context.limits.take(bin.binType.option);
        this.#settle(bin.items);
        this.#steps += stepsPerPod * bin.items.length;
      } else {
        const podGroup = first[0]!;
        const { size } = nextOf(podGroup);
        while (podGroup.left > 0 && nextOf(podGroup).size === size) queue.remove([nextOf(podGroup)]);
      }
    }
    return bins;
  }

  #settle(items: readonly Item[]): void {
    this.#queue.remove(items);
    for (const { colocation } of items)
      for (const counter of colocation.countedBy) this.#context.started.add(counter);
  }

  /** The best node for the next pod of `first[0]`. Where nodes are forced anyway, one worth about `share`. */
  #choose(first: readonly PodGroup[], share: number): Bin | undefined {
    const seed = nextOf(first[0]!);
    const ranking = this.#ranking(seed.allowed);
    const isPaced = this.#context.goal === 'cheapest' && share < Infinity;
    const last = this.#winners.get(seed.allowed);
    if (last && (!isPaced || (last.tried.worth >= share && last.tried.worth <= 2 * share))) {
      const again = this.#try(last.tried, first);
      if (
        again &&
        (this.#steps <= 0 ||
          (again.value >= last.value * holdsWithin && this.#queue.count > 4 * again.bin.items.length))
      )
        return again.bin;
    }
    let best: Trial | undefined;
    if (isPaced) {
      best = this.#best(
        ranking.filter(({ worth }) => worth >= share && worth <= 2 * share),
        first,
      );
      // A node of the even share's size is preferred, unless a smaller one gives 10% more worth for its cost.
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

  #best(ranking: readonly Rated[], first: readonly PodGroup[], toBeat = 0): Trial | undefined {
    const seed = nextOf(first[0]!);
    let best: Trial | undefined;
    let trials = 0;
    for (const rated of ranking) {
      if (rated.bound <= (best?.value ?? toBeat) || (best && this.#steps <= 0 && trials >= 2)) break;
      if (seed.size.some((amount, d) => amount > rated.binType.room[d]!)) continue;
      const trial = this.#try(rated, first);
      if (!trial) continue;
      trials++;
      this.#steps -= stepsPerTrial + trial.bin.items.length;
      if (trial.value > (best?.value ?? toBeat)) best = trial;
    }
    return best;
  }

  #try(tried: Rated, first: readonly PodGroup[]): Trial | undefined {
    const context = this.#context;
    if (context.limits.exceededBy(tried.binType.option) !== undefined) return undefined;
    const bin = new Bin(tried.binType, context);
    if (!bin.admits(nextOf(first[0]!))) return undefined;
    this.#queue.fill(bin, first);
    context.downsize(bin);
    return { bin, tried, value: dot(bin.load, this.#prices) / context.costOf(bin.binType.option) };
  }

  /** The bin types for a first pod, the most promising first. */
  #ranking(allowed: OptionSet): Rated[] {
    return memo(this.#rankings, allowed, () => {
      const { total } = this.#queue;
      return this.#context.groups
        .flatMap(({ sample, binTypes }) => (allowed.has(sample.index) ? binTypes : []))
        .map((binType) => {
          let worth = 0;
          for (let d = 0; d < total.length; d++)
            worth += Math.min(total[d]!, binType.room[d]!) * this.#prices[d]!;
          return { binType, worth, bound: worth / this.#context.costOf(binType.option) };
        })
        .sort((a, b) => b.bound - a.bound || a.binType.option.index - b.binType.option.index);
    });
  }

  #reprice(): void {
    this.#prices = this.#price(this.#queue.total);
    this.#pricedAt = this.#queue.count;
    this.#rankings.clear();
    this.#antiAffinityGroups.recount();
  }

  #price(total: Float64Array): Float64Array {
    const prices = resourcePrices(total, this.#binTypes);
    const bound = dot(prices, total) || 1;
    return prices.map(
      (price, d) =>
        (1 - plainShare) * price + (d < 3 && total[d]! > 0 ? (plainShare * bound) / 3 / total[d]! : 0),
    );
  }
}
