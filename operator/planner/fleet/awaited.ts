// `rollout.after`: a pool stays on its last good revision until other pools have proved the template of its newest.
//
// Only stored verdicts count. So no pool changes its target in the middle of a pass, where it could be given the verdict
// that was reached for the one before.
import { cycleThrough } from '../../../crds/index.js';
import type { Cluster } from '../../snapshot/cluster.js';
import type { PoolRecord, Revision } from '../../snapshot/pool.js';
import { changesBetween } from '../../snapshot/revisions.js';
import { failureOf, isEvidence, isLeftByUndo, wasUndone } from './proof.js';

export interface Awaited {
  /** The first pool that has yet to prove it. */
  readonly pool: string;
  readonly message: string;
  /** No proof will come unless someone acts. */
  readonly isStuck: boolean;
}

/** A pool's own labels and taints are no part of its template. Images that are not known yet are taken to be the same. */
const differences = (a: Revision, b: Revision): string[] =>
  changesBetween(a, b).flatMap(({ field }) => (field.startsWith('pool.') ? [] : field));

type RevisionsOf = (pool: string) => readonly Revision[];

/**
 * What keeps the pool from its newest revision, if anything does, and which one it stays on. With no good one, that is the
 * newest which need not wait, or else its first. `revisionsOf` gives a pool's revisions, newest first.
 */
export function holdOf(
  cluster: Cluster,
  pool: PoolRecord,
  newest: Revision,
  lastGood: Revision | undefined,
  revisionsOf: RevisionsOf,
): { awaited: Awaited; staysOn?: Revision } | undefined {
  if (!pool.spec.rollout.after?.length || pool.deleting) return undefined;
  const awaited = awaitedFor(cluster, pool, newest, revisionsOf);
  if (!awaited) return undefined;
  const earlier = revisionsOf(pool.name).filter((it) => it !== newest && !it.verdict && !wasUndone(it, pool));
  const staysOn =
    lastGood ?? earlier.find((it) => !awaitedFor(cluster, pool, it, revisionsOf)) ?? earlier.at(-1);
  if (!staysOn) return isEvidence(newest, pool) ? undefined : { awaited };
  const hasRun = newest.verdict !== undefined && !wasUndone(newest, pool);
  return hasRun || differences(staysOn, newest).length === 0 ? undefined : { awaited, staysOn };
}

function awaitedFor(
  { pools }: Cluster,
  { name, spec }: PoolRecord,
  newest: Revision,
  revisionsOf: RevisionsOf,
): Awaited | undefined {
  const { after = [] } = spec.rollout;
  const obstacleIn = (other: PoolRecord | undefined, [latest]: readonly Revision[]): string | undefined => {
    const cycle = cycleThrough(name, (pool) => pools.get(pool)?.spec.rollout.after ?? []);
    if (cycle) return `rollout.after forms a cycle, ${cycle.join(' after ')}; remove one of those entries`;
    if (!other || other.deleting) return 'there is no such pool; correct rollout.after';
    if (!latest) return undefined;
    const differing = differences(latest, newest);
    if (differing.length > 0 && differing.every((field) => field.startsWith('images.')))
      return 'it keeps other images; set rollout.followImage there, or name a release in image.version';
    if (differing.length > 0) return `its own differs in ${differing.join(', ')}; commit the same there`;
    if (isLeftByUndo(latest, other)) return 'that was undone there; revert the commit';
    const failure = failureOf(other.spec, latest.verdict);
    return failure && failure.at >= other.retryAt
      ? `it failed there, as ${failure.message}; revert the commit, or retry that pool`
      : undefined;
  };

  const waits = after.flatMap((pool): Awaited[] => {
    const [other, revisions] = [pools.get(pool), revisionsOf(pool)];
    if (other && revisions.some((it) => isEvidence(it, other) && differences(it, newest).length === 0))
      return [];
    const obstacle = obstacleIn(other, revisions);
    const message = `it takes the new template only once the pool ${pool} has proved it${obstacle ? `, and ${obstacle}` : ''}`;
    return [{ pool, message, isStuck: obstacle !== undefined }];
  });
  return waits.find(({ isStuck }) => isStuck) ?? waits[0];
}
