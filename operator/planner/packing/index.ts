// Packing chooses the new nodes for a set of pods, as cheaply as it can. It is all heuristics: they propose, and the
// filters in `scheduling/` check each placement, so a fault here can cost money but cannot misplace a pod.
//
// `schedule()` makes a few attempts, and keeps the best. Each attempt (`attempt.ts`) first fills the nodes that exist.
// It gives each remaining pod a zone (`assign-domains.ts`), and packs the pods greedily into bins, one for each new
// node (`pack.ts`). Where that is far from the lower bound, linear programming improves it (`lp/`).
import { labels } from '../../../crds/index.js';
import type { SchedulingState } from '../scheduling/index.js';
import { groupBy, sum } from '../../snapshot/collections.js';
import { attempt, type Approach, type SchedulingTask, type Outcome } from './attempt.js';
import type { LaunchOption } from '../scheduling/launch-option.js';
import { preferencePremium } from './preferred.js';
import type { Goal } from './context.js';
import { scheduleLeftovers } from './leftovers.js';

export interface Style {
  readonly goal: Goal;
  /** The share of each new node to keep free, for pods that cannot be steered onto it. */
  readonly slack: number;
  /** Whether a hostname spread may put several pods on a new node. */
  readonly mayCrowd: boolean;
}

/** For pods that can be steered, and so packed to the brim. */
export const cheapest: Style = { goal: 'cheapest', slack: 0, mayCrowd: true };

/** Places the pods on existing and new nodes, and leaves the best outcome on the state. A further approach is tried only where it could gain something. */
export function schedule(state: SchedulingState, task: SchedulingTask, style: Style): Outcome {
  const mark = state.mark();
  let current: Outcome | undefined;
  const run = (approach: Approach): Outcome => {
    state.undo(mark);
    return (current = attempt(state, task, approach));
  };
  /** A new node is an empty spread domain, which can break an earlier placement. If so, tries again with it there from the start. */
  const runWithNewDomains = (approach: Approach): Outcome => {
    let best = run(approach);
    let anticipated: LaunchOption[] = [];
    for (let latest = best, tries = 0; latest.brokeSpread && tries < 2; tries++) {
      const more = new Set([
        ...anticipated,
        ...[...latest.launches.keys()].map((nodeInfo) => nodeInfo.option!),
      ]);
      if (more.size === anticipated.length) break;
      latest = run({ ...approach, anticipated: (anticipated = [...more]) });
      if (isBetter(latest, best)) best = latest;
    }
    return best;
  };

  let approach: Approach = {
    goal: style.goal,
    slack: 0,
    byPriority: false,
    preferences: 'none',
    anticipated: [],
  };
  const hasSizes = task.podInfos.some(({ size }) => size !== task.podInfos[0]!.size);
  // Pods of several sizes that are split between old and new nodes get their slack in any case. Most moves that save
  // money are such, so trying that first spares them a packing without it.
  const mayBeSplit = style.slack > 0 && !style.mayCrowd && hasSizes && task.nodeInfos.length > 0;
  const withSlack = mayBeSplit ? runWithNewDomains({ ...approach, slack: style.slack }) : undefined;
  const isSplit =
    withSlack?.left.length === 0 && withSlack.placements.some(({ nodeInfo }) => !nodeInfo.option);
  if (isSplit) approach = { ...approach, slack: style.slack };
  let best = isSplit ? withSlack : runWithNewDomains(approach);
  /** Tries again with one change, and keeps the result if it is better, or costs at most `premium` times as much. */
  const consider = (change: Partial<Approach>, premium = 1): Outcome => {
    const outcome = runWithNewDomains({ ...approach, ...change });
    if (isBetter(outcome, best, premium)) [best, approach] = [outcome, { ...approach, ...change }];
    return outcome;
  };

  if (best.left.length > 0 && best.launches.size > 0) {
    const isLimited = task.launchOptions.all.some((option) => task.limits.shareOf(option) > 0);
    if (isLimited) consider({ goal: 'withinLimits' });
    if (best.left.length > 0 && task.podInfos[0]!.pod.priority !== task.podInfos.at(-1)!.pod.priority)
      consider({ byPriority: true });
  }
  if (style.mayCrowd && best.couldCrowd) {
    const tried = consider({ goal: 'fewest', mostAlikePerNode: Infinity });
    if (tried !== best) consider({ goal: 'fewest', mostAlikePerNode: mostAlike(tried) });
  }
  // With one destination, or with pods of one size, the scheduler cannot undo the packing.
  const isFragile = hasSizes && new Set(best.placements.map(({ nodeInfo }) => nodeInfo)).size > 1;
  if (style.slack > approach.slack && best.launches.size > 0 && isFragile)
    consider({ slack: style.slack }, Infinity);
  if (best.launches.size > 0) {
    for (const preferences of preferencesOf(task, best))
      if (consider({ preferences }, preferencePremium) === best) break;
  }

  if (current !== best) {
    state.undo(mark);
    for (const nodeInfo of best.launches.keys()) state.add(nodeInfo);
    for (const { podInfo, nodeInfo } of best.placements) state.place(podInfo, nodeInfo);
  }
  return scheduleLeftovers(state, task, approach, best, mark);
}

/** Fewer pods left at the highest priority where the two differ; then cheaper, allowing for the premium. */
function isBetter(outcome: Outcome, other: Outcome, premium = 1): boolean {
  const priorities = [...new Set([...outcome.left, ...other.left].map(({ pod }) => pod.priority))].sort(
    (a, b) => b - a,
  );
  for (const priority of priorities) {
    const [mine, theirs] = [outcome, other].map(({ left }) =>
      sum(left, ({ pod }) => Number(pod.priority === priority)),
    ) as [number, number];
    if (mine !== theirs) return mine < theirs;
  }
  return outcome.cost < other.cost * premium - 1e-9;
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
