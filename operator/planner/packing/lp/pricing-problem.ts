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

/** Finds columns that would improve the master problem: a knapsack, solved greedily. `kinds[k]` is a sample pod of kind k. */
export class PricingProblem {
  /** Roughly how much arithmetic has been done. */
  steps = 0;
  readonly #binTypes: readonly BinType[];

  constructor(
    private readonly context: PackingContext,
    private readonly kinds: readonly Item[],
  ) {
    this.#binTypes = context.groups
      .flatMap(({ binTypes }) => binTypes)
      .filter(({ option }) => context.limits.exceededBy(option) === undefined);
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
        const count = size.reduce(
          (most, amount, d) => (amount > 0 ? Math.min(most, Math.floor(room[d]! / amount)) : most),
          wanted[kind]!,
        );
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
    for (const binType of this.#binTypes) {
      const { price, index } = binType.option;
      if (price >= totalWorth) continue;
      const admitted = valued.filter((kind) => this.kinds[kind]!.allowed.has(index));
      let best = this.#fill(binType.room, admitted, wanted, duals);
      if (best.pods <= fewPods && best.worth > 0.6 * price) {
        for (const first of admitted) {
          const other =
            best.counts[first] === 0 ? this.#fill(binType.room, admitted, wanted, duals, first) : best;
          if (other.worth > best.worth) best = other;
        }
      }
      const column = best.worth > price * 0.99 && this.of(best.counts);
      if (column) found.push(column);
    }
    return found;
  }

  /** Takes, again and again, the pod that is worth most for the share that it takes of what is still free. */
  #fill(
    room: Float64Array,
    admitted: readonly number[],
    wanted: Int32Array,
    duals: Float64Array,
    first?: number,
  ): { counts: Int32Array; worth: number; pods: number } {
    const counts = new Int32Array(wanted.length);
    const free = room.slice();
    const open = [...admitted];
    let worth = 0;
    let pods = 0;
    for (;;) {
      let best = -1;
      let bestScore = 0;
      let bestShare = 1;
      let kept = 0;
      this.steps += open.length;
      for (const kind of open) {
        const { size } = this.kinds[kind]!;
        let sum = 0;
        let share = 0;
        for (let d = 0; d < size.length; d++) {
          const part = size[d]! > 0 ? size[d]! / Math.max(0, free[d]!) : 0;
          sum += part * part;
          if (part > share) share = part;
        }
        if (share > 1 || counts[kind] === wanted[kind]) continue;
        open[kept++] = kind;
        const score = pods === 0 && kind === first ? Infinity : (duals[kind]! * duals[kind]!) / sum;
        if (score > bestScore) [best, bestScore, bestShare] = [kind, score, share];
      }
      open.length = kept;
      if (best < 0) return { counts, worth, pods };
      // To save time, it takes as many as fill 15% of what is free. Near the end, where the choice matters, that is one.
      const several = Math.max(1, Math.min(wanted[best]! - counts[best]!, Math.floor(0.15 / bestShare)));
      const { size } = this.kinds[best]!;
      for (let d = 0; d < size.length; d++)
        free[d]! -= several * size[d]! + (pods === 0 && d < 2 ? this.context.slack * room[d]! : 0);
      counts[best]! += several;
      worth += several * duals[best]!;
      pods += several;
    }
  }
}
