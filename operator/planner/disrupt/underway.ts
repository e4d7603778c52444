import { budgetedReasons, byKey, type BudgetedReason } from '../../../crds/index.js';
import type { Host } from '../fit/host.js';
import { isDrainedByUs } from '../fleet/foreign.js';
import type { Member } from '../fleet/members.js';
import type { Pool } from '../fleet/pools.js';
import { groupBy } from '../memo.js';
import type { Pass } from '../pass.js';
import type { Removal, RemovalReason } from '../types.js';
import { savesMoney } from './blockers.js';
import { commit, destinations, drain, removalOf, tryMove, type MoveTerms } from './move.js';
import { returningWorkloads } from './returning-pods.js';
import { obstaclesTo, replacementTerms } from './roll.js';

/** How long a drain may hold the budget while it is stuck, if it only saves money or its pods will never be Ready. */
const patience = 900_000;

const isBudgeted = (reason: string): reason is BudgetedReason =>
  (budgetedReasons as readonly string[]).includes(reason);

/** Settles which nodes drain whatever else happens. It comes first, as room is then found for their pods alone. */
export function reviewDrains(pass: Pass): void {
  const { fleet, standing } = pass;
  for (const [member, due] of standing.due) {
    if (
      due.reason === 'Interrupted' &&
      member.node!.draining?.reason !== 'Interrupted' &&
      !member.claim?.deleting
    )
      drain(pass, member, removalOf(member, due.reason, due.message));
  }
  for (const member of fleet.charges.filter(({ phase }) => phase === 'draining')) {
    reviewDrain(pass, member);
    if (!standing.spared.has(member)) reportReturns(pass, member);
  }
  for (const { name } of fleet.foreign.returned.filter(isDrainedByUs))
    pass.spare.push({ node: name, message: 'it is no longer being replaced' });
}

/** Carries on with, or calls off, the replacements that earlier passes began. */
export function carryOn(pass: Pass): void {
  const { fleet, standing } = pass;
  const waiting = [...standing.replacements].filter(
    ([member]) => member.phase === 'open' && !standing.started.has(member),
  );
  const groups = groupBy(waiting, ([member, successors]) => {
    const isReady = successors.every(({ phase, node }) => phase === 'open' && node!.ready);
    return `${isReady ? 'ready' : 'unready'} ${member.pool} ${removalFor(pass, member).reason} ${String(standing.due.get(member)?.isFailed)}`;
  });
  for (const [key, entries] of [...groups].sort(byKey)) {
    const members = entries.map(([member]) => member);
    const pool = fleet.pools.get(members[0]!.pool);
    if (!pool) continue;
    if (key.startsWith('ready')) finish(pass, pool, members);
    else reserve(pass, pool, members);
  }
}

function removalFor({ standing }: Pass, member: Member): Removal {
  const { reason, message } = standing.due.get(member) ?? {
    reason: 'Underutilized',
    message: 'its pods fit on cheaper nodes',
  };
  return removalOf(member, reason, message);
}

function callOff(pass: Pass, member: Member, message: string): void {
  pass.fleet.backoffs.fail('drain', member.name, pass.fleet.now, message);
}

function hostsReplacing({ standing, state }: Pass, members: readonly Member[]): Host[] {
  return members
    .flatMap((member) => standing.replacements.get(member)!)
    .flatMap((successor) => (standing.isLeaving(successor) ? [] : (state.host(successor.name) ?? [])));
}

/** Keeps the room that the pods were promised, so that no other move counts on it. */
function reserve(pass: Pass, pool: Pool, members: readonly Member[]): void {
  tryMove(pass, members, {
    pool,
    reason: removalFor(pass, members[0]!).reason,
    hosts: [...new Set([...hostsReplacing(pass, members), ...destinations(pass)])],
    tiers: [],
  });
}

/** The replacements are open. The decision is made again, as the cluster has had time to change. */
function finish(pass: Pass, pool: Pool, members: readonly Member[]): void {
  const { reason } = removalFor(pass, members[0]!);
  const isFailed = pass.standing.due.get(members[0]!)?.isFailed === true;
  const hold = isBudgeted(reason) ? pass.standing.hold(pool, reason, isFailed) : undefined;
  const free: Member[] = [];
  const delayed: Member[] = [];
  for (const member of members) {
    const obstacles = obstaclesTo(pass, member, pool, reason);
    const lasting = obstacles.find(({ passes }) => !passes) ?? (savesMoney(reason) ? hold : undefined);
    if (lasting) callOff(pass, member, lasting.message);
    else (hold || obstacles.length > 0 ? delayed : free).push(member);
    const blockedBy = hold
      ? [{ kind: hold.kind, name: pool.name, message: hold.message }]
      : obstacles.map(({ kind, name, message }) => ({ kind, name, message }));
    if (blockedBy.length > 0 && !savesMoney(reason))
      pass.blocked.push({ ...removalFor(pass, member), blockedBy });
  }

  const general: MoveTerms = savesMoney(reason)
    ? { pool, reason, hosts: destinations(pass), tiers: [] }
    : replacementTerms(pass, pool, reason, isFailed);
  const terms = { ...general, hosts: [...new Set([...general.hosts, ...hostsReplacing(pass, members)])] };
  const isBooting = pass.fleet
    .membersOf(pool)
    .some((member) => member.phase === 'booting' && pass.standing.successors.has(member));
  const proceeds = (some: readonly Member[]): boolean => {
    const move = tryMove(pass, some, terms);
    // Evicted pods land on any replacement, so the room that is missing may be on one that still boots.
    if (move.launches.length > 0 && isBooting) {
      move.undo();
      delayed.push(...some);
      return true;
    }
    const holds = move.holds && (!savesMoney(reason) || move.isSturdy());
    if (holds) commit(pass, move, (member) => removalFor(pass, member));
    else move.undo();
    return holds;
  };
  if (free.length > 0 && !proceeds(free)) {
    for (const member of free)
      if (free.length === 1 || !proceeds([member])) callOff(pass, member, 'its pods no longer fit elsewhere');
  }
  if (delayed.length > 0) reserve(pass, pool, delayed);
}

/** A drain that is not called off stays blocked by pods that come back. A forecast takes every such drain to end. */
function reportReturns({ fleet, blocked }: Pass, member: Member): void {
  const pool = fleet.pools.get(member.pool);
  const cause = member.node?.draining;
  const blockedBy = pool && !fleet.waitsPass ? returningWorkloads(fleet, member, pool, false) : [];
  if (!cause || blockedBy.length === 0) return;
  blocked.push({ ...removalOf(member, cause.reason as RemovalReason, 'its drain has begun'), blockedBy });
  for (const { message } of blockedBy) fleet.warn(`Node ${member.name}`, 'DrainBlocked', message);
}

/** A drain can be taken back until the node's claim is deleted. */
function reviewDrain(pass: Pass, member: Member): void {
  const { fleet, standing } = pass;
  const pool = fleet.pools.get(member.pool);
  const { reason = '', since = 0 } = member.node?.draining ?? {};
  if (
    !pool ||
    member.claim?.deleting ||
    member.node?.deleting ||
    standing.started.has(member) ||
    !isBudgeted(reason)
  )
    return;
  const obstacles = obstaclesTo(pass, member, pool, reason);
  const isOptional = savesMoney(reason) || standing.due.get(member)?.isFailed === true;
  const isDue = standing.due.has(member) || pool.problem !== undefined;
  const cause =
    (fleet.snapshot.cluster.freeze && reason !== 'Unhealthy'
      ? 'voluntary disruption is frozen'
      : undefined) ??
    (!isDue && !savesMoney(reason) && reason !== 'Unhealthy' ? 'it is no longer due to go' : undefined) ??
    obstacles.find(({ passes }) => !passes)?.message ??
    (isOptional && obstacles.length > 0 && fleet.reached(since + patience)
      ? obstacles[0]!.message
      : undefined);
  if (cause === undefined) return;
  callOff(pass, member, cause);
  standing.spared.add(member);
  pass.spare.push({ node: member.name, message: cause });
}
