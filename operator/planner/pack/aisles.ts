import { groupBy } from '../memo.js';
import type { Dimensions } from './dimensions.js';
import type { Market, Option } from './market.js';
import type { OptionSet } from './option-set.js';
import { covers } from './prices.js';

export interface Candidate {
  readonly option: Option;
  readonly room: Float64Array;
  readonly price: number;
  readonly aisle: Aisle;
}

/** Options that admit the same pods, and so differ only in price and size. */
export interface Aisle {
  readonly sample: Option;
  /** Those that no other in the aisle beats on both price and size, cheapest first. */
  readonly candidates: Candidate[];
}

/** Splits the offered options by which of the sets they are in. A smaller use of a `limited` resource counts as a merit too. */
export function aislesOf(
  market: Market,
  offered: OptionSet,
  sets: Iterable<OptionSet>,
  dimensions: Dimensions,
  limited: readonly string[],
): Aisle[] {
  const distinct = [...new Set(sets)].sort((a, b) => a.id - b.id);
  return market.answer(
    `aisles ${offered.id} ${distinct.map((set) => set.id).join()} ${dimensions.id} ${limited.join()}`,
    () => {
      const wanted = market.list(offered).filter(({ index }) => distinct.some((set) => set.has(index)));
      let parts = [...groupBy(wanted, ({ recipe, daemons }) => `${recipe.id} ${daemons.id}`).values()];
      for (const set of distinct)
        parts = parts.flatMap((part) => [...groupBy(part, ({ index }) => set.has(index)).values()]);
      return parts
        .sort((a, b) => a[0]!.index - b[0]!.index)
        .map((options) => aisleOf(options, dimensions, limited));
    },
  );
}

function aisleOf(options: readonly Option[], dimensions: Dimensions, limited: readonly string[]): Aisle {
  const aisle: Aisle = { sample: options[0]!, candidates: [] };
  const seen = new Set<object>();
  for (const option of options) {
    // Offerings of one type share their room, and the cheapest came first.
    if (seen.has(option.room)) continue;
    seen.add(option.room);
    const room = dimensions.roomOf(option);
    const beats = (other: Candidate): boolean =>
      covers(other.room, room) &&
      limited.every((name) => (other.option.capacity[name] ?? 0) <= (option.capacity[name] ?? 0));
    if (!aisle.candidates.findLast(beats))
      aisle.candidates.push({ option, room, price: option.price, aisle });
  }
  return aisle;
}
