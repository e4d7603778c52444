import { type Client, Pod } from '../../../sdk/index.js';
import type { CachedPod } from '../../shared/caches.js';
import { retryOnConflict } from '../../shared/retry.js';
import type { PodChange } from './detach.js';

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
