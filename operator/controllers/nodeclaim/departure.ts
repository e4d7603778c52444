// Why a node came and why it went.
import { annotations, type Departure, NodeClaim, offeringKey } from '../../../crds/index.js';
import type { Client } from '../../sdk/index.js';
import { timeOf } from '../../snapshot/metadata.js';
import type { CachedNodeClaim } from '../shared/caches.js';
import { type Cause, causeOn, listed } from '../shared/causes.js';
import { retryOnConflict } from '../shared/retry.js';

export function purposeOf({ replaces = [], pods = [], reason }: CachedNodeClaim['spec']): string {
  if (replaces.length > 0) return `Replaces ${listed(replaces)}.`;
  if (reason === 'Adopted') return 'Its machine was found running without a claim.';
  if (reason === 'MinNodes') return 'Keeps the pool at minNodes.';
  if (reason === 'Headroom') return "Keeps the pool's headroom.";
  return pods.length > 0 ? `For ${listed(pods)}.` : 'For no particular pod.';
}

/** Never overwrites a cause that is there. */
export async function noteCause(
  client: Client,
  nodeClaim: CachedNodeClaim,
  { reason, message }: Cause,
): Promise<void> {
  const metadata = {
    annotations: { [annotations.draining]: reason, [annotations.drainingMessage]: message },
  };
  await retryOnConflict(client, NodeClaim, nodeClaim, (current, lock) =>
    causeOn(current) ? undefined : client.patch(NodeClaim, current, { metadata }, lock),
  );
}

/** Deletes a claim, whose finalizer does the rest. The cause is written first, so that it survives a restart. */
export async function dismiss(client: Client, nodeClaim: CachedNodeClaim, cause: Cause): Promise<void> {
  await noteCause(client, nodeClaim, cause);
  await client.delete(NodeClaim, nodeClaim);
}

export function departureOf(
  { metadata, spec, status = {} }: CachedNodeClaim,
  { reason, message }: Cause,
  now: number,
): Departure {
  const { nodeName = '', instanceType, zone = '', capacityType = '' } = status;
  return {
    node: nodeName,
    claim: metadata.name,
    pool: spec.pool,
    offering: instanceType ? offeringKey({ instanceType, zone, capacityType }) : '',
    came: {
      at: timeOf(metadata.creationTimestamp) ?? now,
      reason: spec.reason ?? '',
      message: purposeOf(spec),
    },
    went: { at: now, reason, message },
  };
}
