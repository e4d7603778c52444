import type { Demand } from '../fit/demand.js';
import type { State } from '../fit/state.js';
import { groupBy, memo } from '../memo.js';
import { aislesOf, type Aisle } from './aisles.js';
import { totalSize } from './backlog.js';
import type { Bin, Item } from './bin.js';
import { anyCompany, companiesOf, type Company, type CompanyPolicy } from './company.js';
import { Dimensions } from './dimensions.js';
import type { Limits } from './limits.js';
import type { DaemonLoad, Market } from './market.js';
import { mergeTail } from './merge.js';
import type { OptionSet } from './option-set.js';
import { Packer } from './packer.js';
import { refine } from './refine.js';
import { Shop, type Goal } from './shop.js';

export interface PackingTerms extends CompanyPolicy {
  readonly market: Market;
  /** What may be launched, in the order in which to try it: a pod goes on the first tier that can take it. */
  readonly tiers: readonly OptionSet[];
  /** What the packing takes is taken from these. */
  readonly limits: Limits;
  readonly goal: Goal;
  readonly slack: number;
  /** Scales the search. */
  readonly effort: number;
}

/** Pods whose cheapest nodes differ in price by less than this are packed together. */
const samePriceLevel = 1.15;

/** Proposes new nodes for the pods, each within its allowed options. Leaves out the pods that none can take. */
export function pack(state: State, allowed: ReadonlyMap<Demand, OptionSet>, terms: PackingTerms): Bin[] {
  const { market, limits } = terms;
  const dimensions = new Dimensions(allowed.keys());
  const loads = market.answer('daemon loads', () => [
    ...new Set(market.options.map((option) => option.daemons)),
  ]);
  const classOf = (pod: DaemonLoad['pods'][number]): Demand['class'] => state.demands.of(pod).class;
  const classes = new Set(loads.flatMap((load) => load.pods.map(classOf)));
  for (const demand of allowed.keys()) classes.add(demand.class);
  const companies = companiesOf(state, classes, dimensions, terms);
  const daemons = new Map<DaemonLoad, Company[]>(
    loads.map((load) => [
      load,
      load.pods.map((pod) => companies.get(classOf(pod))!).filter((c) => c !== anyCompany),
    ]),
  );

  const sizes = new Map<string, Float64Array>();
  let waiting = [...allowed].map(([demand, set]): Item => {
    const size = memo(sizes, demand.volumes.shared.length > 0 ? demand.pod.name : demand.size, () =>
      dimensions.sizeOf(demand),
    );
    return {
      demand,
      size,
      allowed: withDevices(market, set, demand),
      company: companies.get(demand.class)!,
      lane: undefined,
    };
  });

  const bins: Bin[] = [];
  const started = new Set<Company['marks'][number]>();
  for (const tier of terms.tiers) {
    const aisles = aislesOf(
      market,
      tier,
      waiting.map((item) => item.allowed),
      dimensions,
      limits.resources,
    );
    if (aisles.length === 0) continue;
    const shopFor = (goal: Goal): Shop =>
      new Shop(aisles, limits, goal, terms.slack, ({ option }) => daemons.get(option.daemons)!, started);
    const bought: Bin[] = [];
    for (const { items, together } of phasesOf(waiting, aisles)) {
      const packer = new Packer(shopFor(together ? 'fewest' : terms.goal), items, terms.effort);
      for (const bin of [...bins, ...bought]) packer.topUp(bin);
      for (const bin of packer.pack()) bought.push(bin);
    }
    const shop = shopFor(terms.goal);
    for (const bin of refine(shop, mergeTail(shop, bought), terms.effort)) bins.push(bin);
    if (tier === terms.tiers.at(-1)) break;
    const packed = new Set(bins.flatMap((bin) => bin.items));
    waiting = waiting.filter((item) => !packed.has(item));
  }
  return bins;
}

const everyNodeHas = new Set(['cpu', 'memory', 'pods', 'ephemeral-storage']);

function withDevices(market: Market, set: OptionSet, { pod }: Demand): OptionSet {
  let narrowed = set;
  for (const name in pod.requests) {
    if (everyNodeHas.has(name) || pod.requests[name] === 0) continue;
    narrowed = market.both(
      narrowed,
      market.where(`with ${name}`, ({ room }) => (room[name] ?? 0) > 0),
    );
  }
  return narrowed;
}

/**
 * First the pods that must share a node, then the rest from the dearest to house to the cheapest. A later
 * pod may use an earlier node's spare room, but never makes a dear node larger.
 */
function phasesOf(items: readonly Item[], aisles: readonly Aisle[]): { items: Item[]; together: boolean }[] {
  const companies = new Set(items.map((item) => item.company));
  const sought = new Set([...companies].flatMap(({ needs }) => needs.flatMap(({ counters }) => counters)));
  const isTied = ({ company }: Item): boolean =>
    company.needs.length > 0 || company.marks.some((counter) => sought.has(counter));
  const [cpu = 0, memory = 0] = totalSize(items);
  const rates = aisles.map(({ candidates }) =>
    Math.min(
      ...candidates.map(
        ({ option, room }) => option.price * Math.max(1e-9, cpu / (room[0]! + 1), memory / (room[1]! + 1)),
      ),
    ),
  );
  const levels = [...new Set(items.map((item) => item.allowed))]
    .map((set) => ({
      set,
      rate: Math.min(...rates.filter((_, index) => set.has(aisles[index]!.sample.index))),
    }))
    .filter(({ rate }) => rate < Infinity)
    .sort((a, b) => b.rate - a.rate);
  const phaseOf = new Map<OptionSet, number>();
  let top = Infinity;
  for (const { set, rate } of levels) phaseOf.set(set, (top = rate * samePriceLevel < top ? rate : top));
  return [
    ...groupBy(
      items.filter((item) => phaseOf.has(item.allowed)),
      (item) => (isTied(item) ? Number.MAX_VALUE : phaseOf.get(item.allowed)!),
    ),
  ]
    .sort(([a], [b]) => b - a)
    .map(([level, members]) => ({ items: members, together: level === Number.MAX_VALUE }));
}
