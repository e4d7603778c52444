import type { Candidate } from './aisles.js';
import type { Item } from './bin.js';
import type { Pattern } from './pattern-mix.js';
import type { Shop } from './shop.js';

/** A pattern, and the cheapest node that holds it. */
export interface Loading extends Pattern {
  readonly candidate: Candidate;
}

/** On a node this small the first pod decides the rest, so each kind is tried first. */
const fewPods = 12;

/** Makes loadings out of a few kinds of pod. `kinds[k]` is a sample of kind k. */
export class Loader {
  /** Roughly how much arithmetic has been done. */
  steps = 0;
  readonly #candidates: readonly Candidate[];

  constructor(
    private readonly shop: Shop,
    private readonly kinds: readonly Item[],
  ) {
    this.#candidates = shop.aisles
      .flatMap(({ candidates }) => candidates)
      .filter(({ option }) => shop.limits.exceededBy(option) === undefined);
  }

  /** On the cheapest node, if any holds it. */
  of(counts: Int32Array): Loading | undefined {
    const load = new Float64Array(this.kinds[0]!.size.length);
    const allowed = new Set<Item['allowed']>();
    let pods = 0;
    this.kinds.forEach(({ size, allowed: set }, kind) => {
      if (counts[kind] === 0) return;
      pods += counts[kind]!;
      allowed.add(set);
      for (let d = 0; d < size.length; d++) load[d]! += counts[kind]! * size[d]!;
    });
    if (pods > 1) for (const d of [0, 1]) load[d]! /= 1 - this.shop.slack;
    const fits = (room: Float64Array): boolean => {
      for (let d = 0; d < load.length; d++) if (load[d]! > room[d]!) return false;
      return true;
    };
    const candidate = pods > 0 ? this.shop.cheapestFor(allowed, fits, Infinity) : undefined;
    this.steps += this.#candidates.length;
    return candidate && { counts, candidate, cost: candidate.option.price };
  }

  /** For each kind, the node that holds pods of that kind alone most cheaply. */
  unmixed(wanted: Int32Array): Loading[] {
    return this.kinds.flatMap(({ size, allowed }, kind) => {
      let best = { count: 0, rate: Infinity };
      for (const { room, option } of this.#candidates) {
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

  /** Loadings of the wanted pods that are worth about what they cost, or more. */
  gainful(wanted: Int32Array, worths: Float64Array): Loading[] {
    const found: Loading[] = [];
    const valued = [...wanted.keys()].filter((kind) => wanted[kind]! > 0 && worths[kind]! > 0);
    const totalWorth = valued.reduce((total, kind) => total + wanted[kind]! * worths[kind]!, 0);
    for (const candidate of this.#candidates) {
      const { price, index } = candidate.option;
      if (price >= totalWorth) continue;
      const admitted = valued.filter((kind) => this.kinds[kind]!.allowed.has(index));
      let best = this.#fill(candidate.room, admitted, wanted, worths);
      if (best.pods <= fewPods && best.worth > 0.6 * price) {
        for (const first of admitted) {
          const other =
            best.counts[first] === 0 ? this.#fill(candidate.room, admitted, wanted, worths, first) : best;
          if (other.worth > best.worth) best = other;
        }
      }
      const loading = best.worth > price * 0.99 && this.of(best.counts);
      if (loading) found.push(loading);
    }
    return found;
  }

  /** Takes, again and again, the pod that is worth most for the share that it takes of what is still free. */
  #fill(
    room: Float64Array,
    admitted: readonly number[],
    wanted: Int32Array,
    worths: Float64Array,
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
        const score = pods === 0 && kind === first ? Infinity : (worths[kind]! * worths[kind]!) / sum;
        if (score > bestScore) [best, bestScore, bestShare] = [kind, score, share];
      }
      open.length = kept;
      if (best < 0) return { counts, worth, pods };
      // Far from full, several at once change the balance no more than one does near the end.
      const several = Math.max(1, Math.min(wanted[best]! - counts[best]!, Math.floor(0.15 / bestShare)));
      const { size } = this.kinds[best]!;
      for (let d = 0; d < size.length; d++)
        free[d]! -= several * size[d]! + (pods === 0 && d < 2 ? this.shop.slack * room[d]! : 0);
      counts[best]! += several;
      worth += several * worths[best]!;
      pods += several;
    }
  }
}
