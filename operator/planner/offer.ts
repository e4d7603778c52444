// What the pools offer, apart from what runs. A replay is measured against it.
import type { Amounts } from '../../crds/index.js';
import type { Snapshot } from '../snapshot/cluster.js';
import { groupBy, memo, sum } from '../snapshot/collections.js';
import type { Constraints } from '../snapshot/constraints.js';
import { addAmounts } from '../snapshot/pod-requests.js';
import { barringTaint, matchesAny } from '../snapshot/selectors.js';
import { readFleet } from './fleet/index.js';
import { buildLaunchOptions } from './options/build.js';
import type { LaunchOptions } from './options/index.js';
import type { OptionSet } from './options/option-set.js';
import { dot, resourcePrices } from './packing/lp/resource-prices.js';

/** The requests of the pods that have these constraints, added up. */
export interface Demand {
  readonly constraints: Constraints;
  readonly requests: Amounts;
}

/** The cheapest of some launch options that have the same room, and admit the same pods. */
interface Shape {
  readonly room: Float64Array;
  readonly price: number;
  /** Which of the option sets it is in, by their places. */
  readonly admits: readonly number[];
}

/** `resourcePrices` buys at least one whole node. That makes no difference to a demand of this many times the size. */
const manyTimes = 2 ** 20;

export class Offer {
  readonly #launchOptions: LaunchOptions;
  readonly #allowed = new WeakMap<Constraints, OptionSet>();
  #shapes: { readonly key: string; readonly all: readonly Shape[] } | undefined;

  constructor(snapshot: Snapshot) {
    this.#launchOptions = buildLaunchOptions(readFleet(snapshot, 'preview'));
  }

  zonesOf(pool: string): readonly string[] {
    return this.#launchOptions.zonesOf(pool);
  }

  /**
   * What these pods cost for an hour at the least, on fractions of the nodes that their selectors and tolerations allow,
   * each less its daemons. It gives each resource a price at which no node is worth more than it costs.
   */
  lowerBound(demands: Iterable<Demand>): number {
    const bySet = new Map<OptionSet, Record<string, number>>();
    for (const { constraints, requests } of demands)
      addAmounts(
        memo(bySet, this.#allowedFor(constraints), () => ({})),
        requests,
      );
    const sets = [...bySet.keys()].sort((a, b) => a.id - b.id);
    const all = [...bySet.values()].reduce((total, each) => addAmounts(total, each), {});
    const names = Object.keys(all)
      .filter((name) => all[name]! > 0)
      .sort();
    if (names.length === 0) return 0;
    const vectorOf = (amounts: Amounts): Float64Array =>
      Float64Array.from(names, (name) => amounts[name] ?? 0);
    const shapes = this.#shapesOf(sets, names, vectorOf);
    const total = vectorOf(all);
    const pricesOn = (some: readonly Shape[]): Float64Array =>
      resourcePrices(
        total.map((amount) => amount * manyTimes),
        some,
      );
    const withOnePrice = dot(total, pricesOn(shapes));
    if (sets.length === 1) return withOnePrice;

    // Pods that may use only dearer nodes get their own prices. A node that several kinds may use could then be worth
    // more than it costs, by a mix of them, so their prices are lowered by the worst such excess.
    const prices = sets.map((_, kind) => pricesOn(shapes.filter(({ admits }) => admits.includes(kind))));
    const excess = sets.map(() => 1);
    for (const { room, price, admits } of shapes) {
      const worth = sum(
        room.keys(),
        (d) => Math.max(0, room[d]!) * Math.max(...admits.map((kind) => prices[kind]![d]!)),
      );
      for (const kind of admits) if (worth > price * excess[kind]!) excess[kind] = worth / price;
    }
    const withOwnPrices = sum(
      sets.entries(),
      ([kind, set]) => dot(vectorOf(bySet.get(set)!), prices[kind]!) / excess[kind]!,
    );
    return Math.max(withOnePrice, withOwnPrices);
  }

  #allowedFor(constraints: Constraints): OptionSet {
    const { nodeTerms, tolerations } = constraints;
    return memo(this.#allowed, constraints, () =>
      this.#launchOptions.where(
        `open to ${JSON.stringify([nodeTerms, tolerations])}`,
        ({ labels, taints }) => !barringTaint(taints, tolerations) && matchesAny(nodeTerms, labels),
      ),
    );
  }

  #shapesOf(
    sets: readonly OptionSet[],
    names: readonly string[],
    vectorOf: (amounts: Amounts) => Float64Array,
  ): readonly Shape[] {
    const key = JSON.stringify([sets.map(({ id }) => id), names]);
    if (this.#shapes?.key === key) return this.#shapes.all;
    const admitting = (index: number): number[] => sets.flatMap((set, kind) => (set.has(index) ? kind : []));
    // The offerings of one type share their room, and the cheapest comes first.
    const all = [...groupBy(this.#launchOptions.all, ({ room }) => room).values()]
      .flatMap((alike) => [...groupBy(alike, ({ index }) => admitting(index).join()).values()])
      .map(([option]) => ({
        room: vectorOf(option!.room),
        price: option!.offering.price,
        admits: admitting(option!.index),
      }))
      .filter(({ admits }) => admits.length > 0);
    this.#shapes = { key, all };
    return all;
  }
}
