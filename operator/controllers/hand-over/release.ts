// The two writes of a hand-over. Each is one locked patch, so a pod is never half released.
import { annotations, labels } from '../../../crds/index.js';
import { type Client, type DeepReadonly, type Patch, Pod } from '../../sdk/index.js';
import { detachmentOf } from '../../snapshot/pod.js';
import { amend } from '../amend.js';
import { plain } from '../world.js';

type PodChange = (pod: Pod) => Patch<Pod> | undefined;

/**
 * Without the hash its ReplicaSet no longer counts the pod, and makes another. The ReplicaSet stays an owner, so the
 * pod is collected with it, and Argo CD, which prunes only what has no owner, leaves it alone.
 */
export const release =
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
export const giveBack: PodChange = ({ metadata }) => {
  const released = detachmentOf(metadata);
  if (!released || metadata.deletionTimestamp) return undefined;
  return {
    metadata: {
      labels: { [labels.podTemplateHash]: released.hash },
      annotations: { [annotations.releasedFrom]: null, [annotations.releasedAt]: null },
      ownerReferences: metadata.ownerReferences?.map((owner) =>
        owner === released.replicaSet ? { ...owner, controller: true } : owner,
      ),
    },
  };
};

/** Reads the pod afresh: a patch replaces the whole list of owners, and the cache holds them trimmed. */
export async function changePod(
  client: Client,
  { metadata }: DeepReadonly<Pod>,
  change: PodChange,
): Promise<boolean> {
  const whole = await client.get(Pod, metadata.name, metadata.namespace);
  if (!whole || whole.metadata.uid !== metadata.uid) return false;
  return amend(client, Pod, whole, (current, lock) => {
    const patch = change(plain<Pod>(current));
    return patch && client.patch(Pod, current, patch, lock);
  });
}
