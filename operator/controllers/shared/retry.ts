import {
  type Client,
  type DeepReadonly,
  hasCode,
  type Kind,
  type KubeObject,
  Node,
} from '../../sdk/index.js';
import type { CachedNode } from './caches.js';
import type { NodeChange } from './node-changes.js';

const attempts = 8;

/**
 * Calls `write`, which must pass `lock` on, and calls it again with a fresh read after each conflict. It never writes
 * to a later object of the same name. Returns false if `write` found nothing to do, or the object is gone.
 */
export async function retryOnConflict<T extends KubeObject>(
  client: Client,
  kind: Kind<T>,
  object: NoInfer<DeepReadonly<T>>,
  write: (
    current: NoInfer<DeepReadonly<T>>,
    lock: { resourceVersion?: string },
  ) => Promise<unknown> | undefined,
): Promise<boolean> {
  let current = object as T | undefined;
  const { name, namespace, uid } = (object as T).metadata;
  for (let attempt = 1; current && current.metadata.uid === uid; attempt++) {
    const writing = write(current as DeepReadonly<T>, { resourceVersion: current.metadata.resourceVersion });
    if (!writing) return false;
    try {
      await writing;
      return true;
    } catch (error) {
      if (hasCode(error, 404)) return false;
      if (!hasCode(error, 409) || attempt === attempts) throw error;
      current = await client.get(kind, name, namespace);
    }
  }
  return false;
}

export function changeNode(client: Client, node: CachedNode, change: NodeChange): Promise<boolean> {
  return retryOnConflict(client, Node, node, (current, lock) => {
    const patch = change(current);
    return patch && client.patch(Node, current, patch, lock);
  });
}
