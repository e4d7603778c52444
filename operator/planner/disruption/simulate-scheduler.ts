import { byName } from '../../snapshot/metadata.js';
import { byUrgency, type PodInfo } from '../scheduling/pod-info.js';
import { feasible } from '../scheduling/filters/index.js';
import { dependsOnOthers, inRounds } from '../scheduling/first-fit.js';
import type { NodeInfo } from '../scheduling/node-info.js';
import type { SchedulingState } from '../scheduling/index.js';

/** The scheduler's other scores can tip its choice either way, so "emptiest" is tried by CPU, by memory and by both. */
const cpuWeights = [0.5, 1, 0];

/**
 * Whether moved pods would all find places without our packing. Their successors cannot be steered, and
 * the scheduler puts each on the emptiest node that takes it, in whatever order they are created. A move
 * that strands one buys back the node that it saved, and would be made again and again.
 */
export function simulateScheduler(
  state: SchedulingState,
  podInfos: readonly PodInfo[],
  nodeInfos: readonly NodeInfo[],
): boolean {
  const largestFirst = podInfos.toSorted(byUrgency);
  const least = (resource: string): number => Math.min(...podInfos.map(({ pod }) => pod.requests[resource]!));
  const orders = [largestFirst.toReversed(), largestFirst, podInfos.toSorted((a, b) => byName(a.pod, b.pod))];
  const mark = state.mark();
  for (const { pod } of podInfos) state.lift(pod);
  const [cpu, memory] = [least('cpu'), least('memory')];
  const withRoom = nodeInfos
    .filter(
      ({ free }) => free.pods! >= 1 && Math.max(0, free.cpu!) >= cpu && Math.max(0, free.memory!) >= memory,
    )
    .map((nodeInfo) => ({
      nodeInfo,
      size:
        nodeInfo.option?.allocatable ?? state.cluster.nodes.get(nodeInfo.name)?.allocatable ?? nodeInfo.free,
    }));

  const schedules = (podInfo: PodInfo, cpuWeight: number): boolean => {
    const { requests } = podInfo.pod;
    let best: NodeInfo | undefined;
    let bestScore = -Infinity;
    for (const { nodeInfo, size } of withRoom) {
      const score =
        (cpuWeight * (nodeInfo.free.cpu! - requests.cpu!)) / size.cpu! +
        ((1 - cpuWeight) * (nodeInfo.free.memory! - requests.memory!)) / size.memory!;
      if (score > bestScore && feasible(state, podInfo, nodeInfo)) [best, bestScore] = [nodeInfo, score];
    }
    if (best) state.place(podInfo, best);
    return best !== undefined;
  };
  const lifted = state.mark();
  const survives = orders.every((order) =>
    cpuWeights.every((weight) => {
      state.undo(lifted);
      return (
        inRounds(
          order,
          (podInfo) => schedules(podInfo, weight),
          (podInfo) => dependsOnOthers(state, podInfo),
        ).length === 0
      );
    }),
  );
  state.undo(mark);
  return survives;
}
