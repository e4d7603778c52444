import { byName } from '../../snapshot/metadata.js';
import { byUrgency, type Demand } from '../fit/demand.js';
import { feasible } from '../fit/feasible.js';
import { dependsOnOthers, inLaps } from '../fit/first-fit.js';
import type { Host } from '../fit/host.js';
import type { State } from '../fit/state.js';

/** The scheduler's other scores can tip its choice either way, so "emptiest" is tried by CPU, by memory and by both. */
const cpuWeights = [0.5, 1, 0];

/**
 * Whether moved pods would all find places without our packing. Their successors cannot be steered, and
 * the scheduler puts each on the emptiest node that takes it, in whatever order they are created. A move
 * that strands one buys back the node that it saved, and would be made again and again.
 */
export function survivesScheduler(state: State, demands: readonly Demand[], hosts: readonly Host[]): boolean {
  const largestFirst = demands.toSorted(byUrgency);
  const least = (resource: string): number => Math.min(...demands.map(({ pod }) => pod.requests[resource]!));
  const orders = [largestFirst.toReversed(), largestFirst, demands.toSorted((a, b) => byName(a.pod, b.pod))];
  const mark = state.mark();
  for (const { pod } of demands) state.lift(pod);
  const [cpu, memory] = [least('cpu'), least('memory')];
  const roomy = hosts
    .filter(
      ({ free }) => free.pods! >= 1 && Math.max(0, free.cpu!) >= cpu && Math.max(0, free.memory!) >= memory,
    )
    .map((host) => ({
      host,
      size: host.option?.allocatable ?? state.cluster.nodes.get(host.name)?.allocatable ?? host.free,
    }));

  const schedules = (demand: Demand, cpuWeight: number): boolean => {
    const { requests } = demand.pod;
    let best: Host | undefined;
    let bestScore = -Infinity;
    for (const { host, size } of roomy) {
      const score =
        (cpuWeight * (host.free.cpu! - requests.cpu!)) / size.cpu! +
        ((1 - cpuWeight) * (host.free.memory! - requests.memory!)) / size.memory!;
      if (score > bestScore && feasible(state, demand, host)) [best, bestScore] = [host, score];
    }
    if (best) state.place(demand, best);
    return best !== undefined;
  };
  const lifted = state.mark();
  const survives = orders.every((order) =>
    cpuWeights.every((weight) => {
      state.undo(lifted);
      return (
        inLaps(
          order,
          (demand) => schedules(demand, weight),
          (demand) => dependsOnOthers(state, demand),
        ).length === 0
      );
    }),
  );
  state.undo(mark);
  return survives;
}
