// A new node boots cordoned, and ends in one of two ways. The gate opens it once it has all that its pods need
// (`gate.ts`). Or it is abandoned, because it failed (`launch-failures.ts`) or is no longer wanted (this file).
import type { Fleet, FleetView } from '../fleet/index.js';
import type { ManagedNode } from '../fleet/nodes.js';
import { isHalted, type Pool } from '../fleet/pools.js';
import { hasFailedOn } from '../fleet/proof.js';
import { isUnproven, revisionOf } from '../fleet/roles.js';
import { isWatching } from '../pass/mode.js';
import type { Abandonment } from '../step.js';
import type { Gates } from './gate.js';
import type { LaunchFailure } from './launch-failures.js';

/** How long a missing pool may be on its way back from a backup. */
const restoreGraceMs = 900_000;

/** The booting nodes that will never serve: those that failed, and those that their pool no longer wants. */
export function nodesToAbandon(
  view: FleetView,
  gates: Gates,
  failures: ReadonlyMap<ManagedNode, LaunchFailure>,
): Map<ManagedNode, Abandonment> {
  const { fleet } = view;
  const abandoned = new Map<ManagedNode, Abandonment>();
  const abandon = (managed: ManagedNode, reason: string, message: string): void =>
    void abandoned.set(managed, { nodeClaim: managed.nodeClaim?.name ?? managed.name, reason, message });

  for (const [managed, { reason, message }] of failures) abandon(managed, reason, message);
  for (const managed of gates.keys()) {
    const pool = fleet.pools.get(managed.pool)!;
    if (abandoned.has(managed)) continue;
    // One that was launched after the deletion replaces a node that the pool has lost.
    if (
      pool.deleting &&
      pool.spec.deletionPolicy === 'Drain' &&
      managed.createdAt < (pool.deletedAt ?? Infinity)
    )
      abandon(managed, 'PoolRemoved', `the pool ${pool.name} is being deleted`);
    else if (isSuperseded(fleet, managed, pool))
      abandon(
        managed,
        'Superseded',
        `${managed.name} is built from a revision that the pool no longer wants`,
      );
  }
  for (const managed of fleet.nodes)
    if (isPoolless(view, managed)) abandon(managed, 'PoolRemoved', `the pool ${managed.pool} does not exist`);
  return abandoned;
}

/** A claim can be created just as its pool goes, and nothing would ever open its node. */
function isPoolless(
  { fleet, clock }: FleetView,
  { pool, phase, nodeClaim, createdAt }: ManagedNode,
): boolean {
  if (phase !== 'booting' || !nodeClaim || fleet.pools.has(pool) || !isWatching(fleet.mode)) return false;
  return (
    nodeClaim.status.failure !== undefined ||
    clock.reached(Math.max(createdAt, fleet.watchedSince) + restoreGraceMs)
  );
}

/** Its revision has failed, or it was launched for a roll that has since turned to another revision. */
function isSuperseded(fleet: Fleet, managed: ManagedNode, pool: Pool): boolean {
  if (pool.problem || pool.deleting || !pool.isRecorded) return false;
  const revision = revisionOf(managed, pool);
  if (revision && hasFailedOn(pool, revision, managed.architecture)) return true;
  const { reason, replaces = [] } = managed.nodeClaim?.spec ?? {};
  const wanted = isHalted(pool) ? pool.fallbacks : [pool.target];
  if (reason !== 'Drifted' || wanted.some((it) => it === revision)) return false;
  // Pods leave a failed node for whatever can be launched. Giving that up would only launch it again.
  const hasFailed = (old: ManagedNode | undefined): boolean => {
    const own = old && fleet.pools.get(old.pool);
    return own !== undefined && hasFailedOn(own, revisionOf(old!, own), old!.architecture);
  };
  if (pool.launchable.some((it) => it === revision) && replaces.some((name) => hasFailed(fleet.node(name))))
    return false;
  // A replacement of the serving revision is kept if it replaces an unproven node, a node of another pool, or one that
  // was asked for by name.
  const takesServing = (old: ManagedNode | undefined): boolean =>
    old !== undefined &&
    (old.pool !== pool.name || isUnproven(old, pool) || old.node?.isToBeReplaced === true);
  return revision !== pool.serving || !replaces.some((name) => takesServing(fleet.node(name)));
}
