// Launches that have failed, and what each failure is blamed on: an offering, a revision or the pool.
import {
  byKey,
  describeAmount,
  formatDuration,
  offeringKey,
  parseDuration,
  taints,
} from '../../../crds/index.js';
import { isEmpty, type Fleet, type FleetView } from '../fleet/index.js';
import type { ManagedNode } from '../fleet/nodes.js';
import { restartedAt, type Pool } from '../fleet/pools.js';
import { hasPredecessor, isTriedByOpening, revisionOf } from '../fleet/roles.js';
import type { Deciding } from '../pass/index.js';
import { blameOffering, forgiveOfferings } from './blame.js';
import { deadlineOf, type Gates } from './gate.js';

/** How long a sold-out offering is set aside. */
const unavailableOfferingTtlMs = 180_000;
/** A pool's launch backoff is forgotten once the pool has launched nothing for this long after its pause. */
const backoffResetMs = 1_800_000;
/** A node may report this share of what was expected, since a catalog can only estimate. */
const tolerance = 0.9;

export interface LaunchFailure {
  readonly reason: string;
  readonly message: string;
  /** `canary` fails the pool's target. `revision` and `pool` make the pool back off. */
  readonly blames: 'canary' | 'revision' | 'pool' | 'offering' | 'nothing';
}

/** Such a cloud has no word for sold out, so this says nothing of the revision. */
const notProvisioned = 'NotProvisioned';

const blameForRefusal: Readonly<Record<string, LaunchFailure['blames']>> = {
  SoldOut: 'nothing',
  CloudFault: 'nothing',
  TemplateRejected: 'revision',
};

/** Finds the booting nodes that have failed, sets sold-out offerings aside, and makes failing pools back off. */
export function reviewLaunches(pass: Deciding<FleetView>, gates: Gates): Map<ManagedNode, LaunchFailure> {
  const { fleet, decisions } = pass;
  rememberSoldOut(pass);
  rememberExclusions(pass);
  resetBackoffs(pass);
  forgiveOfferings(pass);
  const failures = new Map<ManagedNode, LaunchFailure>();
  for (const [managed, missing] of gates) {
    const { name, createdAt, revision } = managed;
    const pool = fleet.pools.get(managed.pool)!;
    const isCanary = isTriedByOpening(fleet, pool, managed);
    let failure = failureOf(pass, pool, managed, missing);
    const short = !failure && missing.length === 0 ? shortfall(fleet, pool, managed) : undefined;
    if (short && isCanary && pool.verdict?.result !== 'Good' && hasPredecessor(fleet, pool))
      failure = { reason: 'CapacityShort', message: short, blames: 'revision' };
    // With no predecessor to compare it with, a small node is more likely the catalog's fault. The node serves, and is learned from.
    else if (short)
      decisions.warn(
        `Node ${name}`,
        'CapacityShort',
        `${name} ${short}; later launches are planned with what it reports`,
      );
    if (!failure) continue;

    const message = `${name} ${failure.message}`;
    const isWider =
      failure.blames === 'offering' &&
      blameOffering(pass, pool, managed, { message, isCanary }) &&
      failure.reason !== notProvisioned;
    const culprit = isWider ? 'revision' : failure.blames;
    const blames = isCanary && culprit === 'revision' ? 'canary' : culprit;
    failures.set(managed, { reason: failure.reason, message, blames });
    if (blames === 'revision' || blames === 'pool')
      decisions.backoffs.fail('launch', pool.name, createdAt, message);
    if (blames === 'revision' && revision !== undefined)
      decisions.backoffs.fail('revision', revision, createdAt, message);
  }
  return failures;
}

function failureOf(
  { fleet, clock }: FleetView,
  pool: Pool,
  managed: ManagedNode,
  missing: readonly string[],
): LaunchFailure | undefined {
  const { failure, interrupted, providerID, provisioning } = managed.nodeClaim?.status ?? {};
  if (failure)
    return {
      reason: failure.reason,
      message: `could not be launched: ${failure.message}`,
      blames: blameForRefusal[failure.reason] ?? 'offering',
    };
  if (interrupted)
    return {
      reason: 'Interrupted',
      message: 'was taken back by the cloud before it opened',
      blames: 'nothing',
    };
  // Daemons reach a node only once an operator has registered it, so a Ready node gets the whole timeout after a restart.
  const timeout = parseDuration(pool.spec.startup.timeout);
  const isOverdue =
    clock.reached(deadlineOf(managed, pool)) &&
    (!managed.node?.ready || clock.reached(fleet.watchedSince + timeout));
  if (missing.length === 0 || !isOverdue) return undefined;
  const message = `did not open within ${formatDuration(timeout)}, waiting for ${missing.join(' and ')}`;
  if (!managed.node && !providerID)
    return provisioning
      ? { reason: notProvisioned, message, blames: 'offering' }
      : { reason: 'NotLaunched', message, blames: 'pool' };
  // Registering it is our own job, as after an outage of the API server, so the machine is not at fault.
  if (
    managed.nodeClaim &&
    managed.node?.ready &&
    managed.node.taints.some(({ key }) => key === taints.unregistered)
  )
    return { reason: 'NeverOpened', message, blames: 'pool' };
  return {
    reason: !managed.node ? 'NeverJoined' : managed.node.ready ? 'NeverOpened' : 'NeverReady',
    message,
    // A Node with no claim joined as its machine was being ended.
    blames: managed.nodeClaim ? 'offering' : 'nothing',
  };
}

/** How the node falls short of what the catalog and the template lead us to expect, if it does. */
function shortfall({ observedCapacity }: Fleet, pool: Pool, managed: ManagedNode): string | undefined {
  const revision = revisionOf(managed, pool);
  if (!revision || !managed.type || !managed.node) return undefined;
  const { allocatable } = observedCapacity.expected(pool, revision, managed.type);
  for (const name of ['cpu', 'memory', 'ephemeral-storage', 'pods']) {
    const [reported = 0, expected = 0] = [managed.node.allocatable[name], allocatable[name]];
    if (reported < expected * tolerance * observedCapacity.usualShare(pool, name))
      return `reports ${describeAmount(name, reported)} of ${name} where ${describeAmount(name, expected)} was promised`;
  }
  return undefined;
}

function rememberSoldOut({ fleet, clock, decisions: { memory } }: Deciding<FleetView>): void {
  const { soldOut } = memory;
  const setAside = (key: string, from: number): void => {
    if ((soldOut[key] ?? 0) <= clock.now) soldOut[key] = from + unavailableOfferingTtlMs;
  };
  for (const { nodeClaim, phase } of fleet.nodes) {
    if (!nodeClaim) continue;
    const { failure, interrupted, instanceType = '', zone = '', capacityType = '' } = nodeClaim.status;
    const hasJustFailed = phase === 'booting' && failure !== undefined;
    for (const key of nodeClaim.status.soldOut ?? [])
      setAside(key, hasJustFailed ? clock.now : nodeClaim.createdAt);
    // Where the cloud takes spot machines back, it would take the replacement too.
    const isTakenBack = interrupted && capacityType === 'spot';
    if (isTakenBack || (hasJustFailed && failure.reason === 'CloudFault'))
      setAside(offeringKey({ instanceType, zone, capacityType }), clock.now);
  }
  memory.soldOut = Object.fromEntries(Object.entries(soldOut).filter(([, until]) => !clock.reached(until)));
}

const mostExclusions = 200;

/** A failed claim is soon deleted, and what it showed must outlast it. */
function rememberExclusions({ fleet, clock, decisions: { memory } }: Deciding<FleetView>): void {
  const shown = fleet.nodes
    .flatMap(({ nodeClaim }) => nodeClaim?.status.exclusions ?? [])
    .map(({ requirements, message, until }) => ({
      requirements: requirements.map((it) => ({ ...it, values: [...it.values] })),
      message,
      until: Date.parse(until),
    }));
  const lasting = [...(memory.exclusions ?? []), ...shown]
    .filter(({ until }) => until > 0 && !clock.reached(until))
    .sort((a, b) => a.until - b.until);
  const latest = new Map(lasting.map((it) => [JSON.stringify(it.requirements), it]));
  if (latest.size === 0) delete memory.exclusions;
  else
    memory.exclusions = [...latest]
      .sort(byKey)
      .slice(0, mostExclusions)
      .map(([, it]) => it);
}

/** A pool starts afresh with a new revision, with a retry, and once a node launched after the failure is in use. */
function resetBackoffs({ fleet, clock, decisions: { backoffs } }: Deciding<FleetView>): void {
  const isInUse = (managed: ManagedNode): boolean =>
    managed.phase === 'open' &&
    (managed.nodeClaim?.spec.reason !== 'PendingPods' || !isEmpty(fleet, managed));
  backoffs.keep('launch', (name, { at, until }) => {
    const pool = fleet.pools.get(name);
    if (!pool || restartedAt(pool) > at) return false;
    const nodes = fleet.nodesOf(pool);
    if (nodes.some((managed) => managed.createdAt > at && isInUse(managed))) return false;
    return nodes.some(({ phase }) => phase === 'booting') || !clock.reached(until + backoffResetMs);
  });
  backoffs.keep(
    'revision',
    (name, { at }) =>
      fleet.cluster.revisions.has(name) &&
      !fleet.nodes.some(({ revision, openedAt = 0 }) => revision === name && openedAt > at),
  );
}
