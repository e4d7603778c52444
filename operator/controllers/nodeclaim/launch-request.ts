// What the cloud is asked for, for a NodeClaim. Pure.
import { digest, labels, taints, type TemplateSpec, withUnhashedOf } from '../../../crds/index.js';
import type { DeepReadonly } from '../../../crds/kubernetes.js';
import type { LaunchRequest } from '../../cloud/cloud.js';
import type { Revision } from '../../snapshot/pool.js';
import type { CachedNodeClaim } from '../shared/caches.js';

export function labelsOf({ spec }: CachedNodeClaim, revision: Revision | undefined): Record<string, string> {
  return {
    ...revision?.blueprint.labels,
    [labels.pool]: spec.pool,
    [labels.templateHash]: spec.templateHash,
  };
}

/** Built from the claim's own revision, so a later edit cannot change what its hash stands for. */
export function launchRequest(
  nodeClaim: CachedNodeClaim,
  revision: Revision,
  current: DeepReadonly<TemplateSpec> | undefined,
): LaunchRequest {
  const { blueprint, images } = revision;
  // The token digests this as JSON. Renaming or reordering a key changes the token of every launch in flight.
  const request = {
    claim: nodeClaim.metadata.name,
    offerings: nodeClaim.spec.offerings,
    template: blueprint.template,
    images,
    labels: labelsOf(nodeClaim, revision),
    taints: [
      ...blueprint.taints,
      ...blueprint.startupTaints,
      { key: taints.unregistered, effect: 'NoSchedule' as const },
    ],
  };
  const token = digest([nodeClaim.metadata.uid, nodeClaim.status?.attempt ?? 0, request], 48);
  // Some fields are not hashed, so the revision's copies may be out of date. A commit may change them between a lost
  // reply and the retry, so they stay out of the token.
  const template = withUnhashedOf(blueprint.template, current ?? blueprint.template);
  return { ...request, token, template, resources: Object.keys(nodeClaim.spec.requests ?? {}) };
}
