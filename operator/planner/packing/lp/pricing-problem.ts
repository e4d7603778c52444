import type { BinType } from '../option-groups.js';
import type { Item } from '../bin.js';
import type { Pattern } from './master-problem.js';
import type { PackingContext } from '../context.js';

/** A pattern, and the cheapest bin type that holds it. */
export interface Column extends Pattern {
  readonly binType: BinType;
}

/** On a node this small the first pod decides the rest, so each kind is tried first. */
const fewPods = 12;

/** What one node was filled with. */
class Fill {
  readonly counts: Int32Array;
  worth = 0;
  pods = 0;

  constructor(kinds: number) {
    this.counts = new Int32Array(kinds);
  }
}

/** Finds columns that would improve the master problem: a knapsack, solved greedily. `kinds[k]` is a sample pod of kind k. */
export class PricingProblem {
  /** Roughly how much arithmetic has been done. */
  steps = 0;
  readonly #binTypes: readonly BinType[];
  /** The kinds' sizes, one after another. */
  readonly #sizes: Float64Array;
  // Scratch space for one fill.
  readonly #free: Float64Array;
  readonly #open: Int32Array;

  constructor(
    private readonly context: PackingContext,
    private readonly kinds: readonly Item[],
  ) {
    this.#binTypes = context.groups
      .flatMap(({ binTypes }) => binTypes)
      .filter(({ option }) => context.limits.exceededBy(option) === undefined);
    this.#free = new Float64Array(kinds[0]!.size.length);
    this.#open = new Int32Array(kinds.length);
    this.#sizes = new Float64Array(kinds.length * this.#free.length);
    kinds.forEach(({ size }, kind) => this.#sizes.set(size, kind * size.length));
  }

  /** On the cheapest node, if any holds it. */
  of(counts: Int32Array): Column | undefined {
    const load = new Float64Array(this.kinds[0]!.size.length);
    const allowed = new Set<Item['allowed']>();
    let pods = 0;
    this.kinds.forEach(({ size, allowed: set }, kind) => {
      if (counts[kind] === 0) return;
      pods += counts[kind]!;
      allowed.add(set);
      for (let d = 0; d < size.length; d++) load[d]! += counts[kind]! * size[d]!;
    });
    if (pods > 1) for (const d of [0, 1]) load[d]! /= 1 - this.context.slack;
    const fits = (room: Float64Array): boolean => {
      for (let d = 0; d < load.length; d++) if (load[d]! > room[d]!) return false;
      return true;
    };
    const binType = pods > 0 ? this.context.cheapestFor(allowed, fits, Infinity) : undefined;
    this.steps += this.#binTypes.length;
    return binType && { counts, binType, cost: binType.option.price };
  }

  /** For each kind, the node that holds pods of that kind alone most cheaply. */
  unmixed(wanted: Int32Array): Column[] {
    return this.kinds.flatMap(({ size, allowed }, kind) => {
      let best = { count: 0, rate: Infinity };
      for (const { room, option } of this.#binTypes) {
        if (!allowed.has(option.index)) continue;
        let count = wanted[kind]!;
        for (let d = 0; d < size.length; d++)
          if (size[d]! > 0) count = Math.min(count, Math.floor(room[d]! / size[d]!));
        if (option.price / count < best.rate) best = { count, rate: option.price / count };
      }
      return this.of(new Int32Array(wanted.length).fill(best.count, kind, kind + 1)) ?? [];
    });
  }

  /** Columns whose pods, at these duals, are worth about what the node costs, or more. */
  gainful(wanted: Int32Array, duals: Float64Array): Column[] {
    const found: Column[] = [];
    const valued = [...wanted.keys()].filter((kind) => wanted[kind]! > 0 && duals[kind]! > 0);
    const totalWorth = valued.reduce((total, kind) => total + wanted[kind]! * duals[kind]!, 0);
    let best = new Fill(wanted.length);
    let other = new Fill(wanted.length);
    let group: BinType['group'] | undefined;
    let admitted: number[] = [];
    for (const binType of this.#binTypes) {
      const { price, index } = binType.option;
      if (price >= totalWorth) continue;
      if (binType.group !== group) admitted = valued.filter((kind) => this.kinds[kind]!.allowed.has(index));
      group = binType.group;
      this.#fill(best, binType.room, admitted, wanted, duals, -1);
      if (best.pods <= fewPods && best.worth > 0.6 * price) {
        for (const first of admitted) {
          if (best.counts[first] !== 0) continue;
          this.#fill(other, binType.room, admitted, wanted, duals, first);
          if (other.worth > best.worth) [best, other] = [other, best];
        }
      }
      const column = best.worth > price * 0.99 && this.of(best.counts.slice());
      if (column) found.push(column);
    }
    return found;
  }

  /**
   * Takes, again and again, the pod that is worth most for the share that it takes of what is still free. Most of a
   * search for savings is spent here, so it allocates nothing.
   */
  #fill(
    into: Fill,
    room: Float64Array,
    admitted: readonly number[],
    wanted: Int32Array,
    duals: Float64Array,
    first: number,
  ): void {
    const { counts } = into;
    const sizes = this.#sizes;
    const free = this.#free;
    const open = this.#open;
    const dimensions = free.length;
    for (let kind = 0; kind < counts.length; kind++) counts[kind] = 0;
    for (let d = 0; d < dimensions; d++) free[d] = room[d]!;
    let opened = admitted.length;
    for (let at = 0; at < opened; at++) open[at] = admitted[at]!;
    let worth = 0;
    let pods = 0;
    let steps = 0;
    for (;;) {
      let best = -1;
      let bestScore = 0;
      let bestShare = 1;
      let kept = 0;
      steps += opened;
      for (let at = 0; at < opened; at++) {
        const kind = open[at]!;
        if (counts[kind] === wanted[kind]) continue;
        let sum = 0;
        let share = 0;
        for (let d = 0; d < dimensions && share <= 1; d++) {
          const size = sizes[kind * dimensions + d]!;
          const part = size > 0 ? (free[d]! > 0 ? size / free[d]! : Infinity) : 0;
          sum += part * part;
          if (part > share) share = part;
        }
        if (share > 1) continue;
        open[kept++] = kind;
        const score = pods === 0 && kind === first ? Infinity : (duals[kind]! * duals[kind]!) / sum;
        if (score <= bestScore) continue;
        best = kind;
        bestScore = score;
        bestShare = share;
      }
      opened = kept;
      if (best < 0) break;
      // To save time, it takes as many as fill 15% of what is free. Near the end, where the choice matters, that is one.
      const several = Math.max(1, Math.min(wanted[best]! - counts[best]!, Math.floor(0.15 / bestShare)));
      for (let d = 0; d < dimensions; d++)
        free[d]! -=
          several * sizes[best * dimensions + d]! + (pods === 0 && d < 2 ? this.context.slack * room[d]! : 0);
      counts[best]! += several;
      worth += several * duals[best]!;
      pods += several;
    }
    this.steps += steps;
    into.worth = worth;
    into.pods = pods;
  }
}
