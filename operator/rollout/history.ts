import { annotations, blueprintChanges, type FieldChange } from '../../crds/index.js';
import type { History } from '../report/history-text.js';
import type { Revision } from '../snapshot/pool.js';
import type { Rollout } from './rollout.js';

/** Newest first. Each diff is against the revision that it took over from, while that one is kept. */
export function historyOf({ pool, stored }: Rollout): History {
  const previousOf = new Map(
    stored.map(({ metadata }) => [metadata.name, metadata.annotations?.[annotations.previousRevision]]),
  );
  const revisions = pool.revisions.map((revision) => {
    const {
      name = '',
      number,
      storedHash,
      commit,
      activatedAt,
      images,
      unknownFields,
      verdictFault,
    } = revision;
    const previous = pool.revisions.find((it) => it.name === previousOf.get(name));
    const isTarget = revision === pool.target;
    const verdict = isTarget ? pool.verdict : revision.verdict;
    return {
      name,
      number,
      templateHash: storedHash,
      commit,
      images,
      activatedAt: new Date(activatedAt).toISOString(),
      target: isTarget,
      serving: revision === pool.serving,
      verdict: verdict && { ...verdict, at: new Date(verdict.at).toISOString() },
      previous: previous?.name,
      changes: previous ? changesBetween(previous, revision) : [],
      ...(unknownFields && { unknownFields }),
      ...(verdictFault && { verdictFault }),
    };
  });
  const unreadable = pool.unreadableRevisions.map(({ name, number, fault }) => ({ name, number, fault }));
  return { pool: pool.name, revisions, ...(unreadable.length > 0 && { unreadable }) };
}

function changesBetween(before: Revision, after: Revision): FieldChange[] {
  const images = Object.keys({ ...before.images, ...after.images })
    .map((arch) => ({ field: `images.${arch}`, before: before.images[arch], after: after.images[arch] }))
    .filter((change) => change.before !== change.after);
  return [...blueprintChanges(before.blueprint, after.blueprint), ...images];
}
