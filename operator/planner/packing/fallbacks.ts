import { labels, type Amounts } from '../../../crds/index.js';
import { isExotic } from '../../cloud/planning/index.js';
import type { PodRecord } from '../../snapshot/pod.js';
import { labelOf } from '../../snapshot/selectors.js';
import { servesAll } from '../scheduling/devices/new-node.js';
import type { NodeInfo } from '../scheduling/node-info.js';
import type { SchedulingState } from '../scheduling/index.js';
import { groupBy } from '../../snapshot/collections.js';
import type { CapacityMix } from '../fleet/capacity-mix.js';
import type { Bin } from './bin.js';
import type { Limits } from './limits.js';
import type { LaunchOptions } from '../options/index.js';
import { memberOf, type LaunchOption } from '../scheduling/launch-option.js';
import { valuesAmong, wholeRoomOf } from '../options/min-values.js';
import type { OptionSet } from '../options/option-set.js';

const mostFallbacks = 20;
/** How much dearer than the plan a fallback may be. Beyond that it is better to plan again. */
const premium = { onDemand: 1.3, spot: 2 };
/** Spot is taken back a type at a time, so no type may fill the list. */
const mostPerSpotType = 2;

/** The topology keys whose values a fallback must share with the planned option, for the sake of one of its pods. */
function keysOf({ topology, podInfos }: SchedulingState, pod: PodRecord): string[] {
  const podClass = podInfos.of(pod).class;
  const { spreads, affinities, avoids, repelledBy } = topology.rules(podClass);
  const counters = [
    ...spreads.map(({ counter }) => counter),
    ...affinities.flatMap((affinity) => affinity.counters),
    ...avoids,
    ...repelledBy,
    ...topology.counting(podClass),
  ];
  return [...counters.map(({ key }) => key), ...(podClass.volumes.choices.length > 0 ? [labels.zone] : [])];
}

export function canSubstitute(
  other: LaunchOption,
  option: LaunchOption,
  allowed: Iterable<OptionSet>,
  offered: OptionSet,
): boolean {
  if (
    other.poolRevision !== option.poolRevision ||
    other.daemons !== option.daemons ||
    (other.isLastResort && !option.isLastResort) ||
    // Its slots are counted out to the nodes that are planned on it.
    other.reservation !== undefined ||
    !offered.has(other.index)
  )
    return false;
  for (const set of allowed) if (!set.has(other.index)) return false;
  return true;
}

/** Of equal options that differ only in their zone, takes the one where the pool has the fewest nodes. */
export function evenOutZones(
  launchOptions: LaunchOptions,
  bins: readonly Bin[],
  offered: OptionSet,
  countNodesPerZone: () => Map<string, number>,
): LaunchOption[] {
  if (bins.length === 0) return [];
  const nodesPerZone = countNodesPerZone();
  const keyBesidesZone = ({ poolRevision, offering, price, commitments }: LaunchOption): string =>
    `${poolRevision.id} ${offering.instanceType} ${offering.capacityType} ${price} ${commitments.join()}`;
  const placeOf = ({ poolRevision, offering }: LaunchOption): string =>
    `${poolRevision.pool} ${offering.zone}`;
  return bins.map(({ binType, allowed }) => {
    let { option } = binType;
    for (const other of launchOptions
      .cached(`alike at ${option.price}`, () => groupBy(launchOptions.pricedLike(option), keyBesidesZone))
      .get(keyBesidesZone(option))!) {
      if (
        (nodesPerZone.get(placeOf(other)) ?? 0) < (nodesPerZone.get(placeOf(option)) ?? 0) &&
        canSubstitute(other, option, allowed, offered)
      )
        option = other;
    }
    nodesPerZone.set(placeOf(option), (nodesPerZone.get(placeOf(option)) ?? 0) + 1);
    return option;
  });
}

export interface FallbackRules {
  readonly launchOptions: LaunchOptions;
  readonly offered: OptionSet;
  readonly limits: Limits;
  /** Holds the planned nodes. Each fallback is counted in it too, as the cloud may choose it for every launch. */
  readonly mix?: CapacityMix;
  /** Caps the premium, for a launch whose point is to save money. */
  readonly premium?: number;
}

const neededOn = ({ option, free }: NodeInfo): (readonly [resource: string, amount: number])[] =>
  Object.entries(option!.room)
    .map(([name, room]) => [name, room - free[name]!] as const)
    .filter(([, amount]) => amount > 0);

function keepsMix(mix: CapacityMix, other: LaunchOption, option: LaunchOption): boolean {
  if (other.offering.capacityType !== 'spot') return true;
  if (option.offering.capacityType !== 'spot') return false;
  mix.add(memberOf(option), -1);
  const isAdmitted = mix.admits(memberOf(other));
  mix.add(memberOf(option));
  return isAdmitted;
}

/** Tells the options that would hold the node's pods as well as its own does. */
function standInsFor(
  state: SchedulingState,
  nodeInfo: NodeInfo,
  pods: readonly PodRecord[],
  allowed: ReadonlySet<OptionSet>,
  { offered, limits, mix }: FallbackRules,
): (other: LaunchOption, room: Amounts) => boolean {
  const option = nodeInfo.option!;
  const needed = neededOn(nodeInfo);
  const attached = [...state.attached(nodeInfo)];
  const keys = [...new Set(pods.flatMap((pod) => keysOf(state, pod)))];
  const domains = [...state.topology.domains.values()];
  const claiming = pods.map((pod) => state.podInfos.of(pod)).filter(({ devices }) => devices);
  return (other, room) => {
    if (other === option || !canSubstitute(other, option, allowed, offered)) return false;
    if (needed.some(([name, amount]) => amount > (room[name] ?? 0))) return false;
    if (attached.some(([driver, volumes]) => volumes.size > (other.volumeLimits[driver] ?? Infinity)))
      return false;
    if (keys.some((key) => labelOf(other.labels, key) !== labelOf(option.labels, key))) return false;
    if (claiming.length > 0 && !servesAll(other.devices, claiming)) return false;
    if (!limits.allowsInPlaceOf(other, option, state.planned.length)) return false;
    if (mix && !keepsMix(mix, other, option)) return false;
    // An empty domain more, or one fewer, could break the spread of a pod on another node.
    const standIn = { ...nodeInfo, labels: other.labels };
    return !domains.some(
      (each) => each.includes(nodeInfo) !== each.includes(standIn) || each.wouldGain(standIn),
    );
  };
}

/** About what the pods of a reserved node would cost on the paid nodes that suit them best. */
function costUnreserved(
  nodeInfo: NodeInfo,
  allowed: ReadonlySet<OptionSet>,
  { launchOptions, offered }: FallbackRules,
): number {
  const needed = neededOn(nodeInfo);
  const countOf = ({ room }: LaunchOption): number =>
    Math.max(1, ...needed.map(([name, amount]) => Math.ceil(amount / Math.max(0, room[name] ?? 0))));
  return launchOptions.all
    .filter((other) => canSubstitute(other, nodeInfo.option!, allowed, offered))
    .reduce((least, other) => Math.min(least, other.price * countOf(other)), Infinity);
}

/** The planned option, then others that would hold the node's pods just as well, cheapest first. */
export function fallbacksOf(
  state: SchedulingState,
  nodeInfo: NodeInfo,
  pods: readonly PodRecord[],
  allowed: ReadonlySet<OptionSet>,
  rules: FallbackRules,
): LaunchOption[] {
  const option = nodeInfo.option!;
  const standsIn = standInsFor(state, nodeInfo, pods, allowed, rules);
  const options = rules.launchOptions.all;
  const unreserved = option.reservation === undefined ? Infinity : costUnreserved(nodeInfo, allowed, rules);
  const capped = Math.min(option.price * (rules.premium ?? Infinity), unreserved * premium.onDemand);
  const ranked = [option];
  // A reservation costs next to nothing, so the first offering that is paid for sets the ceiling.
  let paid = option.reservation === undefined ? option : undefined;
  let index = option.index;
  while (options[index - 1]?.price === option.price) index--;
  for (; index < options.length && ranked.length < mostFallbacks; index++) {
    const other = options[index]!;
    const isSpot = paid?.offering.capacityType === 'spot';
    if (
      other.price > Math.min(capped, (paid?.price ?? Infinity) * (isSpot ? premium.spot : premium.onDemand))
    )
      break;
    if (!standsIn(other, other.room) || (isExotic(other.labels) && !isExotic(option.labels))) continue;
    const alike = ranked.filter(({ offering }) => offering.instanceType === other.offering.instanceType);
    if (isSpot && alike.length >= mostPerSpotType) continue;
    ranked.push(other);
    paid ??= other;
  }

  // `minValues` counts for more than the price and the length of the list, but a saving must stay one.
  for (const { key, count } of rules.launchOptions.minValues.get(option.poolRevision.pool) ?? []) {
    const values = valuesAmong(ranked, key);
    for (const other of options) {
      if (values.size >= count || other.price > capped) break;
      const value = labelOf(other.labels, key);
      if (value === undefined || values.has(value) || !standsIn(other, wholeRoomOf(other))) continue;
      values.add(value);
      ranked.push(other);
    }
  }
  for (const other of ranked.slice(1)) rules.mix?.expect(memberOf(other));
  return ranked;
}
