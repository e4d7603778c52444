// Improves a greedy packing by column generation. The master problem chooses a mix of ways to fill a node, and its
// duals give each kind of pod a price. The pricing problem finds further fills that pay at those prices.
import { groupBy, memo, sum } from '../../../snapshot/collections.js';
import { totalSize } from '../pod-queue.js';
import type { Bin, Item } from '../bin.js';
import { noColocationRules } from '../colocation.js';
import { PricingProblem, type Column } from './pricing-problem.js';
import { mergeTail } from '../merge.js';
import { MasterProblem } from './master-problem.js';
import { dot, resourcePrices } from './resource-prices.js';
import type { PackingContext } from '../context.js';

/** A packing this close to the lower bound is left as it is. */
const nearEnough = 1.015;
/** The work grows with the cube of the number of kinds, so more than this are taken in batches. */
const mostKinds = 80;
/** Steps of search: a start, and more for each pod up to a ceiling. */
const budget = { start: 100_000, perPod: 12_000, most: 16_000_000 };

const costOf = (bins: readonly Bin[]): number => sum(bins, ({ binType }) => binType.option.price);

/**
 * Packs again with a price for each kind of pod, found by column generation. Prices by resource miss that
 * only some pods suit the cheapest types, which matters where those are small. Never makes a packing dearer.
 */
export function refine(context: PackingContext, packed: readonly Bin[], effort: number): Bin[] {
  const isPlain = ({ items }: Bin): boolean =>
    items.every(({ colocation }) => colocation === noColocationRules);
  const plain = packed.filter(isPlain);
  if (plain.length === 0 || context.goal !== 'cheapest') return [...packed];
  const total = totalSize(plain.flatMap(({ items }) => items));
  const nodes = context.groups.flatMap(({ binTypes }) => binTypes);
  if (costOf(plain) <= nearEnough * dot(total, resourcePrices(total, nodes))) return [...packed];

  const refined = packed.filter((bin) => !isPlain(bin));
  let steps =
    effort * Math.min(budget.most, budget.start + budget.perPod * sum(plain, ({ items }) => items.length));
  for (const { bins, kinds } of batchesOf(plain)) {
    if (steps <= 0 || kinds.length > mostKinds) {
      for (const bin of bins) refined.push(bin);
      continue;
    }
    for (const { binType } of bins) context.limits.take(binType.option, -1);
    const pricing = new PricingProblem(
      context,
      kinds.map(([sample]) => sample!),
    );
    const better = repackBatch(context, pricing, bins, kinds, steps);
    steps -= pricing.steps;
    if (!better) for (const { binType } of bins) context.limits.take(binType.option);
    for (const bin of better ?? bins) refined.push(bin);
  }
  return refined;
}

function batchesOf(bins: readonly Bin[]): { bins: Bin[]; kinds: Item[][] }[] {
  const sizes = new Map<Float64Array, number>();
  const kindOf = ({ size, allowed }: Item): number => memo(sizes, size, () => sizes.size) * 1e6 + allowed.id;
  const batches: { bins: Bin[]; seen: Set<number> }[] = [];
  for (const bin of bins) {
    const own = new Set(bin.items.map(kindOf));
    const last = batches.at(-1);
    if (last && last.seen.size + sum(own, (kind) => Number(!last.seen.has(kind))) <= mostKinds) {
      last.bins.push(bin);
      for (const kind of own) last.seen.add(kind);
    } else batches.push({ bins: [bin], seen: own });
  }
  return batches.map((batch) => ({
    bins: batch.bins,
    kinds: [
      ...groupBy(
        batch.bins.flatMap(({ items }) => items),
        kindOf,
      ).values(),
    ],
  }));
}

/** Takes the new bins from the limits if they are cheaper; otherwise returns nothing. */
function repackBatch(
  context: PackingContext,
  pricing: PricingProblem,
  bins: readonly Bin[],
  kinds: readonly Item[][],
  steps: number,
): Bin[] | undefined {
  const kindOf = new Map(kinds.flatMap((items, kind) => items.map((item) => [item, kind] as const)));
  const known = bins.map(({ items, binType }): Column => {
    const counts = new Int32Array(kinds.length);
    for (const item of items) counts[kindOf.get(item)!]!++;
    return { counts, binType, cost: binType.option.price };
  });
  const chosen = dive(
    pricing,
    Int32Array.from(kinds, (items) => items.length),
    known,
    steps,
  );
  const waiting = kinds.map((items) => [...items]);
  const made: Bin[] = [];
  for (const { counts, binType } of chosen ?? []) {
    const bin = context.binOf(
      binType,
      waiting.flatMap((items, kind) => items.splice(items.length - counts[kind]!)),
    );
    if (!bin || context.limits.exceededBy(binType.option) !== undefined) break;
    context.limits.take(binType.option);
    made.push(bin);
  }
  const merged = mergeTail(context, made);
  if (made.length === chosen?.length && costOf(merged) < costOf(bins) - 1e-9) return merged;
  for (const { binType } of merged) context.limits.take(binType.option, -1);
  return undefined;
}

/** Solves in fractions, keeps the whole nodes of the answer, and solves again for the pods that remain. */
function dive(
  pricing: PricingProblem,
  wanted: Int32Array,
  known: readonly Column[],
  steps: number,
): Column[] | undefined {
  const singles = [...wanted.keys()].map((kind) =>
    pricing.of(new Int32Array(wanted.length).fill(1, kind, kind + 1)),
  );
  if (!singles.every((single) => single !== undefined)) return undefined;
  const distinct = (some: readonly Column[]): Column[] => [
    ...new Map(some.map((column) => [column.counts.join(), column])).values(),
  ];
  const clipped = (column: Column): Column[] => {
    if (column.counts.every((count, kind) => count <= wanted[kind]!)) return [column];
    const smaller = pricing.of(column.counts.map((count, kind) => Math.min(count, wanted[kind]!)));
    return smaller ? [smaller] : [];
  };

  const chosen: Column[] = [];
  let columns = distinct([...known, ...pricing.unmixed(wanted)]);
  let guide: Float64Array | undefined;
  while (wanted.some((count) => count > 0)) {
    const master = new MasterProblem(wanted, singles);
    master.improve(columns);
    // Each solve may spend half of what is left, as the first ones settle the most.
    const stopAt = pricing.steps + (steps - pricing.steps) / 2;
    const seen = master.used.map(({ pattern }) => pattern);
    for (let idle = 0, cost = master.cost; pricing.steps < stopAt && idle < 8; cost = master.cost) {
      // The duals swing wildly in the first iterations, so the search follows their running mean.
      guide = master.duals.map((worth, kind) =>
        guide && idle % 2 === 0 ? 0.6 * guide[kind]! + 0.4 * worth : worth,
      );
      const found = pricing.gainful(wanted, guide);
      columns = [
        ...columns
          .sort((a, b) => master.gainOf(b) / b.cost - master.gainOf(a) / a.cost)
          .slice(0, 4 * wanted.length),
        ...found,
      ];
      const pivots = master.improve(columns);
      pricing.steps += ((pivots + 1) * columns.length * wanted.length) / 16;
      idle = master.cost > cost * (1 - 2e-4) ? idle + 1 : 0;
    }
    const { used } = master;
    const before = chosen.length;
    used.forEach(({ pattern, amount }, rank) => {
      for (let copies = Math.max(Number(rank === 0), Math.floor(amount + 1e-6)); copies > 0; copies--) {
        for (const column of clipped(pattern)) {
          chosen.push(column);
          column.counts.forEach((count, kind) => (wanted[kind]! -= count));
        }
      }
    });
    if (chosen.length === before) return undefined;
    columns = distinct(
      [...seen, ...columns.slice(0, 2 * wanted.length), ...used.map(({ pattern }) => pattern)].flatMap(
        clipped,
      ),
    );
  }
  return chosen;
}
