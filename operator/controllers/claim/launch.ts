// From a claim to a machine, once, wherever the process is killed.
import {
  byKey,
  type ClaimStatus,
  digest,
  labels,
  type NodeClaim,
  offeringKey,
  taints,
  type TemplateSpec,
} from '../../../crds/index.js';
import { type LaunchRequest, type Machine, TemplateRejected } from '../../cloud/cloud.js';
import { type ControllerRevision, messageOf, type ReconcileContext } from '../../sdk/index.js';
import { readRevision, type Revision } from '../../snapshot/pool.js';
import { type CachedClaim, plain, type World } from '../world.js';
import { listed } from './departure.js';

export type ClaimContext = ReconcileContext<NodeClaim>;

export const tagsHashOf = (tags: TemplateSpec['tags']): string =>
  digest(Object.entries(tags).sort(byKey), 12);

export function revisionOf({ spec }: CachedClaim, { revisions, namespace }: World): Revision | undefined {
  const stored = spec.revision === undefined ? undefined : revisions.get(spec.revision, namespace);
  return stored && readRevision(plain<ControllerRevision>(stored));
}

export function labelsOf({ spec }: CachedClaim, revision: Revision | undefined): Record<string, string> {
  return {
    ...revision?.blueprint.labels,
    [labels.pool]: spec.pool,
    [labels.templateHash]: spec.templateHash,
  };
}

/** Built from the claim's own revision, so a later edit cannot change what its hash stands for. */
export function launchRequest(
  claim: CachedClaim,
  revision: Revision,
  current: TemplateSpec | undefined,
): LaunchRequest {
  const { blueprint, images } = revision;
  // These two are not hashed, so the revision's copies may be out of date.
  const { tags, planning } = current ?? blueprint.template;
  const request = {
    claim: claim.metadata.name,
    offerings: claim.spec.offerings,
    template: { ...blueprint.template, tags, planning },
    images,
    labels: labelsOf(claim, revision),
    taints: [
      ...blueprint.taints,
      ...blueprint.startupTaints,
      { key: taints.unregistered, effect: 'NoSchedule' as const },
    ],
  };
  return { ...request, token: digest([claim.metadata.uid, claim.status?.attempt ?? 0, request], 48) };
}

/** Returns the claim with either a machine or a failure in its status. Any other trouble is thrown, for a retry. */
export async function launch(
  claim: CachedClaim,
  current: TemplateSpec | undefined,
  ctx: ClaimContext,
  world: World,
): Promise<CachedClaim> {
  const { cloud } = world;
  const succeed = ({ providerID, offering }: Machine, more: ClaimStatus = {}): Promise<CachedClaim> => {
    const { instanceType, zone, capacityType, price } = offering;
    const launched = { type: 'Launched', status: true, reason: 'Launched', message: offeringKey(offering) };
    return ctx.writeStatus({ providerID, instanceType, zone, capacityType, price, ...more }, [launched]);
  };
  const fail = (reason: string, message: string, soldOut?: string[]): Promise<CachedClaim> => {
    const status = { failure: { reason, message }, attempt: (claim.status?.attempt ?? 0) + 1, soldOut };
    return ctx.writeStatus(status, [{ type: 'Launched', status: false, reason, message }]);
  };

  try {
    const earlier = await cloud.find(claim.metadata.name, ctx.signal, 'launch');
    if (earlier) return await succeed(earlier);
    const revision = revisionOf(claim, world);
    if (!revision)
      throw new TemplateRejected(`The revision ${claim.spec.revision ?? 'of this claim'} does not exist.`);
    const request = launchRequest(claim, revision, current);
    const result = await cloud.launch(request, ctx.signal);
    const soldOut = result.soldOut.length > 0 ? result.soldOut.map(offeringKey) : undefined;
    return await (result.machine
      ? succeed(result.machine, { soldOut, tagsHash: tagsHashOf(request.template.tags) })
      : fail('SoldOut', `The cloud has no capacity for ${listed(soldOut ?? ['any offering'])}.`, soldOut));
  } catch (error) {
    if (error instanceof TemplateRejected) return fail('TemplateRejected', error.message);
    await ctx.writeStatus({}, [
      { type: 'Launched', status: false, reason: 'CloudError', message: messageOf(error) },
    ]);
    throw error;
  }
}
