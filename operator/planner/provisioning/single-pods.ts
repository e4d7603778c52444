// Places the pods that belong to no gang.
import type { Outcome } from '../packing/attempt.js';
import { cheapest, schedule } from '../packing/index.js';
import type { Deciding } from '../pass/index.js';
import { firstFit } from '../scheduling/first-fit.js';
import type { NodeInfo } from '../scheduling/node-info.js';
import { byUrgency, type PodInfo } from '../scheduling/pod-info.js';
import { backOffFromStrandedPods, reviewDisagreements } from './disagreement.js';
import { limitsWithSurge } from './limits.js';
import { premiumsFor } from './premiums.js';
import { isReserved, leastTriedFirst, tiersOf } from './tiers.js';
import { taskOf, type SchedulingView } from './view.js';
import { reviewWaste, type WasteReview } from './waste.js';

export function serveSingles(
  pass: Deciding<SchedulingView>,
  podInfos: readonly PodInfo[],
  nodeInfos: readonly NodeInfo[],
): WasteReview {
  const { outcomes, waste } = placeOrLaunch(pass, podInfos, [...nodeInfos, ...pass.state.planned]);
  for (const { launches } of outcomes)
    for (const [nodeInfo, allowed] of launches)
      pass.purposes.set(nodeInfo, { reason: 'PendingPods', replaces: [], allowed });
  backOffFromStrandedPods(pass, outcomes);
  return waste;
}

/**
 * Plans all pods as one. If that would launch for a workload whose earlier nodes did not help, or the scheduler keeps
 * refusing a pod where it seems to fit, plans again with those pods apart from the others.
 */
function placeOrLaunch(
  pass: Deciding<SchedulingView>,
  podInfos: readonly PodInfo[],
  nodeInfos: readonly NodeInfo[],
): { outcomes: Outcome[]; waste: WasteReview } {
  const { state, launchOptions } = pass;
  const usual = tiersOf(pass, (pool) => pool.launchable);
  const scheduleOn = (some: readonly PodInfo[], on: readonly NodeInfo[], tiers = usual): Outcome =>
    schedule(
      state,
      taskOf(pass, some, {
        nodeInfos: on,
        tiers,
        limits: limitsWithSurge(pass),
        premiumsFor: (it) => premiumsFor(pass, it),
      }),
      cheapest,
    );
  const mark = state.mark();
  let outcome = scheduleOn(podInfos, nodeInfos);
  // A reserved node is packed as if it cost nothing, but it may use up a limit that smaller nodes would have shared.
  if (outcome.left.length > 0 && [...outcome.launches.keys()].some(({ option }) => option!.reservation)) {
    const paid = usual.filter((tier) => !isReserved(launchOptions, tier));
    const { length } = outcome.left;
    state.undo(mark);
    outcome = scheduleOn(podInfos, nodeInfos, paid);
    if (outcome.left.length >= length) {
      state.undo(mark);
      outcome = scheduleOn(podInfos, nodeInfos);
    }
  }
  const disputed = reviewDisagreements(pass, outcome);
  const launching = outcome.placements.flatMap(({ podInfo, nodeInfo }) => (nodeInfo.option ? podInfo : []));
  // A pod may seem to fit elsewhere while the node that was launched for it goes. That round must still be recorded.
  const unserved = new Set(
    pass.fleet.nodes.flatMap((it) => (it.phase === 'draining' && it.nodeClaim?.spec.pods) || []),
  );
  const letDown = podInfos.filter(({ pod }) => !pod.node && unserved.has(pod.name));
  const waste = reviewWaste(pass, [...new Set([...launching, ...outcome.left, ...disputed, ...letDown])]);
  const { held, retrying } = waste;
  const isHeld = (podInfo: PodInfo): boolean => held.has(podInfo);
  const isRetrying = (podInfo: PodInfo): boolean => retrying.has(podInfo);
  for (const podInfo of [...launching, ...disputed].filter(isHeld))
    pass.workloadHolds.set(podInfo, held.get(podInfo)!);
  if (disputed.size === 0 && !launching.some((it) => isHeld(it) || isRetrying(it)))
    return { outcomes: [outcome], waste };

  state.undo(mark);
  const different = leastTriedFirst(launchOptions, usual, [...new Set(retrying.values())]);
  const forced = scheduleOn(
    [...disputed].filter((it) => !isHeld(it)),
    [],
    different,
  );
  const isLeft = ({ movedTo }: PodInfo): boolean => !movedTo;
  const others = podInfos.filter((it) => isLeft(it) && !isHeld(it) && !isRetrying(it));
  const withPlanned = (): NodeInfo[] => [...new Set([...nodeInfos, ...state.planned])];
  const outcomes = [forced, scheduleOn(others, withPlanned())];
  const again = podInfos.filter((it) => isLeft(it) && isRetrying(it));
  outcomes.push(scheduleOn(again, withPlanned(), different));
  // A place on another workload's new node would be one more round.
  firstFit(state, podInfos.filter(isHeld).sort(byUrgency), nodeInfos);
  return { outcomes, waste };
}
