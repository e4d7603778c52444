// Provisioning finds a place for each pod that needs one: pending pods, and the pods of nodes that drain. A pod goes
// on an open node if one has room, else on a booting one, else on a new node that `packing/` chooses. Then each pool
// gets its headroom and its minNodes. `requests.ts` turns the new nodes into NodeClaims, and `diagnosis.ts` says why a
// pod got no place.
import { isPending, type PodRecord } from '../../snapshot/pod.js';
import { jobsOn } from '../fleet/pods.js';
import { revisionOf } from '../fleet/roles.js';
import type { Outcome } from '../packing/attempt.js';
import { cheapest, schedule } from '../packing/index.js';
import type { Deciding } from '../pass/index.js';
import { isWatching } from '../pass/mode.js';
import { firstFit } from '../scheduling/first-fit.js';
import type { NodeInfo } from '../scheduling/node-info.js';
import { byUrgency, hasProblem, needsSuccessor, type PodInfo } from '../scheduling/pod-info.js';
import { backOffFromWastedLaunches, reviewDisagreements } from './disagreement.js';
import { keepHeadroom, keepMinNodes } from './headroom.js';
import { limitsWithSurge } from './limits.js';
import { keepNominations } from './nominations.js';
import { taskOf, tiersOf, type SchedulingView } from './view.js';

/** Returns the pending pods that found no place. */
export function provision(pass: Deciding<SchedulingView>): PodInfo[] {
  const { fleet, state, purposes } = pass;
  const displaced = emptyDrainingNodes(pass).map((pod) => state.podInfos.of(pod));
  const pending = [...fleet.cluster.pods.unbound()].filter(isPending).map((pod) => state.podInfos.of(pod));
  // Pending pods may count on a booting replacement, unless its revision is unproven and it may never open.
  const nodeInfos = pass.nodeInfos.filter((it) => it.kind === 'open' || !isUnprovenReplacement(pass, it));
  const waiting = keepNominations(
    pass,
    pending.filter((podInfo) => !hasProblem(podInfo)),
    nodeInfos,
  );
  // Until the scheduler has refused a pod it may well bind it, so such a pod takes room and causes no launch.
  const isRefused = ({ pod }: PodInfo): boolean => !isWatching(fleet.mode) || pod.refusedSince !== undefined;
  const returning = displaced.filter((podInfo) => !hasProblem(podInfo) && podInfo.pod.owner !== undefined);

  const outcomes = placeOrLaunch(pass, [...waiting.filter(isRefused), ...returning], nodeInfos);
  for (const { launches } of outcomes)
    for (const [nodeInfo, allowed] of launches)
      purposes.set(nodeInfo, { reason: 'PendingPods', replaces: [], allowed });
  backOffFromWastedLaunches(pass, outcomes);
  const untried = waiting.filter((podInfo) => !isRefused(podInfo)).sort(byUrgency);
  firstFit(state, untried, [...nodeInfos, ...state.planned]);

  for (const pool of fleet.pools.values()) {
    if (pool.deleting || pool.invalid) continue;
    keepHeadroom(pass, pool, nodeInfos);
    keepMinNodes(pass, pool);
  }
  return pending.filter((podInfo) => !state.nodeInfoOf(podInfo.pod) && isRefused(podInfo));
}

/** Where the scheduler keeps refusing a pod on a node that we think it fits, plans again with a new node for that pod. */
function placeOrLaunch(
  pass: Deciding<SchedulingView>,
  podInfos: readonly PodInfo[],
  nodeInfos: readonly NodeInfo[],
): Outcome[] {
  const { state } = pass;
  const tiers = tiersOf(pass, (pool) => pool.launchable);
  const scheduleOn = (some: readonly PodInfo[], on: readonly NodeInfo[]): Outcome =>
    schedule(state, taskOf(pass, some, { nodeInfos: on, tiers, limits: limitsWithSurge(pass) }), cheapest);

  const mark = state.mark();
  const outcome = scheduleOn(podInfos, nodeInfos);
  const disputed = reviewDisagreements(pass, outcome);
  if (disputed.size === 0) return [outcome];
  state.undo(mark);
  const forced = scheduleOn([...disputed], []);
  for (const podInfo of forced.left) disputed.delete(podInfo);
  const others = podInfos.filter((podInfo) => !disputed.has(podInfo));
  return [forced, scheduleOn(others, [...nodeInfos, ...forced.launches.keys()])];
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
