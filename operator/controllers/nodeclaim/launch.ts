// Launches the machine of a NodeClaim. It launches only one, at whatever point the process is killed and restarted.
import { byKey, type ClaimStatus, digest, offeringKey, type TemplateSpec } from '../../../crds/index.js';
import { type LaunchResult, type Machine, OfferingsRefused, TemplateRejected } from '../../cloud/cloud.js';
import { type DeepReadonly, messageOf } from '../../sdk/index.js';
import { readRevision, type Revision } from '../../snapshot/pool.js';
import type { CachedNodeClaim } from '../shared/caches.js';
import { listed } from '../shared/causes.js';
import type { Dependencies } from '../shared/index.js';
import { launchRequest } from './launch-request.js';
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

/**
 * Returns the claim with either a machine or a failure in its status. Any other trouble is thrown, for a retry.
 * It is called again until the machine has an id.
 */
export async function launch(
  nodeClaim: CachedNodeClaim,
  current: DeepReadonly<TemplateSpec> | undefined,
  ctx: NodeClaimContext,
  deps: Dependencies,
): Promise<CachedNodeClaim> {
  const record = (status: ClaimStatus, reason: string, message: string): Promise<CachedNodeClaim> =>
    ctx.writeStatus(status, [{ type: 'Launched', status: reason === 'Launched', reason, message }]);
  const fail = (reason: string, message: string, learned?: ClaimStatus): Promise<CachedNodeClaim> =>
    record(
      { failure: { reason, message }, attempt: (nodeClaim.status?.attempt ?? 0) + 1, ...learned },
      reason,
      message,
    );

  if (nodeClaim.status?.provisioning !== undefined) {
    const machine = await deps.cloud.find(nodeClaim.metadata.name, ctx.signal);
    if (!machine || machine.state === 'terminating')
      return ctx.writeStatus({
        failure: { reason: 'Vanished', message: 'Its machine ended before it was provisioned.' },
      });
    return ctx.writeStatus(identityOf(machine));
  }

  // Only the cloud's errors are caught: a status write whose answer is lost has still recorded the machine.
  let launched: Launched;
  try {
    launched = await findOrLaunch(nodeClaim, current, ctx, deps);
  } catch (error) {
    if (error instanceof TemplateRejected) return fail('TemplateRejected', error.message);
    if (error instanceof OfferingsRefused) return fail('OfferingsRefused', error.message);
    await record({}, 'CloudError', messageOf(error));
    throw error;
  }
  const { machine, tagsHash } = launched;
  const soldOut = launched.soldOut.length > 0 ? launched.soldOut.map(offeringKey) : undefined;
  const exclusions = launched.exclusions?.map(({ lastsMs, ...exclusion }) => ({
    ...exclusion,
    until: new Date(ctx.clock.now() + lastsMs).toISOString(),
  }));
  if (!machine) {
    const causes = [
      ...(soldOut || !exclusions
        ? [`The cloud has no capacity for ${listed(soldOut ?? ['any offering'])}`]
        : []),
      ...new Set(exclusions?.map(({ message }) => message)),
    ];
    return fail('SoldOut', `${causes.slice(0, 3).join('; ')}.`, { soldOut, exclusions });
  }
  const { offering, reservation } = machine;
  const { instanceType, zone, capacityType, price } = offering;
  const status = {
    ...identityOf(machine),
    instanceType,
    zone,
    capacityType,
    price,
    reservation,
    soldOut,
    exclusions,
    tagsHash,
  };
  return record(status, 'Launched', offeringKey(offering));
}

export const identityOf = ({
  providerID,
  message,
}: Machine): Pick<ClaimStatus, 'providerID' | 'provisioning'> => ({
  providerID,
  provisioning: providerID === undefined ? (message ?? 'It has no id yet') : undefined,
});

/** `tagsHash` is absent if an earlier try launched the machine. Its tags are then unknown, and are set again. */
type Launched = LaunchResult & { readonly tagsHash?: string };

async function findOrLaunch(
  nodeClaim: CachedNodeClaim,
  current: DeepReadonly<TemplateSpec> | undefined,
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
