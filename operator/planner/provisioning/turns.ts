// The order in which gangs and ProvisioningRequests are served. Within one priority, gangs come before single pods, and
// requests after them, as their pods do not exist yet.
import { compareText } from '../../snapshot/metadata.js';
import type { PodRecord } from '../../snapshot/pod.js';
import type { Booking } from '../fleet/gangs.js';
import type { PodInfo } from '../scheduling/pod-info.js';
import { isPromised } from './bookings.js';

type Turn = { readonly name: string; readonly priority: number; readonly createdAt: number } & (
  { readonly podInfos: readonly PodInfo[] } | { readonly booking: Booking }
);

const rankOf = (pods: readonly PodRecord[]): Pick<Turn, 'priority' | 'createdAt'> => ({
  priority: pods.reduce((most, { priority }) => Math.max(most, priority), Number.MIN_SAFE_INTEGER),
  createdAt: pods.reduce((least, { createdAt }) => Math.min(least, createdAt), Number.MAX_SAFE_INTEGER),
});

const inOrder = (a: Turn, b: Turn): number =>
  b.priority - a.priority ||
  Number('booking' in a) - Number('booking' in b) ||
  a.createdAt - b.createdAt ||
  compareText(a.name, b.name);

/** `late` are the requests that outrank no waiting pod. Those that have been promised their room need no turn. */
export function turnsOf(
  gangs: ReadonlyMap<string | undefined, readonly PodInfo[]>,
  bookings: readonly Booking[],
  singles: readonly PodInfo[],
): { early: Turn[]; late: Booking[] } {
  const ofGangs = [...gangs].map(([name = '', podInfos]) => ({
    name,
    podInfos,
    ...rankOf(podInfos.map(({ pod }) => pod)),
  }));
  const ofRequests = bookings
    .filter((it) => !isPromised(it))
    .map((booking) => ({ name: booking.request.name, booking, ...rankOf(booking.gang.members) }))
    .sort(inOrder);
  const lowest = [...ofGangs, ...singles.map(({ pod }) => pod)].reduce(
    (least, { priority }) => Math.min(least, priority),
    Infinity,
  );
  return {
    early: [...ofGangs, ...ofRequests.filter(({ priority }) => priority > lowest)].sort(inOrder),
    late: ofRequests.flatMap(({ priority, booking }) => (priority > lowest ? [] : booking)),
  };
}
