// What the pools offer, apart from any pod. A replay is measured against it.
import type { Amounts } from '../../crds/index.js';
import type { Snapshot } from '../snapshot/cluster.js';
import { groupBy } from '../snapshot/collections.js';
import { readFleet } from './fleet/index.js';
import { buildLaunchOptions } from './options/build.js';
import { dot, resourcePrices } from './packing/lp/resource-prices.js';

export interface Offer {
  /**
   * The least that these requests can cost for an hour, on fractions of the allowed nodes, each less its daemons. It
   * knows no other rule, so no real fleet costs less.
   */
  lowerBound(requests: Amounts): number;
  zonesOf(pool: string): readonly string[];
}

/** `resourcePrices` buys at least one whole node. That makes no difference to a demand of this many times the size. */
const manyTimes = 2 ** 20;

export function offerOf(snapshot: Snapshot): Offer {
  const { all } = buildLaunchOptions(readFleet(snapshot, 'preview'));
  // The offerings of one type share their room, and the cheapest comes first.
  const cheapest = [...groupBy(all, ({ room }) => room).values()].map(([option]) => option!);
  const zones = new Map(
    [...groupBy(all, ({ poolRevision }) => poolRevision.pool)].map(([pool, options]) => [
      pool,
      [...new Set(options.map(({ offering }) => offering.zone))],
    ]),
  );
  let known: { resources: string; nodes: { room: Float64Array; price: number }[] } | undefined;
  return {
    lowerBound(requests) {
      const names = Object.keys(requests).filter((name) => requests[name]! > 0);
      if (names.length === 0) return 0;
      const vectorOf = (amounts: Amounts): Float64Array =>
        Float64Array.from(names, (name) => amounts[name] ?? 0);
      if (known?.resources !== names.join())
        known = {
          resources: names.join(),
          nodes: cheapest.map(({ room, price }) => ({ room: vectorOf(room), price })),
        };
      const total = vectorOf(requests);
      return dot(
        total,
        resourcePrices(
          total.map((amount) => amount * manyTimes),
          known.nodes,
        ),
      );
    },
    zonesOf: (pool) => zones.get(pool) ?? [],
  };
}
