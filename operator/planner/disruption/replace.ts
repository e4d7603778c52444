// Starts to replace candidates, a wave at a time. A roll begins with its canaries, which `start-canaries.ts` launches.
import { groupBy } from '../../snapshot/collections.js';
import { isEmpty } from '../fleet/index.js';
import type { ManagedNode } from '../fleet/nodes.js';
import { isReady, workloadsOn } from '../fleet/pods.js';
import { restartedAt, type Pool } from '../fleet/pools.js';
import { isOnTrial } from '../fleet/roles.js';
import type { Deciding } from '../pass/index.js';
import { isTroubled } from '../rollout/comparison.js';
import { awaitedPod, isWayOut } from '../rollout/moved-pods.js';
import { reviewBlockers, type DrainBlocker } from './blockers.js';
import { usesBudget } from './budgets.js';
import { byCanaryWorth } from './canary-moves.js';
import { holdsUpDeletion, holdsUpReplacements } from './failing-pods.js';
import { startCanaries } from './start-canaries.js';
import type { DisruptionView } from './index.js';
import { removalOf, tryMove, type MoveOptions } from './move.js';
import { isRoll, type Policy } from './policy.js';
import { block, replacementOptions, replaceOne, startReplacement } from './replacement.js';
import { needsEmptyNode, ontoEmptyNodes } from './returning-pods.js';
import { tryWave } from './waves.js';

/** Starts to replace as many of the pool's candidates as its rules allow. */
export function startReplacements(pass: Deciding<DisruptionView>, pool: Pool): void {
  const { fleet, candidates, decisions } = pass;
  const nodes = fleet.disruptableOf(pool);
  const waiting = nodes.filter(
    (it) => candidates.isCandidate(it) && !candidates.isLeaving(it) && !candidates.isReplacement(it),
  );
  const waves = [...groupBy(waiting, (managed) => candidates.get(managed)!.policy)];
  for (const [policy, wave] of waves.sort(([a], [b]) => a.order - b.order)) {
    // The pods of a failed canary may fit back where they came from, once that node is uncordoned.
    if (policy.isRollback && decisions.cancelledDrains.length > 0) continue;
    startWave(pass, pool, policy, wave);
  }
}

function startWave(
  pass: Deciding<DisruptionView>,
  pool: Pool,
  policy: Policy,
  wave: readonly ManagedNode[],
): void {
  const { fleet, budgets, candidates } = pass;
  const suspension = budgets.suspension(pool, policy);
  if (suspension)
    return wave.forEach((managed) =>
      block(pass, managed, [{ ...suspension, name: pool.name, isTransient: true }]),
    );
  let free: ManagedNode[] = [];
  const delayed: ManagedNode[] = [];
  for (const managed of wave) {
    const found = reviewBlockers(pass, managed, pool, policy);
    const blockers = found.length > 0 ? found : drainBackoff(pass, pool, managed, policy);
    if (blockers.length === 0) free.push(managed);
    else block(pass, managed, blockers);
    if (blockers.length > 0 && blockers.every(({ isTransient }) => isTransient)) delayed.push(managed);
  }
  if (!policy.needsRoom) {
    const stranded = free.filter((managed) => !hasRoomElsewhere(pass, pool, policy, managed));
    drainSome(pass, pool, policy, stranded);
    free = free.filter((managed) => !stranded.includes(managed));
  }
  free = notWaitingForPods(pass, pool, policy, free);
  if (free.length === 0) return;

  // Empty nodes go first, before pods can land on them. Then the oldest.
  free.sort((a, b) => Number(isEmpty(fleet, b)) - Number(isEmpty(fleet, a)) || a.createdAt - b.createdAt);
  const options = replacementOptions(pass, pool, policy);
  const isInTheWay = (managed: ManagedNode): boolean =>
    holdsUpDeletion(pass, managed) ||
    (holdsUpReplacements(pass, managed) && budgets.drainsAllowed(pool, policy, candidates) > 0);
  free = free.filter((managed) => !(isInTheWay(managed) && removeFirst(pass, managed, options)));
  if (isRoll(policy) && isOnTrial(fleet, pool)) startCanaries(pass, options, free);
  else if (isRoll(policy) && pool.spec.rollout.byZone) replaceByZone(pass, options, free, delayed);
  else replaceSome(pass, options, free, budgets.allowed(pool, policy, candidates));
}

/** The node that it holds up may have the last of the surge. If none of its own pods serves, it can do without. */
function removeFirst(pass: Deciding<DisruptionView>, managed: ManagedNode, options: MoveOptions): boolean {
  const serves = workloadsOn(pass.fleet, managed).some(isReady);
  const move = serves ? undefined : tryMove(pass, [managed], options);
  move?.undo();
  if (move?.objection === undefined) return replaceOne(pass, managed, [options]);
  pass.decisions.drain(removalOf(managed, options.policy.reason, pass.candidates.get(managed)!.message));
  return true;
}

function hasRoomElsewhere(view: DisruptionView, pool: Pool, policy: Policy, managed: ManagedNode): boolean {
  const move = tryMove(view, [managed], replacementOptions(view, pool, policy));
  move.undo();
  return move.pods > 0 && move.left.length === 0;
}

/** The emptiest first. Their pods may have nowhere to go, so nothing waits for them to be Ready again. */
function drainSome(pass: Deciding<DisruptionView>, pool: Pool, policy: Policy, nodes: ManagedNode[]): void {
  const { fleet, budgets, candidates, decisions } = pass;
  const podsOn = ({ name }: ManagedNode): number => fleet.cluster.pods.load(name).workloads;
  let left = budgets.allowed(pool, policy, candidates);
  for (const managed of nodes.sort((a, b) => podsOn(a) - podsOn(b)))
    if (!usesBudget(pass, managed, policy) || left-- > 0)
      decisions.drain(removalOf(managed, policy.reason, candidates.get(managed)!.message));
}

/** Of the nodes, those that need not wait for the pods of an earlier wave. */
function notWaitingForPods(
  view: DisruptionView,
  pool: Pool,
  policy: Policy,
  nodes: ManagedNode[],
): ManagedNode[] {
  const { fleet, candidates } = view;
  const awaited = awaitedPod(view, pool, policy.reason);
  if (!policy.isUrgent) return awaited ? nodes.filter((managed) => isWayOut(managed, awaited.pod)) : nodes;
  if (!policy.isRollback) return nodes;
  // Pods that are well on a failed revision go last, and only once those that were not have recovered elsewhere. If
  // they do not, the fault was the workload's, and would take down each pod that moves.
  const troubled = nodes.filter(
    (it) =>
      !it.node!.ready ||
      isEmpty(fleet, it) ||
      workloadsOn(fleet, it).some((pod) => isTroubled(view, pod) || !isReady(pod)),
  );
  const host = fleet.node(awaited?.pod.node ?? '');
  const isRecovering = awaited !== undefined && !(host && candidates.get(host)?.policy.isRollback);
  return troubled.length > 0 || isRecovering ? troubled : nodes;
}

/** What cancelled the node's last drain, while that backoff lasts. One from before a revert or a retry says nothing. */
function drainBackoff(
  { decisions }: DisruptionView,
  pool: Pool,
  { name }: ManagedNode,
  policy: Policy,
): DrainBlocker[] {
  const backoff = decisions.backoffs.active('drain', name);
  return backoff && !policy.isRollback && backoff.at >= restartedAt(pool)
    ? [{ kind: 'Node', name, message: backoff.message, isTransient: true }]
    : [];
}

/** A zone is left unfinished only when all that remains in it is blocked for good. */
function replaceByZone(
  pass: Deciding<DisruptionView>,
  options: MoveOptions,
  free: readonly ManagedNode[],
  delayed: readonly ManagedNode[],
): void {
  const { fleet, budgets, candidates } = pass;
  const budgetLeft = budgets.allowed(options.pool, options.policy, candidates);
  const underway = fleet
    .disruptableOf(options.pool)
    .find((managed) => candidates.isMoving(managed) && candidates.isDrifted(managed));
  const zones = (underway ? [underway] : [...free, ...delayed]).map(({ offering }) => offering.zone);
  for (const zone of new Set(zones.sort())) {
    const isHere = ({ offering }: ManagedNode): boolean => offering.zone === zone;
    if (replaceSome(pass, options, free.filter(isHere), budgetLeft) > 0 || delayed.some(isHere)) return;
  }
}

/** Plans the wave as one, which packs it better; failing that, node by node. Returns how many nodes it started on. */
function replaceSome(
  pass: Deciding<DisruptionView>,
  options: MoveOptions,
  nodes: readonly ManagedNode[],
  budgetLeft: number,
): number {
  const isBudgeted = (managed: ManagedNode): boolean => usesBudget(pass, managed, options.policy);
  const wave = [
    ...nodes.filter((managed) => !isBudgeted(managed)),
    ...nodes.filter(isBudgeted).slice(0, budgetLeft),
  ];
  let isCanary = false;
  const mayGoAsOne =
    wave.length > 1 && !wave.some((managed) => needsEmptyNode(pass, managed, options.policy));
  if (wave.length > 0 && nodes.length > 1) {
    const move = tryWave(pass, wave, options);
    isCanary = move.proof.trials.size > 0;
    if (move.isPossible && mayGoAsOne && !isCanary) {
      startReplacement(pass, move);
      return wave.length;
    }
    move.undo();
  }
  let started = 0;
  let left = budgetLeft;
  for (const managed of isCanary ? byCanaryWorth(pass, nodes) : nodes) {
    if (isBudgeted(managed) && left <= 0) continue;
    const ways: MoveOptions[] = [
      ...ontoEmptyNodes(pass, managed, options),
      options,
      { ...options, goal: 'fewest' },
    ];
    if (!replaceOne(pass, managed, ways)) continue;
    started++;
    left -= Number(isBudgeted(managed));
  }
  return started;
}
