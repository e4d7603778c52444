// Launches the machine of a NodeClaim. It launches only one, at whatever point the process is killed and restarted.
import { byKey, type ClaimStatus, digest, offeringKey, type TemplateSpec } from '../../../crds/index.js';
import { type LaunchResult, TemplateRejected } from '../../cloud/cloud.js';
import { messageOf } from '../../sdk/index.js';
import { readRevision, type Revision } from '../../snapshot/pool.js';
import type { CachedNodeClaim } from '../shared/caches.js';
import { listed } from '../shared/causes.js';
import type { Dependencies } from '../shared/index.js';
import { launchRequest, type Unhashed } from './launch-request.js';
import type { NodeClaimContext } from './status.js';

export const tagsHashOf = (tags: TemplateSpec['tags']): string =>
  digest(Object.entries(tags).sort(byKey), 12);

export function revisionOf(
  { spec }: CachedNodeClaim,
  { caches, namespace, missingRevisions }: Dependencies,
): Revision | undefined {
  if (spec.revision === undefined) return undefined;
  const stored = caches.revisions.get(spec.revision, namespace) ?? missingRevisions.get(spec.revision);
  return stored && readRevision(stored);
}

/** Returns the claim with either a machine or a failure in its status. Any other trouble is thrown, for a retry. */
export async function launch(
  nodeClaim: CachedNodeClaim,
  current: Unhashed | undefined,
  ctx: NodeClaimContext,
  deps: Dependencies,
): Promise<CachedNodeClaim> {
  const record = (status: ClaimStatus, reason: string, message: string): Promise<CachedNodeClaim> =>
    ctx.writeStatus(status, [{ type: 'Launched', status: reason === 'Launched', reason, message }]);
  const fail = (reason: string, message: string, soldOut?: string[]): Promise<CachedNodeClaim> =>
    record(
      { failure: { reason, message }, attempt: (nodeClaim.status?.attempt ?? 0) + 1, soldOut },
      reason,
      message,
    );

  // Only the cloud's errors are caught: a status write whose answer is lost has still recorded the machine.
  let launched: Launched;
  try {
    launched = await findOrLaunch(nodeClaim, current, ctx, deps);
  } catch (error) {
    if (error instanceof TemplateRejected) return fail('TemplateRejected', error.message);
    await record({}, 'CloudError', messageOf(error));
    throw error;
  }
  const { machine, tagsHash } = launched;
  const soldOut = launched.soldOut.length > 0 ? launched.soldOut.map(offeringKey) : undefined;
  if (!machine)
    return fail('SoldOut', `The cloud has no capacity for ${listed(soldOut ?? ['any offering'])}.`, soldOut);
  const { providerID, offering } = machine;
  const { instanceType, zone, capacityType, price } = offering;
  const status = { providerID, instanceType, zone, capacityType, price, soldOut, tagsHash };
  return record(status, 'Launched', offeringKey(offering));
}

/** `tagsHash` is absent if an earlier try launched the machine. Its tags are then unknown, and are set again. */
type Launched = LaunchResult & { readonly tagsHash?: string };

async function findOrLaunch(
  nodeClaim: CachedNodeClaim,
  current: Unhashed | undefined,
  { signal, clock }: NodeClaimContext,
  deps: Dependencies,
): Promise<Launched> {
  const earlier = await deps.cloud.find(nodeClaim.metadata.name, signal, 'launch');
  if (earlier) return { machine: earlier, soldOut: [] };
  const revision = revisionOf(nodeClaim, deps);
  if (!revision)
    throw new TemplateRejected(
      `The revision ${nodeClaim.spec.revision ?? 'of this claim'} does not exist, or cannot be read.`,
    );
  const request = launchRequest(nodeClaim, revision, current);
  const began = clock.now();
  const result = await deps.cloud.launch(request, signal);
  const isNew = result.machine !== undefined && result.machine.launchedAt >= began;
  return isNew ? { ...result, tagsHash: tagsHashOf(request.template.tags) } : result;
}
