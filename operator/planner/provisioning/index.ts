// Provisioning finds a place for each pod that needs one: pending pods, and the pods of nodes that drain. A pod goes
// on an open node if one has room, else on a booting one, else on a new node that `packing/` chooses. Then each pool
// gets its headroom and its minNodes. `requests.ts` turns the new nodes into NodeClaims, and `diagnosis.ts` says why a
// pod got no place. `waste.ts` bounds the launches that do not help, and `probes.ts` tests what forbids every launch.
import { isPending, type PodRecord } from '../../snapshot/pod.js';
import { jobsOn } from '../fleet/pods.js';
import { poolRevisionId } from '../fleet/pools.js';
import { revisionOf } from '../fleet/roles.js';
import { failedOfferings, inDoubt, isBlamed } from '../fleet/suspects.js';
import type { Outcome } from '../packing/attempt.js';
import { cheapest, schedule } from '../packing/index.js';
import type { Deciding } from '../pass/index.js';
import { isWatching } from '../pass/mode.js';
import { firstFit } from '../scheduling/first-fit.js';
import type { NodeInfo } from '../scheduling/node-info.js';
import { byUrgency, hasProblem, needsSuccessor, type PodInfo } from '../scheduling/pod-info.js';
import { backOffFromStrandedPods, reviewDisagreements } from './disagreement.js';
import { keepHeadroom, keepMinNodes } from './headroom.js';
import { limitsWithSurge } from './limits.js';
import { keepNominations } from './nominations.js';
import { premiumsFor } from './premiums.js';
import { launchProbes } from './probes.js';
import { isReserved, leastTriedFirst, tiersOf } from './tiers.js';
import { taskOf, type SchedulingView } from './view.js';
import { forgetWaste, reviewWaste, type WasteReview } from './waste.js';

/** Returns the pending pods that found no place. */
export function provision(pass: Deciding<SchedulingView>): PodInfo[] {
  const { fleet, state, purposes } = pass;
  const displaced = emptyDrainingNodes(pass).map((pod) => state.podInfos.of(pod));
  const pending = [...fleet.cluster.pods.unbound()].filter(isPending).map((pod) => state.podInfos.of(pod));
  // Pending pods may count on a booting replacement, unless its revision is unproven and it may never open.
  const usable = pass.nodeInfos.filter((it) => it.kind === 'open' || !isUnprovenReplacement(pass, it));
  const doubtful = bootingWhereOthersFailed(pass);
  const nodeInfos = doubtful.size > 0 ? usable.filter((it) => !doubtful.has(it)) : usable;
  const waiting = keepNominations(
    pass,
    pending.filter((podInfo) => !hasProblem(podInfo)),
    usable,
  );
  // Until the scheduler has refused a pod it may well bind it, so such a pod takes room and causes no launch.
  const isRefused = ({ pod }: PodInfo): boolean => !isWatching(fleet.mode) || pod.refusedSince !== undefined;
  const returning = displaced.filter((podInfo) => !hasProblem(podInfo) && podInfo.pod.owner !== undefined);

  const wanting = [...waiting.filter(isRefused), ...returning];
  // Only the pods that such a node was launched for wait for it.
  const staked = wanting.filter(({ pod }) => doubtful.has(pass.plannedFor.get(pod.name)!));
  firstFit(state, staked.sort(byUrgency), [...doubtful], pass.plannedFor);
  forgetWaste(pass);
  const { outcomes, waste } = placeOrLaunch(
    pass,
    wanting.filter(({ movedTo }) => !movedTo),
    nodeInfos,
  );
  for (const { launches } of outcomes)
    for (const [nodeInfo, allowed] of launches)
      purposes.set(nodeInfo, { reason: 'PendingPods', replaces: [], allowed });
  backOffFromStrandedPods(pass, outcomes);
  const left = waiting.filter((podInfo) => isRefused(podInfo) && !state.nodeInfoOf(podInfo.pod));
  launchProbes(pass, left.sort(byUrgency), waste);
  const untried = waiting.filter((podInfo) => !isRefused(podInfo)).sort(byUrgency);
  firstFit(state, untried, [...nodeInfos, ...state.planned]);

  for (const pool of fleet.pools.values()) {
    if (pool.deleting || pool.invalid) continue;
    keepHeadroom(pass, pool, nodeInfos);
    keepMinNodes(pass, pool);
  }
  return pending.filter((podInfo) => !state.nodeInfoOf(podInfo.pod) && isRefused(podInfo));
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
  const outcomes = [forced, scheduleOn(others, [...nodeInfos, ...state.planned])];
  const again = podInfos.filter((it) => isLeft(it) && isRetrying(it));
  outcomes.push(scheduleOn(again, [...nodeInfos, ...state.planned], different));
  // A place on another workload's new node would be one more round.
  firstFit(state, podInfos.filter(isHeld).sort(byUrgency), nodeInfos);
  return { outcomes, waste };
}

function bootingWhereOthersFailed({ fleet, state, decisions }: SchedulingView): Set<NodeInfo> {
  const failed = failedOfferings(decisions.memory);
  const doubtful = (failed.size > 0 ? fleet.nodes : []).filter((managed) => {
    const pool = managed.phase === 'booting' && fleet.pools.get(managed.pool);
    const revision = pool && managed.nodeClaim?.spec.reason === 'PendingPods' && revisionOf(managed, pool);
    const against = (revision && failed.get(poolRevisionId(revision))) || [];
    return (
      isBlamed(against, managed.offering) || inDoubt(fleet, against, 'zone').includes(managed.offering.zone)
    );
  });
  return new Set(doubtful.flatMap(({ name }) => state.nodeInfo(name) ?? []));
}

/** A replacement that is not built from the revision that scale-up uses, and so may never open. */
function isUnprovenReplacement({ fleet, turnover }: SchedulingView, { name }: NodeInfo): boolean {
  const managed = fleet.node(name)!;
  const pool = fleet.pools.get(managed.pool);
  return turnover.isReplacement(managed) && !(pool?.serving && revisionOf(managed, pool) === pool.serving);
}

/** Takes the pods off the nodes that are going whatever happens. Until it has gone, each still counts as its zone for topology spread. */
function emptyDrainingNodes(pass: Deciding<SchedulingView>): PodRecord[] {
  const { fleet, state, turnover } = pass;
  return fleet.disruptable.flatMap((managed) => {
    const nodeInfo = turnover.isDraining(managed) && state.nodeInfo(managed.name);
    if (!nodeInfo) return [];
    const jobs = jobsOn(pass, managed);
    const pods = state.podsOn(nodeInfo).filter((pod) => needsSuccessor(pod) && !jobs.includes(pod));
    state.retire(nodeInfo, 'zonal');
    return pods.map((pod) => state.podInfos.successorOf(pod));
  });
}
