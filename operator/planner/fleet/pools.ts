import { NodePool, type PoolSpec, type TemplateSpec, type Undo, type Verdict } from '../../../crds/index.js';
import type { Snapshot } from '../../snapshot/cluster.js';
import { byName } from '../../snapshot/metadata.js';
import {
  committedRevision,
  type PoolRecord,
  type Revision,
  type TemplateRecord,
  type UnreadableRevision,
} from '../../snapshot/pool.js';
import { groupBy } from '../memo.js';

/** A pool with its template, its revisions and its overrides resolved. */
export interface Pool extends PoolRecord {
  readonly planning: TemplateSpec['planning'];
  readonly templateGeneration?: number;
  /** The zones that the template's subnet selectors reach. */
  readonly reach?: { readonly selectors: string; readonly zones: readonly string[] };
  /** Why the committed spec cannot be used. No node is disrupted meanwhile. */
  readonly problem?: { readonly reason: string; readonly message: string; readonly isFatal: boolean };
  /** What the spec describes. */
  readonly committed?: Revision;
  /** Newest first. */
  readonly revisions: readonly Revision[];
  /** Newest first. */
  readonly unreadableRevisions: readonly UnreadableRevision[];
  /** The revision to roll to. */
  readonly target?: Revision;
  /** False until the operator has recorded the committed spec; `target` is then the one before. */
  readonly isRecorded: boolean;
  readonly verdict?: Verdict;
  /** The newest good revision besides the target. */
  readonly lastGood?: Revision;
  /** The undo, while it is in force. */
  readonly undo?: Undo;
  /** An undo may be in force, but it or its revision cannot be read. The roll is held, as it might redo what was undone. */
  readonly isUndoUnreadable: boolean;
  /** What scale-up uses. */
  readonly serving?: Revision;
  /** `serving`, then the target if that differs and has not failed. */
  readonly launchable: readonly Revision[];
}

export const recipeId = (revision: Revision): string => `${revision.pool}/${revision.name ?? revision.hash}`;

export const subnetSelectors = (template: TemplateSpec | undefined): string =>
  JSON.stringify(
    template?.aws?.subnets.map(({ id, tags }) => [id, Object.entries(tags).sort()]).sort() ?? [],
  );

/** Nothing where any zone will do, or where the revision selects other subnets than its template does today. */
export const zonesOf = ({ reach }: Pool, { blueprint }: Revision): readonly string[] | undefined =>
  reach?.selectors === subnetSelectors(blueprint.template) ? reach.zones : undefined;

export const skipsCanary = (pool: Pool): boolean => pool.spec.rollout.canary === 0 || pool.undo?.now === true;

export const isHalted = (pool: Pool): boolean => pool.verdict?.result === 'Failed';

/** When a new revision, a retry or an undo last gave the pool a fresh start. */
export const restartedAt = (pool: Pool): number =>
  Math.max(pool.target?.activatedAt ?? 0, pool.retryAt, pool.undo?.at ?? 0);

/** A pool that is known only from its nodes' label. */
export function unknownPool(name: string): PoolRecord {
  return { name, generation: 0, spec: defaultSpec, deleting: true, pausedByHand: false, retryAt: 0 };
}

const defaultSpec: PoolSpec = NodePool.spec.parse({ templateRef: { name: 'unknown' } });

const newestFirst = (a: Pick<Revision, 'name' | 'number'>, b: Pick<Revision, 'name' | 'number'>): number =>
  b.number - a.number || byName({ name: a.name ?? '' }, { name: b.name ?? '' });

/** `verdicts` are those that this pass has reached, by pool. */
export function poolsOf(
  snapshot: Snapshot,
  verdicts: ReadonlyMap<string, Verdict> = new Map(),
): Map<string, Pool> {
  const { pools, revisions } = snapshot.cluster;
  const byPool = groupBy(revisions.values(), (revision) => revision.pool);
  return new Map(
    [...pools.values()]
      .sort(byName)
      .map((record) => [
        record.name,
        resolve(
          snapshot,
          record,
          (byPool.get(record.name) ?? []).sort(newestFirst),
          verdicts.get(record.name),
        ),
      ]),
  );
}

function resolve(
  snapshot: Snapshot,
  record: PoolRecord,
  revisions: Revision[],
  reached: Verdict | undefined,
): Pool {
  const template = snapshot.cluster.templates.get(record.spec.templateRef.name);
  const committed = template?.spec && !record.invalid ? committedRevision(record, template.spec) : undefined;
  const isRecorded = committed !== undefined && revisions[0]?.hash === committed.hash;
  const isPreview = snapshot.watchedSince === undefined;
  const unreadableRevisions = [...snapshot.cluster.unreadableRevisions.values()]
    .filter(({ pool }) => pool === record.name)
    .sort(newestFirst);
  const standing = standingUndo(record, committed, revisions);
  const undoneTo = standing && revisions.find(({ name }) => name === standing.to);
  const target =
    undoneTo ??
    (isPreview && committed
      ? (revisions.find(({ hash }) => hash === committed.hash) ?? committed)
      : revisions[0]);
  const undo = undoneTo && record.undo;

  const stored = target?.verdict;
  const isForgiven =
    stored?.result === 'Failed' &&
    (stored.at < record.retryAt || (undo ? stored.at < undo.at : target !== revisions[0]));
  const verdict = reached ?? (isForgiven ? undefined : stored);
  const lastGood = revisions.find(
    (revision) => revision !== target && revision.verdict?.result === 'Good' && !wasUndone(revision, record),
  );
  const isTrusted = verdict
    ? verdict.result === 'Good'
    : record.spec.rollout.canary === 0 || undo?.now === true;
  // A good revision can stop working, as when its image is deleted. The target may then be the cure.
  const isLastGoodFailing = `revision/${lastGood?.name ?? ''}` in snapshot.cluster.memory.backoff;
  const serving = isTrusted || (!verdict && (!lastGood || isLastGoodFailing)) ? target : lastGood;
  const launchable =
    record.deleting || record.invalid
      ? []
      : [...new Set([serving, verdict?.result === 'Failed' ? undefined : target])];

  return {
    ...record,
    planning: (template?.spec ?? target?.blueprint.template)?.planning ?? { volumeLimits: {}, resources: {} },
    templateGeneration: template?.generation,
    reach: template?.zones && { selectors: subnetSelectors(template.spec), zones: template.zones },
    problem: problemOf(record, template),
    committed,
    revisions,
    unreadableRevisions,
    target,
    isRecorded: isRecorded || isPreview,
    verdict,
    lastGood,
    undo,
    isUndoUnreadable:
      record.undoFault !== undefined || unreadableRevisions.some(({ name }) => name === standing?.to),
    serving,
    launchable: launchable.filter((revision) => revision !== undefined),
  };
}

/** An undo ends with the next change of hash, and stays ended if a later commit brings the hash back. */
function standingUndo(
  { undo }: PoolRecord,
  committed: Revision | undefined,
  revisions: readonly Revision[],
): Undo | undefined {
  if (!undo) return undefined;
  // Another release may have written it, which hashes the same spec differently.
  const from = revisions.find(({ storedHash }) => storedHash === undo.from)?.hash ?? undo.from;
  if (from !== committed?.hash) return undefined;
  return revisions.some(({ hash, activatedAt }) => hash !== from && activatedAt > undo.at) ? undefined : undo;
}

/** Someone turned away from it, whatever its canary said. */
function wasUndone({ name, hash, storedHash, activatedAt }: Revision, { undo }: PoolRecord): boolean {
  return (
    undo !== undefined && [hash, storedHash].includes(undo.from) && name !== undo.to && activatedAt <= undo.at
  );
}

function problemOf(record: PoolRecord, template: TemplateRecord | undefined): Pool['problem'] {
  const { name } = record.spec.templateRef;
  const fatal = (reason: string, message: string): Pool['problem'] => ({ reason, message, isFatal: true });
  if (record.invalid) return fatal('InvalidSpec', `NodePool ${record.name} is invalid: ${record.invalid}`);
  if (template?.invalid)
    return fatal('InvalidTemplate', `NodeTemplate ${name} is invalid: ${template.invalid}`);
  if (template || record.deleting) return undefined;
  return {
    reason: 'TemplateMissing',
    message: `NodePool ${record.name} refers to NodeTemplate ${name}, which does not exist; add it or correct the reference`,
    isFatal: false,
  };
}

export function overridesOf(pool: Pool, snapshot: Snapshot): string[] {
  const { freeze } = snapshot.cluster;
  return [
    ...(freeze ? [`all voluntary disruption is frozen${freeze.reason ? `: ${freeze.reason}` : ''}`] : []),
    ...(pool.pausedByHand ? ['the roll is paused by hand'] : []),
    ...(pool.undo
      ? [
          `undone to ${pool.undo.to}${pool.undo.now ? ', skipping canary and windows,' : ''} until the next change of hash`,
        ]
      : []),
  ];
}
