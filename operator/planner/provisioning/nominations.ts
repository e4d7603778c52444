// Pending pods for which the scheduler has already chosen a node.
import type { Deciding } from '../pass/index.js';
import { isWatching } from '../pass/mode.js';
import { byUrgency, type PodInfo } from '../scheduling/pod-info.js';
import { feasible } from '../scheduling/filters/index.js';
import type { NodeInfo } from '../scheduling/node-info.js';
import { keepsRefusing } from './disagreement.js';
import type { SchedulingView } from './view.js';

/**
 * The node that the scheduler is binding the pod to. It waits for the pod's volume, and sees it up to a second late.
 * A bound claim keeps its selected node for good, so that tells only of the pod that owns the claim.
 */
function bindingTo({ fleet: { cluster, mode } }: SchedulingView, { pod }: PodInfo): string | undefined {
  if (!isWatching(mode)) return undefined;
  const claims = pod.volumes.flatMap(({ volumeClaim }) => cluster.volumeClaims.get(volumeClaim ?? '') ?? []);
  return claims.find(
    ({ volumeName, selectedNode, ownerUid }) => selectedNode && (!volumeName || ownerUid === pod.uid),
  )?.selectedNode;
}

/** A nominated pod holds its node's room already, and may be waiting for its victims to end. Returns the other pods. */
export function keepNominations(
  pass: Deciding<SchedulingView>,
  podInfos: PodInfo[],
  nodeInfos: readonly NodeInfo[],
): PodInfo[] {
  const { state } = pass;
  const nominated = podInfos
    .flatMap((podInfo) => {
      const binding = bindingTo(pass, podInfo);
      const node = binding ?? podInfo.pod.nominatedNode;
      return node === undefined ? [] : { podInfo, node, isBinding: Boolean(binding) };
    })
    // The scheduler has given a binding pod its room, whoever else is nominated for it.
    .sort((a, b) => Number(b.isBinding) - Number(a.isBinding) || byUrgency(a.podInfo, b.podInfo));
  const usable = new Set(nominated.length > 0 ? nodeInfos : []);
  for (const { podInfo, node, isBinding } of nominated) {
    const nodeInfo = state.nodeInfo(node);
    if (!nodeInfo || !usable.has(nodeInfo)) continue;
    const victims = state
      .podsOn(nodeInfo)
      .filter((pod) => pod.terminating && pod.priority < podInfo.pod.priority);
    // A new node would be an empty domain that breaks its spread. Only schedule() allows for that.
    if (victims.length === 0 && podInfo.class.constraints.spreads.length > 0 && !isBinding) continue;
    // The scheduler does not always clear a nomination that it will not honour.
    if (
      victims.length === 0 &&
      !isBinding &&
      isWatching(pass.fleet.mode) &&
      keepsRefusing(pass, podInfo.pod, nodeInfo)
    )
      continue;
    const mark = state.mark();
    for (const victim of victims) state.lift(victim);
    const fits = feasible(state, podInfo, nodeInfo);
    state.undo(mark);
    if (fits) state.place(podInfo, nodeInfo);
  }
  return podInfos.filter(({ pod }) => !state.nodeInfoOf(pod));
}
