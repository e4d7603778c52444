// Keeps replicas apart while pods are packed. Each workload is dealt over some zones, which also puts it on several
// nodes, and leaves the packer its plain and fast case. Where there is only one zone, it is packed in two halves.
import { groupBy, memo } from '../../snapshot/collections.js';
import type { LaunchOptions } from '../options/index.js';
import type { OptionSet } from '../options/option-set.js';
import { hasRoomFor } from '../scheduling/filters/index.js';
import type { SchedulingState } from '../scheduling/index.js';
import type { LaunchOption } from '../scheduling/launch-option.js';
import type { NodeInfo } from '../scheduling/node-info.js';
import type { PodInfo } from '../scheduling/pod-info.js';
import { isReplica, mostOnOneNode, ReplicaCounts, zoneOf } from '../scheduling/replicas.js';
import type { SchedulingTask } from './attempt.js';

/** A pod with affinity for others asks to be with them, which is its owner's choice. */
export const isKeptApart = ({ pod, class: { constraints, volumes } }: PodInfo): boolean =>
  isReplica(pod) &&
  constraints.affinity.length + constraints.preferredAffinity.length + volumes.oneNode.length === 0;

/** Whether a pod may take a node's spare room. An open node's is the scheduler's to give, whatever we plan. */
export function staysApart(
  state: SchedulingState,
  zones: number,
): (podInfo: PodInfo, nodeInfo: NodeInfo) => boolean {
  const counts = new ReplicaCounts(state);
  return (podInfo, nodeInfo) => {
    if (nodeInfo.kind === 'open' || !isKeptApart(podInfo)) return true;
    const replicas = counts.of(podInfo.pod.owner!);
    return (
      replicas.total < 2 ||
      (replicas.on(nodeInfo) < mostOnOneNode(replicas.total) &&
        (zones < 2 || replicas.inZone(zoneOf(nodeInfo)) < replicas.total - 1))
    );
  };
}

interface Zone {
  readonly name: string;
  readonly set: OptionSet;
}

/**
 * Deals each workload that could end up exposed over at most so many zones: those where its pools have the fewest nodes.
 * Returns two sets of pods that must not share a node, each pod with the launch options that it has left.
 */
export function dealOverZones(
  state: SchedulingState,
  task: SchedulingTask,
  assigned: ReadonlyMap<PodInfo, OptionSet>,
  mostZones: number,
): Map<PodInfo, OptionSet>[] {
  const counts = new ReplicaCounts(state);
  const [most, rest] = [new Map(assigned), new Map<PodInfo, OptionSet>()];
  const nodes = new Map<string, number>();
  for (const [place, count] of task.nodesPerZone()) {
    const zone = place.slice(place.indexOf(' ') + 1);
    nodes.set(zone, (nodes.get(zone) ?? 0) + count);
  }
  const known = new Map<string, Zone[]>();
  const zonesOf = (podInfo: PodInfo): Zone[] =>
    memo(known, `${assigned.get(podInfo)!.id} ${podInfo.size}`, () =>
      zonesFor(task, assigned.get(podInfo)!, podInfo)
        .sort((a, b) => (nodes.get(a.name) ?? 0) - (nodes.get(b.name) ?? 0))
        .slice(0, mostZones),
    );
  let turn = 0;
  for (const [owner, podInfos] of groupBy(
    [...assigned.keys()].filter(isKeptApart),
    ({ pod }) => pod.owner!,
  )) {
    const replicas = counts.of(owner);
    const half = mostOnOneNode(replicas.total);
    if (replicas.total < 2 || (podInfos.length <= half && replicas.byZone.size > 1)) continue;
    const added = new Map<string, number>();
    const crowd = ({ name }: Zone): number => replicas.inZone(name) + (added.get(name) ?? 0);
    // Each workload starts in another zone, so that the odd replicas do not all go to one.
    turn++;
    for (const podInfo of podInfos) {
      const zones = zonesOf(podInfo);
      const inTurn = zones.map((_, at) => zones[(at + turn) % zones.length]!);
      const [zone] = inTurn.sort((a, b) => crowd(a) - crowd(b));
      if (!zone) continue;
      added.set(zone.name, (added.get(zone.name) ?? 0) + 1);
      if (mostZones > 1) most.set(podInfo, zone.set);
      if (added.get(zone.name)! <= half) continue;
      rest.set(podInfo, most.get(podInfo)!);
      most.delete(podInfo);
    }
  }
  return [most, rest].filter(({ size }) => size > 0);
}

/** The zones in which the first tier that can take the pod does so. */
function zonesFor(
  { launchOptions, tiers, limits }: SchedulingTask,
  allowed: OptionSet,
  podInfo: PodInfo,
): Zone[] {
  for (const tier of tiers) {
    const zones = [...byZone(launchOptions, launchOptions.both(allowed, tier))].flatMap(([name, options]) =>
      options.some((option) => hasRoomFor(option, podInfo) && limits.exceededBy(option) === undefined)
        ? {
            name,
            set: launchOptions.both(
              allowed,
              launchOptions.where(`in ${name}`, (it) => zoneOf(it) === name),
            ),
          }
        : [],
    );
    if (zones.length > 0) return zones;
  }
  return [];
}

const byZone = (launchOptions: LaunchOptions, set: OptionSet): Map<string, LaunchOption[]> =>
  launchOptions.cached(`by zone ${set.id}`, () => groupBy(launchOptions.list(set), zoneOf));
