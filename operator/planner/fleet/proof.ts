// What a revision's verdict says of each architecture.
import { labels, type Conclusion, type PoolSpec, type Verdict } from '../../../crds/index.js';
import type { PoolRecord, Revision } from '../../snapshot/pool.js';
import { meets } from '../../snapshot/selectors.js';
import { requirementsOf } from './node-labels.js';

interface Judged {
  readonly target?: Revision;
  /** The target's, without the failures that have been set aside. */
  readonly verdict?: Verdict;
}

/** Names the trial of the pool's target on an architecture. */
export const trialId = ({ target }: Judged, architecture: string): string =>
  `${target?.pool ?? ''}/${target?.name ?? target?.hash ?? ''}/${architecture}`;

/** Good means proved. Nothing means that it has yet to be. */
export function conclusionOn(
  pool: Judged,
  revision: Revision | undefined,
  architecture: string,
): Conclusion | undefined {
  const verdict = revision === pool.target ? pool.verdict : revision?.verdict;
  return verdict?.result === 'Good' && verdict.architectures ? verdict.architectures[architecture] : verdict;
}

export const hasFailedOn = (pool: Judged, revision: Revision | undefined, architecture: string): boolean =>
  conclusionOn(pool, revision, architecture)?.result === 'Failed';

/** The architectures of a Good verdict that have this result. */
export const architecturesWith = (verdict: Verdict | undefined, result: Conclusion['result']): string[] =>
  Object.entries(verdict?.result === 'Good' ? (verdict.architectures ?? {}) : {})
    .flatMap(([architecture, conclusion]) => (conclusion.result === result ? architecture : []))
    .sort();

export function allowsArchitecture(spec: PoolSpec, architecture: string): boolean {
  const keys: readonly string[] = /^(amd|arm)64$/.test(architecture)
    ? [labels.arch, 'beta.kubernetes.io/arch']
    : [labels.imageVariant];
  return requirementsOf(spec).every((it) => !keys.includes(it.key) || meets(it, architecture));
}

/** Why the roll is halted: the target has failed, or has on an architecture that the pool still allows. */
export function failureOf(spec: PoolSpec, verdict: Verdict | undefined): Conclusion | undefined {
  if (verdict?.result === 'Failed') return verdict;
  const architecture = architecturesWith(verdict, 'Failed').find((it) => allowsArchitecture(spec, it));
  return architecture === undefined ? undefined : verdict!.architectures![architecture];
}

/** Whether the revision is proved on any architecture. */
export const isProved = ({ verdict }: Revision): boolean =>
  verdict?.result === 'Good' && (!verdict.architectures || architecturesWith(verdict, 'Good').length > 0);

/** Whether the pool's latest undo left this revision, and it has not been committed again. */
export function isLeftByUndo(
  { name, hash, storedHash, activatedAt }: Revision,
  { undo }: PoolRecord,
): boolean {
  return (
    undo !== undefined && [hash, storedHash].includes(undo.from) && name !== undo.to && activatedAt <= undo.at
  );
}

/** Whether any undo left this revision. It is then nothing to fall back on, even if its canary passed. */
export const wasUndone = (revision: Revision, pool: PoolRecord): boolean =>
  revision.verdict?.undoneAt !== undefined || isLeftByUndo(revision, pool);

/** Whether others may rely on it: it is proved, has failed on no architecture, and no person has taken it back. */
export const isEvidence = (revision: Revision, pool: PoolRecord): boolean =>
  isProved(revision) &&
  architecturesWith(revision.verdict, 'Failed').length === 0 &&
  !wasUndone(revision, pool);

/** Only the target has trials. So an earlier revision that is proved on some architecture is used on no other. */
export function mayLaunchOn(pool: Judged, revision: Revision, architecture: string): boolean {
  const conclusion = conclusionOn(pool, revision, architecture);
  return conclusion ? conclusion.result === 'Good' : revision === pool.target || !isProved(revision);
}
