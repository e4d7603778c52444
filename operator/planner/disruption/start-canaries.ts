// Picks the nodes whose replacements will be a roll's canaries. `rollout/verdict.ts` judges those.
import { compareText } from '../../snapshot/metadata.js';
import { isEmpty } from '../fleet/index.js';
import type { ManagedNode } from '../fleet/nodes.js';
import { hasFailingPods, holdsOnlyJobs, movablePodsOn } from '../fleet/pods.js';
import type { Pool } from '../fleet/pools.js';
import { isOfTarget, isOvertaken } from '../fleet/roles.js';
import type { Deciding } from '../pass/index.js';
import { tiersOf } from '../provisioning/tiers.js';
import { firstCanariesOf, holdsReadyPods } from '../rollout/first-canaries.js';
import { byCanaryWorth } from './canary-moves.js';
import type { DisruptionView } from './index.js';
import type { MoveOptions } from './move.js';
import { replaceOne } from './replacement.js';
import { ontoEmptyNodes } from './returning-pods.js';
import { isSurgeSpent } from './surge.js';

/** Moves the pods of the nodes that will show the most onto the target, with one new node for each where possible. */
export function startCanaries(
  pass: Deciding<DisruptionView>,
  options: MoveOptions,
  nodes: readonly ManagedNode[],
): void {
  const { fleet, budgets, candidates, rollouts } = pass;
  const { pool, policy } = options;
  const {
    open: canaries,
    proving,
    wanted,
    isIdle,
  } = firstCanariesOf(pass, pool, rollouts.get(pool.name)!.trials);
  const underway = fleet
    .disruptableOf(pool)
    .filter((managed) => candidates.isMoving(managed) && candidates.isDrifted(managed));
  const budgetLeft = Math.min(
    budgets.allowed(pool, policy, candidates),
    wanted - proving.length - underway.length,
  );
  if (isCanaryBooting(pass, pool)) return;
  const outdated = fleet
    .disruptableOf(pool)
    .filter((it) => candidates.isDrifted(it) && !pass.decisions.isBlockedForGood(it.name));
  const onlyJobsRun = !isIdle && outdated.every((it) => movablePodsOn(pass, it).length === 0);
  // The canary waits for new Jobs, which may be long in coming. Old nodes whose Jobs have finished need not wait too.
  if (onlyJobsRun && canaries.length >= wanted) return removeEmpty(pass, { ...options, tiers: [] }, nodes);

  // Only nodes with Ready pods are chosen, as only those test the target. But if leftover replacements use all of
  // `maxSurge`, any node will do, since removing it frees some.
  const isDeserted = canaries.length + underway.length === 0 && outdated.every((it) => isEmpty(fleet, it));
  const takesAny = isIdle || isDeserted || isSurgeSpent(pass, pool);
  const tests = (it: ManagedNode): boolean =>
    holdsReadyPods(fleet, it) && (onlyJobsRun || !holdsOnlyJobs(pass, it));
  const healthy = nodes.filter((managed) => takesAny || tests(managed));
  const ontoTarget: MoveOptions = {
    ...options,
    nodeInfos: options.nodeInfos.filter(
      ({ name }) =>
        !onlyJobsRun && canaries.some((canary) => canary.name === name && !proving.includes(canary)),
    ),
    tiers: tiersOf(pass, (each) => (each === pool ? [pool.target] : [])),
    goal: 'fewest',
    needsNode: (isIdle || isDeserted) && pool.lastGood !== undefined,
    makesRoomForJobs: onlyJobsRun,
  };
  const byZone = (a: ManagedNode, b: ManagedNode): number =>
    pool.spec.rollout.byZone ? compareText(a.offering.zone, b.offering.zone) : 0;
  const start = (managed: ManagedNode): boolean => {
    const first = ontoTarget.nodeInfos.length === 0 ? ontoEmptyNodes(pass, managed, ontoTarget) : [];
    const ways = ontoTarget.tiers.length > 0 ? [...first, ontoTarget, options] : [ontoTarget];
    return replaceOne(pass, managed, ways);
  };
  let started = 0;
  for (const managed of byCanaryWorth(pass, healthy).sort(byZone))
    if (started < budgetLeft && start(managed)) started++;
  // If no such node can go, failing pods may be using up the PodDisruptionBudget. Those of one node then get a canary,
  // on which they may recover. No more follow while a canary holds only pods that have not.
  const noneIsWasted = canaries.every((it) => isEmpty(fleet, it) || (!isIdle && proving.includes(it)));
  if (budgetLeft > 0 && started + underway.length === 0 && noneIsWasted)
    nodes.filter((it) => !healthy.includes(it) && hasFailingPods(pass, pool, it)).some(start);
  // Moves in other pools wait until an overtaken canary has gone, and this trial may be waiting for those.
  const overtaken = nodes.filter((it) => !healthy.includes(it) && isOvertaken(it, pool));
  removeEmpty(pass, options, overtaken);
}

/** No pod moves, so they need not wait for the verdict. */
function removeEmpty(
  pass: Deciding<DisruptionView>,
  options: MoveOptions,
  nodes: readonly ManagedNode[],
): void {
  const { fleet, budgets, candidates } = pass;
  for (const managed of nodes.filter((it) => isEmpty(fleet, it)))
    if (budgets.allowed(options.pool, options.policy, candidates) > 0) replaceOne(pass, managed, [options]);
}

/** A node of the target is booting for pending pods, and will be a canary without any move. */
function isCanaryBooting({ fleet, candidates, abandoned }: DisruptionView, pool: Pool): boolean {
  return fleet
    .nodesOf(pool)
    .some(
      (it) =>
        it.phase === 'booting' && isOfTarget(it, pool) && !candidates.isReplacement(it) && !abandoned.has(it),
    );
}
