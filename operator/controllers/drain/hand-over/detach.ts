// The two writes of a hand-over. Each is one locked patch, so a pod is never half detached. Pure.
import { annotations, labels } from '../../../../crds/index.js';
import type { Patch, Pod } from '../../../sdk/index.js';
import { detachmentOf } from '../../../snapshot/pod.js';
import type { CachedPod } from '../../shared/caches.js';

export type PodChange = (pod: CachedPod) => Patch<Pod> | undefined;

/**
 * Without the hash its ReplicaSet no longer counts the pod, and makes another. The ReplicaSet stays an owner, so the
 * pod is collected with it, and Argo CD, which prunes only what has no owner, leaves it alone.
 */
export const detach =
  (now: number): PodChange =>
  ({ metadata }) => {
    const hash = metadata.labels?.[labels.podTemplateHash];
    if (hash === undefined || metadata.deletionTimestamp) return undefined;
    return {
      metadata: {
        labels: { [labels.podTemplateHash]: null },
        annotations: {
          [annotations.releasedFrom]: hash,
          [annotations.releasedAt]: new Date(now).toISOString(),
        },
        ownerReferences: metadata.ownerReferences?.map((owner) => ({ ...owner, controller: false })),
      },
    };
  };

/** The ReplicaSet then has a pod too many, and deletes one that is not Ready before one that is. */
export const reattach: PodChange = ({ metadata }) => {
  const detachment = detachmentOf(metadata);
  if (!detachment || metadata.deletionTimestamp) return undefined;
  return {
    metadata: {
      labels: { [labels.podTemplateHash]: detachment.hash },
      annotations: { [annotations.releasedFrom]: null, [annotations.releasedAt]: null },
      ownerReferences: metadata.ownerReferences?.map((owner) =>
        owner === detachment.replicaSet ? { ...owner, controller: true } : owner,
      ),
    },
  };
};
