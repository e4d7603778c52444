// How much of a node's cost buys nothing: its idle room, its daemons, and what its type costs over the best one.
import { memo } from '../../snapshot/collections.js';
import { addAmounts } from '../../snapshot/pod-requests.js';
import type { ManagedNode } from '../fleet/nodes.js';
import type { Pool } from '../fleet/pools.js';
import { trueCostOf } from '../fleet/true-cost.js';
import { dot, resourcePrices } from '../packing/lp/resource-prices.js';
import { billOf } from '../provisioning/staying.js';
import type { DisruptionView } from './index.js';

const basics = ['cpu', 'memory', 'pods'];

export class Waste {
  readonly #wasted = new Map<ManagedNode, number>();

  constructor(view: DisruptionView, pool: Pool) {
    const { fleet, launchOptions } = view;
    const nodes = fleet.nodesOf(pool);
    const loads = nodes.map(({ name }) => {
      const load: Record<string, number> = {};
      for (const pod of fleet.cluster.pods.on(name))
        if (pod.role === 'workload') addAmounts(load, pod.requests);
      return load;
    });
    const names = [...new Set([...basics, ...loads.flatMap((load) => Object.keys(load)).sort()])];
    const vectorOf = (amounts: Readonly<Record<string, number>>): Float64Array =>
      Float64Array.from(names, (name) => Math.max(0, amounts[name] ?? 0));
    const shapes = launchOptions.cached(`shapes ${pool.name} ${names.join()}`, () => {
      // The offerings of one type share their room, and the cheapest comes first.
      const byRoom = new Map<object, { room: Float64Array; price: number }>();
      for (const { room, price, isLastResort, reservation } of launchOptions.list(
        launchOptions.ofPool(pool.name),
      ))
        if (!isLastResort && reservation === undefined)
          memo(byRoom, room, () => ({ room: vectorOf(room), price }));
      return [...byRoom.values()];
    });
    const prices = resourcePrices(
      vectorOf(loads.reduce((total, load) => addAmounts(total, load), {})),
      shapes,
    );
    const bill = billOf(view);
    nodes.forEach((managed, at) => {
      const price = fleet.prices.of(managed.pool, managed.offering);
      const paidAnyway = bill ? price.net - bill.savingWithout([price]) : 0;
      // While a commitment lies unused, the pods could cost that much less.
      const least = Math.max(0, dot(vectorOf(loads[at]!), prices) - (bill?.unused ?? 0));
      this.#wasted.set(managed, trueCostOf(fleet, [managed]) - paidAnyway - least);
    });
  }

  /** For an hour: the node's cost, less what its pods would cost if the whole pool were perfectly packed. */
  on(managed: ManagedNode): number {
    return this.#wasted.get(managed)!;
  }
}
