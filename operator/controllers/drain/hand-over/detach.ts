// The two writes of a hand-over. Each is one locked patch, so a pod is never half detached.
import { annotations, labels } from '../../../../crds/index.js';
import { type Client, type Patch, Pod } from '../../../sdk/index.js';
import { detachmentOf } from '../../../snapshot/pod.js';
import type { CachedPod } from '../../shared/caches.js';
import { retryOnConflict } from '../../shared/retry.js';

type PodChange = (pod: CachedPod) => Patch<Pod> | undefined;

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

/** Reads the pod afresh: a patch replaces the whole list of owners, and the cache holds them trimmed. */
export async function changePod(
  client: Client,
  { metadata }: CachedPod,
  change: PodChange,
): Promise<boolean> {
  const whole = await client.get(Pod, metadata.name, metadata.namespace);
  if (!whole || whole.metadata.uid !== metadata.uid) return false;
  return retryOnConflict(client, Pod, whole, (current, lock) => {
    const patch = change(current);
    return patch && client.patch(Pod, current, patch, lock);
  });
}
