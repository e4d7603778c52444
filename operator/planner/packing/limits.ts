import type { Amounts } from '../../../crds/index.js';
import { takeSlots } from '../fleet/reservations.js';
import type { LaunchOption } from '../scheduling/launch-option.js';

/** What each pool may still launch, by resource. A resource that is not listed has no limit. */
export class Limits {
  readonly #left = new Map<string, Record<string, number>>();

  /** The free slots of each reservation, which all pools share. */
  readonly #slots: Record<string, number>;

  constructor(left: Iterable<readonly [pool: string, Amounts]>, slots: Amounts = {}) {
    this.#slots = { ...slots };
    for (const [pool, amounts] of left)
      if (Object.keys(amounts).length > 0) this.#left.set(pool, { ...amounts });
  }

  copy(): Limits {
    return new Limits(this.#left, this.#slots);
  }

  /** Equal for equal limits. */
  get id(): string {
    return JSON.stringify([...this.#left, this.#slots]);
  }

  /** The resources that some pool limits, besides the number of nodes. */
  get resources(): string[] {
    return [...new Set([...this.#left.values()].flatMap((left) => Object.keys(left)))]
      .filter((name) => name !== 'nodes')
      .sort();
  }

  /** A resource whose limit the option would exceed, or its reservation if that is full. */
  exceededBy({ poolRevision, capacity, reservation }: LaunchOption): string | undefined {
    if (reservation !== undefined && (this.#slots[reservation] ?? 0) < 1) return reservation;
    const left = this.#left.get(poolRevision.pool);
    for (const name in left) if ((capacity[name] ?? 0) > Math.max(0, left[name]!)) return name;
    return undefined;
  }

  /** The largest share that the option would take of anything that is left. */
  shareOf({ poolRevision, capacity }: LaunchOption): number {
    const left = this.#left.get(poolRevision.pool);
    let share = 0;
    for (const name in left) share = Math.max(share, (capacity[name] ?? 0) / Math.max(1, left[name]!));
    return share;
  }

  /** Whether launching `other` in place of `option` takes no more of anything limited. */
  isNoLarger(other: LaunchOption, option: LaunchOption): boolean {
    for (const name in this.#left.get(option.poolRevision.pool))
      if ((other.capacity[name] ?? 0) > (option.capacity[name] ?? 0)) return false;
    return true;
  }

  take({ poolRevision, capacity, reservation }: LaunchOption, times = 1): void {
    if (reservation !== undefined) takeSlots(this.#slots, reservation, times);
    const left = this.#left.get(poolRevision.pool);
    for (const name in left) left[name]! -= times * (capacity[name] ?? 0);
  }
}
