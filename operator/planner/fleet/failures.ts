import { formatDuration, offeringKey, parseDuration } from '../../../crds/index.js';
import type { Abandonment } from '../types.js';
import type { Fleet } from './fleet.js';
import { deadlineOf, shortfall } from './gate.js';
import { isBuiltFrom, isUnproven, revisionOf, type Member } from './members.js';
import { isHalted, restartedAt, type Pool } from './pools.js';

/** How long a sold-out offering is set aside. */
const restock = 180_000;
/** A pool that has had no cause to launch for this long since its pause ended is no longer called failing. */
const grudge = 1_800_000;
/** How long a missing pool may be on its way back from a backup. */
const restore = 900_000;

interface Failure {
  readonly reason: string;
  readonly message: string;
  /** `revision` fails a canary; it and `pool` make the pool back off otherwise. */
  readonly blames: 'revision' | 'pool' | 'nothing';
}

/** Gives up the booting members that will never serve, and remembers what their failure teaches. */
export function giveUp(
  fleet: Fleet,
  gates: ReadonlyMap<Member, readonly string[]>,
): Map<Member, Abandonment> {
  noteSoldOut(fleet);
  forgiveLaunches(fleet);
  const abandoned = new Map<Member, Abandonment>();
  const abandon = (member: Member, reason: string, message: string): void =>
    void abandoned.set(member, { claim: member.claim?.name ?? member.name, reason, message });

  for (const [member, missing] of gates) {
    const pool = fleet.pools.get(member.pool)!;
    const isCanary =
      pool.target !== undefined &&
      isBuiltFrom(member, pool.target, pool) &&
      (isHalted(pool) || fleet.isOnTrial(pool));
    const failure = failureOf(fleet, pool, member, missing, isCanary);
    if (!failure) continue;
    const message = `${member.name} ${failure.message}`;
    abandon(member, failure.reason, message);
    if (isCanary && failure.blames === 'revision') {
      if (!isHalted(pool)) fleet.judge(pool, 'Failed', failure.reason, message);
    } else if (failure.blames !== 'nothing') {
      fleet.backoffs.fail('launch', pool.name, member.createdAt, message);
      if (failure.blames === 'revision' && member.revision !== undefined)
        fleet.backoffs.fail('revision', member.revision, member.createdAt, message);
    }
  }

  for (const member of gates.keys()) {
    const pool = fleet.pools.get(member.pool)!;
    if (abandoned.has(member)) continue;
    if (pool.deleting && pool.spec.deletionPolicy === 'Drain')
      abandon(member, 'PoolRemoved', `the pool ${pool.name} is being deleted`);
    else if (isSuperseded(fleet, member, pool))
      abandon(member, 'Superseded', `${member.name} is built from a revision that the pool no longer wants`);
  }
  for (const member of fleet.members)
    if (isPoolless(fleet, member)) abandon(member, 'PoolRemoved', `the pool ${member.pool} does not exist`);
  return abandoned;
}

/** A claim can be created just as its pool goes, and nothing would ever open its node. */
function isPoolless(fleet: Fleet, { pool, phase, claim, createdAt }: Member): boolean {
  const { watchedSince } = fleet.snapshot;
  if (phase !== 'booting' || !claim || fleet.pools.has(pool) || watchedSince === undefined) return false;
  return claim.status.failure !== undefined || fleet.reached(Math.max(createdAt, watchedSince) + restore);
}

function isSuperseded(fleet: Fleet, member: Member, pool: Pool): boolean {
  if (pool.problem || !pool.isRecorded) return false;
  const revision = revisionOf(member, pool);
  if (
    revision &&
    !pool.launchable.includes(revision) &&
    (revision === pool.target || revision.verdict?.result === 'Failed')
  )
    return true;
  const { reason, replaces = [] } = member.claim?.spec ?? {};
  if (reason !== 'Drifted' || revision === (isHalted(pool) ? pool.lastGood : pool.target)) return false;
  // The serving revision will do for the pods of a canary, or of another pool's node.
  const takesServing = (old: Member | undefined): boolean =>
    old !== undefined && (old.pool !== pool.name || isUnproven(old, pool));
  return revision !== pool.serving || !replaces.some((name) => takesServing(fleet.member(name)));
}

function failureOf(
  fleet: Fleet,
  pool: Pool,
  member: Member,
  missing: readonly string[],
  isCanary: boolean,
): Failure | undefined {
  const { failure, interrupted, providerID } = member.claim?.status ?? {};
  if (failure)
    return {
      ...failure,
      message: `could not be launched: ${failure.message}`,
      blames: failure.reason === 'SoldOut' ? 'nothing' : 'revision',
    };
  if (interrupted)
    return {
      reason: 'Interrupted',
      message: 'was taken back by the cloud before it opened',
      blames: 'nothing',
    };
  // Only an operator lets daemons onto a node, so the time that a Ready one stood without any proves nothing.
  const readyDeadline = (fleet.snapshot.watchedSince ?? 0) + parseDuration(pool.spec.startup.timeout);
  const isOverdue =
    fleet.reached(deadlineOf(member, pool)) && (!member.node?.ready || fleet.reached(readyDeadline));
  if (missing.length === 0) {
    const short = shortfall(fleet, pool, member);
    if (short && isCanary) return { reason: 'CapacityShort', message: short, blames: 'revision' };
    // A proven revision with a small node is more likely the catalog's fault. The node serves, and is learned from.
    if (short)
      fleet.warn(
        `Node ${member.name}`,
        'CapacityShort',
        `${member.name} ${short}; later launches are planned with what it reports`,
      );
    return undefined;
  }
  if (!isOverdue) return undefined;
  const message = `did not open within ${formatDuration(parseDuration(pool.spec.startup.timeout))}, waiting for ${missing.join(' and ')}`;
  if (!member.node && !providerID) return { reason: 'NotLaunched', message, blames: 'pool' };
  return {
    reason: !member.node ? 'NeverJoined' : member.node.ready ? 'NeverOpened' : 'NeverReady',
    message,
    blames: 'revision',
  };
}

function noteSoldOut(fleet: Fleet): void {
  const { soldOut } = fleet.memory;
  for (const { claim, phase } of fleet.members) {
    const isFresh = phase === 'booting' && claim?.status.failure !== undefined;
    for (const key of claim?.status.soldOut ?? []) {
      const until = (isFresh ? fleet.now : claim!.createdAt) + restock;
      if ((soldOut[key] ?? 0) <= fleet.now) soldOut[key] = until;
    }
    // Where the cloud takes spot machines back, it would take the replacement too.
    const { interrupted, instanceType = '', zone = '', capacityType } = claim?.status ?? {};
    if (!interrupted || capacityType !== 'spot') continue;
    const key = offeringKey({ instanceType, zone, capacityType });
    if ((soldOut[key] ?? 0) <= fleet.now) soldOut[key] = fleet.now + restock;
  }
  fleet.memory.soldOut = Object.fromEntries(
    Object.entries(soldOut).filter(([, until]) => !fleet.reached(until)),
  );
}

/** A pool starts afresh with a new revision, with a retry, and once a later node of its has been put to use. */
function forgiveLaunches(fleet: Fleet): void {
  const { pods, revisions } = fleet.snapshot.cluster;
  const serves = ({ phase, claim, name }: Member): boolean =>
    phase === 'open' && (claim?.spec.reason !== 'PendingPods' || pods.load(name).workloads > 0);
  fleet.backoffs.keep('launch', (name, { at, until }) => {
    const pool = fleet.pools.get(name);
    if (!pool || restartedAt(pool) > at) return false;
    const members = fleet.membersOf(pool);
    if (members.some((member) => member.createdAt > at && serves(member))) return false;
    return members.some(({ phase }) => phase === 'booting') || !fleet.reached(until + grudge);
  });
  fleet.backoffs.keep(
    'revision',
    (name, { at }) =>
      revisions.has(name) && !fleet.members.some((it) => it.revision === name && (it.openedAt ?? 0) > at),
  );
}
