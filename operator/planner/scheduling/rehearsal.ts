// The successors of moved pods cannot be steered, so our packing only shows that there is room. A rehearsal places
// them as the scheduler would, in several orders, and reports the worst that happens.
import { taints } from '../../../crds/index.js';
import { sum } from '../../snapshot/collections.js';
import { byName, compareText } from '../../snapshot/metadata.js';
import { feasible } from './filters/index.js';
import { dependsOnOthers, inRounds } from './first-fit.js';
import type { SchedulingState } from './index.js';
import type { NodeInfo } from './node-info.js';
import { byUrgency, type PodInfo } from './pod-info.js';
import { hasPreferences, unmetPreferences } from './preferences.js';
import { exposureOf, isReplica, ownersOf, ReplicaCounts, zoneOf } from './replicas.js';

interface Scoring {
  /** How far "emptiest" goes by CPU, and not by memory. */
  readonly cpuWeight: number;
  readonly spreads: boolean;
}

/** The first is the scheduler's own. Its other scores can tip a choice either way, so the rest must strand no pod either. */
const scorings: readonly Scoring[] = [
  { cpuWeight: 0.5, spreads: true },
  ...[0.5, 1, 0].map((cpuWeight) => ({ cpuWeight, spreads: false })),
];

/**
 * The weights of the scheduler's scores, where an empty node beats a full one by 1. It spreads the replicas of a workload
 * that has no spread of its own, and each one counts for less the more there are.
 */
const weights = { taint: 3, preference: 1, replicaOnNode: 6, replicaInZone: 3.2 };
const spreadScale = (replicas: number): number => 9 + replicas / 2;

/** How some pods and their workloads stand. Lower is better. */
export interface Standing {
  readonly exposure: number;
  readonly unmetPreferences: number;
}

/** The pods must have nodes on the state. */
export function standingOf(state: SchedulingState, podInfos: readonly PodInfo[]): Standing {
  return {
    exposure: exposureOf(state, ownersOf(podInfos)),
    unmetPreferences: sum(podInfos.filter(hasPreferences), (podInfo) =>
      unmetPreferences(state, podInfo, state.nodeInfoOf(podInfo.pod)!),
    ),
  };
}

/** Nothing, if a pod could be left without a node. Such a move buys back the node that it saved, again and again. */
export function rehearse(
  state: SchedulingState,
  podInfos: readonly PodInfo[],
  nodeInfos: readonly NodeInfo[],
  effort: 'thorough' | 'once' = 'thorough',
  repelling: readonly string[] = [taints.outdated, taints.surplus],
): Standing | undefined {
  const largestFirst = podInfos.toSorted(byUrgency);
  const least = (resource: string): number => Math.min(...podInfos.map(({ pod }) => pod.requests[resource]!));
  const nodeByNode = podInfos.toSorted(
    ({ pod: a }, { pod: b }) => compareText(a.node ?? '', b.node ?? '') || byName(a, b),
  );
  const orders = effort === 'once' ? [largestFirst] : [nodeByNode, largestFirst.toReversed(), largestFirst];
  const mark = state.mark();
  for (const { pod } of podInfos) state.lift(pod);
  const [cpu, memory] = [least('cpu'), least('memory')];
  const withRoom = nodeInfos
    .filter(
      ({ free }) => free.pods! >= 1 && Math.max(0, free.cpu!) >= cpu && Math.max(0, free.memory!) >= memory,
    )
    .map((nodeInfo) => ({
      nodeInfo,
      zone: zoneOf(nodeInfo),
      repels: nodeInfo.taints.some(({ key }) => repelling.includes(key)),
      size:
        nodeInfo.option?.allocatable ?? state.cluster.nodes.get(nodeInfo.name)?.allocatable ?? nodeInfo.free,
    }));

  const schedules = (podInfo: PodInfo, { cpuWeight, spreads }: Scoring, counts: ReplicaCounts): boolean => {
    const { requests, constraints, owner } = podInfo.pod;
    const isSpread =
      isReplica(podInfo.pod) && constraints.spreads.length + constraints.preferredSpreads.length === 0;
    const replicas = spreads && isSpread ? counts.of(owner!) : undefined;
    const prefers = hasPreferences(podInfo);
    let best: NodeInfo | undefined;
    let bestScore = -Infinity;
    for (const { nodeInfo, zone, repels, size } of withRoom) {
      let score =
        (cpuWeight * (nodeInfo.free.cpu! - requests.cpu!)) / size.cpu! +
        ((1 - cpuWeight) * (nodeInfo.free.memory! - requests.memory!)) / size.memory! -
        weights.taint * Number(repels);
      if (score <= bestScore) continue;
      if (replicas)
        score -=
          (weights.replicaOnNode * replicas.on(nodeInfo) + weights.replicaInZone * replicas.inZone(zone)) /
          spreadScale(replicas.total);
      if (prefers) score -= weights.preference * unmetPreferences(state, podInfo, nodeInfo);
      if (score > bestScore && feasible(state, podInfo, nodeInfo)) [best, bestScore] = [nodeInfo, score];
    }
    if (best) state.place(podInfo, best);
    return best !== undefined;
  };
  const lifted = state.mark();
  const standings: Standing[] = [];
  const survives = orders.every((order) =>
    (effort === 'once' ? scorings.slice(0, 1) : scorings).every((scoring) => {
      state.undo(lifted);
      const counts = new ReplicaCounts(state);
      const stranded = inRounds(
        order,
        (podInfo) => schedules(podInfo, scoring, counts),
        (podInfo) => dependsOnOthers(state, podInfo),
      );
      if (stranded.length === 0 && scoring.spreads) standings.push(standingOf(state, podInfos));
      return stranded.length === 0;
    }),
  );
  state.undo(mark);
  const worst = (of: keyof Standing): number => Math.max(...standings.map((it) => it[of]));
  return survives ? { exposure: worst('exposure'), unmetPreferences: worst('unmetPreferences') } : undefined;
}
