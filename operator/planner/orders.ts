import { formatAmounts, labels } from '../../crds/index.js';
import { addAmounts } from '../snapshot/pod-requests.js';
import type { Host } from './fit/host.js';
import { memo } from './memo.js';
import { alternatives } from './pack/alternatives.js';
import type { Option } from './pack/market.js';
import type { Pass } from './pass.js';
import type { Order } from './types.js';

/** Turns the planned nodes into orders, named `POOL-N` with the numbers that are free. */
export function ordersOf(pass: Pass, takenNames: ReadonlySet<string>): Map<Host, Order> {
  const { fleet, state, market } = pass;
  const { nodes, claims } = fleet.snapshot.cluster;
  const numbers = new Map<string, number>();
  const nameIn = (pool: string): string => {
    for (;;) {
      numbers.set(pool, (numbers.get(pool) ?? 0) + 1);
      const name = `${pool}-${numbers.get(pool)!}`;
      if (!nodes.has(name) && !claims.has(name) && !takenNames.has(name)) return name;
    }
  };
  if (state.planned.length === 0) return new Map();
  const offered = market.union(pass.tiers((pool) => pool.launchable));
  const limits = pass.limits();
  const formatted = new Map<Option, Record<string, string>>();

  return new Map(
    state.planned.map((host): [Host, Order] => {
      const option = host.option!;
      const { reason, replaces, allowed, premium } = pass.purposes.get(host)!;
      const name = nameIn(option.recipe.pool);
      const placed = host.placed.filter((pod) => state.hostOf(pod) === host);
      // Pods may have joined after the packing, and each must be at home on every fallback too.
      const sets = (): Set<typeof offered> =>
        new Set([...allowed, ...placed.map((pod) => market.admitting(state.demands.of(pod).class))]);
      const ranked = fleet.waitsPass
        ? [option]
        : alternatives(state, host, placed, sets(), { market, offered, limits, premium });
      const order: Order = {
        name,
        pool: option.recipe.pool,
        reason,
        replaces,
        ...option.offering,
        labels: { ...option.labels, [labels.hostname]: name },
        taints: option.taints,
        allocatable: memo(formatted, option, () => formatAmounts(option.allocatable)),
        pods: placed
          .filter(({ role }) => role === 'workload')
          .map((pod) => pod.name)
          .sort(),
        templateHash: option.recipe.templateHash,
        revision: option.recipe.revision,
        offerings: ranked.map(({ offering }) => offering),
        capacity: option.capacity,
        volumeLimits: option.volumeLimits,
        requests: formatAmounts(placed.reduce((total, pod) => addAmounts(total, pod.requests), {})),
        drivers: placed.some(({ volumes }) => volumes.length > 0)
          ? [...state.attached(host).keys()].sort()
          : [],
      };
      return [host, order];
    }),
  );
}
