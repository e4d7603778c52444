import { groupBy, memo } from '../../snapshot/collections.js';
import type { OptionGroup } from './option-groups.js';
import type { Bin, Item } from './bin.js';
import { noColocationRules, type ColocationRules } from './colocation.js';
import type { OptionSet } from '../options/option-set.js';
import { dot } from './lp/resource-prices.js';

/** Items of about one size that may go to the same places. The largest is taken first, from the end. */
export interface PodGroup {
  readonly items: readonly Item[];
  /** How many of `items` still wait. */
  left: number;
  readonly buckets: SizeBucket[];
}

/** The pod groups of one size that an option group admits, the most constrained last. */
interface SizeBucket {
  readonly podGroups: PodGroup[];
  readonly shape: Float64Array;
  // Scratch space for one fill.
  at: number;
  misses: number;
  weight: number;
}

/** Choosing a pod costs one step for each size, so sizes are lumped together until there are no more than this. */
const mostSizes = 160;
/** How many pod groups of one size may refuse before a node gives up on that size. */
const mostMisses = 40;
/** How much a larger pod is preferred over a better-matching shape, as it is harder to place later. */
const sizeBias = 0.05;

export const nextOf = (podGroup: PodGroup): Item => podGroup.items[podGroup.left - 1]!;

/** The items that wait, arranged so that the cost of filling a node does not grow with their number. */
export class PodQueue {
  /** Largest first. */
  readonly podGroups: readonly PodGroup[];
  /** The sum of the waiting items' sizes. */
  readonly total: Float64Array;
  count: number;
  readonly #bySize: PodGroup[][];
  readonly #buckets = new Map<OptionGroup, SizeBucket[]>();

  /** `prices` only rank the items by size. */
  constructor(items: readonly Item[], prices: Float64Array) {
    this.count = items.length;
    this.total = totalSize(items);
    const bySize = groupBy(items.toReversed(), ({ size }) => size);
    const ascending = [...bySize.keys()]
      .map((size) => ({ size, worth: dot(size, prices) }))
      .sort((a, b) => a.worth - b.worth);
    const lumpOf = lumping(ascending.map(({ size }) => size));
    const lumps = groupBy(ascending, ({ size }) => lumpOf(size));
    this.#bySize = [...lumps.values()].map((alike) =>
      podGroupsOf(alike.flatMap(({ size }) => bySize.get(size)!)),
    );
    this.podGroups = this.#bySize.flat().reverse();
    for (const podGroup of this.podGroups) for (const item of podGroup.items) item.podGroup = podGroup;
  }

  /** Fills the bin as a trial, so the items stay in the queue. It takes one from each of `first`, and then whichever fit best. */
  fill(bin: Bin, first: readonly PodGroup[]): void {
    const { room, group } = bin.binType;
    const taken: PodGroup[] = [];
    const take = (podGroup: PodGroup): boolean => {
      if (podGroup.left === 0 || !bin.admits(nextOf(podGroup))) return false;
      bin.add(nextOf(podGroup));
      podGroup.left--;
      taken.push(podGroup);
      return true;
    };
    for (const podGroup of first) if (podGroup.items[0]!.allowed.has(group.sample.index)) take(podGroup);

    // Shapes are compared as shares of the node. A resource that the queue hardly needs gets little weight.
    const scale = new Float64Array(room.length);
    const pull = new Float64Array(room.length);
    let fullest = 0;
    for (let d = 0; d < room.length; d++)
      if (room[d]! > 0) fullest = Math.max(fullest, this.total[d]! / room[d]!);
    for (let d = 0; d < room.length; d++)
      if (room[d]! > 0) scale[d] = (d < 2 ? 1 : (this.total[d]! / room[d]! / fullest) ** 2) / room[d]! ** 2;
    const open = this.#bucketsOf(group).filter((bucket) => bucket.podGroups.length > 0);
    for (const bucket of open) {
      let norm = 0;
      for (let d = 0; d < room.length; d++) norm += bucket.shape[d]! ** 2 * scale[d]!;
      bucket.weight = norm > 0 ? norm ** ((sizeBias - 1) / 2) : 0;
      bucket.at = bucket.podGroups.length - 1;
      bucket.misses = 0;
    }

    for (let best = bestMatch(open, bin, scale, pull); best; best = bestMatch(open, bin, scale, pull)) {
      while (best.at >= 0 && !take(best.podGroups[best.at]!)) {
        if (best.podGroups[best.at]!.left > 0 && ++best.misses >= mostMisses) best.at = 0;
        best.at--;
      }
    }
    for (const podGroup of taken) podGroup.left++;
  }

  /** The items wait no longer. Each must be the next of its pod group, in turn. */
  remove(items: readonly Item[]): void {
    for (const item of items) {
      const podGroup = item.podGroup!;
      for (let d = 0; d < item.size.length; d++) this.total[d]! -= item.size[d]!;
      if (--podGroup.left === 0)
        for (const { podGroups } of podGroup.buckets) podGroups.splice(podGroups.lastIndexOf(podGroup), 1);
    }
    this.count -= items.length;
  }

  #bucketsOf(group: OptionGroup): SizeBucket[] {
    return memo(this.#buckets, group, () =>
      this.#bySize.flatMap((alike) => {
        const podGroups = alike.filter(
          (podGroup) => podGroup.left > 0 && podGroup.items[0]!.allowed.has(group.sample.index),
        );
        if (podGroups.length === 0) return [];
        const shape = podGroups[0]!.items[0]!.size.slice();
        for (const { items } of podGroups)
          items[0]!.size.forEach((amount, d) => (shape[d] = Math.min(shape[d]!, amount)));
        const bucket = { podGroups, shape, at: 0, misses: 0, weight: 0 };
        for (const podGroup of podGroups) podGroup.buckets.push(bucket);
        return [bucket];
      }),
    );
  }
}

/** The bucket whose shape is most like that of the bin's free room. Drops from `open` those that are done. */
function bestMatch(
  open: SizeBucket[],
  bin: Bin,
  scale: Float64Array,
  pull: Float64Array,
): SizeBucket | undefined {
  const {
    load,
    binType: { room },
  } = bin;
  for (let d = 0; d < room.length; d++) pull[d] = (room[d]! - load[d]!) * scale[d]!;
  let best: SizeBucket | undefined;
  let bestScore = -1;
  let kept = 0;
  for (const bucket of open) {
    const { shape } = bucket;
    let score = 0;
    let fits = bucket.at >= 0;
    for (let d = 0; fits && d < room.length; d++) {
      fits = load[d]! + shape[d]! <= room[d]!;
      score += shape[d]! * pull[d]!;
    }
    if (!fits) continue;
    open[kept++] = bucket;
    if (score * bucket.weight > bestScore) {
      best = bucket;
      bestScore = score * bucket.weight;
    }
  }
  open.length = kept;
  return best;
}

export function totalSize(items: readonly Item[]): Float64Array {
  const total = new Float64Array(items[0]?.size.length ?? 0);
  for (const { size } of items) for (let d = 0; d < size.length; d++) total[d]! += size[d]!;
  return total;
}

/** Gives sizes that are nearly equal one name, on a logarithmic scale that is as fine as `mostSizes` allows. */
function lumping(sizes: readonly Float64Array[]): (size: Float64Array) => unknown {
  if (sizes.length <= mostSizes) return (size) => size;
  const lumpOf = (size: Float64Array, step: number): number =>
    size.reduce(
      (name, amount) => (name * 4099 + (amount > 0 ? 1 + Math.floor(Math.log(amount) / step) : 0)) % 1e12,
      0,
    );
  const sample = sizes.filter((_, index) => index % Math.ceil(sizes.length / 2000) === 0);
  let step = 0.05;
  while (step < 4 && new Set(sample.map((size) => lumpOf(size, step))).size > mostSizes) step *= 1.25;
  return (size) => lumpOf(size, step);
}

function podGroupsOf(alike: readonly Item[]): PodGroup[] {
  const byAllowed = new Map<OptionSet, Map<ColocationRules, Item[]>>();
  for (const item of alike)
    memo(
      memo(byAllowed, item.allowed, () => new Map<ColocationRules, Item[]>()),
      item.colocation,
      () => [],
    ).push(item);
  const strictness = ([{ colocation, allowed }]: readonly [Item, ...Item[]]): number =>
    (colocation === noColocationRules ? 0 : colocation.caps.length + 0.5) - allowed.share;
  return [...byAllowed.values()]
    .flatMap((byColocation) => [...byColocation.values()] as [Item, ...Item[]][])
    .sort((a, b) => strictness(a) - strictness(b))
    .map((items) => ({ items, left: items.length, buckets: [] }));
}
