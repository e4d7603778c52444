import { groupBy, memo } from '../../snapshot/collections.js';
import type { Dimensions } from './dimensions.js';
import type { LaunchOptions } from '../options/index.js';
import { countedOf, type LaunchOption } from '../scheduling/launch-option.js';
import type { OptionSet } from '../options/option-set.js';
import { covers } from './lp/resource-prices.js';

/** A launch option with its room as a vector, which is all that the packer reads of it. */
export interface BinType {
  readonly option: LaunchOption;
  readonly room: Float64Array;
  readonly price: number;
  readonly group: OptionGroup;
}

/** Launch options that admit the same pods and draw on the same commitments, and so differ only in price and size. */
export interface OptionGroup {
  readonly sample: LaunchOption;
  readonly dimensions: Dimensions;
  /** The group's Pareto front, cheapest first: those that no other beats on both price and size. */
  readonly binTypes: BinType[];
}

/** Groups the offered options by which of the sets they are in. An option that uses less of a `limited` resource is kept too. */
export function groupOptions(
  launchOptions: LaunchOptions,
  offered: OptionSet,
  sets: Iterable<OptionSet>,
  dimensions: Dimensions,
  limited: readonly string[],
): OptionGroup[] {
  const distinct = [...new Set(sets)].sort((a, b) => a.id - b.id);
  return launchOptions.cached(
    `groups ${offered.id} ${distinct.map((set) => set.id).join()} ${dimensions.id} ${limited.join()}`,
    () => {
      // Options that are in the same sets end with the same number. Each set costs only as much as it has members.
      const parts = new Uint32Array(launchOptions.all.length);
      let last = 0;
      for (const set of distinct) {
        const next = new Map<number, number>();
        for (const index of set.indexes()) parts[index] = memo(next, parts[index]!, () => ++last);
      }
      const wanted = launchOptions.list(offered).filter(({ index }) => parts[index] !== 0);
      const keyOf = (it: LaunchOption): string =>
        `${parts[it.index]!} ${it.poolRevision.id} ${it.daemons.id} ${it.commitments.join()}`;
      return [...groupBy(wanted, keyOf).values()].map((options) => groupOf(options, dimensions, limited));
    },
  );
}

function groupOf(
  options: readonly LaunchOption[],
  dimensions: Dimensions,
  limited: readonly string[],
): OptionGroup {
  const group: OptionGroup = { sample: options[0]!, dimensions, binTypes: [] };
  const seen = new Set<object>();
  for (const option of options) {
    // Offerings of one type share their room, and the cheapest came first. A reserved one runs out, so it hides no other.
    if (seen.has(option.room)) continue;
    if (option.reservation === undefined) seen.add(option.room);
    const room = dimensions.roomOf(option);
    const beats = (other: BinType): boolean =>
      other.option.reservation === undefined &&
      covers(other.room, room) &&
      limited.every((name) => countedOf(other.option, name) <= countedOf(option, name));
    if (!group.binTypes.findLast(beats)) group.binTypes.push({ option, room, price: option.price, group });
  }
  return group;
}
