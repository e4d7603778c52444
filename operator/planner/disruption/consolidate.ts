// Consolidation removes nodes to save money: empty ones, and then those whose pods fit on other or cheaper nodes.
import { parseDuration } from '../../../crds/index.js';
import { isEmpty, podsChangedAt } from '../fleet/index.js';
import type { ManagedNode } from '../fleet/nodes.js';
import type { Pool } from '../fleet/pools.js';
import { isOnTrial, revisionRole } from '../fleet/roles.js';
import type { Deciding } from '../pass/index.js';
import { awaitedPod } from '../rollout/moved-pods.js';
import { reviewBlockers } from './blockers.js';
import type { DisruptionView } from './index.js';
import { destinations, removalOf, startMove, tryMove } from './move.js';
import { policies } from './policy.js';
import { bestSaving } from './savings.js';

/** Removes empty nodes; and, if `mayMovePods`, makes the one move that saves the most. */
export function consolidate(pass: Deciding<DisruptionView>, pool: Pool, mayMovePods: boolean): void {
  const { fleet, clock, candidates, budgets, decisions } = pass;
  const { policy } = pool.spec.consolidation;
  if (pool.problem || pool.deleting || policy === 'Never' || isBusyReplacing(pass, pool)) return;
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
  decisions.backoffs.keep(
    'consolidate',
    (name, { until, at }) => fleet.pools.has(name) && clock.now < until + 2 * (until - at),
  );
  if (!mayMovePods || policy !== 'WhenEmptyOrUnderutilized' || nodes.some((it) => candidates.isMoving(it)))
    return;
  if (decisions.backoffs.active('consolidate', pool.name) || awaitedPod(pass, pool, 'Underutilized')) return;
  if (!clock.reached(fleet.searchesFrom?.get(pool.name) ?? 0)) return;
  const busy = nodes.filter((managed) => !isEmpty(fleet, managed) && mayGo(managed));
  if (busy.length > 0 && !budgets.suspension(pool, policies.Underutilized))
    removeUnderutilized(pass, pool, busy);
}

/** Nodes that have to go come first, unless their removal is suspended. */
function isBusyReplacing(view: DisruptionView, pool: Pool): boolean {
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
  const { fleet, clock, candidates, state, decisions } = view;
  const { name, node } = managed;
  const { policy, after, minNodeAge } = pool.spec.consolidation;
  const empty = isEmpty(fleet, managed);
  const quiet = parseDuration(after);
  if (policy === 'Never' || (policy === 'WhenEmpty' && !empty))
    return `the pool's consolidation policy is ${policy}`;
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
  if (state.nodeInfo(name)!.placed.some(({ role }) => role === 'workload'))
    return 'pods are on their way to it';
  if (!clock.reached(Math.max(managed.openedAt!, podsChangedAt(fleet, name)) + quiet))
    return `it opened, or gained or lost a pod, less than ${after} ago`;
  const minAge = minNodeAge === undefined ? 3 * quiet : parseDuration(minNodeAge);
  if (!empty && !clock.reached(managed.createdAt + minAge))
    return 'it is younger than consolidation.minNodeAge';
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
    budgetLeft -= Number(move.isPossible);
  }
}

function removeUnderutilized(
  pass: Deciding<DisruptionView>,
  pool: Pool,
  nodes: readonly ManagedNode[],
): void {
  const best = bestSaving(pass, pool, nodes);
  if (!best) return void pass.decisions.searchedInVain.push(pool.name);
  const { purposes } = pass;
  const { price, saving } = best;
  const move = tryMove(pass, best.nodes, best.options);
  // A fallback may cost half of the saving, so the move pays off whichever offering is launched.
  const premium = 1 + saving / 2 / (price - saving);
  for (const nodeInfo of move.launches) purposes.set(nodeInfo, { ...purposes.get(nodeInfo)!, premium });
  const message = `moving ${move.pods} ${move.pods === 1 ? 'pod' : 'pods'} saves ${Number(saving.toFixed(4))} an hour`;
  startMove(pass, move, (managed) => removalOf(managed, best.options.policy.reason, message));
}
