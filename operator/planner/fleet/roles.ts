// Which revision a node is built from, and what that makes it in its pool's roll.
import { isOtherHashVersion } from '../../../crds/index.js';
import type { Revision } from '../../snapshot/pool.js';
import type { ManagedNode } from './nodes.js';
import { skipsCanary, type Pool } from './pools.js';
import { architecturesWith, conclusionOn, hasFailedOn } from './proof.js';

/**
 * - `current`: built from the pool's target, which has passed or needs no trial.
 * - `canary`: built from the target while that is on trial.
 * - `failed`: built from a revision that failed on its architecture, whether or not that is still the target.
 * - `outdated`: built from anything else.
 */
export type RevisionRole = 'current' | 'canary' | 'outdated' | 'failed';

interface NodesByPool {
  nodesOf(pool: Pool): readonly ManagedNode[];
}

export function revisionRole(fleet: NodesByPool, pool: Pool, managed: ManagedNode): RevisionRole {
  const revision = revisionOf(managed, pool);
  if (revision && hasFailedOn(pool, revision, managed.architecture)) return 'failed';
  if (!isOfTarget(managed, pool)) return 'outdated';
  return isOnTrial(fleet, pool) ? 'canary' : 'current';
}

/**
 * Whether the target gets no verdict but by a canary. A pool's first revision has no running pods to protect, and is
 * Good once a node opens, unless it is to take pods from other nodes.
 */
export function isOnTrial(fleet: NodesByPool, pool: Pool): boolean {
  if (!pool.target || pool.verdict || skipsCanary(pool)) return false;
  return hasPredecessor(fleet, pool) || fleet.nodesOf(pool).some(isForRunningPods);
}

/** Whether the booting node is a canary, whose failure to open fails the target on its architecture. */
export function isTriedByOpening(fleet: NodesByPool, pool: Pool, managed: ManagedNode): boolean {
  if (!isOfTarget(managed, pool)) return false;
  // A canary that still boots when its target fails is part of that failure.
  if (revisionRole(fleet, pool, managed) !== 'current') return true;
  if (skipsCanary(pool) || conclusionOn(pool, pool.target, managed.architecture)) return false;
  const hasOpened = (it: ManagedNode): boolean =>
    it.openedAt !== undefined && it.architecture === managed.architecture && isOfTarget(it, pool);
  return (
    (isForRunningPods(managed) || architecturesWith(pool.verdict, 'Good').length > 0) &&
    !fleet.nodesOf(pool).some(hasOpened)
  );
}

/** Whether the target takes over from an earlier revision of its pool, or from foreign nodes. */
export const hasPredecessor = (fleet: NodesByPool, pool: Pool): boolean =>
  pool.lastGood !== undefined ||
  pool.spec.replaces !== undefined ||
  fleet.nodesOf(pool).some((managed) => managed.openedAt !== undefined && !isOfTarget(managed, pool));

/** It was launched to take the pods of another node. */
export const isForRunningPods = ({ nodeClaim }: ManagedNode): boolean =>
  Boolean(nodeClaim?.spec.replaces?.length);

export const isOfTarget = (managed: ManagedNode, pool: Pool): boolean =>
  pool.target !== undefined && isBuiltFrom(managed, pool.target, pool);

/** The recorded revision that the node was built from. */
export function revisionOf(managed: ManagedNode, pool: Pool): Revision | undefined {
  if (isOfTarget(managed, pool)) return pool.target;
  return (
    pool.revisions.find(({ name }) => name === managed.revision) ??
    pool.revisions.find(({ storedHash }) => storedHash === managed.hash)
  );
}

/** Its revision has not passed, in a pool where another has. That includes a canary that a later commit overtook. */
export function isUnproven(managed: ManagedNode, pool: Pool): boolean {
  const revision = pool.lastGood && revisionOf(managed, pool);
  return revision !== undefined && revision.verdict?.result !== 'Good';
}

/** A later commit took its revision's place before any verdict, so nothing will judge it. */
export function isOvertaken(managed: ManagedNode, pool: Pool): boolean {
  const revision = revisionOf(managed, pool);
  return revision !== undefined && revision !== pool.target && !revision.verdict && !skipsCanary(pool);
}

/** The revision's name decides where both sides have one, since revisions that differ only in their image share a hash. */
function isBuiltFrom(managed: ManagedNode, revision: Revision, pool: Pool): boolean {
  // With another hash, it was launched by a release that did not know all of the revision's fields.
  if (managed.revision !== undefined && managed.revision === revision.name)
    return ['', revision.hash, revision.storedHash].includes(managed.hash);
  const own =
    managed.revision === undefined ? undefined : pool.revisions.find(({ name }) => name === managed.revision);
  if (own && revision.name !== undefined) return false;
  if (managed.hash === revision.hash || managed.hash === revision.storedHash) return true;
  // A hash of another version is compared through its recorded spec. Without one, an upgrade must roll nothing.
  const recorded = own ?? pool.revisions.find(({ storedHash }) => storedHash === managed.hash);
  return recorded ? recorded.hash === revision.hash : isOtherHashVersion(managed.hash);
}
