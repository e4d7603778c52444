/** One way to fill one node: how many pods of each kind. */
export interface Pattern {
  readonly counts: Int32Array;
  readonly cost: number;
}

const tolerance = 1e-9;

/**
 * The cheapest mix of patterns, in fractions of nodes, that holds exactly the wanted pods: a revised
 * simplex that takes its columns as they are found.
 */
export class MasterProblem<P extends Pattern> {
  /** What one more pod of each kind would cost. */
  readonly duals: Float64Array;
  readonly #basis: P[];
  readonly #amounts: Float64Array;
  readonly #inverse: Float64Array[];

  /** `singles[k]` holds one pod of kind k and nothing else. */
  constructor(wanted: Int32Array, singles: readonly P[]) {
    this.#basis = [...singles];
    this.#amounts = Float64Array.from(wanted);
    this.duals = Float64Array.from(singles, ({ cost }) => cost);
    this.#inverse = singles.map((_, row) => new Float64Array(singles.length).fill(1, row, row + 1));
  }

  get cost(): number {
    return this.#basis.reduce((total, { cost }, row) => total + cost * this.#amounts[row]!, 0);
  }

  /** The most used first. */
  get used(): { pattern: P; amount: number }[] {
    const all = this.#basis.map((pattern, row) => ({ pattern, amount: this.#amounts[row]! }));
    return all.filter(({ amount }) => amount > 1e-6).sort((a, b) => b.amount - a.amount);
  }

  /** How much more a node of this pattern is worth than it costs. */
  gainOf({ counts, cost }: Pattern): number {
    let worth = 0;
    for (let kind = 0; kind < counts.length; kind++) worth += counts[kind]! * this.duals[kind]!;
    return worth - cost;
  }

  /** Brings in patterns while any pays. Returns how many it brought in. */
  improve(patterns: readonly P[]): number {
    const mostPivots = 6 * this.#basis.length;
    for (let pivots = 0; pivots < mostPivots; pivots++) {
      let best: P | undefined;
      let bestGain = 1e-5;
      for (const pattern of patterns) {
        const gain = this.gainOf(pattern) / pattern.cost;
        if (gain > bestGain) {
          best = pattern;
          bestGain = gain;
        }
      }
      if (!best || !this.#enter(best)) return pivots;
    }
    return mostPivots;
  }

  #enter(pattern: P): boolean {
    const size = this.#basis.length;
    const amounts = this.#amounts;
    const direction = new Float64Array(size);
    for (let kind = 0; kind < size; kind++) {
      const count = pattern.counts[kind]!;
      if (count > 0)
        for (let row = 0; row < size; row++) direction[row]! += this.#inverse[row]![kind]! * count;
    }
    let leaving = -1;
    for (let row = 0; row < size; row++) {
      if (
        direction[row]! > tolerance &&
        (leaving < 0 || amounts[row]! * direction[leaving]! < amounts[leaving]! * direction[row]!)
      )
        leaving = row;
    }
    if (leaving < 0) return false;

    const gain = this.gainOf(pattern);
    const pivot = this.#inverse[leaving]!;
    for (let kind = 0; kind < size; kind++) {
      pivot[kind]! /= direction[leaving]!;
      this.duals[kind]! -= gain * pivot[kind]!;
    }
    amounts[leaving]! /= direction[leaving]!;
    for (let row = 0; row < size; row++) {
      const factor = direction[row]!;
      if (row === leaving || factor === 0) continue;
      amounts[row] = Math.max(0, amounts[row]! - factor * amounts[leaving]!);
      const line = this.#inverse[row]!;
      for (let kind = 0; kind < size; kind++) line[kind]! -= factor * pivot[kind]!;
    }
    this.#basis[leaving] = pattern;
    return true;
  }
}
