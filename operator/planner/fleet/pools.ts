import { NodePool, type PoolSpec, type TemplateSpec, type Undo, type Verdict } from '../../../crds/index.js';
import type { Snapshot } from '../../snapshot/cluster.js';
import { byName } from '../../snapshot/metadata.js';
import {
  committedRevision,
  type PoolRecord,
  type Revision,
  type TemplateRecord,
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
  /** The revision to roll to. */
  readonly target?: Revision;
  /** False until the operator has recorded the committed spec; `target` is then the one before. */
  readonly isRecorded: boolean;
  readonly verdict?: Verdict;
  /** The newest good revision besides the target. */
  readonly lastGood?: Revision;
  /** The undo, while it is in force. */
  readonly undo?: Undo;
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

/** `verdicts` are those that this pass has reached, by pool. */
export function poolsOf(
  snapshot: Snapshot,
  verdicts: ReadonlyMap<string, Verdict> = new Map(),
): Map<string, Pool> {
  const { pools, revisions } = snapshot.cluster;
  const byPool = groupBy(revisions.values(), (revision) => revision.pool);
  const newestFirst = (a: Revision, b: Revision): number =>
    b.number - a.number || byName({ name: a.name ?? '' }, { name: b.name ?? '' });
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
  const undoneTo = undoTarget(record, committed, revisions);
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
    target,
    isRecorded: isRecorded || isPreview,
    verdict,
    lastGood,
    undo,
    serving,
    launchable: launchable.filter((revision) => revision !== undefined),
  };
}

/** An undo ends with the next change of hash, and stays ended if a later commit brings the hash back. */
function undoTarget(
  { undo }: PoolRecord,
  committed: Revision | undefined,
  revisions: readonly Revision[],
): Revision | undefined {
  if (!undo || undo.from !== committed?.hash) return undefined;
  if (revisions.some(({ hash, activatedAt }) => hash !== undo.from && activatedAt > undo.at))
    return undefined;
  return revisions.find(({ name }) => name === undo.to);
}

/** Someone turned away from it, whatever its canary said. */
function wasUndone({ name, hash, activatedAt }: Revision, { undo }: PoolRecord): boolean {
  return hash === undo?.from && name !== undo.to && activatedAt <= undo.at;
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
