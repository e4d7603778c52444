// Consolidation removes nodes to save money: empty ones, and then those whose pods fit on other or cheaper nodes.
import { parseDuration } from '../../../crds/index.js';
import { sum } from '../../snapshot/collections.js';
import { isEmpty, podsChangedAt } from '../fleet/index.js';
import type { ManagedNode } from '../fleet/nodes.js';
import type { Pool } from '../fleet/pools.js';
import { isOnTrial, revisionRole } from '../fleet/roles.js';
import type { Deciding } from '../pass/index.js';
import { isReserved, tiersOf } from '../provisioning/tiers.js';
import { awaitedPod } from '../rollout/moved-pods.js';
import { isExpected } from '../scheduling/pod-info.js';
import { reviewBlockers } from './blockers.js';
import type { DisruptionView } from './index.js';
import { destinations, removalOf, startMove, tryMove } from './move.js';
import { policies } from './policy.js';
import { bestSaving } from './savings.js';
import { isMarked, surplusOf } from './surplus.js';

/** Removes empty nodes; and, if `mayMovePods`, makes the one move that saves the most. */
export function consolidate(pass: Deciding<DisruptionView>, pool: Pool, mayMovePods: boolean): void {
  const { fleet, clock, candidates, budgets, decisions } = pass;
  const { policy } = pool.spec.consolidation;
  if (pool.problem || pool.deleting || pool.sleep || policy === 'Never' || isBusyReplacing(pass, pool))
    return;
  const nodes = fleet.nodesOf(pool);
  const mayGo = (managed: ManagedNode): boolean =>
    ineligibleBecause(pass, pool, managed) === undefined &&
    reviewBlockers(pass, managed, pool, policies.Underutilized).length === 0;

  removeEmpty(
    pass,
    pool,
    nodes.filter((managed) => isEmpty(fleet, managed) && mayGo(managed)),
  );
  // A backoff is forgotten once twice its pause has passed without another failure.
  decisions.backoffs.keep('consolidate', (_, { until, at }) => clock.now < until + 2 * (until - at));
  const maySearch = mayMovePods && clock.reached(fleet.searchesFrom?.get(pool.name) ?? 0);
  if (maySearch) decisions.searched.push(pool.name);
  if (mayMark(pass, pool))
    for (const { name } of maySearch ? surplusOf(pass, pool) : nodes.filter(isMarked))
      decisions.surplus.add(name);
  if (!maySearch || policy !== 'WhenEmptyOrUnderutilized' || nodes.some((it) => candidates.isMoving(it)))
    return;
  if (awaitedPod(pass, pool, 'Underutilized')) return;
  const busy = nodes.filter((managed) => !isEmpty(fleet, managed) && mayGo(managed));
  if (busy.length > 0 && !budgets.suspension(pool, policies.Underutilized))
    removeUnderutilized(pass, pool, busy);
}

/** A mark would keep pods off a canary, or send them back to the nodes that a roll has marked. */
const mayMark = ({ fleet, candidates, budgets, rollouts }: DisruptionView, pool: Pool): boolean =>
  fleet.mode !== 'forecast' &&
  !budgets.suspension(pool, policies.Empty) &&
  !rollouts.get(pool.name)!.trials.some(({ kind }) => kind === 'canary') &&
  !fleet.disruptableOf(pool).some((managed) => candidates.isCandidate(managed));

/** Nodes that have to go come first, unless their removal is suspended. */
export function isBusyReplacing(view: DisruptionView, pool: Pool): boolean {
  const { fleet, candidates } = view;
  const nodes = fleet.disruptableOf(pool);
  return (
    nodes.some((managed) => candidates.isCandidate(managed) && !isSuspendedCandidate(view, pool, managed)) &&
    (isOnTrial(fleet, pool) || nodes.some((managed) => candidates.isMoving(managed)))
  );
}

/** It is outdated or old, and a pause, a window or a budget of zero keeps it for now. */
function isSuspendedCandidate(
  { candidates, budgets }: DisruptionView,
  pool: Pool,
  managed: ManagedNode,
): boolean {
  const policy = candidates.get(managed)?.policy;
  return policy?.canWait === true && budgets.isSuspendedForLong(pool, policy);
}

/** What keeps the node from being removed to save money, if anything does besides the budget and its blockers. */
export function ineligibleBecause(
  view: DisruptionView,
  pool: Pool,
  managed: ManagedNode,
): string | undefined {
  const { fleet } = view;
  const { policy } = pool.spec.consolidation;
  if (policy === 'Never' || (policy === 'WhenEmpty' && !isEmpty(fleet, managed)))
    return `the pool's consolidation policy is ${policy}`;
  const skipsWaits = fleet.mode === 'forecast' && !fleet.newlyUsed?.has(managed.name);
  return outOfServiceBecause(view, pool, managed) ?? (skipsWaits ? undefined : waitOf(view, pool, managed));
}

/** What keeps a sound node's pods from being moved by choice. */
export function outOfServiceBecause(
  view: DisruptionView,
  pool: Pool,
  managed: ManagedNode,
): string | undefined {
  const { fleet, clock, candidates, state } = view;
  const { name, node } = managed;
  const empty = isEmpty(fleet, managed);
  const goesAnyway = candidates.isCandidate(managed) && !(empty && isSuspendedCandidate(view, pool, managed));
  if (managed.phase !== 'open' || candidates.isLeaving(managed) || goesAnyway)
    return 'it is not in normal service';
  if (candidates.isReplacement(managed)) return 'it replaces a node that still runs';
  const isEvidence = view.rollouts
    .get(pool.name)!
    .trials.some((it) => it.kind === 'canary' && it.holding.includes(managed));
  if (revisionRole(fleet, pool, managed) === 'canary' || (isEvidence && !empty))
    return 'it is a canary, and stays until its verdict';
  if (!node!.ready) return 'it is not Ready';
  if (node!.cordoned) return 'someone has cordoned it';
  if (state.nodeInfo(name)!.placed.some(isExpected)) return 'pods are on their way to it';
  // Its machine would be paid for beside the replacement.
  for (const { name: pod, role, endsAt } of fleet.cluster.pods.on(name))
    if (role === 'workload' && endsAt !== undefined && !clock.reached(endsAt))
      return `${pod} is shutting down, and may take until ${new Date(endsAt).toISOString()}`;
  return undefined;
}

export const minNodeAgeOf = ({ spec: { consolidation } }: Pool): number =>
  consolidation.minNodeAge === undefined
    ? 3 * parseDuration(consolidation.after)
    : parseDuration(consolidation.minNodeAge);

/** What keeps the node from being removed to save money, and ends by itself. */
export function waitOf(
  { fleet, clock, decisions }: DisruptionView,
  pool: Pool,
  managed: ManagedNode,
): string | undefined {
  const { name } = managed;
  const { after } = pool.spec.consolidation;
  if (!clock.reached(Math.max(managed.openedAt!, podsChangedAt(fleet, name)) + parseDuration(after)))
    return `it opened, or gained or lost a pod, less than ${after} ago`;
  if (!isEmpty(fleet, managed) && !clock.reached(managed.createdAt + minNodeAgeOf(pool)))
    return 'it is younger than consolidation.minNodeAge';
  for (const pod of fleet.cluster.pods.on(name)) {
    if (pod.role !== 'workload') continue;
    const backoff = decisions.backoffs.active('consolidate', `${pool.name} ${pod.owner ?? ''}`);
    if (backoff)
      return `${pod.name} is not moved before ${new Date(backoff.until).toISOString()}, as ${backoff.message}`;
  }
  return decisions.backoffs.active('drain', name)?.message;
}

/** The dearest first. Each is still a move, as it may hold headroom or count towards minNodes. */
function removeEmpty(pass: Deciding<DisruptionView>, pool: Pool, empty: ManagedNode[]): void {
  const { budgets, candidates, state } = pass;
  const policy = policies.Empty;
  if (empty.length === 0 || budgets.suspension(pool, policy)) return;
  const message = `it has held no workload pod for ${pool.spec.consolidation.after}`;
  let budgetLeft = budgets.allowed(pool, policy, candidates);
  for (const managed of empty.sort((a, b) => b.offering.price - a.offering.price)) {
    if (budgetLeft === 0) return;
    const holdsHeadroom = state.nodeInfo(managed.name)!.placed.length > 0;
    const nodeInfos = holdsHeadroom ? destinations(pass) : [];
    const move = tryMove(pass, [managed], { pool, policy, nodeInfos, tiers: [] });
    if (move.isPossible) startMove(pass, move, () => removalOf(managed, policy.reason, message));
    else move.undo();
    budgetLeft -= Number(move.isPossible || moveToReservation(pass, pool, managed));
  }
}

/** An empty node that minNodes keeps is replaced by a reserved one, if a slot is free. */
function moveToReservation(pass: Deciding<DisruptionView>, pool: Pool, managed: ManagedNode): boolean {
  if (managed.offering.capacityType === 'reserved' || !pool.supply.reservations?.length) return false;
  const policy = policies.Empty;
  const tiers = tiersOf(pass, (each) => (each === pool ? [pool.serving] : [])).filter((it) =>
    isReserved(pass.launchOptions, it),
  );
  const move = tryMove(pass, [managed], { pool, policy, nodeInfos: [], tiers });
  const pays = move.isPossible && move.launches.every(({ option }) => option!.reservation !== undefined);
  if (!pays) return (move.undo(), false);
  for (const it of move.launches) pass.purposes.set(it, { ...pass.purposes.get(it)!, premium: 1 });
  startMove(pass, move, () => removalOf(managed, policy.reason, 'a reservation has room for it'));
  return true;
}

function removeUnderutilized(
  pass: Deciding<DisruptionView>,
  pool: Pool,
  nodes: readonly ManagedNode[],
): void {
  const best = bestSaving(pass, pool, nodes);
  if (!best) return void pass.decisions.searchedInVain.push(pool.name);
  const { purposes } = pass;
  const { saving } = best;
  const move = tryMove(pass, best.nodes, best.options);
  // A fallback may cost half of the saving, so the move pays off whichever offering is launched.
  const premium = 1 + saving / 2 / sum(move.launches, ({ option }) => option!.price);
  for (const nodeInfo of move.launches) purposes.set(nodeInfo, { ...purposes.get(nodeInfo)!, premium });
  const message = `moving ${move.pods} ${move.pods === 1 ? 'pod' : 'pods'} saves ${Number(saving.toFixed(4))} an hour`;
  startMove(pass, move, (managed) => removalOf(managed, best.options.policy.reason, message));
}
