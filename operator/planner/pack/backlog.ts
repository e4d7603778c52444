import { groupBy, memo } from '../memo.js';
import type { Aisle } from './aisles.js';
import type { Bin, Item } from './bin.js';
import { anyCompany, type Company } from './company.js';
import type { OptionSet } from './option-set.js';
import { dot } from './prices.js';

/** Items of about one size that may go to the same places. The largest is taken first, from the end. */
export interface Lane {
  readonly items: readonly Item[];
  /** How many of `items` still wait. */
  left: number;
  readonly shelves: Shelf[];
}

/** The lanes of one size that an aisle admits, the most constrained last. */
interface Shelf {
  readonly lanes: Lane[];
  readonly shape: Float64Array;
  // Scratch space for one fill.
  at: number;
  misses: number;
  weight: number;
}

/** Choosing a pod costs one step for each size, so sizes are lumped together until there are no more than this. */
const mostSizes = 160;
/** How many lanes of one size may refuse before a node gives up on that size. */
const mostMisses = 40;
/** How far a fill leans from the best-matching shape to the larger pod, which is harder to place later. */
const sizeBias = 0.05;

export const nextOf = (lane: Lane): Item => lane.items[lane.left - 1]!;

/** The items that wait, arranged so that the cost of filling a node does not grow with their number. */
export class Backlog {
  /** Largest first. */
  readonly lanes: readonly Lane[];
  readonly demand: Float64Array;
  count: number;
  readonly #bySize: Lane[][];
  readonly #shelves = new Map<Aisle, Shelf[]>();

  /** `prices` only rank the items by size. */
  constructor(items: readonly Item[], prices: Float64Array) {
    this.count = items.length;
    this.demand = totalSize(items);
    const bySize = groupBy(items.toReversed(), ({ size }) => size);
    const ascending = [...bySize.keys()]
      .map((size) => ({ size, worth: dot(size, prices) }))
      .sort((a, b) => a.worth - b.worth);
    const lumpOf = lumping(ascending.map(({ size }) => size));
    const lumps = groupBy(ascending, ({ size }) => lumpOf(size));
    this.#bySize = [...lumps.values()].map((alike) =>
      lanesOf(alike.flatMap(({ size }) => bySize.get(size)!)),
    );
    this.lanes = this.#bySize.flat().reverse();
    for (const lane of this.lanes) for (const item of lane.items) item.lane = lane;
  }

  /** Fills the bin with waiting items, which still wait afterwards. Takes one from each of `first` before it chooses. */
  fill(bin: Bin, first: readonly Lane[]): void {
    const { room, aisle } = bin.candidate;
    const taken: Lane[] = [];
    const take = (lane: Lane): boolean => {
      if (lane.left === 0 || !bin.admits(nextOf(lane))) return false;
      bin.add(nextOf(lane));
      lane.left--;
      taken.push(lane);
      return true;
    };
    for (const lane of first) if (lane.items[0]!.allowed.has(aisle.sample.index)) take(lane);

    // Shapes are compared as shares of the node. What the backlog would leave mostly idle on it hardly counts.
    const scale = new Float64Array(room.length);
    const pull = new Float64Array(room.length);
    let fullest = 0;
    for (let d = 0; d < room.length; d++)
      if (room[d]! > 0) fullest = Math.max(fullest, this.demand[d]! / room[d]!);
    for (let d = 0; d < room.length; d++)
      if (room[d]! > 0) scale[d] = (d < 2 ? 1 : (this.demand[d]! / room[d]! / fullest) ** 2) / room[d]! ** 2;
    const open = this.#shelvesOf(aisle).filter((shelf) => shelf.lanes.length > 0);
    for (const shelf of open) {
      let norm = 0;
      for (let d = 0; d < room.length; d++) norm += shelf.shape[d]! ** 2 * scale[d]!;
      shelf.weight = norm > 0 ? norm ** ((sizeBias - 1) / 2) : 0;
      shelf.at = shelf.lanes.length - 1;
      shelf.misses = 0;
    }

    for (let best = bestMatch(open, bin, scale, pull); best; best = bestMatch(open, bin, scale, pull)) {
      while (best.at >= 0 && !take(best.lanes[best.at]!)) {
        if (best.lanes[best.at]!.left > 0 && ++best.misses >= mostMisses) best.at = 0;
        best.at--;
      }
    }
    for (const lane of taken) lane.left++;
  }

  /** The items wait no longer. Each must be the next of its lane, in turn. */
  remove(items: readonly Item[]): void {
    for (const item of items) {
      const lane = item.lane!;
      for (let d = 0; d < item.size.length; d++) this.demand[d]! -= item.size[d]!;
      if (--lane.left === 0) for (const { lanes } of lane.shelves) lanes.splice(lanes.lastIndexOf(lane), 1);
    }
    this.count -= items.length;
  }

  #shelvesOf(aisle: Aisle): Shelf[] {
    return memo(this.#shelves, aisle, () =>
      this.#bySize.flatMap((alike) => {
        const lanes = alike.filter((lane) => lane.left > 0 && lane.items[0]!.allowed.has(aisle.sample.index));
        if (lanes.length === 0) return [];
        const shape = lanes[0]!.items[0]!.size.slice();
        for (const { items } of lanes)
          items[0]!.size.forEach((amount, d) => (shape[d] = Math.min(shape[d]!, amount)));
        const shelf = { lanes, shape, at: 0, misses: 0, weight: 0 };
        for (const lane of lanes) lane.shelves.push(shelf);
        return [shelf];
      }),
    );
  }
}

/** The shelf whose shape points most nearly the way of the bin's free room. Drops from `open` those that are done. */
function bestMatch(open: Shelf[], bin: Bin, scale: Float64Array, pull: Float64Array): Shelf | undefined {
  const {
    load,
    candidate: { room },
  } = bin;
  for (let d = 0; d < room.length; d++) pull[d] = (room[d]! - load[d]!) * scale[d]!;
  let best: Shelf | undefined;
  let bestScore = -1;
  let kept = 0;
  for (const shelf of open) {
    const { shape } = shelf;
    let score = 0;
    let fits = shelf.at >= 0;
    for (let d = 0; fits && d < room.length; d++) {
      fits = load[d]! + shape[d]! <= room[d]!;
      score += shape[d]! * pull[d]!;
    }
    if (!fits) continue;
    open[kept++] = shelf;
    if (score * shelf.weight > bestScore) {
      best = shelf;
      bestScore = score * shelf.weight;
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

function lanesOf(alike: readonly Item[]): Lane[] {
  const byAllowed = new Map<OptionSet, Map<Company, Item[]>>();
  for (const item of alike)
    memo(
      memo(byAllowed, item.allowed, () => new Map<Company, Item[]>()),
      item.company,
      () => [],
    ).push(item);
  const choosiness = ([{ company, allowed }]: readonly [Item, ...Item[]]): number =>
    (company === anyCompany ? 0 : company.caps.length + 0.5) - allowed.share;
  return [...byAllowed.values()]
    .flatMap((byCompany) => [...byCompany.values()] as [Item, ...Item[]][])
    .sort((a, b) => choosiness(a) - choosiness(b))
    .map((items) => ({ items, left: items.length, shelves: [] }));
}
