// From a claim to a machine, once, wherever the process is killed.
import {
  byKey,
  type ClaimStatus,
  digest,
  labels,
  offeringKey,
  taints,
  type TemplateSpec,
} from '../../../crds/index.js';
import { type LaunchRequest, type LaunchResult, TemplateRejected } from '../../cloud/cloud.js';
import { type ControllerRevision, messageOf } from '../../sdk/index.js';
import { readRevision, type Revision } from '../../snapshot/pool.js';
import { type CachedClaim, plain, type World } from '../world.js';
import { listed } from './departure.js';
import type { ClaimContext } from './status.js';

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
  const request = {
    claim: claim.metadata.name,
    offerings: claim.spec.offerings,
    template: blueprint.template,
    images,
    labels: labelsOf(claim, revision),
    taints: [
      ...blueprint.taints,
      ...blueprint.startupTaints,
      { key: taints.unregistered, effect: 'NoSchedule' as const },
    ],
  };
  const token = digest([claim.metadata.uid, claim.status?.attempt ?? 0, request], 48);
  // These two are not hashed, so the revision's copies may be out of date. A commit may change them between a lost
  // reply and the retry, so they stay out of the token.
  const { tags, planning } = current ?? blueprint.template;
  return { ...request, token, template: { ...blueprint.template, tags, planning } };
}

/** Returns the claim with either a machine or a failure in its status. Any other trouble is thrown, for a retry. */
export async function launch(
  claim: CachedClaim,
  current: TemplateSpec | undefined,
  ctx: ClaimContext,
  world: World,
): Promise<CachedClaim> {
  const record = (status: ClaimStatus, reason: string, message: string): Promise<CachedClaim> =>
    ctx.writeStatus(status, [{ type: 'Launched', status: reason === 'Launched', reason, message }]);
  const fail = (reason: string, message: string, soldOut?: string[]): Promise<CachedClaim> =>
    record(
      { failure: { reason, message }, attempt: (claim.status?.attempt ?? 0) + 1, soldOut },
      reason,
      message,
    );

  // Only the cloud's errors are caught: a status write whose answer is lost has still recorded the machine.
  let answer: Answer;
  try {
    answer = await ask(claim, current, ctx, world);
  } catch (error) {
    if (error instanceof TemplateRejected) return fail('TemplateRejected', error.message);
    await record({}, 'CloudError', messageOf(error));
    throw error;
  }
  const { machine, tagsHash } = answer;
  const soldOut = answer.soldOut.length > 0 ? answer.soldOut.map(offeringKey) : undefined;
  if (!machine)
    return fail('SoldOut', `The cloud has no capacity for ${listed(soldOut ?? ['any offering'])}.`, soldOut);
  const { providerID, offering } = machine;
  const { instanceType, zone, capacityType, price } = offering;
  const status = { providerID, instanceType, zone, capacityType, price, soldOut, tagsHash };
  return record(status, 'Launched', offeringKey(offering));
}

/** With no `tagsHash` for the machine of an earlier try, which is then tagged again. */
type Answer = LaunchResult & { readonly tagsHash?: string };

async function ask(
  claim: CachedClaim,
  current: TemplateSpec | undefined,
  { signal, clock }: ClaimContext,
  world: World,
): Promise<Answer> {
  const earlier = await world.cloud.find(claim.metadata.name, signal, 'launch');
  if (earlier) return { machine: earlier, soldOut: [] };
  const revision = revisionOf(claim, world);
  if (!revision)
    throw new TemplateRejected(
      `The revision ${claim.spec.revision ?? 'of this claim'} does not exist, or cannot be read.`,
    );
  const request = launchRequest(claim, revision, current);
  const began = clock.now();
  const result = await world.cloud.launch(request, signal);
  const isNew = result.machine !== undefined && result.machine.launchedAt >= began;
  return isNew ? { ...result, tagsHash: tagsHashOf(request.template.tags) } : result;
}
