// One descriptor for each kind that a snapshot is made of: what to keep of an object, how to check one that came from
// a file, and how to read it into a Cluster. To have the planner see another kind, add a descriptor to the list below
// and a table to Cluster. The operator's watches, its permissions and `poolwright snapshot` follow from the list.
import { group } from '../../../crds/index.js';
import type { DeepReadonly, KubeObject } from '../../../crds/kubernetes.js';
import { groupBy } from '../collections.js';
import type { SnapshotKind } from './descriptor.js';
import * as devices from './devices.js';
import * as gangs from './gangs.js';
import * as nodes from './nodes.js';
import * as storage from './storage.js';
import { pickFields } from './trim.js';
import * as workloads from './workloads.js';

export const snapshotKinds: readonly SnapshotKind[] = [
  nodes.nodeTemplate,
  nodes.nodePool,
  nodes.nodeClaim,
  nodes.clusterPolicy,
  workloads.namespace,
  nodes.node,
  workloads.pod,
  workloads.daemonSet,
  workloads.podDisruptionBudget,
  storage.persistentVolumeClaim,
  storage.persistentVolume,
  storage.storageClass,
  storage.volumeAttachment,
  storage.csiNode,
  storage.csiDriver,
  storage.csiStorageCapacity,
  devices.deviceClass,
  devices.resourceSlice,
  devices.resourceClaim,
  devices.resourceClaimTemplate,
  gangs.podGroup,
  gangs.coschedulingPodGroup,
  gangs.volcanoPodGroup,
  gangs.provisioningRequest,
  gangs.podTemplate,
  workloads.limitRange,
  workloads.runtimeClass,
  workloads.priorityClass,
  workloads.deployment,
  workloads.replicaSet,
  workloads.statefulSet,
  workloads.job,
  workloads.service,
  nodes.controllerRevision,
  nodes.configMap,
];

const byKind = groupBy(snapshotKinds, ({ kind }): unknown => kind.kind);

/**
 * Nothing, for a kind that the planner does not read. The group counts, as Karpenter has a NodePool and a NodeClaim
 * too, and three projects have a PodGroup.
 */
export function snapshotKindOf({
  apiVersion,
  kind,
}: Pick<KubeObject, 'apiVersion' | 'kind'>): SnapshotKind | undefined {
  const named = byKind.get(kind);
  if (named?.length === 1 && named[0]?.kind.group !== group) return named[0];
  return named?.find((it) => apiVersion?.startsWith(`${it.kind.group}/`));
}

/**
 * Keeps only what the planner reads, by allow-list: no env, commands, images or user data survive.
 * The result plans exactly as the whole object does. Nothing, for an object that is not read.
 */
export function trim<T extends DeepReadonly<KubeObject>>(object: T): T | undefined {
  const kind = snapshotKindOf(object);
  return !kind || kind.matters?.(object) === false ? undefined : (pickFields(object, kind.trim) as T);
}
