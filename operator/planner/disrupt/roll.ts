import type { BudgetedReason } from '../../../crds/index.js';
import { compareText } from '../../snapshot/metadata.js';
import { isBuiltFrom, type Member } from '../fleet/members.js';
import { isHalted, restartedAt, type Pool } from '../fleet/pools.js';
import type { Pass } from '../pass.js';
import { Refusals } from '../refusal.js';
import { isSurgeSpent, limitsAfter } from '../surge.js';
import type { Blocker, RemovalReason } from '../types.js';
import type { Obstacle } from './blockers.js';
import { holdsReadyPods, needsCanary, trialOf } from './canary.js';
import { hasFailingPods } from './due.js';
import { commit, destinations, removalOf, tryMove, type Move, type MoveTerms } from './move.js';
import { awaitedPod } from './moved-pods.js';
import { needsEmptyNode, ontoEmptyNodes } from './returning-pods.js';

/** The most urgent first, as they share one budget. */
const turns = [
  { reason: 'Drifted', isFailed: true },
  { reason: 'Unhealthy', isFailed: false },
  { reason: 'PoolRemoved', isFailed: false },
  { reason: 'Drifted', isFailed: false },
  { reason: 'Expired', isFailed: false },
] as const;

/** Starts to replace as many of the pool's due nodes as its rules allow. */
export function roll(pass: Pass, pool: Pool): void {
  const { fleet, standing } = pass;
  const due = fleet
    .chargesOf(pool)
    .filter(
      (member) => standing.due.has(member) && !standing.isLeaving(member) && !standing.successors.has(member),
    );
  // The pods of a failed canary may fit back where they came from, once that node is uncordoned.
  const isSparing = [...standing.spared].some((member) => member.pool === pool.name);
  for (const { reason, isFailed } of turns) {
    if (isFailed && isSparing) continue;
    const members = due.filter(
      (member) =>
        standing.due.get(member)!.reason === reason &&
        (standing.due.get(member)!.isFailed ?? false) === isFailed,
    );
    if (members.length > 0) startWave(pass, pool, reason, isFailed, members);
  }
}

/** Where the pods of the pool's due nodes may go. Only a roll builds on a revision that has yet to prove itself. */
export function replacementTerms(
  pass: Pass,
  pool: Pool,
  reason: RemovalReason,
  isFailed: boolean,
): MoveTerms {
  const revision = reason === 'Drifted' && !isFailed && !isHalted(pool) ? pool.target : pool.serving;
  const tiers = pass.tiers((each) => (each.deleting ? [] : [each === pool ? revision : each.serving]));
  // To get off a broken node, moving twice is the lesser harm.
  const isUrgent = isFailed || reason === 'Unhealthy';
  const outdated = pass.hosts.filter(({ name }) => {
    const member = isUrgent ? pass.fleet.member(name) : undefined;
    return (
      member?.phase === 'open' &&
      member.node!.ready &&
      pass.standing.due.has(member) &&
      !pass.standing.isLeaving(member)
    );
  });
  // A migration brings pods to our nodes, and does not count on the room of other foreign ones.
  const isMigration = reason === 'Drifted' && !isFailed && pass.fleet.isMigrating(pool);
  const hosts = destinations(pass).filter(
    ({ name }) => !isMigration || pass.fleet.snapshot.cluster.nodes.get(name)!.pool !== undefined,
  );
  return { pool, reason, revision, tiers, hosts: [...hosts, ...outdated] };
}

function block(pass: Pass, member: Member, blockers: readonly Blocker[]): void {
  const { reason, message } = pass.standing.due.get(member)!;
  pass.blocked.push({
    ...removalOf(member, reason, message),
    blockedBy: blockers.map(({ kind, name, message }) => ({ kind, name, message })),
  });
}

/** A failed node takes no pods anyway, so nothing blocks it while any of its pods can be got off it. */
export function obstaclesTo(pass: Pass, member: Member, pool: Pool, reason: RemovalReason): Obstacle[] {
  const isRescue = pass.standing.due.get(member)?.isFailed && pass.obstacles.letAnyPodGo(member, reason);
  return isRescue ? [] : pass.obstacles.to(member, pool, reason);
}

/** What called off the node's drain, while that backoff lasts. One from before a revert or a retry says nothing. */
function setback({ fleet, standing }: Pass, pool: Pool, member: Member): Obstacle[] {
  const backoff = fleet.backoffs.active('drain', member.name);
  return backoff && !standing.due.get(member)!.isFailed && backoff.at >= restartedAt(pool)
    ? [{ kind: 'Node', name: member.name, message: backoff.message, passes: true }]
    : [];
}

function startWave(
  pass: Pass,
  pool: Pool,
  reason: BudgetedReason,
  isFailed: boolean,
  due: readonly Member[],
): void {
  const { fleet, standing } = pass;
  const hold = standing.hold(pool, reason, isFailed);
  if (hold) return due.forEach((member) => block(pass, member, [{ ...hold, name: pool.name }]));
  const candidates: Member[] = [];
  const delayed: Member[] = [];
  for (const member of due) {
    const found = obstaclesTo(pass, member, pool, reason);
    const obstacles = found.length > 0 ? found : setback(pass, pool, member);
    if (obstacles.length === 0) candidates.push(member);
    else block(pass, member, obstacles);
    if (obstacles.length > 0 && obstacles.every(({ passes }) => passes)) delayed.push(member);
  }
  if (!isFailed && reason !== 'Unhealthy' && awaitedPod(fleet, pool) !== undefined) return;

  const { pods } = fleet.snapshot.cluster;
  const isEmpty = (member: Member): number => Number(pods.load(member.name).workloads === 0);
  // Empty nodes go first, before pods can land on them.
  candidates.sort((a, b) => isEmpty(b) - isEmpty(a) || a.createdAt - b.createdAt);
  const terms = replacementTerms(pass, pool, reason, isFailed);
  const isRoll = reason === 'Drifted' && !isFailed;
  if (isRoll && needsCanary(fleet, pool)) startCanaries(pass, terms, candidates);
  else if (isRoll && pool.spec.rollout.byZone) replaceByZone(pass, terms, candidates, delayed);
  else replace(pass, terms, candidates, standing.allowed(pool, reason));
}

const zoneOf = ({ offering }: Member): string => offering.zone;

/** A zone is left unfinished only when all that remains in it is blocked for good. */
function replaceByZone(
  pass: Pass,
  terms: MoveTerms,
  candidates: readonly Member[],
  delayed: readonly Member[],
): void {
  const { fleet, standing } = pass;
  const room = standing.allowed(terms.pool, 'Drifted');
  const underway = fleet
    .chargesOf(terms.pool)
    .find((member) => standing.isLeaving(member) && standing.due.get(member)?.reason === 'Drifted');
  const zones = new Set((underway ? [underway] : [...candidates, ...delayed]).map(zoneOf).sort());
  for (const zone of zones) {
    const isHere = (member: Member): boolean => zoneOf(member) === zone;
    if (replace(pass, terms, candidates.filter(isHere), room) > 0 || delayed.some(isHere)) return;
  }
}

function start(pass: Pass, move: Move): void {
  commit(pass, move, (member) => {
    const { reason, message } = pass.standing.due.get(member)!;
    return removalOf(member, reason, message);
  });
}

/** Plans the wave as one, which packs it better; failing that, node by node. Returns how many nodes it started on. */
function replace(pass: Pass, terms: MoveTerms, candidates: readonly Member[], room: number): number {
  // A node that is not Ready counts against the budget already.
  const takesRoom = (member: Member): boolean => member.node!.ready;
  const wave = [
    ...candidates.filter((member) => !takesRoom(member)),
    ...candidates.filter(takesRoom).slice(0, room),
  ];
  if (wave.length > 1 && !wave.some((member) => needsEmptyNode(pass, member))) {
    const move = tryMove(pass, wave, terms);
    if (move.holds) {
      start(pass, move);
      return wave.length;
    }
    move.undo();
  }
  let started = 0;
  let left = room;
  for (const member of candidates) {
    if (takesRoom(member) && left <= 0) continue;
    const ways: MoveTerms[] = [...ontoEmptyNodes(pass, member, terms), terms, { ...terms, goal: 'fewest' }];
    if (!replaceOne(pass, member, ways)) continue;
    started++;
    left -= Number(takesRoom(member));
  }
  return started;
}

/** Tries the terms in turn, and lists the node as blocked by what stopped the last. */
function replaceOne(pass: Pass, member: Member, ways: readonly MoveTerms[]): boolean {
  let blockers: Blocker[] = [];
  for (const terms of ways) {
    const hosts = terms.hosts.filter(
      ({ name, presence }) => presence === 'full' && !pass.standing.started.has(pass.fleet.member(name)!),
    );
    const move = tryMove(pass, [member], { ...terms, hosts });
    if (move.holds) {
      start(pass, move);
      return true;
    }
    const refusals = new Refusals(pass, limitsAfter(pass, [member]));
    blockers = move.left.slice(0, 5).map((demand) => ({
      kind: 'Pod',
      name: demand.pod.name,
      message: `${demand.pod.name} would fit nowhere: ${refusals.of(demand).message}`,
    }));
    if (move.objection) blockers.push({ kind: 'NodePool', name: member.pool, message: move.objection });
    move.undo();
    if (!move.objection && terms.goal === undefined && !terms.startsAfresh) break;
  }
  block(pass, member, blockers);
  return false;
}

/** Moves the pods of a few small nodes onto the target, one new node each where possible. */
function startCanaries(pass: Pass, terms: MoveTerms, candidates: readonly Member[]): void {
  const { fleet, standing } = pass;
  const { pool } = terms;
  const { canaries, proving, wanted, isIdle } = trialOf(fleet, pool);
  const underway = fleet
    .chargesOf(pool)
    .filter((member) => standing.isLeaving(member) && standing.due.get(member)?.reason === 'Drifted');
  let room = Math.min(standing.allowed(pool, 'Drifted'), wanted - proving.length - underway.length);
  if (awaitsLanding(pass, pool)) return;

  const { pods } = fleet.snapshot.cluster;
  // While stranded nodes leave no room for a canary, any node that can go makes some.
  const takesAny = isIdle || isSurgeSpent(pass, pool);
  const healthy = candidates.filter((member) => takesAny || holdsReadyPods(fleet, member));
  // Pods that fail on an old node may use up the budget that blocks all others. They get one canary to recover on.
  const telling =
    healthy.length + canaries.length + underway.length > 0
      ? healthy
      : candidates.filter((member) => hasFailingPods(fleet, pool, member)).slice(0, 1);
  const own: MoveTerms = {
    ...terms,
    hosts: terms.hosts.filter(({ name }) =>
      canaries.some((canary) => canary.name === name && !proving.includes(canary)),
    ),
    tiers: pass.tiers((each) => (each === pool ? [pool.target] : [])),
    goal: 'fewest',
    needsNode: isIdle && pool.lastGood !== undefined,
  };
  const byTurn = (a: Member, b: Member): number =>
    (pool.spec.rollout.byZone ? compareText(zoneOf(a), zoneOf(b)) : 0) ||
    pods.load(a.name).workloads - pods.load(b.name).workloads;
  for (const member of telling.sort(byTurn)) {
    if (room <= 0) return;
    const afresh = own.hosts.length === 0 ? ontoEmptyNodes(pass, member, own) : [];
    if (replaceOne(pass, member, own.tiers.length > 0 ? [...afresh, own, terms] : [own])) room--;
  }
}

/** A node of the target is booting for other pods, and will be a canary by itself. */
function awaitsLanding({ fleet, standing, givenUp }: Pass, pool: Pool): boolean {
  return fleet
    .membersOf(pool)
    .some(
      (m) =>
        m.phase === 'booting' &&
        isBuiltFrom(m, pool.target!, pool) &&
        !standing.successors.has(m) &&
        !givenUp.has(m),
    );
}
