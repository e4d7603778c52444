// A requirement's `minValues` asks that each launch can choose among so many values of its label. A node is therefore
// packed no fuller than enough other types could hold, and a pod that rules out too many gets none of the pool's nodes.
import type { Amounts, PoolSpec } from '../../../crds/index.js';
import { groupBy, memo } from '../../snapshot/collections.js';
import { addAmounts } from '../../snapshot/pod-requests.js';
import { labelOf } from '../../snapshot/selectors.js';
import type { LaunchOption } from '../scheduling/launch-option.js';

export interface MinValues {
  readonly key: string;
  readonly count: number;
}

export const minValuesOf = ({ requirements }: PoolSpec): MinValues[] =>
  requirements.flatMap(({ key, minValues = 1 }) => (minValues > 1 ? [{ key, count: minValues }] : []));

export const valuesAmong = (options: readonly LaunchOption[], key: string): Set<string> =>
  new Set(options.flatMap(({ labels }) => labelOf(labels, key) ?? []));

/** The first that the options are too few for. */
export const unmetMinValues = (
  all: readonly MinValues[],
  options: readonly LaunchOption[],
): MinValues | undefined => all.find(({ key, count }) => valuesAmong(options, key).size < count);

/** What its daemons leave, whatever other types could hold. */
export const wholeRoomOf = ({ allocatable, daemons }: LaunchOption): Amounts =>
  addAmounts({ ...allocatable }, daemons.requests, -1);

/** The options are of one revision. */
export function withSharedRoom<Option extends LaunchOption>(
  options: Option[],
  all: readonly MinValues[],
): Option[] {
  if (all.length === 0) return options;
  const demands = all.map(({ key, count }) => {
    const labelled = options.filter(({ labels }) => labelOf(labels, key) !== undefined);
    const byValue = [...groupBy(labelled, ({ labels }) => labelOf(labels, key)).values()];
    return { count, byValue: byValue.map((alike) => [...new Set(alike.map(({ room }) => room))]) };
  });
  const shared = new Map<Amounts, Amounts>();
  const inCommon = (own: Amounts): Amounts =>
    memo(shared, own, () =>
      demands.reduce((room, { count, byValue }) => roomInCommon(room, byValue, count), own),
    );
  // A reservation is certain, and needs no others to choose among.
  return options.map((it) => (it.reservation === undefined ? { ...it, room: inCommon(it.room) } : it));
}

/** What is left of the room once it must fit in one room of each of `count` values, chosen to leave the most. */
function roomInCommon(own: Amounts, byValue: readonly (readonly Amounts[])[], count: number): Amounts {
  const names = Object.keys(own).filter((name) => own[name]! > 0);
  const overlapOf = (other: Amounts): number =>
    names.reduce((total, name) => total + Math.min(1, (other[name] ?? 0) / own[name]!), 0);
  const closest: { room: Amounts; overlap: number }[] = [];
  let covering = 0;
  for (const rooms of byValue) {
    const best = rooms
      .map((room) => ({ room, overlap: overlapOf(room) }))
      .reduce((a, b) => (b.overlap > a.overlap ? b : a));
    if (best.overlap === names.length && ++covering === count) return own;
    closest.push(best);
  }
  const common = { ...own };
  for (const { room } of closest.sort((a, b) => b.overlap - a.overlap).slice(0, count))
    for (const name of names) common[name] = Math.min(common[name]!, room[name] ?? 0);
  return common;
}
