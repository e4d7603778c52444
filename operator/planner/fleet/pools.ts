import {
  NodePool,
  type Conclusion,
  type PoolSpec,
  type TemplateSpec,
  type Undo,
  type Verdict,
} from '../../../crds/index.js';
import { zoneSelectorOf } from '../../cloud/planning/index.js';
import type { Cluster } from '../../snapshot/cluster.js';
import { byName } from '../../snapshot/metadata.js';
import {
  committedRevision,
  type PoolRecord,
  type Revision,
  type Supply,
  type TemplateRecord,
  type UnreadableRevision,
} from '../../snapshot/pool.js';
import { newestFirst } from '../../snapshot/revisions.js';
import { groupBy } from '../../snapshot/collections.js';
import { isWatching, type Mode } from '../pass/mode.js';
import { holdOf, type Awaited } from './awaited.js';
import { architecturesWith, failureOf, wasUndone } from './proof.js';
import type { Scheduled } from './schedules.js';

/**
 * A pool with its template, its revisions and its overrides resolved. It has up to four revisions in play:
 *
 * - `committed` is what its spec describes now.
 * - `target` is what it rolls to: `committed` once that is recorded, or the revision that an undo names. While it
 *   waits for another pool, that is its last good revision.
 * - `lastGood` is what it falls back on while the target is unproven or has failed.
 * - `serving` is the one of those two that new nodes for pending pods are built from.
 */
export interface Pool extends PoolRecord {
  readonly planning: TemplateSpec['planning'];
  readonly templateGeneration?: number;
  /** The zones that the cloud found for the template, and the selector that they hold for. */
  readonly reach?: { readonly selector: string; readonly zones: readonly string[] };
  readonly supply: Supply;
  /** These two are set in a Fleet's pools, whose `spec` has what their schedules give at that time. */
  readonly sleep?: Scheduled['sleep'];
  readonly changesAt?: number;
  /** Why the committed spec cannot be used. Meanwhile no node is rolled, repaired, expired or consolidated. */
  readonly problem?: { readonly reason: string; readonly message: string; readonly isFatal: boolean };
  readonly committed?: Revision;
  /** Newest first. */
  readonly revisions: readonly Revision[];
  /** Newest first. */
  readonly unreadableRevisions: readonly UnreadableRevision[];
  readonly target?: Revision;
  /** False until the operator has recorded the committed spec; `target` is then the one before. */
  readonly isRecorded: boolean;
  /** The target's, unless a retry, an undo or a revert has set a failure aside. */
  readonly verdict?: Verdict;
  /** What halts the roll. */
  readonly failure?: Conclusion;
  /** The newest good revision besides the target. */
  readonly lastGood?: Revision;
  /** Set while `rollout.after` keeps it from its newest revision. */
  readonly awaited?: Awaited;
  /** Set for a pool with no earlier revision to stay on. It serves pending pods, and takes no running ones meanwhile. */
  readonly awaitedForMoves?: Awaited;
  /** The undo, while it is in force. */
  readonly undo?: Undo;
  /** An undo may be in force, but it or its revision cannot be read. The roll is held, as it might redo what was undone. */
  readonly isUndoUnreadable: boolean;
  readonly serving?: Revision;
  /** `serving`, then the last good revision if the target has failed on an architecture that this one is proved on. */
  readonly fallbacks: readonly Revision[];
  /** `fallbacks`, then the target unless it has failed or the pool is being deleted. */
  readonly launchable: readonly Revision[];
}

export const poolRevisionId = (revision: Revision): string =>
  `${revision.pool}/${revision.name ?? revision.hash}`;

/** The zones that the revision can launch in. Nothing means any zone, which is assumed where they are not known. */
export const zonesOf = ({ reach }: Pool, { blueprint }: Revision): readonly string[] | undefined =>
  reach?.selector === zoneSelectorOf(blueprint.template) ? reach.zones : undefined;

export const skipsCanary = (pool: Pick<Pool, 'spec' | 'undo'>): boolean =>
  pool.spec.rollout.canary === 0 || pool.undo?.now === true;

export const isHalted = (pool: Pool): boolean => pool.failure !== undefined;

/** When a new revision, a retry or an undo last gave the pool a fresh start. */
export const restartedAt = (pool: Pool): number =>
  Math.max(pool.target?.activatedAt ?? 0, pool.retryAt, pool.undo?.at ?? 0);

/** A pool that is known only from its nodes' label. */
export function unknownPool(name: string): PoolRecord {
  return { name, generation: 0, spec: defaultSpec, deleting: true, pausedByHand: false, retryAt: 0 };
}

const defaultSpec: PoolSpec = NodePool.spec.parse({ templateRef: { name: 'unknown' } });

const committedOf = ({ templates }: Cluster, record: PoolRecord): Revision | undefined => {
  const spec = templates.get(record.spec.templateRef.name)?.spec;
  return spec && !record.invalid ? committedRevision(record, spec) : undefined;
};

/** The recorded revisions of all pools. An observer adds what an operator would have recorded. */
function revisionsOf(cluster: Cluster, mode: Mode): Revision[] {
  const recorded = [...cluster.revisions.values()];
  if (mode !== 'observe') return recorded;
  const all = new Set(recorded);
  const byPool = groupBy(recorded, ({ pool }) => pool);
  for (const record of cluster.pools.values()) {
    const committed = committedOf(cluster, record);
    const known = newestFirst(byPool.get(record.name) ?? []);
    if (!committed || known[0]?.hash === committed.hash) continue;
    const newest = known.find(({ hash }) => hash === committed.hash) ?? committed;
    all.delete(newest);
    all.add({ ...newest, number: Infinity });
  }
  return [...all];
}

/** `verdicts` are those that this pass has reached, by pool. */
export function poolsOf(
  cluster: Cluster,
  mode: Mode,
  verdicts: ReadonlyMap<string, Verdict> = new Map(),
): Map<string, Pool> {
  const byPool = groupBy(revisionsOf(cluster, mode), ({ pool }) => pool);
  const ofPool = (pool: string): Revision[] => newestFirst(byPool.get(pool) ?? []);
  return new Map(
    [...cluster.pools.values()]
      .sort(byName)
      .map((record) => [record.name, resolve(cluster, mode, record, ofPool, verdicts.get(record.name))]),
  );
}

function resolve(
  cluster: Cluster,
  mode: Mode,
  record: PoolRecord,
  ofPool: (pool: string) => readonly Revision[],
  reached: Verdict | undefined,
): Pool {
  const revisions = ofPool(record.name);
  const template = cluster.templates.get(record.spec.templateRef.name);
  const committed = committedOf(cluster, record);
  const unreadableRevisions = newestFirst(
    [...cluster.unreadableRevisions.values()].filter(({ pool }) => pool === record.name),
  );

  const wantedUndo = undoInForce(record, committed, revisions);
  const undoneTo = wantedUndo && revisions.find(({ name }) => name === wantedUndo.to);
  const undo = undoneTo && record.undo;
  const newest =
    !isWatching(mode) && committed
      ? (revisions.find(({ hash }) => hash === committed.hash) ?? committed)
      : revisions[0];
  const hold =
    undoneTo || !newest
      ? undefined
      : holdOf(cluster, record, newest, lastGoodOf(record, revisions, newest), ofPool);
  const target = undoneTo ?? hold?.staysOn ?? newest;
  const waits = hold?.staysOn ? { awaited: hold.awaited } : { awaitedForMoves: hold?.awaited };
  const roll = { ...record, revisions, target, undo, ...waits };
  const verdict = reached ?? storedVerdict(roll);
  const lastGood = lastGoodOf(record, revisions, target);

  return {
    ...roll,
    ...launchRevisions(cluster, { ...roll, verdict, lastGood }),
    planning: (template?.spec ?? target?.blueprint.template)?.planning ?? { volumeLimits: {}, resources: {} },
    templateGeneration: template?.generation,
    reach: template?.zones && { selector: zoneSelectorOf(template.spec), zones: template.zones },
    supply: template ?? {},
    problem: problemOf(record, template),
    committed,
    unreadableRevisions,
    isRecorded: !isWatching(mode) || (committed !== undefined && revisions[0]?.hash === committed.hash),
    verdict,
    failure: failureOf(record.spec, verdict),
    lastGood,
    isUndoUnreadable:
      record.undoFault !== undefined || unreadableRevisions.some(({ name }) => name === wantedUndo?.to),
  };
}

/** A failure no longer counts once someone has retried it, undone to it, or committed its spec again. A pass ends with an undo. */
function storedVerdict({
  target,
  undo,
  retryAt,
  revisions,
  awaited,
}: Pick<Pool, 'target' | 'undo' | 'retryAt' | 'revisions' | 'awaited'>): Verdict | undefined {
  const stored = target?.verdict;
  const isSetAside = ({ result, at }: Conclusion): boolean =>
    result === 'Failed' && (at < retryAt || (undo ? at < undo.at : !awaited && target !== revisions[0]));
  if (!stored || isSetAside(stored) || stored.undoneAt !== undefined) return undefined;
  if (stored.result === 'Failed' || !stored.architectures) return stored;
  // A Good verdict is kept when its revision is committed again, and so are the failures within it.
  const standing = Object.entries(stored.architectures).filter(
    ([, it]) => !isSetAside(it) && (it.result === 'Good' || it.at >= target.activatedAt),
  );
  return { ...stored, architectures: Object.fromEntries(standing) };
}

const lastGoodOf = (
  record: PoolRecord,
  revisions: readonly Revision[],
  target: Revision | undefined,
): Revision | undefined =>
  revisions.find(
    (revision) => revision !== target && revision.verdict?.result === 'Good' && !wasUndone(revision, record),
  );

function launchRevisions(
  { memory }: Cluster,
  pool: Pick<Pool, 'spec' | 'deleting' | 'invalid' | 'target' | 'lastGood' | 'undo' | 'verdict'>,
): Pick<Pool, 'serving' | 'fallbacks' | 'launchable'> {
  const { target, lastGood, verdict } = pool;
  const isTrusted = verdict ? verdict.result === 'Good' : skipsCanary(pool);
  // A good revision can stop working, as when its image is deleted. The target may then be the cure.
  const isLastGoodFailing = `revision/${lastGood?.name ?? ''}` in memory.backoff;
  const serving = isTrusted || (!verdict && (!lastGood || isLastGoodFailing)) ? target : lastGood;
  const isLastGoodNeeded = architecturesWith(verdict, 'Failed').some((architecture) =>
    architecturesWith(lastGood?.verdict, 'Good').includes(architecture),
  );
  const mayLaunch = !pool.invalid && !(pool.deleting && pool.spec.deletionPolicy === 'Orphan');
  const listed = (...some: (Revision | false | undefined)[]): Revision[] =>
    mayLaunch ? [...new Set(some)].flatMap((revision) => revision || []) : [];
  const fallbacks = listed(serving, isLastGoodNeeded && lastGood);
  const launchable = listed(...fallbacks, !pool.deleting && verdict?.result !== 'Failed' && target);
  return { serving, fallbacks, launchable };
}

/** An undo ends with the next change of hash, and stays ended if a later commit brings the hash back. */
function undoInForce(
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

function problemOf(record: PoolRecord, template: TemplateRecord | undefined): Pool['problem'] {
  const { name } = record.spec.templateRef;
  const fatal = (reason: string, message: string): Pool['problem'] => ({ reason, message, isFatal: true });
  if (record.invalid) return fatal('InvalidSpec', `NodePool ${record.name} is invalid: ${record.invalid}`);
  if (template?.invalid)
    return fatal('InvalidTemplate', `NodeTemplate ${name} is invalid: ${template.invalid}`);
  if (template && record.invalidDisruption)
    return fatal(
      'InvalidSpec',
      `NodePool ${record.name} is invalid: ${record.invalidDisruption}. It launches nodes, and disrupts none until that is corrected`,
    );
  if (template || record.deleting) return undefined;
  return {
    reason: 'TemplateMissing',
    message: `NodePool ${record.name} refers to NodeTemplate ${name}, which does not exist; add it or correct the reference`,
    isFatal: false,
  };
}

export function overridesOf(pool: Pool, { freeze }: Cluster): string[] {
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
