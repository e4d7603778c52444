// What a GitSource's status remembers from one sync to the next. Pure.
import type { GitSource } from '../../crds/index.js';
import type { StatusOf } from '../../operator/sdk/index.js';
import { declarationsOf, skippedDigests, titleOf, type Content } from '../load/index.js';
import { locationOf, refText, targetOf, type Origin } from './follower.js';
import type { CheckedSource } from './followers.js';
import { declarationAt, storedEntries, type Entry } from './inventory.js';

export type Status = StatusOf<GitSource>;

/** Whether the status is from a release that recorded no files, and of this very place. `withFiles` migrates it. */
export const lacksFiles = ({ spec }: CheckedSource, status: Status): boolean =>
  status.lastAppliedRef === undefined && status.lastAppliedLocation === locationOf(spec.url, targetOf(spec));

/** The fields to carry into the next status. */
export function storedStatus({ metadata, spec, status }: CheckedSource, requestKey: string): Status {
  const { observedGeneration, conditions, ...stored } = status ?? {};
  if (stored.lastAppliedCommit !== undefined && stored.lastAppliedLocation === undefined) {
    // Such a release did not record the URL either. It is the present one only if the present spec was applied.
    const reason = conditions?.find(({ type }) => type === 'Ready')?.reason ?? '';
    const wasApplied =
      observedGeneration === metadata.generation && ['Synced', 'WaitingForDeletion'].includes(reason);
    stored.lastAppliedLocation =
      wasApplied || metadata.generation === 1 ? locationOf(spec.url, targetOf(spec)) : 'unknown';
  }
  return { ...stored, lastHandledSyncRequest: metadata.annotations?.[requestKey] };
}

/** The fields that say that `content` is applied. */
export function appliedStatus(
  { spec }: CheckedSource,
  { commit, path, kustomize, patches }: Origin,
  { skipped }: Content,
  inventory: readonly Entry[],
): Status {
  const location = locationOf(spec.url, { path, kustomize });
  const digests = skippedDigests(
    skipped,
    inventory.flatMap((entry) => declarationAt(location, entry) ?? []),
  );
  return {
    lastAppliedCommit: commit,
    lastAppliedPath: path,
    lastAppliedKustomize: kustomize || undefined,
    lastAppliedPatches: patches,
    lastAppliedLocation: location,
    lastAppliedRef: refText(spec),
    lastAppliedSkipped: digests.length > 0 ? digests : undefined,
    ...storedEntries(inventory),
  };
}

/** Fills in the files from the last applied commit. An entry that this lacks gets none, and is never pruned. */
export function withFiles(source: CheckedSource, status: Status, origin: Origin, content: Content): Status {
  const location = locationOf(source.spec.url, origin);
  const declared = new Map(declarationsOf(content.objects).map((it) => [titleOf(it), { ...it, location }]));
  const inventory = (status.inventory ?? []).map(
    ({ kind, name }) => declared.get(titleOf({ kind, name })) ?? { kind, name },
  );
  return { ...status, ...appliedStatus(source, origin, content, inventory) };
}
