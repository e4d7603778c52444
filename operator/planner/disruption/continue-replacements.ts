// The replacements that earlier passes launched. Each move is decided again before its old node is drained.
import { byKey } from '../../../crds/index.js';
import { groupBy } from '../../snapshot/collections.js';
import { byName } from '../../snapshot/metadata.js';
import { isUnhealthy } from '../fleet/health.js';
import type { ManagedNode } from '../fleet/nodes.js';
import type { Pool } from '../fleet/pools.js';
import type { Deciding } from '../pass/index.js';
import { awaitedPod, isWayOut } from '../rollout/moved-pods.js';
import { freeRounds, roundsOf } from '../provisioning/waste.js';
import type { NodeInfo } from '../scheduling/node-info.js';
import type { Removal } from '../types.js';
import { published, reviewBlockers } from './blockers.js';
import { usesBudget } from './budgets.js';
import type { Candidate } from './causes.js';
import { holdsUpDeletion } from './failing-pods.js';
import type { DisruptionView } from './index.js';
import { destinations, removalOf, startMove, tryMove, type MoveOptions } from './move.js';
import { policies, type Policy } from './policy.js';
import { unbalanced } from './rebalance.js';
import { replacementOptions } from './replacement.js';
import { backOff, stuckDrainMs } from './review-drains.js';

/** Drains the nodes whose replacements are open, and keeps room for the pods of those that still wait. */
export function continueReplacements(pass: Deciding<DisruptionView>): void {
  const { fleet, candidates, decisions } = pass;
  const waiting = [...candidates.replacements.keys()].filter(
    ({ name, phase }) => phase === 'open' && !decisions.hasStarted(name),
  );
  const isReplaced = (managed: ManagedNode): boolean =>
    candidates.replacements.get(managed)!.every((it) => it.phase === 'open' && !isUnhealthy(fleet, it));
  // Sorted by this key, the nodes that can be drained now get their room first.
  const waves = groupBy(waiting, (managed) => {
    const { reason, order } = causeOf(pass, managed).policy;
    return `${isReplaced(managed) ? 'ready' : 'unready'} ${managed.pool} ${reason} ${order}`;
  });
  for (const [, nodes] of [...waves].sort(byKey)) {
    const first = nodes[0]!;
    const pool = fleet.pools.get(first.pool);
    if (!pool) continue;
    const { policy } = causeOf(pass, first);
    if (isReplaced(first)) finishReplacements(pass, pool, policy, nodes);
    else reserveRoom(pass, pool, policy, nodes);
  }
}

/** A node that has replacements and is no candidate is being rebalanced or consolidated. */
const causeOf = ({ candidates }: DisruptionView, managed: ManagedNode): Candidate =>
  candidates.get(managed) ??
  (candidates.replacements.get(managed)![0]!.nodeClaim?.spec.reason === policies.Unbalanced.reason
    ? unbalanced
    : { policy: policies.Underutilized, message: 'its pods fit on cheaper nodes' });

function removalFor(view: DisruptionView, managed: ManagedNode): Removal {
  const { policy, message } = causeOf(view, managed);
  return removalOf(managed, policy.reason, message);
}

function replacementsOf({ candidates, state }: DisruptionView, nodes: readonly ManagedNode[]): NodeInfo[] {
  return nodes
    .flatMap((managed) => candidates.replacements.get(managed)!)
    .flatMap((replacement) =>
      candidates.isLeaving(replacement) ? [] : (state.nodeInfo(replacement.name) ?? []),
    );
}

/** Leaves the move standing on the scheduling state without starting it, so that no other move counts on its room. */
function reserveRoom(
  pass: Deciding<DisruptionView>,
  pool: Pool,
  policy: Policy,
  nodes: readonly ManagedNode[],
): void {
  const nodeInfos = [...new Set([...replacementsOf(pass, nodes), ...destinations(pass)])];
  tryMove(pass, nodes, { pool, policy, nodeInfos, tiers: [] });
}

/** Replacements that cannot take its pods must not follow each other for ever. After a backoff it gets one round. */
function hasDrawnEnough({ candidates, decisions }: DisruptionView, managed: ManagedNode): boolean {
  const replacements = candidates.replacements.get(managed)!.toSorted((a, b) => a.createdAt - b.createdAt);
  return (
    decisions.backoffs.get('drain', managed.name) !== undefined || roundsOf(replacements).length >= freeRounds
  );
}

/** Both it and its replacements are paid for, so a move to save money that nothing advances is given up. */
function isStuck({ fleet, clock, candidates }: DisruptionView, pool: Pool, managed: ManagedNode): boolean {
  const openedAt = Math.max(...candidates.replacements.get(managed)!.map((it) => it.openedAt!));
  return (
    clock.reached(openedAt + stuckDrainMs) &&
    !fleet.nodesOf(pool).some((it) => candidates.isDraining(it) && candidates.isMoving(it))
  );
}

function finishReplacements(
  pass: Deciding<DisruptionView>,
  pool: Pool,
  policy: Policy,
  nodes: readonly ManagedNode[],
): void {
  const { fleet, budgets, candidates, decisions } = pass;
  const { savesMoney } = policy;
  const suspension = budgets.suspension(pool, policy);
  let budgetLeft = budgets.drainsAllowed(pool, policy, candidates);
  const awaited = policy.isUrgent ? undefined : awaitedPod(pass, pool, policy.reason);
  const failing = awaited?.isOverdue || awaited?.pod.crashing ? awaited.pod : undefined;
  // The rest of a wave does not wait for pods that merely start. A move to save money can be many waves, so it does.
  const holding = savesMoney ? awaited?.pod : failing;
  const free: ManagedNode[] = [];
  const delayed: ManagedNode[] = [];
  for (const managed of savesMoney ? nodes.toSorted(byName) : nodes) {
    const blockers = reviewBlockers(pass, managed, pool, policy);
    const lasting = blockers.find(({ isTransient }) => !isTransient) ?? (savesMoney ? suspension : undefined);
    const mayDrain = !suspension && blockers.length === 0 && !(holding && !isWayOut(managed, holding));
    const isBudgeted =
      usesBudget(pass, managed, policy) ||
      (holdsUpDeletion(pass, managed) && free.some((it) => holdsUpDeletion(pass, it)));
    if (lasting) backOff(pass, managed, lasting.message);
    else if (savesMoney && failing)
      backOff(pass, managed, `the moved pod ${failing.name} does not become Ready`);
    else if (mayDrain && (!isBudgeted || budgetLeft-- > 0)) free.push(managed);
    else if (savesMoney && !awaited && free.length === 0 && isStuck(pass, pool, managed))
      backOff(pass, managed, blockers[0]?.message ?? 'the budget let no node go for too long');
    else delayed.push(managed);
    const blockedBy = published(suspension ? [{ ...suspension, name: pool.name }] : blockers);
    if (blockedBy.length > 0 && !savesMoney) decisions.block({ ...removalFor(pass, managed), blockedBy });
  }

  const usual: MoveOptions = savesMoney
    ? { pool, policy, nodeInfos: destinations(pass), tiers: [] }
    : replacementOptions(pass, pool, policy);
  const options = { ...usual, nodeInfos: [...new Set([...usual.nodeInfos, ...replacementsOf(pass, nodes)])] };
  const isBooting = fleet.nodesOf(pool).some((it) => it.phase === 'booting' && candidates.isReplacement(it));
  const drainOrDelay = (some: readonly ManagedNode[]): boolean => {
    const move = tryMove(pass, some, options);
    // Evicted pods land on any replacement, so the room that is missing may be on one that still boots.
    if (move.launches.length > 0 && isBooting) {
      move.undo();
      delayed.push(...some);
      return true;
    }
    if (move.launches.length > 0 && some.some((managed) => hasDrawnEnough(pass, managed))) {
      move.undo();
      return false;
    }
    const { wait } = move.proof;
    if (wait && some.length === 1) {
      move.undo();
      delayed.push(...some);
      const blockedBy = [{ kind: 'NodePool', name: pool.name, message: wait }];
      if (!savesMoney) decisions.block({ ...removalFor(pass, some[0]!), blockedBy });
      return true;
    }
    const isPossible = move.isPossible && (!savesMoney || move.rehearse() !== undefined);
    if (isPossible) startMove(pass, move, (managed) => removalFor(pass, managed));
    else move.undo();
    return isPossible;
  };
  if (free.length > 0 && !drainOrDelay(free))
    for (const managed of free)
      if (free.length === 1 || !drainOrDelay([managed]))
        backOff(pass, managed, 'its pods no longer fit elsewhere');
  if (delayed.length > 0) reserveRoom(pass, pool, policy, delayed);
}
