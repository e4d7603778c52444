import { labels } from '../../../crds/index.js';
import { labelOf } from '../../snapshot/selectors.js';
import type { TopologyCounter } from '../scheduling/topology-counter.js';
import type { PodInfo, PodClass } from '../scheduling/pod-info.js';
import { feasible, hasRoomFor } from '../scheduling/filters/index.js';
import { dependsOnOthers, inRounds } from '../scheduling/first-fit.js';
import { domainOf, plannedNodeInfo, type NodeInfo } from '../scheduling/node-info.js';
import type { SchedulingState } from '../scheduling/index.js';
import { groupBy, memo, sum } from '../../snapshot/collections.js';
import { isPerNode } from './colocation.js';
import type { Limits } from './limits.js';
import type { LaunchOptions } from '../options/index.js';
import type { LaunchOption } from '../scheduling/launch-option.js';
import type { OptionSet } from '../options/option-set.js';

export interface AssignmentRules {
  readonly launchOptions: LaunchOptions;
  readonly tiers: readonly OptionSet[];
  readonly limits: Limits;
  readonly honoursPreferences: boolean;
  allowed(podInfo: PodInfo): OptionSet;
}

/** The options that share their values for some topology keys. */
interface Domain {
  readonly set: OptionSet;
  /** In the order of the tiers, then cheapest first. */
  readonly options: readonly LaunchOption[];
}

interface Choice {
  readonly set: OptionSet;
  readonly placeholder: NodeInfo;
  /** Lower is better: by tier, then by price. */
  readonly rank: number;
}

/**
 * Gives each pod the launch options that it may be packed onto. A pod with a rule about zones, or other domains
 * larger than a node, is given one domain, so that the packer can ignore the rule. The pods are placed one at a
 * time on a placeholder for each domain, and each takes the emptiest that it can use. The result is in an order
 * that the scheduler accepts, and leaves out the pods that no domain takes.
 */
export function assignDomains(
  state: SchedulingState,
  podInfos: readonly PodInfo[],
  rules: AssignmentRules,
): Map<PodInfo, OptionSet> {
  const keysOf = keysToAssign(
    state,
    new Set(podInfos.map((podInfo) => podInfo.class)),
    rules.honoursPreferences,
  );
  const placeholders = new Map<LaunchOption, NodeInfo>();
  const known = new Map<PodClass, Map<string, Choice[]>>();
  const choicesOf = (podInfo: PodInfo): Choice[] =>
    memo(
      memo(known, podInfo.class, () => new Map<string, Choice[]>()),
      podInfo.size,
      () =>
        domainsOf(rules, rules.allowed(podInfo), keysOf.get(podInfo.class)!).flatMap(({ set, options }) => {
          const option = options.find(
            (each) => hasRoomFor(each, podInfo) && rules.limits.exceededBy(each) === undefined,
          );
          if (!option) return [];
          const rank =
            rules.tiers.findIndex((tier) => tier.has(option.index)) * rules.launchOptions.all.length +
            option.index;
          return [
            {
              set,
              rank,
              placeholder: memo(placeholders, option, () =>
                plannedNodeInfo(option, `placeholder ${option.index}`, 'placeholder'),
              ),
            },
          ];
        }),
    );

  const assigned = new Map<PodInfo, OptionSet>();
  const choose = (podInfo: PodInfo): boolean => {
    let best: { choice: Choice; crowd: number } | undefined;
    for (const choice of choicesOf(podInfo)) {
      const crowd = crowding(state, podInfo.class, choice.placeholder, rules.honoursPreferences);
      if (best && (crowd - best.crowd || choice.rank - best.choice.rank) >= 0) continue;
      if (feasibleOnceThere(state, podInfo, choice.placeholder)) best = { choice, crowd };
    }
    if (!best) return false;
    if (!state.nodeInfos.has(best.choice.placeholder)) state.add(best.choice.placeholder);
    state.place(podInfo, best.choice.placeholder);
    assigned.set(podInfo, best.choice.set);
    return true;
  };

  const mark = state.mark();
  // Pods with the fewest domains to choose from go first, and the others even out the counts.
  const choosers = groupBy(
    podInfos.filter((podInfo) => keysOf.has(podInfo.class)),
    (podInfo) => choicesOf(podInfo).length,
  );
  inRounds(
    [...choosers].sort(([a], [b]) => a - b).flatMap(([, alike]) => alike),
    choose,
    (podInfo) => dependsOnOthers(state, podInfo),
  );
  state.undo(mark);
  for (const podInfo of podInfos)
    if (!keysOf.has(podInfo.class)) assigned.set(podInfo, rules.allowed(podInfo));
  return assigned;
}

/** A new node is a domain itself, and brings its daemons. */
function feasibleOnceThere(state: SchedulingState, podInfo: PodInfo, placeholder: NodeInfo): boolean {
  if (state.nodeInfos.has(placeholder)) return feasible(state, podInfo, placeholder);
  const mark = state.mark();
  state.add(placeholder);
  const isFeasible = feasible(state, podInfo, placeholder);
  state.undo(mark);
  return isFeasible;
}

/** How many pods that it should keep apart from are in the domain. Preferences only break ties. */
function crowding(
  state: SchedulingState,
  podClass: PodClass,
  placeholder: NodeInfo,
  honoursPreferences: boolean,
): number {
  let crowd = 0;
  for (const { counter } of state.topology.rules(podClass).spreads) crowd += counter.at(placeholder);
  if (!honoursPreferences) return crowd;
  const { spreads, avoids, seeks } = state.topology.preferences(podClass);
  const unmet = sum(seeks, (counter) =>
    Number(domainOf(placeholder, counter.key) !== undefined && counter.at(placeholder) === 0),
  );
  return (
    crowd +
    (sum(spreads, ({ counter }) => counter.at(placeholder)) +
      sum(avoids, (counter) => counter.at(placeholder)) +
      unmet) /
      1e6
  );
}

/** The topology keys for which each class needs a domain: those of its own rules, and of other pods' affinity for it. */
function keysToAssign(
  state: SchedulingState,
  classes: ReadonlySet<PodClass>,
  honoursPreferences: boolean,
): Map<PodClass, string[]> {
  const { topology } = state;
  const sought = new Set<TopologyCounter>();
  const own = [...classes].map((podClass) => {
    const { spreads, affinities, avoids, repelledBy } = topology.rules(podClass);
    const wishes = honoursPreferences
      ? topology.preferences(podClass)
      : { spreads: [], avoids: [], seeks: [] };
    const seeks = affinities.flatMap(({ counters }) => counters);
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

function domainsOf(
  { launchOptions, tiers }: AssignmentRules,
  allowed: OptionSet,
  keys: readonly string[],
): Domain[] {
  return launchOptions.cached(
    `domains ${allowed.id} ${tiers.map((tier) => tier.id).join()} ${keys.join()}`,
    () => {
      const offered = tiers.flatMap((tier) => launchOptions.list(launchOptions.both(allowed, tier)));
      const domains = groupBy(offered, (option) =>
        keys.map((key) => labelOf(option.labels, key) ?? '(none)').join(),
      );
      return [...domains.values()].map((options) => ({ set: launchOptions.setOf(options), options }));
    },
  );
}
