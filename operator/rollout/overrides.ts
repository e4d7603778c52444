// What each override writes on a pool, or why it cannot. Pure.
import { annotations, latestConclusion, type Undo } from '../../crds/index.js';
import { quote } from '../../gitops/load/problem.js';
import { isHalted, periodOf, type Pool } from '../planner/index.js';
import type { Revision } from '../snapshot/pool.js';

export interface Override {
  /** Null removes one. */
  readonly annotations: Readonly<Record<string, string | null>>;
  readonly message: string;
}

export function pause({ name }: Pool): Override {
  return {
    annotations: { [annotations.paused]: 'true' },
    message: `The roll of ${name} is paused. Drains under way finish, and scale-up goes on. Go on with \`poolwright rollout resume ${name}\`.`,
  };
}

export function resume({ name, spec, pausedByHand }: Pool): Override {
  const done = `The roll of ${name} is ${pausedByHand ? 'no longer' : 'not'} paused by hand.`;
  return {
    annotations: { [annotations.paused]: null },
    message: spec.rollout.paused
      ? `${done} It stays paused by spec.rollout.paused; change that where the pool is defined.`
      : done,
  };
}

export function wake(pool: Pool, now: number): Override {
  const { name, spec } = pool;
  const sleeps = (spec.schedules ?? []).filter(({ sleep }) => sleep);
  if (sleeps.length === 0)
    throw new Error(`The pool ${name} has no schedule with sleep: true, so it is awake.`);
  const nextAfter = (wokenAt: number | undefined): number =>
    Math.min(...sleeps.map((schedule) => periodOf(schedule, { wokenAt }, now).start));
  const next = `It next sleeps at ${new Date(nextAfter(Math.max(now, pool.wokenAt ?? 0))).toISOString()}.`;
  return nextAfter(pool.wokenAt) > now
    ? { annotations: {}, message: `The pool ${name} is awake already. ${next}` }
    : {
        annotations: { [annotations.wokenAt]: new Date(now).toISOString() },
        message: `The pool ${name} wakes, and launches nodes for its pending pods. ${next}`,
      };
}

/** A time after every activation and verdict. An override applies only to earlier ones, and the user's clock may be behind the operator's. */
const after = ({ revisions }: Pool, now: number): number =>
  Math.max(
    now,
    ...revisions.map(
      ({ activatedAt, verdict }) => Math.max(activatedAt, verdict ? latestConclusion(verdict).at : 0) + 1,
    ),
  );

export function retry(pool: Pool, now: number): Override {
  const { name, target } = pool;
  return {
    annotations: { [annotations.retryAt]: new Date(after(pool, now)).toISOString() },
    message: isHalted(pool)
      ? `${name} tries ${target?.name ?? ''} again, from its canary.`
      : `The roll of ${name} is not halted. Its trial, its launch backoff and its progress deadline start afresh, and it no longer waits for pods that it has moved.`,
  };
}

/** `createdAt` holds when each of the pool's nodes was claimed, by the API server's clock, as ours may differ from it. */
export function restart(pool: Pool, createdAt: readonly number[]): Override {
  const { name, failure } = pool;
  if (pool.deleting)
    throw new Error(
      `NodePool ${name} is being deleted. To keep it, run \`poolwright restore pool/${name}\`.`,
    );
  if (pool.problem) throw new Error(`Cannot restart: ${pool.problem.message}`);
  if (failure)
    throw new Error(
      `The roll of ${name} is halted, as ${failure.message}. Revert the commit, or run \`poolwright rollout undo ${name}\`, and then restart it.`,
    );
  if (createdAt.length === 0)
    return { annotations: {}, message: `${name} has no nodes, so there is nothing to replace.` };
  const before = new Date(createdAt.reduce((a, b) => Math.max(a, b)) + 1).toISOString();
  const paused =
    pool.pausedByHand || pool.spec.rollout.paused ? ' Its roll is paused, so none is replaced yet.' : '';
  return {
    annotations: { [annotations.replaceBefore]: before },
    message: `The nodes of ${name} are replaced, within its budgets and windows.${paused} Follow that with \`poolwright rollout status ${name}\`.`,
  };
}

export interface UndoRequest {
  /** A revision's name or number. */
  readonly to?: string;
  readonly now?: boolean;
}

export function undo(pool: Pool, request: UndoRequest, now: number): Override {
  const { name, committed, revisions } = pool;
  if (pool.deleting) throw new Error(`NodePool ${name} is being deleted, so it has no roll to undo.`);
  if (pool.problem) throw new Error(`Cannot undo: ${pool.problem.message}`);
  if (!committed || !pool.isRecorded)
    throw new Error(
      `The operator has recorded no revision of the present spec of ${name}, so nothing rolls to it. \`poolwright rollout status ${name}\` says why.`,
    );

  const revision = chosen(pool, request.to);
  const to = revision.name ?? '';
  const label = `${to} (revision ${revision.number})`;
  if (revision === revisions[0]) {
    if (!pool.undo && !pool.isUndoUnreadable)
      throw new Error(`${label} is what ${name} has committed, and no undo is in force.`);
    return {
      annotations: { [annotations.undo]: null },
      message: `The undo is lifted, and ${name} follows its committed ${label}.`,
    };
  }
  const failure = revision.verdict?.result === 'Failed' ? `failed as ${revision.verdict.reason}` : undefined;
  if (failure && request.now)
    throw new Error(
      `${label} ${failure}. Choose another revision, or leave out --now to try it on a canary.`,
    );
  const retried = failure ? ` It ${failure}, and is tried again.` : '';
  const record: Undo = { from: committed.hash, to, at: after(pool, now), now: request.now ?? false };
  const haste = record.now ? ', skipping canary and windows' : '';
  const paused =
    pool.pausedByHand || pool.spec.rollout.paused ? ' Its roll is paused, so no node is replaced yet.' : '';
  const without = revision.unknownFields
    ? ` New nodes are built without ${revision.unknownFields.join(', ')}, which this release does not know.`
    : '';
  return {
    annotations: { [annotations.undo]: JSON.stringify(record) },
    message: `${name} returns to ${label}${haste}.${retried} That holds until a commit changes its hash, so revert the commit too.${paused}${without}`,
  };
}

function chosen(pool: Pool, to: string | undefined): Revision {
  const history = `\`poolwright rollout history ${pool.name}\` lists the revisions`;
  if (to === undefined) {
    if (pool.isUndoUnreadable)
      throw new Error(
        `The last undo of ${pool.name}, or its revision, cannot be read. Give --to; ${history}.`,
      );
    // Repeating an undo, perhaps with --now, must not swing back to what it undid. A pool that waits has not moved yet.
    const revision = (pool.undo ?? pool.awaited) && !isHalted(pool) ? pool.target : pool.lastGood;
    if (!revision) throw new Error(`${pool.name} has no earlier good revision. Give --to; ${history}.`);
    return revision;
  }
  const isMeant = ({ name, number }: Pick<Revision, 'name' | 'number'>): boolean =>
    name === to || String(number) === to;
  const unreadable = pool.unreadableRevisions.find(isMeant);
  if (unreadable)
    throw new Error(`${unreadable.name} cannot be read (${unreadable.fault}). Choose another; ${history}.`);
  const revision = pool.revisions.find(isMeant);
  if (!revision) throw new Error(`${pool.name} has no revision ${quote(to)}; ${history}.`);
  return revision;
}
