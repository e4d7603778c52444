import { labels } from '../../../crds/index.js';
import { labelOf } from '../../snapshot/selectors.js';
import type { Counter } from '../fit/counter.js';
import type { Demand, PodClass } from '../fit/demand.js';
import { feasible, shortage } from '../fit/feasible.js';
import { dependsOnOthers, inLaps } from '../fit/first-fit.js';
import { domainOf, plannedHost, type Host } from '../fit/host.js';
import type { State } from '../fit/state.js';
import { groupBy, memo, sum } from '../memo.js';
import { isPerNode } from './company.js';
import type { Limits } from './limits.js';
import type { Market, Option } from './market.js';
import type { OptionSet } from './option-set.js';

export interface PinningTerms {
  readonly market: Market;
  readonly tiers: readonly OptionSet[];
  readonly limits: Limits;
  readonly honoursPreferences: boolean;
  allowed(demand: Demand): OptionSet;
}

/** The options that share their values for some topology keys. */
interface Domain {
  readonly set: OptionSet;
  /** In the order of the tiers, then cheapest first. */
  readonly options: readonly Option[];
}

interface Choice {
  readonly set: OptionSet;
  readonly site: Host;
  /** Lower is better: by tier, then by price. */
  readonly rank: number;
}

/**
 * Settles, one pod at a time, which zone (or other domain larger than a node) each pod with such a rule
 * goes to, so that packing need not care. Each takes the emptiest domain that it can use, which is how the
 * pools' domains guide a launch without ever refusing one. The result is in an order that the scheduler
 * accepts, and leaves out the pods that no domain takes.
 */
export function pin(state: State, demands: readonly Demand[], terms: PinningTerms): Map<Demand, OptionSet> {
  const keysOf = pinnedKeys(state, new Set(demands.map((demand) => demand.class)), terms.honoursPreferences);
  const sites = new Map<Option, Host>();
  const known = new Map<PodClass, Map<string, Choice[]>>();
  const choicesOf = (demand: Demand): Choice[] =>
    memo(
      memo(known, demand.class, () => new Map<string, Choice[]>()),
      demand.size,
      () =>
        domainsOf(terms, terms.allowed(demand), keysOf.get(demand.class)!).flatMap(({ set, options }) => {
          const option = options.find(
            (each) => holds(each, demand) && terms.limits.exceededBy(each) === undefined,
          );
          if (!option) return [];
          const rank =
            terms.tiers.findIndex((tier) => tier.has(option.index)) * terms.market.options.length +
            option.index;
          return [
            {
              set,
              rank,
              site: memo(sites, option, () => plannedHost(option, `site ${option.index}`, 'site')),
            },
          ];
        }),
    );

  const pinned = new Map<Demand, OptionSet>();
  const choose = (demand: Demand): boolean => {
    let best: { choice: Choice; crowd: number } | undefined;
    for (const choice of choicesOf(demand)) {
      const crowd = crowding(state, demand.class, choice.site, terms.honoursPreferences);
      if (best && (crowd - best.crowd || choice.rank - best.choice.rank) >= 0) continue;
      if (feasibleOnceThere(state, demand, choice.site)) best = { choice, crowd };
    }
    if (!best) return false;
    if (!state.hosts.has(best.choice.site)) state.add(best.choice.site);
    state.place(demand, best.choice.site);
    pinned.set(demand, best.choice.set);
    return true;
  };

  const mark = state.mark();
  // Pods with the fewest domains to choose from go first, and the others even out the counts.
  const choosers = groupBy(
    demands.filter((demand) => keysOf.has(demand.class)),
    (demand) => choicesOf(demand).length,
  );
  inLaps(
    [...choosers].sort(([a], [b]) => a - b).flatMap(([, alike]) => alike),
    choose,
    (demand) => dependsOnOthers(state, demand),
  );
  state.undo(mark);
  for (const demand of demands) if (!keysOf.has(demand.class)) pinned.set(demand, terms.allowed(demand));
  return pinned;
}

export function holds({ room, volumeLimits }: Option, { pod, volumes: { attachments } }: Demand): boolean {
  return (
    shortage(pod.requests, room) === undefined &&
    attachments.every(
      ({ driver }) =>
        attachments.filter((each) => each.driver === driver).length <= (volumeLimits[driver] ?? Infinity),
    )
  );
}

/** A new node is a domain itself, and brings its daemons. */
function feasibleOnceThere(state: State, demand: Demand, site: Host): boolean {
  if (state.hosts.has(site)) return feasible(state, demand, site);
  const mark = state.mark();
  state.add(site);
  const answer = feasible(state, demand, site);
  state.undo(mark);
  return answer;
}

function crowding(state: State, podClass: PodClass, site: Host, honoursPreferences: boolean): number {
  let crowd = 0;
  for (const { counter } of state.topology.rules(podClass).spreads) crowd += counter.at(site);
  if (!honoursPreferences) return crowd;
  const { spreads, avoids, seeks } = state.topology.preferences(podClass);
  const unmet = sum(seeks, (counter) =>
    Number(domainOf(site, counter.key) !== undefined && counter.at(site) === 0),
  );
  return (
    crowd +
    (sum(spreads, ({ counter }) => counter.at(site)) + sum(avoids, (counter) => counter.at(site)) + unmet) /
      1e6
  );
}

/** The keys to settle for each class that has any: those of its own rules, and of rules that seek it. */
function pinnedKeys(
  state: State,
  classes: ReadonlySet<PodClass>,
  honoursPreferences: boolean,
): Map<PodClass, string[]> {
  const { topology } = state;
  const sought = new Set<Counter>();
  const own = [...classes].map((podClass) => {
    const { spreads, attractions, avoids, repelledBy } = topology.rules(podClass);
    const wishes = honoursPreferences
      ? topology.preferences(podClass)
      : { spreads: [], avoids: [], seeks: [] };
    const seeks = attractions.flatMap(({ counters }) => counters);
    for (const counter of seeks) sought.add(counter);
    return [
      podClass,
      [
        ...[...spreads, ...wishes.spreads].map(({ counter }) => counter),
        ...seeks,
        ...avoids,
        ...repelledBy,
        ...wishes.avoids,
        ...wishes.seeks,
      ],
    ] as const;
  });
  const keysOf = new Map<PodClass, string[]>();
  for (const [podClass, counters] of own) {
    const keys = [...counters, ...topology.counting(podClass).filter((counter) => sought.has(counter))]
      .filter((c) => !isPerNode(c))
      .map(({ key }) => key);
    if (podClass.volumes.choices.length > 0) keys.push(labels.zone);
    if (keys.length > 0) keysOf.set(podClass, [...new Set(keys)].sort());
  }
  return keysOf;
}

function domainsOf({ market, tiers }: PinningTerms, allowed: OptionSet, keys: readonly string[]): Domain[] {
  return market.answer(`domains ${allowed.id} ${tiers.map((tier) => tier.id).join()} ${keys.join()}`, () => {
    const offered = tiers.flatMap((tier) => market.list(market.both(allowed, tier)));
    const domains = groupBy(offered, (option) =>
      keys.map((key) => labelOf(option.labels, key) ?? '(none)').join(),
    );
    return [...domains.values()].map((options) => ({ set: market.setOf(options), options }));
  });
}
