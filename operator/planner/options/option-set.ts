/** A set of launch options, as one bit each. Equal sets are the same object, so `===` compares them. */
export class OptionSet {
  /** The share of all options that it holds. */
  readonly share: number;

  constructor(
    readonly id: number,
    readonly bits: Uint32Array,
  ) {
    this.share = this.indexes().length / Math.max(1, bits.length * 32);
  }

  has(index: number): boolean {
    return (this.bits[index >>> 5]! & (1 << (index & 31))) !== 0;
  }

  /** Ascending, which is cheapest first. */
  indexes(): number[] {
    const indexes: number[] = [];
    this.bits.forEach((word, at) => {
      for (let rest = word; rest !== 0; rest &= rest - 1)
        indexes.push(at * 32 + 31 - Math.clz32(rest & -rest));
    });
    return indexes;
  }
}
