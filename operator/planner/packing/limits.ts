import { hourlyCost, type Amounts } from '../../../crds/index.js';
import { sum } from '../../snapshot/collections.js';
import type { Bill } from '../fleet/bill.js';
import { takeSlots } from '../fleet/reservations.js';
import { countedOf, type LaunchOption } from '../scheduling/launch-option.js';

/** In place of a pool's name, for the limits that all pools share. No pool can have it. */
export const wholeCluster = '*';

/** What stands in the way of a launch. */
export type Excess =
  | { readonly scope: string; readonly resource: string; readonly reservation?: undefined }
  | { readonly reservation: string };

/**
 * A launch may go beyond a commitment by this share of its price. That is less than spot would cost, and spares the
 * smallest nodes that the rest of the commitment would otherwise be filled with.
 */
const mostBeyondCommitment = 0.2;

const beyondCommitment: Excess = { scope: wholeCluster, resource: 'commitments' };

/** What each pool, and the cluster, may still launch, by resource. A resource that is not listed has no limit. */
export class Limits {
  readonly #left = new Map<string, Record<string, number>>();
  /** The free slots of each reservation, which all pools share. */
  readonly #slots: Record<string, number>;
  /** Of the nodes that stay. Absent where there are no commitments. */
  readonly #bill: Bill | undefined;
  #keepsToCommitments = false;

  constructor(left: Iterable<readonly [scope: string, Amounts]>, slots: Amounts = {}, bill?: Bill) {
    this.#slots = { ...slots };
    this.#bill = bill?.copy();
    for (const [scope, amounts] of left)
      if (Object.keys(amounts).length > 0) this.#left.set(scope, { ...amounts });
  }

  copy(): Limits {
    const copy = new Limits(this.#left, this.#slots, this.#bill);
    copy.#keepsToCommitments = this.#keepsToCommitments;
    return copy;
  }

  /** Equal for equal limits. */
  get id(): string {
    return JSON.stringify([...this.#left, this.#slots, this.#bill?.id]);
  }

  /** The resources that are limited somewhere, besides the number of nodes. */
  get resources(): string[] {
    return [...new Set([...this.#left.values()].flatMap((left) => Object.keys(left)))]
      .filter((name) => name !== 'nodes')
      .sort();
  }

  /** The price of the further machines that commitments could pay for. */
  get unusedCommitments(): number {
    return this.#bill?.unused ?? 0;
  }

  /**
   * What the launches are compared by. A commitment is not counted as free here, as what these waste of it is lost to
   * the next launch. It is counted as so cheap that to fill it always beats spot.
   */
  costOf(options: readonly LaunchOption[]): number {
    const price = sum(options, (it) => it.price);
    if (!this.#bill) return price;
    const after = this.#bill.copy();
    for (const option of options) after.add(option);
    return price - (1 - mostBeyondCommitment) * (this.#bill.unused - after.unused);
  }

  /** Whether commitments have paid for all of the launch, or nearly. */
  isCovered(option: LaunchOption): boolean {
    return this.#bill !== undefined && this.#bill.uncoveredOf(option) <= mostBeyondCommitment * option.net;
  }

  /** While `work` runs, a launch that is not covered exceeds the limits. */
  withinCommitments<T>(work: () => T): T {
    this.#keepsToCommitments = true;
    try {
      return work();
    } finally {
      this.#keepsToCommitments = false;
    }
  }

  exceededBy(option: LaunchOption): Excess | undefined {
    const { reservation } = option;
    if (reservation !== undefined && (this.#slots[reservation] ?? 0) < 1) return { reservation };
    if (this.#keepsToCommitments && !this.isCovered(option)) return beyondCommitment;
    if (this.#left.size === 0) return undefined;
    for (const [scope, left] of this.#over(option))
      for (const resource in left)
        if (countedOf(option, resource) > Math.max(0, left[resource]!)) return { scope, resource };
    return undefined;
  }

  /** The largest share that the option would take of anything that is left. */
  shareOf(option: LaunchOption): number {
    let share = 0;
    for (const [, left] of this.#over(option))
      for (const name in left) share = Math.max(share, countedOf(option, name) / Math.max(1, left[name]!));
    return share;
  }

  /**
   * Whether `other` may be launched in place of `option`, which has been taken. It must take no more of any resource.
   * Spot prices all differ, so it may be dearer by one of so many equal parts of the dollars that are left.
   */
  allowsInPlaceOf(other: LaunchOption, option: LaunchOption, launches: number): boolean {
    for (const [, left] of this.#over(option))
      for (const name in left) {
        const spare = name === hourlyCost ? Math.max(0, left[name]!) / launches : 0;
        if (countedOf(other, name) > countedOf(option, name) + spare) return false;
      }
    return true;
  }

  take(option: LaunchOption, times = 1): void {
    if (option.reservation !== undefined) takeSlots(this.#slots, option.reservation, times);
    this.#bill?.add(option, times);
    for (const [, left] of this.#over(option))
      for (const name in left) left[name]! -= times * countedOf(option, name);
  }

  #over({ poolRevision }: LaunchOption): [scope: string, left: Record<string, number>][] {
    if (this.#left.size === 0) return [];
    return [poolRevision.pool, wholeCluster].flatMap((scope) => {
      const left = this.#left.get(scope);
      return left ? [[scope, left]] : [];
    });
  }
}
