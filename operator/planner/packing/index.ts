// Packing chooses the new nodes for a set of pods, as cheaply as it can. It is all heuristics: they propose, and the
// filters in `scheduling/` check each placement, so a fault here can cost money but cannot misplace a pod.
//
// `schedule()` makes a few attempts, and keeps the best. Each attempt (`attempt.ts`) first fills the nodes that exist.
// It gives each remaining pod a zone (`assign-domains.ts`), and packs the pods greedily into bins, one for each new
// node (`pack.ts`). Where that is far from the lower bound, linear programming improves it (`lp/`).
// Last, `premiums.ts` tries what is worth more than the cheapest nodes: replicas kept apart, and spare room.
import { labels } from '../../../crds/index.js';
import type { SchedulingState } from '../scheduling/index.js';
import { groupBy } from '../../snapshot/collections.js';
import type { Approach, SchedulingTask, Outcome } from './attempt.js';
import { Attempts } from './attempts.js';
import { preferencePremium } from './preferred.js';
import type { Goal } from './context.js';
import { scheduleLeftovers } from './leftovers.js';
import { keepApart, keepCount, leaveRoomForGrowth, leaveRoomForUnsteered } from './premiums.js';

export interface Style {
  readonly goal: Goal;
  /** The share of each new node to keep free, for pods that cannot be steered onto it. */
  readonly slack: number;
  /** Whether a hostname spread may put several pods on a new node. */
  readonly mayCrowd: boolean;
  /** Set where the new nodes replace others: how many those are, and what they cost. */
  readonly replaces?: { readonly nodes: number; readonly cost: number };
}

/** For pods that can be steered, and so packed to the brim. */
export const cheapest: Style = { goal: 'cheapest', slack: 0, mayCrowd: true };

/** Places the pods on existing and new nodes, and leaves the best outcome on the state. A further approach is tried only where it could gain something. */
export function schedule(state: SchedulingState, task: SchedulingTask, style: Style): Outcome {
  const hasSizes = task.podInfos.some(({ size }) => size !== task.podInfos[0]!.size);
  const attempts = firstAttempts(state, task, style, hasSizes);

  if (attempts.best.left.length > 0 && attempts.best.launches.size > 0) {
    if (state.topology.domains.size > 0) attempts.consider({ keepsZones: true });
    const isLimited = task.launchOptions.all.some((option) => task.limits.shareOf(option) > 0);
    if (isLimited) attempts.consider({ goal: 'withinLimits' });
    if (isLimited && task.limits.unusedCommitments > 0)
      for (const goal of [style.goal, 'withinLimits'] as const)
        if (attempts.best.left.length > 0) attempts.consider({ goal, ignoresCommitments: true });
    if (
      attempts.best.left.length > 0 &&
      task.podInfos[0]!.pod.priority !== task.podInfos.at(-1)!.pod.priority
    )
      attempts.consider({ byPriority: true });
  }
  const lowest = task.podInfos.at(-1)?.pod.priority;
  if (task.plannedFor?.size && attempts.best.left.some(({ pod }) => pod.priority > lowest!))
    attempts.consider({ byPriority: true, ignoresEarlierPlans: true }, 0);
  if (style.mayCrowd && attempts.best.couldCrowd) {
    const tried = attempts.consider({ goal: 'fewest', mostAlikePerNode: Infinity });
    if (tried !== attempts.best) attempts.consider({ goal: 'fewest', mostAlikePerNode: mostAlike(tried) });
  }
  // With one destination, or with pods of one size, the scheduler cannot undo the packing.
  const isFragile = hasSizes && new Set(attempts.best.placements.map(({ nodeInfo }) => nodeInfo)).size > 1;
  if (style.slack > attempts.approach.slack && attempts.best.launches.size > 0 && isFragile)
    attempts.consider({ slack: style.slack }, Infinity);
  if (attempts.best.launches.size > 0) {
    const cost = attempts.best.cost * preferencePremium;
    for (const preferences of preferencesOf(task, attempts.best))
      if (attempts.consider({ preferences }, cost) === attempts.best) break;
  }

  if (style.replaces) keepCount(attempts, style.replaces);
  const premiums = task.premiumsFor?.(attempts.best);
  if (premiums && task.tiers.length > 0) {
    leaveRoomForGrowth(attempts, premiums.growth);
    keepApart(state, attempts, premiums.apart);
    leaveRoomForUnsteered(state, task, attempts, premiums.unsteered);
  }
  return scheduleLeftovers(state, task, attempts.approach, attempts.best, attempts.mark);
}

function firstAttempts(
  state: SchedulingState,
  task: SchedulingTask,
  style: Style,
  hasSizes: boolean,
): Attempts {
  const plain: Approach = {
    goal: style.goal,
    slack: 0,
    byPriority: false,
    preferences: 'none',
    anticipated: [],
  };
  // Pods of several sizes that are split between old and new nodes get their slack in any case. Most moves that save
  // money are such, so trying that first spares them a packing without it.
  if (style.slack > 0 && !style.mayCrowd && hasSizes && task.nodeInfos.length > 0) {
    const attempts = new Attempts(state, task, { ...plain, slack: style.slack });
    const { left, placements } = attempts.best;
    if (left.length === 0 && placements.some(({ nodeInfo }) => !nodeInfo.option)) return attempts;
    state.undo(attempts.mark);
  }
  return new Attempts(state, task, plain);
}

/** The most pods of one class that any new node got. */
function mostAlike({ placements }: Outcome): number {
  let most = 1;
  for (const onNode of groupBy(
    placements.filter(({ nodeInfo }) => nodeInfo.option),
    ({ nodeInfo }) => nodeInfo,
  ).values()) {
    for (const alike of groupBy(onNode, ({ podInfo }) => podInfo.class).values())
      most = Math.max(most, alike.length);
  }
  return most;
}

/** The levels of preference that would make a difference, the fullest first. */
function preferencesOf({ podInfos }: SchedulingTask, { launches }: Outcome): Approach['preferences'][] {
  const all = [...new Set(podInfos.map((podInfo) => podInfo.class.constraints))];
  const keys = all.flatMap((c) =>
    [...c.preferredSpreads, ...c.preferredAffinity, ...c.preferredAntiAffinity].map(
      (term) => term.topologyKey,
    ),
  );
  const isDiscouraged = [...launches.keys()].some(({ taints }) =>
    taints.some(({ effect }) => effect === 'PreferNoSchedule'),
  );
  return [
    ...(keys.includes(labels.hostname) ? (['all'] as const) : []),
    ...(keys.some((key) => key !== labels.hostname) ? (['zones'] as const) : []),
    ...(isDiscouraged || all.some((c) => c.preferredNodes.length > 0) ? (['nodes'] as const) : []),
  ];
}
