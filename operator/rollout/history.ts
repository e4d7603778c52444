import { annotations, byKey, type Verdict } from '../../crds/index.js';
import type { History } from '../report/history-text.js';
import type { TrialSummary } from '../report/trial-text.js';
import { changesBetween } from '../snapshot/revisions.js';
import type { Rollout } from './rollout.js';

/** Newest first. Each diff is against the revision that it took over from, while that one is kept. */
export function historyOf({ object, pool, stored }: Rollout): History {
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
      verdict: verdict && {
        result: verdict.result,
        reason: verdict.reason,
        message: verdict.message,
        at: new Date(verdict.at).toISOString(),
      },
      trials: [
        ...endedTrials(verdict),
        ...(isTarget && object.status?.revision === name ? (object.status.trials ?? []) : []),
      ],
      previous: previous?.name,
      changes: previous ? changesBetween(previous, revision) : [],
      ...(unknownFields && { unknownFields }),
      ...(verdictFault && { verdictFault }),
    };
  });
  const unreadable = pool.unreadableRevisions.map(({ name, number, fault }) => ({ name, number, fault }));
  return { pool: pool.name, revisions, ...(unreadable.length > 0 && { unreadable }) };
}

export function endedTrials(verdict: Verdict | undefined): TrialSummary[] {
  return Object.entries(verdict?.architectures ?? {})
    .sort(byKey)
    .flatMap(([architecture, { result, message, at, evidence }]) =>
      evidence
        ? {
            architecture,
            ...evidence,
            result,
            message,
            since: new Date(evidence.since).toISOString(),
            until: new Date(at).toISOString(),
          }
        : [],
    );
}
