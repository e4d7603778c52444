import { groupBy, memo, sum } from '../memo.js';
import { totalSize } from './backlog.js';
import type { Bin, Item } from './bin.js';
import { anyCompany } from './company.js';
import { Loader, type Loading } from './loading.js';
import { mergeTail } from './merge.js';
import { PatternMix } from './pattern-mix.js';
import { dot, resourcePrices } from './prices.js';
import type { Shop } from './shop.js';

/** A packing this close to the lower bound is left as it is. */
const nearEnough = 1.015;
/** The work grows with the cube of the number of kinds, so more than this are taken in batches. */
const mostKinds = 80;
/** Steps of search: a start, and more for each pod up to a ceiling. */
const budget = { start: 100_000, perPod: 12_000, most: 16_000_000 };

const costOf = (bins: readonly Bin[]): number => sum(bins, ({ candidate }) => candidate.option.price);

/**
 * Packs again with a price for each kind of pod, found by column generation. Prices by resource miss that
 * only some pods suit the cheapest types, which matters where those are small. Never makes a packing dearer.
 */
export function refine(shop: Shop, packed: readonly Bin[], effort: number): Bin[] {
  const isPlain = ({ items }: Bin): boolean => items.every(({ company }) => company === anyCompany);
  const plain = packed.filter(isPlain);
  if (plain.length === 0 || shop.goal !== 'cheapest') return [...packed];
  const demand = totalSize(plain.flatMap(({ items }) => items));
  const nodes = shop.aisles.flatMap(({ candidates }) => candidates);
  if (costOf(plain) <= nearEnough * dot(demand, resourcePrices(demand, nodes))) return [...packed];

  const refined = packed.filter((bin) => !isPlain(bin));
  let steps =
    effort * Math.min(budget.most, budget.start + budget.perPod * sum(plain, ({ items }) => items.length));
  for (const { bins, kinds } of batchesOf(plain)) {
    if (steps <= 0 || kinds.length > mostKinds) {
      for (const bin of bins) refined.push(bin);
      continue;
    }
    for (const { candidate } of bins) shop.limits.take(candidate.option, -1);
    const loader = new Loader(
      shop,
      kinds.map(([sample]) => sample!),
    );
    const better = repack(shop, loader, bins, kinds, steps);
    steps -= loader.steps;
    if (!better) for (const { candidate } of bins) shop.limits.take(candidate.option);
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
function repack(
  shop: Shop,
  loader: Loader,
  bins: readonly Bin[],
  kinds: readonly Item[][],
  steps: number,
): Bin[] | undefined {
  const kindOf = new Map(kinds.flatMap((items, kind) => items.map((item) => [item, kind] as const)));
  const known = bins.map(({ items, candidate }): Loading => {
    const counts = new Int32Array(kinds.length);
    for (const item of items) counts[kindOf.get(item)!]!++;
    return { counts, candidate, cost: candidate.option.price };
  });
  const chosen = dive(
    loader,
    Int32Array.from(kinds, (items) => items.length),
    known,
    steps,
  );
  const waiting = kinds.map((items) => [...items]);
  const made: Bin[] = [];
  for (const { counts, candidate } of chosen ?? []) {
    const bin = shop.binOf(
      candidate,
      waiting.flatMap((items, kind) => items.splice(items.length - counts[kind]!)),
    );
    if (!bin || shop.limits.exceededBy(candidate.option) !== undefined) break;
    shop.limits.take(candidate.option);
    made.push(bin);
  }
  const merged = mergeTail(shop, made);
  if (made.length === chosen?.length && costOf(merged) < costOf(bins) - 1e-9) return merged;
  for (const { candidate } of merged) shop.limits.take(candidate.option, -1);
  return undefined;
}

/** Solves in fractions, keeps the whole nodes of the answer, and solves again for the pods that remain. */
function dive(
  loader: Loader,
  wanted: Int32Array,
  known: readonly Loading[],
  steps: number,
): Loading[] | undefined {
  const singles = [...wanted.keys()].map((kind) =>
    loader.of(new Int32Array(wanted.length).fill(1, kind, kind + 1)),
  );
  if (!singles.every((single) => single !== undefined)) return undefined;
  const distinct = (some: readonly Loading[]): Loading[] => [
    ...new Map(some.map((loading) => [loading.counts.join(), loading])).values(),
  ];
  const clipped = (loading: Loading): Loading[] => {
    if (loading.counts.every((count, kind) => count <= wanted[kind]!)) return [loading];
    const smaller = loader.of(loading.counts.map((count, kind) => Math.min(count, wanted[kind]!)));
    return smaller ? [smaller] : [];
  };

  const chosen: Loading[] = [];
  let loadings = distinct([...known, ...loader.unmixed(wanted)]);
  let guide: Float64Array | undefined;
  while (wanted.some((count) => count > 0)) {
    const mix = new PatternMix(wanted, singles);
    mix.improve(loadings);
    // Each solve may spend half of what is left, as the first ones settle the most.
    const stopAt = loader.steps + (steps - loader.steps) / 2;
    const seen = mix.used.map(({ pattern }) => pattern);
    for (let idle = 0, cost = mix.cost; loader.steps < stopAt && idle < 8; cost = mix.cost) {
      // The worths of a young mix swing wildly, so the search follows their running mean.
      guide = mix.worths.map((worth, kind) =>
        guide && idle % 2 === 0 ? 0.6 * guide[kind]! + 0.4 * worth : worth,
      );
      const found = loader.gainful(wanted, guide);
      loadings = [
        ...loadings
          .sort((a, b) => mix.gainOf(b) / b.cost - mix.gainOf(a) / a.cost)
          .slice(0, 4 * wanted.length),
        ...found,
      ];
      const pivots = mix.improve(loadings);
      loader.steps += ((pivots + 1) * loadings.length * wanted.length) / 16;
      idle = mix.cost > cost * (1 - 2e-4) ? idle + 1 : 0;
    }
    const { used } = mix;
    const before = chosen.length;
    used.forEach(({ pattern, amount }, rank) => {
      for (let copies = Math.max(Number(rank === 0), Math.floor(amount + 1e-6)); copies > 0; copies--) {
        for (const loading of clipped(pattern)) {
          chosen.push(loading);
          loading.counts.forEach((count, kind) => (wanted[kind]! -= count));
        }
      }
    });
    if (chosen.length === before) return undefined;
    loadings = distinct(
      [...seen, ...loadings.slice(0, 2 * wanted.length), ...used.map(({ pattern }) => pattern)].flatMap(
        clipped,
      ),
    );
  }
  return chosen;
}
