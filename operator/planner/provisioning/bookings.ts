// Answers ProvisioningRequests. Each is a gang of pods that do not exist yet. Once it has its room, that is kept for ten minutes.
import type { PodRecord } from '../../snapshot/pod.js';
import type { Booking } from '../fleet/gangs.js';
import type { Deciding } from '../pass/index.js';
import { firstFit } from '../scheduling/first-fit.js';
import type { NodeInfo } from '../scheduling/node-info.js';
import { byUrgency, hasProblem } from '../scheduling/pod-info.js';
import type { RequestAnswer } from '../step.js';
import { serveGang, type ServedGang } from './gangs.js';
import type { SchedulingView } from './view.js';

type Condition = RequestAnswer['conditions'][number];

/** These two are Cluster Autoscaler's, whose API this is. */
const bookingMs = 600_000;
const longestValidMs = 7 * 86_400_000;
/** A request and its templates come by different watches. */
const templateWaitMs = 60_000;
const longestMessage = 2000;

const holds = (type: string, reason: string, message: string): Condition => ({
  type,
  status: 'True',
  reason,
  message,
});
const notYet = (reason: string, message: string): Condition => ({
  type: 'Provisioned',
  status: 'False',
  reason,
  message: message.slice(0, longestMessage),
});
const accepted = holds('Accepted', 'Accepted', 'poolwright serves this request');
/** Kueue shows the message of Provisioned for as long as that is False. */
const failed = (reason: string, message: string): Condition[] => [
  notYet(reason, message),
  holds('Failed', reason, message.slice(0, longestMessage)),
];

/** Each pod that has come takes the place of one that was booked, and of one of its own size if there is any. */
function stillToCome({ fleet }: SchedulingView, { request, gang }: Booking): PodRecord[] {
  const sizeOf = ({ requests }: PodRecord): string => JSON.stringify(requests);
  const come = [...fleet.cluster.pods.consuming(request.name)].filter(({ gated }) => !gated);
  const counts = new Map<string, number>();
  for (const pod of come) counts.set(sizeOf(pod), (counts.get(sizeOf(pod)) ?? 0) + 1);
  const unmatched = gang.members.filter((pod) => {
    const left = counts.get(sizeOf(pod)) ?? 0;
    counts.set(sizeOf(pod), left - 1);
    return left <= 0;
  });
  return unmatched.slice(0, Math.max(0, gang.members.length - come.length));
}

function keepBooking(view: SchedulingView, booking: Booking, nodeInfos: readonly NodeInfo[]): Condition[] {
  const { clock, state } = view;
  if (clock.reached(booking.request.provisionedAt! + bookingMs))
    return [holds('BookingExpired', 'CapacityReservationTimeExpired', 'its room is no longer kept')];
  if (booking.isExpendable) return [];
  const podInfos = stillToCome(view, booking).map((pod) => state.podInfos.of(pod));
  firstFit(state, podInfos.filter((it) => !hasProblem(it)).sort(byUrgency), nodeInfos, view.plannedFor);
  return [];
}

function serve(
  pass: Deciding<SchedulingView>,
  { request, gang, fault, isExpendable }: Booking,
  nodeInfos: readonly NodeInfo[],
  served: ServedGang[],
): Condition[] {
  const { fleet, clock, state } = pass;
  const { createdAt, validForMs = longestValidMs, noRetry } = request;
  const mode = isExpendable ? 'check' : request.mode;
  if (fault)
    return fault.mayPass && !clock.reached(Math.max(createdAt, fleet.watchedSince) + templateWaitMs)
      ? [notYet('PodTemplateMissing', fault.message)]
      : failed('FailedToCreatePods', fault.message);
  // A forecast has no time in which to wait, and a file may give no time of creation.
  const isOverdue = fleet.mode !== 'forecast' && clock.reached(createdAt + validForMs);
  const mayLaunch = mode === 'order' && !isOverdue;
  const isOpen = ({ kind }: NodeInfo): boolean => kind === 'open';
  const podInfos = gang.members.map((pod) => state.podInfos.of(pod));
  const result = serveGang(
    pass,
    gang,
    podInfos,
    mayLaunch ? [...nodeInfos, ...state.planned] : nodeInfos.filter(isOpen),
    mayLaunch,
  );
  if (mode === 'order') served.push(result);

  if (!result.refusal) {
    const waiting = podInfos.filter(({ movedTo }) => !isOpen(movedTo!)).length;
    if (waiting > 0)
      return [
        notYet('Provisioning', `the nodes for ${waiting} of its ${podInfos.length} pods are not open yet`),
      ];
    return [
      holds(
        'Provisioned',
        mode === 'check' ? 'CapacityIsFound' : 'CapacityIsProvisioned',
        'open nodes have room for all of its pods',
      ),
    ];
  }
  if (isOverdue) return failed('Expired', `its pods had no room within ${validForMs / 1000} seconds`);
  const message =
    mode === 'check' && !podInfos.some(hasProblem)
      ? 'the open nodes have no room for all of its pods'
      : result.refusal.message;
  if (mode === 'order') pass.decisions.warn(`ProvisioningRequest ${request.name}`, 'RequestUnmet', message);
  return mode === 'check' && noRetry
    ? failed('CapacityIsNotFound', message)
    : [notYet('CapacityIsNotFound', message)];
}

export const isPromised = ({ request }: Booking): boolean => request.provisionedAt !== undefined;

/** Nothing, if the request has its answer already. Adds it to `served` if it may launch. */
export function serveBooking(
  pass: Deciding<SchedulingView>,
  booking: Booking,
  nodeInfos: readonly NodeInfo[],
  served: ServedGang[],
): RequestAnswer[] {
  const { name, uid, conditions: known } = booking.request;
  const wanted = isPromised(booking)
    ? keepBooking(pass, booking, nodeInfos)
    : [accepted, ...serve(pass, booking, nodeInfos, served)];
  const conditions = wanted.filter(
    ({ type, status, reason, message }) =>
      !known.some(
        (it) => it.type === type && it.status === status && it.reason === reason && it.message === message,
      ),
  );
  return conditions.length > 0 ? [{ request: name, uid, conditions }] : [];
}
