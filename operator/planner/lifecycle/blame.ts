// A machine that does not open is held against its offering. Its revision is blamed only once the fault has followed
// it to another type and another zone, since a broken subnet or a type that the image cannot boot is no bad commit.
import { sum } from '../../snapshot/collections.js';
import type { FleetView } from '../fleet/index.js';
import { variantOf, typeNamed, type ManagedNode } from '../fleet/nodes.js';
import { poolRevisionId, restartedAt, type Pool } from '../fleet/pools.js';
import { revisionOf } from '../fleet/roles.js';
import {
  avoidedUntil,
  failedOfferingOf,
  failedOfferings,
  isDisprovedBy,
  nodesBuiltFrom,
  offeringSubject,
  poolOf,
} from '../fleet/suspects.js';
import { buildLaunchOptions } from '../options/build.js';
import type { Deciding } from '../pass/index.js';

/** A canary whose pods tie it to one zone or type can try nothing unrelated, so this many failures are enough. */
const mostCanaryTries = 3;

/** Notes the failure, and returns whether it now points to the revision. */
export function blameOffering(
  { fleet, decisions }: Deciding<FleetView>,
  pool: Pool,
  managed: ManagedNode,
  { message, isCanary }: { readonly message: string; readonly isCanary: boolean },
): boolean {
  const revision = revisionOf(managed, pool);
  if (!revision) return false;
  const id = poolRevisionId(revision);
  decisions.backoffs.fail('offering', offeringSubject(id, managed.offering), managed.createdAt, message);
  // A canary stands for its architecture alone.
  const isAlike = (instanceType: string): boolean =>
    !isCanary || variantOf(typeNamed(fleet.catalog, instanceType)?.labels ?? {}) === managed.architecture;
  const opened = nodesBuiltFrom(fleet, pool, id).filter(
    (it) => it.openedAt !== undefined && isAlike(it.offering.instanceType),
  );
  const failed = (failedOfferings(decisions.memory).get(id) ?? []).filter(
    ({ instanceType, at }) => isAlike(instanceType) && !opened.some(({ createdAt }) => createdAt >= at),
  );
  if (isCanary && sum(failed, ({ failures }) => failures) >= mostCanaryTries) return true;
  const launchOptions = buildLaunchOptions(fleet);
  const offered = launchOptions
    .list(launchOptions.ofPool(pool.name))
    .filter(({ poolRevision, offering }) => poolRevision.id === id && isAlike(offering.instanceType));
  return (['instanceType', 'zone'] as const).every((key) => {
    const choices = new Set(offered.map(({ offering }) => offering[key])).size;
    return new Set(failed.map((it) => it[key])).size >= Math.min(2, Math.max(1, choices));
  });
}

/** An offering is cleared by a retry, by a node like it that has opened since, and by time, unless its pool's next try is under way. */
export function forgiveOfferings({ fleet, clock, decisions }: Deciding<FleetView>): void {
  const byRevision = failedOfferings(decisions.memory);
  decisions.backoffs.keep('offering', (subject, backoff) => {
    const failure = failedOfferingOf(subject, backoff);
    const { revision, at } = failure;
    const failed = byRevision.get(revision)!;
    const pool = poolOf(fleet, failure);
    if (!pool || restartedAt(pool) > at) return false;
    const nodes = nodesBuiltFrom(fleet, pool, revision);
    const isCleared = nodes.some(
      ({ offering, openedAt = 0 }) => openedAt > at && isDisprovedBy(failed, failure, offering),
    );
    const until = avoidedUntil(failed, failure);
    return !isCleared && (!clock.reached(until) || nodes.some(({ phase }) => phase === 'booting'));
  });
}
