// InterPodAffinity: the node's domain must hold the pods that the pod's affinity asks for. It must hold none that the
// pod's anti-affinity avoids, and none whose anti-affinity avoids the pod.
import { labels } from '../../../../crds/index.js';
import type { NodeInfo } from '../node-info.js';
import type { PodClass, PodInfo } from '../pod-info.js';
import type { RequiredAffinity, TopologyRules } from '../topology.js';
import {
  hasTopologyKeys,
  needsTopologyKey,
  type FilterReason,
  type LabelledNode,
  type Narrowing,
  type Refusal,
} from './refusal.js';

export function admits({ constraints }: PodClass, node: LabelledNode): boolean {
  return hasTopologyKeys(node, constraints.affinity);
}

export function filterAntiAffinity(
  { avoids, repelledBy }: TopologyRules,
  nodeInfo: NodeInfo,
): FilterReason | undefined {
  for (const counter of avoids) if (counter.at(nodeInfo) > 0) return 'PodAntiAffinity';
  for (const counter of repelledBy) if (counter.at(nodeInfo) > 0) return 'PodAntiAffinity';
  return undefined;
}

export function filterAffinity({ affinities }: TopologyRules, nodeInfo: NodeInfo): FilterReason | undefined {
  for (const affinity of affinities)
    if (affinity.volumeClaim === undefined && !meetsAffinity(affinity, nodeInfo)) return 'PodAffinity';
  return undefined;
}

/** A placeholder stands for many nodes, so which pods share one of them is left to the packer. */
export function meetsAffinity({ counters, mayStart }: RequiredAffinity, nodeInfo: NodeInfo): boolean {
  const isPlaceholder = nodeInfo.kind === 'placeholder';
  return (
    counters.every(
      (counter) => counter.at(nodeInfo) > 0 || (isPlaceholder && counter.key === labels.hostname),
    ) ||
    (mayStart && !counters.some(({ total }) => total > 0))
  );
}

export const narrow = ({ class: { constraints } }: PodInfo): Narrowing[] =>
  constraints.affinity.map(needsTopologyKey);

export const affinityRefusal: Refusal = {
  reason: 'PodAffinity',
  message: 'a new node would have none of the pods that its pod affinity asks for nearby',
  fix: 'start those pods, or make room beside them',
};

export const antiAffinityRefusal: Refusal = {
  reason: 'PodAntiAffinity',
  message: "pod anti-affinity, its own or a running pod's, rules out every domain",
  fix: 'let a pool launch in another domain, or loosen the rule',
};
