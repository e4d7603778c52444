// VolumeRestrictions: only one pod may use a ReadWriteOncePod claim. We also keep the users of a ReadWriteOnce claim on
// one node. The scheduler does not, and a pod that it binds elsewhere then waits for ever for its volume.
import type { NodeInfo } from '../node-info.js';
import type { TopologyRules } from '../topology.js';
import { meetsAffinity } from './inter-pod-affinity.js';
import type { FilterReason, Refusal } from './refusal.js';

export function filterReadWriteOncePod({ readWriteOncePodUsers }: TopologyRules): FilterReason | undefined {
  for (const { counter } of readWriteOncePodUsers) if (counter.total > 0) return 'VolumeInUse';
  return undefined;
}

export function filterReadWriteOnce(
  { affinities }: TopologyRules,
  nodeInfo: NodeInfo,
): FilterReason | undefined {
  for (const affinity of affinities)
    if (affinity.volumeClaim !== undefined && !meetsAffinity(affinity, nodeInfo)) return 'VolumeInUse';
  return undefined;
}

export const explain = ({ readWriteOncePodUsers, affinities }: TopologyRules): Refusal => ({
  reason: 'VolumeInUse',
  message: `another pod holds the claim ${readWriteOncePodUsers[0]?.volumeClaim ?? affinities[0]?.volumeClaim ?? ''}, which a second node cannot mount`,
  fix: 'make room beside that pod, or give each pod its own claim',
});
