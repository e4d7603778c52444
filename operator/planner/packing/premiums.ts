// What is worth paying for beyond the cheapest packing. Each function tries again for one such good, and keeps the
// result if it costs at most a premium more.
import { rehearse } from '../scheduling/rehearsal.js';
import type { SchedulingState } from '../scheduling/index.js';
import { isSteerable } from '../scheduling/pod-info.js';
import { exposureOf, ownersOf } from '../scheduling/replicas.js';
import { isKeptApart } from './apart.js';
import type { Approach, Outcome, SchedulingTask } from './attempt.js';
import type { Attempts } from './attempts.js';

/** Lets an outcome through that costs exactly as much as is allowed. */
const atMost = (cost: number): number => cost + 2e-9;

/** The most that keeping the number of nodes may multiply the cost of replacements by. */
const sameCountPremium = 1.2;

/** The cheapest nodes for a little less than a full one are many small ones. A roll would end with twice its nodes. */
export function keepCount(
  attempts: Attempts,
  replaced: { readonly nodes: number; readonly cost: number },
): void {
  const { cost, launches } = attempts.best;
  if (launches.size <= replaced.nodes) return;
  const most = Math.max(cost, Math.min(cost * sameCountPremium, replaced.cost));
  attempts.consider({ goal: 'fewest' }, atMost(most), (outcome) => outcome.launches.size < launches.size);
}

/** The shares of each new node that a growing pool tries to keep free, in turn. */
const growthSlacks = [0.3, 0];

/** Fewer and larger nodes, so that the next pods need no launch of their own. */
export function leaveRoomForGrowth(attempts: Attempts, premium: number): void {
  const { cost, launches } = attempts.best;
  if (premium === 0 || launches.size === 0) return;
  const isNoMore = (outcome: Outcome): boolean => outcome.launches.size <= launches.size;
  for (const slack of growthSlacks)
    if (attempts.consider({ goal: 'fewest', slack }, atMost(cost + premium), isNoMore) === attempts.best)
      return;
}

/** Two zones are enough, and can be cheaper. All of them are used if that multiplies the cost by no more than this. */
const allZonesPremium = 1.01;

export function keepApart(state: SchedulingState, attempts: Attempts, premium: number): void {
  const { cost, launches, placements } = attempts.best;
  const owners = ownersOf(
    placements.flatMap(({ podInfo, nodeInfo }) =>
      nodeInfo.kind !== 'open' && isKeptApart(podInfo) ? podInfo : [],
    ),
  );
  const exposure = exposureOf(state, owners);
  if (exposure === 0) return;
  const isLessExposed = (): boolean => exposureOf(state, owners) < exposure;
  const { best: cheapest } = attempts;
  const tryIn = (apartZones: number): void => {
    const most = attempts.best === cheapest ? atMost(cost + premium) : attempts.best.cost;
    attempts.consider({ apartZones }, most, isLessExposed);
  };
  // More zones than the launch has nodes would only split it further.
  if (launches.size > 2) tryIn(launches.size);
  if (attempts.best === cheapest || attempts.best.cost > cost * allZonesPremium) tryIn(2);
  if (attempts.best === cheapest) tryIn(1);
}

/** With one node in each zone, the scheduler can only choose which zones get a workload's odd replicas. */
const saferWays: readonly Approach['unsteered'][] = [
  { goal: 'cheapest', slack: 0.1 },
  ...[0.05, 0.15, 0.3].map((slack) => ({ goal: 'fewest' as const, slack })),
];
/** With more such pods, a second launch for the few that are left costs less than the room that would spare it. */
const mostUnsteered = 100;

/** Pods that cannot be steered take each other's room. One that is then left without would wait for a second launch. */
export function leaveRoomForUnsteered(
  state: SchedulingState,
  task: SchedulingTask,
  attempts: Attempts,
  premium: number,
): void {
  const isSafe = ({ placements, launches }: Outcome): boolean => {
    const loose = placements.flatMap(({ podInfo }) => (isSteerable(podInfo.pod) ? [] : podInfo));
    return (
      new Set(loose.map(({ size }) => size)).size < 2 ||
      loose.length > mostUnsteered ||
      rehearse(state, loose, [...task.nodeInfos, ...launches.keys()]) !== undefined
    );
  };
  const { best } = attempts;
  if (premium === 0 || best.launches.size === 0 || isSafe(best)) return;
  for (const unsteered of saferWays) {
    const most = attempts.best === best ? atMost(best.cost + premium) : attempts.best.cost;
    attempts.consider({ unsteered }, most, isSafe);
  }
}
