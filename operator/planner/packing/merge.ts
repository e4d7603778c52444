import type { Bin } from './bin.js';
import type { PackingContext } from './context.js';

/** The last nodes of a packing are its worst, as they take what was left over. */
const tailLength = 12;
/** How many other nodes each of them is offered to. */
const partners = 60;

/** Joins two nodes into one wherever that costs no more. */
export function mergeTail(context: PackingContext, packed: readonly Bin[]): Bin[] {
  const bins = [...packed];
  for (let from = bins.length - 1, tried = 0; from > 0 && tried < tailLength; from--, tried++) {
    let best: { into: number; bin: Bin; saving: number } | undefined;
    for (let into = from - 1; into >= Math.max(0, from - partners); into--) {
      const bin = merged(context, bins[into]!, bins[from]!);
      const saving = bin ? priceOf(bins[into]!) + priceOf(bins[from]!) - priceOf(bin) : -1;
      if (bin && (!best || saving > best.saving)) best = { into, bin, saving };
    }
    if (!best) continue;
    for (const gone of [bins[best.into]!, bins[from]!]) context.limits.take(gone.binType.option, -1);
    context.limits.take(best.bin.binType.option);
    bins[best.into] = best.bin;
    bins.splice(from, 1);
    tried--;
  }
  return bins;
}

const priceOf = (bin: Bin): number => bin.binType.option.price;

function merged(context: PackingContext, a: Bin, b: Bin): Bin | undefined {
  const fits = (room: Float64Array): boolean => {
    for (let d = 0; d < room.length; d++) if (a.load[d]! + b.load[d]! > a.usable(room, d, 2)) return false;
    return true;
  };
  for (const bin of [a, b]) context.limits.take(bin.binType.option, -1);
  const binType = context.cheapestFor(
    [...a.allowed, ...b.allowed],
    fits,
    (priceOf(a) + priceOf(b)) * (1 + 1e-9),
  );
  for (const bin of [a, b]) context.limits.take(bin.binType.option);
  return binType && context.binOf(binType, [...a.items, ...b.items]);
}
