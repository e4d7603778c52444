import { labels, NodeClaim, NodePool, NodeTemplate } from '../../crds/index.js';
import * as k8s from '../../crds/kubernetes.js';

export interface SnapshotKind {
  readonly kind: k8s.Kind;
  /** Set for the operator's own records, which stand in its namespace under this label. */
  readonly ownLabel?: string;
}

/** Every kind that a Snapshot is made of. */
export const snapshotKinds: readonly SnapshotKind[] = [
  ...[
    NodeTemplate,
    NodePool,
    NodeClaim,
    k8s.Namespace,
    k8s.Node,
    k8s.Pod,
    k8s.DaemonSet,
    k8s.PodDisruptionBudget,
  ],
  ...[k8s.PersistentVolumeClaim, k8s.PersistentVolume, k8s.StorageClass, k8s.VolumeAttachment],
  ...[k8s.CSINode, k8s.CSIDriver, k8s.CSIStorageCapacity, k8s.LimitRange, k8s.RuntimeClass],
  ...[k8s.Deployment, k8s.Service],
]
  .map((kind): SnapshotKind => ({ kind }))
  .concat(
    { kind: k8s.ControllerRevision, ownLabel: labels.pool },
    { kind: k8s.ConfigMap, ownLabel: labels.record },
  );
