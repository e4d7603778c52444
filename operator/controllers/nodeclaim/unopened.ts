// Empties a node that never opened, and whose Node cannot be patched. Only a pod that tolerates its taints can be on
// it. A drain needs its marks on the Node, so this is the little that can be done without them.
import { parseDuration } from '../../../crds/index.js';
import { timeOf } from '../../snapshot/metadata.js';
import { readPod } from '../../snapshot/pod.js';
import { isProtected } from '../../snapshot/protection.js';
import type { Wait } from '../drain/index.js';
import type { CachedNode, CachedNodeClaim } from '../shared/caches.js';
import { listed } from '../shared/causes.js';
import type { Dependencies } from '../shared/index.js';
import { readinessOf } from '../shared/node-changes.js';
import type { NodeClaimContext } from './status.js';

const retryMs = 5000;

/** Evicts each pod once. Returns what the machine must still run for: a pod that serves, or one that shuts down. */
export async function emptyUnopened(
  { metadata, spec, status }: CachedNodeClaim,
  node: CachedNode,
  ctx: NodeClaimContext,
  { caches }: Dependencies,
): Promise<Wait | undefined> {
  const now = ctx.clock.now();
  const since = timeOf(metadata.deletionTimestamp) ?? now;
  const timeout = parseDuration(
    ctx.get(caches.poolSpecs, spec.pool)?.spec.disruption.drainTimeout ?? 'Never',
  );
  if (readinessOf(node) === 'Unknown' || now >= since + timeout) return undefined;

  const left: string[] = [];
  for (const pod of ctx.byIndex(caches.pods, 'node', node.metadata.name)) {
    const record = readPod(pod);
    if (record?.role !== 'workload') continue;
    const graceEndsAt = timeOf(pod.metadata.deletionTimestamp);
    if (graceEndsAt !== undefined) {
      if (now < graceEndsAt) left.push(record.name);
      continue;
    }
    // Nothing keeps a successor away, so evicting those too would never end.
    if (record.createdAt > since) continue;
    const serves = record.readySince !== undefined;
    const isKept = serves && isProtected(record, now) && !status?.interrupted;
    const result = isKept ? 'blocked' : (await ctx.client.evict(pod)).type;
    if (result === 'evicted' || (result === 'blocked' && serves)) left.push(record.name);
  }
  return left.length > 0
    ? { message: `Waiting for its pods to go: ${listed(left)}.`, after: retryMs }
    : undefined;
}
