import type { PodInfo } from '../scheduling/pod-info.js';
import { firstFit, inRounds } from '../scheduling/first-fit.js';
import type { SchedulingState } from '../scheduling/index.js';
import { groupBy } from '../../snapshot/collections.js';
import { attempt, replay, type Approach, type SchedulingTask, type Outcome } from './attempt.js';
import type { Limits } from './limits.js';
import { hasRoomFor } from '../scheduling/filters/index.js';

/** How many second chances one task gives. The pods beyond them get theirs in a later pass. */
const mostTries = 32;

/**
 * Gives each kind of pod that was left a try of its own. Planned together, pods that end up nowhere can take a
 * domain, or a share of a limit, from those that could run. The outcome must stand on the state, from `mark`.
 */
export function scheduleLeftovers(
  state: SchedulingState,
  task: SchedulingTask,
  approach: Approach,
  outcome: Outcome,
  mark: number,
): Outcome {
  if (
    task.tiers.length === 0 ||
    outcome.left.length === 0 ||
    task.podInfos.every((podInfo) => state.topology.rules(podInfo.class).isEmpty)
  )
    return outcome;
  const from = state.placements.length - outcome.placements.length;
  const isLeft = ({ pod }: PodInfo): boolean => !state.nodeInfoOf(pod);
  const restore = ({ launches, placements }: Pick<Outcome, 'launches' | 'placements'>): boolean => {
    state.undo(mark);
    for (const nodeInfo of launches.keys()) state.add(nodeInfo);
    return replay(state, placements).length === 0;
  };

  let best = outcome;
  let limits = limitsLeftBy(task, best);
  let tries = 0;
  const scheduleSome = (podInfos: readonly PodInfo[]): boolean => {
    if (podInfos.length === 0 || tries >= mostTries || !isOffered(task, limits, podInfos[0]!)) return false;
    tries++;
    const nodeInfos = [...task.nodeInfos, ...best.launches.keys()];
    const more = attempt(state, { ...task, podInfos, nodeInfos, limits }, { ...approach, anticipated: [] });
    if (more.placements.length === 0) return false;
    const launches = new Map([...best.launches, ...more.launches]);
    // The new nodes must not overtake an earlier placement.
    if (!restore({ launches, placements: state.placements.slice(from) })) {
      restore(best);
      return false;
    }
    const left = firstFit(state, best.left.filter(isLeft), [...nodeInfos, ...more.launches.keys()]);
    best = { ...best, launches, placements: state.placements.slice(from), left, cost: best.cost + more.cost };
    limits = limitsLeftBy(task, best);
    return true;
  };
  const kinds = [...groupBy(outcome.left, (podInfo) => podInfo.class).values()].flatMap((all) => [
    ...groupBy(all, ({ size }) => size).values(),
  ]);
  const scheduleKind = (alike: readonly PodInfo[]): boolean => {
    const before = best;
    let podInfos = alike.filter(isLeft);
    // Under a limit, a part of a spread may be unable to start where one pod can.
    while (scheduleSome(podInfos) || (podInfos.length > 1 && scheduleSome(podInfos.slice(0, 1))))
      podInfos = podInfos.filter(isLeft);
    return best !== before;
  };
  inRounds(kinds, scheduleKind, () => true);
  return best;
}

function limitsLeftBy(task: SchedulingTask, { launches }: Outcome): Limits {
  const limits = task.limits.copy();
  for (const { option } of launches.keys()) limits.take(option!);
  return limits;
}

function isOffered({ launchOptions, tiers }: SchedulingTask, limits: Limits, podInfo: PodInfo): boolean {
  return tiers.some((tier) =>
    launchOptions
      .list(launchOptions.both(launchOptions.admitting(podInfo.class), tier))
      .some((option) => limits.exceededBy(option) === undefined && hasRoomFor(option, podInfo)),
  );
}
