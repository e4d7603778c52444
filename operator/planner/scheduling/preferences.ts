// How far a node falls short of what a pod prefers.
import { sum } from '../../snapshot/collections.js';
import { matches } from '../../snapshot/selectors.js';
import type { SchedulingState } from './index.js';
import type { NodeInfo } from './node-info.js';
import type { PodInfo } from './pod-info.js';
import type { TopologyCounter } from './topology-counter.js';

export const hasPreferences = ({ class: { constraints: c } }: PodInfo): boolean =>
  c.preferredNodes.length +
    c.preferredSpreads.length +
    c.preferredAffinity.length +
    c.preferredAntiAffinity.length >
  0;

/** One for each preferred term that the node does not meet, and for each pod too many beside this one. The pod may be there already. */
export function unmetPreferences(state: SchedulingState, podInfo: PodInfo, nodeInfo: NodeInfo): number {
  const { pod, class: podClass } = podInfo;
  const { spreads, seeks, avoids } = state.topology.preferences(podClass);
  const isThere = state.nodeInfoOf(pod) === nodeInfo;
  const others = (counter: TopologyCounter): number =>
    Math.max(0, counter.at(nodeInfo) - Number(isThere && counter.selects(pod)));
  return (
    sum(podClass.constraints.preferredNodes, (term) => Number(!matches(term, nodeInfo.labels))) +
    sum(spreads, ({ counter, self, maxSkew }) =>
      Math.max(0, others(counter) + self - counter.lowest() - maxSkew),
    ) +
    sum(seeks, (counter) => Number(others(counter) === 0)) +
    sum(avoids, others)
  );
}
