// Which revision a node is built from, and what that makes it in its pool's roll.
import { isOtherHashVersion } from '../../../crds/index.js';
import type { Revision } from '../../snapshot/pool.js';
import type { ManagedNode } from './nodes.js';
import { isHalted, skipsCanary, type Pool } from './pools.js';

/**
 * - `current`: built from the pool's target, which has passed or needs no trial.
 * - `canary`: built from the target while that is on trial.
 * - `failed`: built from a revision that failed, whether or not that is still the target.
 * - `outdated`: built from anything else.
 */
export type RevisionRole = 'current' | 'canary' | 'outdated' | 'failed';

interface NodesByPool {
  nodesOf(pool: Pool): readonly ManagedNode[];
}

export function revisionRole(fleet: NodesByPool, pool: Pool, managed: ManagedNode): RevisionRole {
  if (isOfTarget(managed, pool))
    return isHalted(pool) ? 'failed' : isOnTrial(fleet, pool) ? 'canary' : 'current';
  return revisionOf(managed, pool)?.verdict?.result === 'Failed' ? 'failed' : 'outdated';
}

/**
 * Whether the target must pass a canary before the roll goes on. A pool's first revision has no running pods to
 * protect, so it has no trial unless the pool `replaces` foreign nodes.
 */
export function isOnTrial(fleet: NodesByPool, pool: Pool): boolean {
  if (!pool.target || pool.verdict || skipsCanary(pool)) return false;
  return (
    pool.lastGood !== undefined ||
    pool.spec.replaces !== undefined ||
    fleet.nodesOf(pool).some((managed) => managed.openedAt !== undefined && !isOfTarget(managed, pool))
  );
}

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
