// kube-scheduler's Filter stage, with one module for each of its plugins. Each module holds the check and the message
// for a pod that it rules out. Fitting, launching, consolidating and explaining all ask here.
//
// A plugin's checks are of up to three kinds, by what they must know of a node:
// - `admits` reads only labels and taints, so its answer holds for a whole class of pods and of nodes.
// - `filter` reads what stands on the node and around it.
// - `narrow` rules out a pool's launch options, and says why once none is left.
import type { SchedulingState } from '../index.js';
import type { LaunchOption } from '../launch-option.js';
import type { NodeInfo } from '../node-info.js';
import type { PodClass, PodInfo } from '../pod-info.js';
import * as DynamicResources from './dynamic-resources.js';
import * as InterPodAffinity from './inter-pod-affinity.js';
import * as NodeAffinity from './node-affinity.js';
import * as NodeDeclaredFeatures from './node-declared-features.js';
import * as NodePorts from './node-ports.js';
import * as NodeResourcesFit from './node-resources-fit.js';
import * as NodeVolumeLimits from './node-volume-limits.js';
import * as PodTopologySpread from './pod-topology-spread.js';
import type { FilterReason, LabelledNode, Narrowing, Refusal } from './refusal.js';
import * as TaintToleration from './taint-toleration.js';
import * as VolumeBinding from './volume-binding.js';
import * as VolumeRestrictions from './volume-restrictions.js';

/** Whether the scheduler would let the pod onto the node. Whatever a heuristic proposes, this has the last word. */
export function feasible(state: SchedulingState, podInfo: PodInfo, nodeInfo: NodeInfo): boolean {
  return filter(state, podInfo, nodeInfo) === undefined;
}

/** The first reason that keeps the pod off the node. A placeholder is judged by its labels and domains alone. */
export function filter(
  state: SchedulingState,
  podInfo: PodInfo,
  nodeInfo: NodeInfo,
): FilterReason | undefined {
  const isNode = nodeInfo.kind !== 'placeholder';
  return (
    (isNode ? NodeResourcesFit.filter(podInfo, nodeInfo) : undefined) ??
    filterByLabels(podInfo.class, nodeInfo) ??
    (isNode ? NodePorts.filter(podInfo, nodeInfo) : undefined) ??
    DynamicResources.filter(state, podInfo, nodeInfo) ??
    filterByOtherPods(state, podInfo.class, nodeInfo) ??
    (isNode ? NodeVolumeLimits.filter(state, podInfo, nodeInfo) : undefined) ??
    VolumeBinding.filter(state, podInfo, nodeInfo)
  );
}

export function filterByLabels(podClass: PodClass, node: LabelledNode): FilterReason | undefined {
  if (!TaintToleration.admits(podClass, node)) return 'Taint';
  if (!NodeAffinity.admits(podClass, node) || !NodeDeclaredFeatures.admits(podClass, node))
    return 'NodeAffinity';
  if (!VolumeBinding.admits(podClass, node)) return 'VolumeTopology';
  if (!DynamicResources.admits(podClass, node)) return 'Devices';
  if (!PodTopologySpread.admits(podClass, node)) return 'TopologySpread';
  return InterPodAffinity.admits(podClass, node) ? undefined : 'PodAffinity';
}

function filterByOtherPods(
  { topology }: SchedulingState,
  podClass: PodClass,
  nodeInfo: NodeInfo,
): FilterReason | undefined {
  const rules = topology.rules(podClass);
  if (rules.isEmpty) return undefined;
  return (
    VolumeRestrictions.filterReadWriteOncePod(rules) ??
    InterPodAffinity.filterAntiAffinity(rules, nodeInfo) ??
    PodTopologySpread.filter(rules, nodeInfo) ??
    VolumeRestrictions.filterReadWriteOnce(rules, nodeInfo) ??
    InterPodAffinity.filterAffinity(rules, nodeInfo)
  );
}

const lasting: readonly FilterReason[] = [
  'Resources',
  'Taint',
  'NodeAffinity',
  'VolumeTopology',
  'HostPort',
  'Devices',
  'PodAntiAffinity',
];

/** Whether placing further pods cannot lift it. */
export const isLasting = (reason: FilterReason): boolean => lasting.includes(reason);

/** Whether an empty node of this option has the resources, the devices and the volume slots for the pod. */
export const hasRoomFor = (option: LaunchOption, podInfo: PodInfo): boolean =>
  NodeResourcesFit.shortage(podInfo.pod.requests, option.room) === undefined &&
  VolumeBinding.hasStorageFor(option.room, podInfo) &&
  DynamicResources.hasDevicesFor(option, podInfo) &&
  NodeVolumeLimits.hasSlotsFor(option, podInfo);

/** What the pod asks of any new node, in the order in which a user should hear of it. */
export const narrowingsOf = (podInfo: PodInfo): Narrowing[] =>
  [
    TaintToleration,
    NodeAffinity,
    NodeDeclaredFeatures,
    VolumeBinding,
    PodTopologySpread,
    InterPodAffinity,
    NodeResourcesFit,
    DynamicResources,
    NodeVolumeLimits,
    NodePorts,
  ].flatMap((plugin) => plugin.narrow(podInfo));

/** Why other pods keep the pod off a new node that has passed every narrowing. */
export function explainOnNode(
  state: SchedulingState,
  podInfo: PodInfo,
  nodeInfo: NodeInfo,
): Refusal | undefined {
  const rules = state.topology.rules(podInfo.class);
  switch (filter(state, podInfo, nodeInfo)) {
    case 'TopologySpread':
      return PodTopologySpread.explain(rules, nodeInfo);
    case 'PodAffinity':
      return InterPodAffinity.affinityRefusal;
    case 'PodAntiAffinity':
      return InterPodAffinity.antiAffinityRefusal;
    case 'VolumeInUse':
      return VolumeRestrictions.explain(rules);
    case 'NoVolume':
      return VolumeBinding.explain(podInfo);
    case 'DeviceClaimInUse':
      return DynamicResources.explain(state, podInfo);
    default:
      return undefined;
  }
}
