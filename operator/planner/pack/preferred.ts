import { matches, tolerates } from '../../snapshot/selectors.js';
import type { Demand } from '../fit/demand.js';
import type { Market, Option } from './market.js';
import type { OptionSet } from './option-set.js';
import { holds } from './pin.js';

/** The most that meeting preferences may multiply a price by. */
export const preferencePremium = 1.25;

/** Narrows the options by each node preference in turn, strongest first, unless it would cost much or a lighter pool. */
export function preferredOptions(market: Market, tiers: readonly OptionSet[], demand: Demand): OptionSet {
  const { preferredNodes, tolerations } = demand.class.constraints;
  let allowed = market.admitting(demand.class);
  const unshunned = market.where(`unshunned ${JSON.stringify(tolerations)}`, ({ taints }) =>
    taints.every((taint) => taint.effect !== 'PreferNoSchedule' || tolerates(tolerations, taint)),
  );
  const wishes = [
    unshunned,
    ...preferredNodes.map((term) =>
      market.where(`preferred ${JSON.stringify(term)}`, (option) => matches(term, option.labels)),
    ),
  ];
  if (wishes.every((wish) => market.both(allowed, wish) === allowed)) return allowed;

  const cheapest = (set: OptionSet, tier: OptionSet): Option | undefined =>
    market.list(market.both(set, tier)).find((option) => holds(option, demand));
  const tier = tiers.find((each) => cheapest(allowed, each));
  if (!tier) return allowed;
  const ceiling = cheapest(allowed, tier)!.price * preferencePremium;
  for (const wish of wishes) {
    const narrowed = market.both(allowed, wish);
    if ((cheapest(narrowed, tier)?.price ?? Infinity) <= ceiling) allowed = narrowed;
  }
  return allowed;
}
