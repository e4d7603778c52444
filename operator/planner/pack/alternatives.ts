import { labels } from '../../../crds/index.js';
import type { PodRecord } from '../../snapshot/pod.js';
import { labelOf } from '../../snapshot/selectors.js';
import type { Host } from '../fit/host.js';
import type { State } from '../fit/state.js';
import { groupBy } from '../memo.js';
import type { Bin } from './bin.js';
import type { Limits } from './limits.js';
import type { Market, Option } from './market.js';
import type { OptionSet } from './option-set.js';

const mostAlternatives = 20;
/** How much dearer than the plan a fallback may be. Beyond that it is better to plan again. */
const premium = { onDemand: 1.3, spot: 2 };
/** Spot is taken back a type at a time, so no type may fill the list. */
const mostPerSpotType = 2;

/** The topology keys whose values must not change when one option stands in for another. */
function keysInPlay(state: State): string[] {
  return [...new Set([...state.topology.scopes.values()].map(({ key }) => key))].filter(
    (key) => key !== labels.hostname,
  );
}

function keysOf({ topology, demands }: State, pod: PodRecord): string[] {
  const podClass = demands.of(pod).class;
  const { attractions, avoids, repelledBy } = topology.rules(podClass);
  const counters = [
    ...attractions.flatMap((attraction) => attraction.counters),
    ...avoids,
    ...repelledBy,
    ...topology.counting(podClass),
  ];
  return [...counters.map(({ key }) => key), ...(podClass.volumes.choices.length > 0 ? [labels.zone] : [])];
}

function standsIn(other: Option, option: Option, allowed: Iterable<OptionSet>, offered: OptionSet): boolean {
  if (other.recipe !== option.recipe || other.daemons !== option.daemons || !offered.has(other.index))
    return false;
  for (const set of allowed) if (!set.has(other.index)) return false;
  return true;
}

/** Of equal options that differ only in their zone, takes the one where the pool has the fewest nodes. */
export function evenOutZones(
  state: State,
  market: Market,
  bins: readonly Bin[],
  offered: OptionSet,
  takeCensus: () => Map<string, number>,
): Option[] {
  if (bins.length === 0 || keysInPlay(state).length > 0) return bins.map(({ candidate }) => candidate.option);
  const census = takeCensus();
  const twinKey = ({ recipe, offering, price }: Option): string =>
    `${recipe.id} ${offering.instanceType} ${offering.capacityType} ${price}`;
  const placeOf = ({ recipe, offering }: Option): string => `${recipe.pool} ${offering.zone}`;
  return bins.map(({ candidate, allowed }) => {
    let { option } = candidate;
    for (const twin of market.answer('twins', () => groupBy(market.options, twinKey)).get(twinKey(option))!) {
      if (
        (census.get(placeOf(twin)) ?? 0) < (census.get(placeOf(option)) ?? 0) &&
        standsIn(twin, option, allowed, offered)
      )
        option = twin;
    }
    census.set(placeOf(option), (census.get(placeOf(option)) ?? 0) + 1);
    return option;
  });
}

export interface FallbackTerms {
  readonly market: Market;
  readonly offered: OptionSet;
  readonly limits: Limits;
  /** Caps the premium, for a launch whose point is to save money. */
  readonly premium?: number;
}

/** The planned option, then others that would hold the host's pods just as well, cheapest first. */
export function alternatives(
  state: State,
  host: Host,
  pods: readonly PodRecord[],
  allowed: ReadonlySet<OptionSet>,
  terms: FallbackTerms,
): Option[] {
  const option = host.option!;
  const isSpot = option.offering.capacityType === 'spot';
  const ceiling =
    option.price * Math.min(terms.premium ?? Infinity, isSpot ? premium.spot : premium.onDemand);
  const needed = Object.keys(option.room)
    .map((name) => [name, option.room[name]! - host.free[name]!] as const)
    .filter(([, amount]) => amount > 0);
  const attached = [...state.attached(host)];
  const keys = [...new Set([...keysInPlay(state), ...pods.flatMap((pod) => keysOf(state, pod))])];
  const scopes = [...state.topology.scopes.values()];
  const ranked = [option];
  const { options } = terms.market;
  let index = option.index;
  while (options[index - 1]?.price === option.price) index--;
  for (
    ;
    index < options.length && ranked.length < mostAlternatives && options[index]!.price <= ceiling;
    index++
  ) {
    const other = options[index]!;
    if (other === option || !standsIn(other, option, allowed, terms.offered)) continue;
    if (needed.some(([name, amount]) => amount > (other.room[name] ?? 0))) continue;
    if (attached.some(([driver, volumes]) => volumes.size > (other.volumeLimits[driver] ?? Infinity)))
      continue;
    if (
      keys.some((key) => labelOf(other.labels, key) !== labelOf(option.labels, key)) ||
      !terms.limits.isNoLarger(other, option)
    )
      continue;
    if (scopes.some((scope) => scope.includes(host) !== scope.includes({ ...host, labels: other.labels })))
      continue;
    if (
      isSpot &&
      ranked.filter(({ offering }) => offering.instanceType === other.offering.instanceType).length >=
        mostPerSpotType
    )
      continue;
    ranked.push(other);
  }
  return ranked;
}
