// Why a node came and why it went.
import { annotations, type Departure, NodeClaim, offeringKey } from '../../../crds/index.js';
import type { Client } from '../../sdk/index.js';
import { timeOf } from '../../snapshot/metadata.js';
import { amend } from '../amend.js';
import type { Cause } from '../node-changes.js';
import type { CachedClaim, CachedNode } from '../world.js';

/** The first three, and a count of the rest. */
export function listed(names: readonly string[]): string {
  return names.slice(0, 3).join(', ') + (names.length > 3 ? ` and ${names.length - 3} more` : '');
}

export function purposeOf({ replaces = [], pods = [], reason }: CachedClaim['spec']): string {
  if (replaces.length > 0) return `Replaces ${listed(replaces)}.`;
  if (reason === 'Adopted') return 'Its machine was found running without a claim.';
  if (reason === 'MinNodes') return 'Keeps the pool at minNodes.';
  if (reason === 'Headroom') return "Keeps the pool's headroom.";
  return pods.length > 0 ? `For ${listed(pods)}.` : 'For no particular pod.';
}

/** Claims and nodes carry it under the same annotations. */
export function causeOn(object: CachedClaim | CachedNode | undefined): Cause | undefined {
  const notes = object?.metadata.annotations ?? {};
  const reason = notes[annotations.draining];
  return reason === undefined ? undefined : { reason, message: notes[annotations.drainingMessage] ?? '' };
}

/** The first cause stands. */
export async function noteCause(
  client: Client,
  claim: CachedClaim,
  { reason, message }: Cause,
): Promise<void> {
  const metadata = {
    annotations: { [annotations.draining]: reason, [annotations.drainingMessage]: message },
  };
  await amend(client, NodeClaim, claim, (current, lock) =>
    causeOn(current) ? undefined : client.patch(NodeClaim, current, { metadata }, lock),
  );
}

/** Deletes a claim, whose finalizer does the rest. The cause is written first, so that it survives a restart. */
export async function dismiss(client: Client, claim: CachedClaim, cause: Cause): Promise<void> {
  await noteCause(client, claim, cause);
  await client.delete(NodeClaim, claim);
}

export function departureOf(
  { metadata, spec, status = {} }: CachedClaim,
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
