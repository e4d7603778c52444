// Provisioning finds a place for each pod that needs one: pending pods, and the pods of nodes that drain. A pod goes
// on an open node if one has room, else on a booting one, else on a new node that `packing/` chooses. Then each pool
// gets its headroom and its minNodes. `requests.ts` turns the new nodes into NodeClaims, and `diagnosis.ts` says why a
// pod got no place. `waste.ts` bounds the launches that do not help, and `probes.ts` tests what forbids every launch.
// `gangs.ts` serves pods that are of use only together, and `bookings.ts` answers ProvisioningRequests.
import { isPending, type PodRecord } from '../../snapshot/pod.js';
import { gangOf, podGroupOf, type Booking } from '../fleet/gangs.js';
import { jobsOn } from '../fleet/pods.js';
import { poolRevisionId } from '../fleet/pools.js';
import { revisionOf } from '../fleet/roles.js';
import { failedOfferings, inDoubt, isBlamed } from '../fleet/suspects.js';
import type { Deciding } from '../pass/index.js';
import { isWatching } from '../pass/mode.js';
import { firstFit } from '../scheduling/first-fit.js';
import type { NodeInfo } from '../scheduling/node-info.js';
import { byUrgency, hasProblem, needsSuccessor, type PodInfo } from '../scheduling/pod-info.js';
import type { RequestAnswer } from '../step.js';
import { isPromised, serveBooking } from './bookings.js';
import { byGang, forgetGangBackoffs, serveGang, type ServedGang } from './gangs.js';
import { keepHeadroom, keepMinNodes } from './headroom.js';
import { keepNominations } from './nominations.js';
import { launchProbes } from './probes.js';
import { serveSingles } from './single-pods.js';
import { turnsOf } from './turns.js';
import type { SchedulingView } from './view.js';
import { forgetWaste, type WasteReview } from './waste.js';

export interface Provisioned {
  /** The pending pods that found no place. */
  readonly unplaced: readonly PodInfo[];
  readonly gangs: readonly ServedGang[];
  readonly answers: readonly RequestAnswer[];
}

export function provision(pass: Deciding<SchedulingView>): Provisioned {
  const { fleet, state } = pass;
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
  // Until the scheduler has refused a pod it may well bind it, so such a pod takes room and causes no launch. A gang's
  // scheduler refuses only those of its pods that it could not fit, and holds the others back.
  const refusedGroups = new Set(
    pending.flatMap(
      ({ pod }) => (pod.refusedSince !== undefined && podGroupOf(fleet.cluster, pod) && pod.group!.key) || [],
    ),
  );
  const isRefused = ({ pod }: PodInfo): boolean =>
    !isWatching(fleet.mode) || pod.refusedSince !== undefined || refusedGroups.has(pod.group?.key ?? '');
  const returning = displaced.filter((podInfo) => !hasProblem(podInfo) && podInfo.pod.owner !== undefined);

  const groups = byGang(pass, [...waiting.filter(isRefused), ...returning]);
  const single = groups.get(undefined) ?? [];
  groups.delete(undefined);
  // Only the pods that such a node was launched for wait for it.
  const staked = single.filter(({ pod }) => doubtful.has(pass.plannedFor.get(pod.name)!));
  firstFit(state, staked.sort(byUrgency), [...doubtful], pass.plannedFor);
  forgetWaste(pass);
  forgetGangBackoffs(pass);

  const gangs: ServedGang[] = [];
  const answers: RequestAnswer[] = [];
  const waste: WasteReview[] = [];
  let queue = single.filter(({ movedTo }) => !movedTo);
  const promised = fleet.bookings.filter(isPromised);
  const answer = (bookings: readonly Booking[]): void => {
    // Room that has been promised is never counted for another request.
    for (const it of [...promised.splice(0), ...bookings])
      answers.push(...serveBooking(pass, it, usable, gangs));
  };
  const { early, late } = turnsOf(groups, fleet.bookings, queue);
  for (const turn of early) {
    const comesBefore = ({ pod }: PodInfo): boolean =>
      pod.priority > turn.priority || (pod.priority === turn.priority && 'booking' in turn);
    const before = queue.filter(comesBefore);
    queue = queue.filter((it) => !comesBefore(it));
    if (before.length > 0) waste.push(serveSingles(pass, before, nodeInfos));
    if ('booking' in turn) answer([turn.booking]);
    else
      gangs.push(
        serveGang(pass, gangOf(fleet.cluster, turn.name), turn.podInfos, [...usable, ...state.planned]),
      );
  }
  waste.push(serveSingles(pass, queue, nodeInfos));
  launchProbes(pass, single.filter(({ pod }) => !pod.node && !state.nodeInfoOf(pod)).sort(byUrgency), {
    held: new Map(waste.flatMap(({ held }) => [...held])),
    retrying: new Map(waste.flatMap(({ retrying }) => [...retrying])),
  });
  const untried = waiting.filter((podInfo) => !isRefused(podInfo)).sort(byUrgency);
  firstFit(state, untried, [...nodeInfos, ...state.planned]);
  answer(late);

  for (const pool of fleet.pools.values()) {
    if (pool.deleting || pool.invalid) continue;
    keepHeadroom(pass, pool, nodeInfos);
    keepMinNodes(pass, pool);
  }
  return {
    unplaced: pending.filter((podInfo) => !state.nodeInfoOf(podInfo.pod) && isRefused(podInfo)),
    gangs,
    answers,
  };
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
