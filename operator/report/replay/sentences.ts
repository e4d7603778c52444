// What every format says of a replay in prose. None of it holds text of a user's.
import type { Replay, ReplaySide } from '../../replay/types.js';
import { count } from '../words.js';
import { dollarsLike, percent, period, tenths, utcMinute, whole } from './figures.js';
import { hasOwnBill, totals } from './totals.js';
import { undoneWork, type UndoneList } from './workloads.js';

/** The one sentence for a reviewer. It never reports a saving without the workloads that were lost for it. */
export function headline(replay: Replay): string {
  const { trace, before, after } = replay;
  const over = trace.seconds === 1 ? 'Over this second' : `Over these ${period(trace.seconds)}`;
  const but = workloadChange(replay);
  // A change that fills a commitment raises the cost at list prices, and lowers what is paid.
  const paid = (side: ReplaySide): number => (hasOwnBill(replay) ? side.bill : undefined) ?? side.cost;
  if (!before) {
    const cost = dollarsLike([paid(after)])(paid(after));
    return `${over} the pools would have cost ${cost}, with ${evictions(after.evictions)}${but}.`;
  }
  const dollars = dollarsLike([paid(before), paid(after)]);
  const [was, is] = [dollars(paid(before)), dollars(paid(after))];
  if (!but && totals(replay).every((total) => total.before?.text === total.after.text))
    return `${over} the change would have made no difference: ${is} and ${evictions(after.evictions)} either way.`;
  const cost =
    was === is
      ? `left the cost at ${is}`
      : paid(after) < paid(before)
        ? `cost ${is} and not ${was}`
        : `raised the cost from ${was} to ${is}`;
  return `${over} the change would have ${cost}, with ${evictionChange(before.evictions, after.evictions)}${but}.`;
}

function workloadChange(replay: Replay): string {
  const only = (list: UndoneList, side: 'before' | 'after'): number =>
    undoneWork(replay, list).filter(({ when }) => when === side).length;
  const caused = (list: UndoneList): string =>
    count(only(list, 'after'), replay.before?.[list].length ? 'other workload' : 'workload');
  if (only('unschedulable', 'after') > 0) return `, but left ${caused('unschedulable')} unschedulable`;
  if (only('lost', 'after') > 0) return `, but lost ${caused('lost')} for good`;
  const gained = only('unschedulable', 'before');
  return gained > 0
    ? `, and run ${count(gained, 'workload')} that ${gained === 1 ? 'was' : 'were'} unschedulable`
    : '';
}

const evictions = (number: number): string => (number === 0 ? 'no evictions' : count(number, 'eviction'));

/** As a share where that says more than the counts do. */
function evictionChange(before: number, after: number): string {
  if (before === after) return `${evictions(after)} either way`;
  const change = Math.round((100 * Math.abs(after - before)) / before);
  if (before < 10 || change === 0 || (after < before && change === 100))
    return `${evictions(after)} in place of ${before === 0 ? 'none' : whole(before)}`;
  if (after >= 2 * before) return `${tenths(after / before)} times as many evictions`;
  return `${change}% ${after < before ? 'fewer' : 'more'} evictions`;
}

export interface Alert {
  readonly about: UndoneList | 'jobsKilled';
  readonly fact: string;
  readonly meaning: string;
}

/** What a reader must know before trusting the cost. */
export function alerts({ before, after }: Replay): Alert[] {
  const fact = (of: (side: ReplaySide) => number, noun: string, fate: string): string => {
    const [was, is] = [before ? of(before) : 0, of(after)];
    if (was + is === 0) return '';
    const subject = is === 0 ? `no ${noun}` : count(is, noun);
    if (before && was === is) return `With or without the change, ${subject} ${fate}.`;
    return before
      ? `After the change, ${subject} ${fate}, against ${was === 0 ? 'none' : whole(was)} before.`
      : `${subject} ${fate}.`;
  };
  const all: Alert[] = [
    {
      about: 'unschedulable',
      fact: fact((side) => side.unschedulable.length, 'workload', 'had pods that no pool could take'),
      meaning: 'Pods that never run cost nothing, so they make pools look cheaper than they are.',
    },
    {
      about: 'lost',
      fact: fact((side) => side.lost.length, 'workload', 'would have stopped for good'),
      meaning: 'The work that was left cost nothing, which makes pools look cheaper than they are.',
    },
    {
      about: 'jobsKilled',
      fact: fact((side) => side.jobsKilled, 'Job pod', 'would have been killed'),
      meaning: 'A Job pod that is evicted, or loses its machine, loses its work.',
    },
  ];
  return all.filter((alert) => alert.fact);
}

export function traceSentence({ trace: { start, seconds, events } }: Replay): string {
  const from = Date.parse(start);
  return `The trace has ${count(events, 'event')}, from ${utcMinute(from)} to ${utcMinute(from + 1000 * seconds)} UTC.`;
}

export function assumptions(replay: Replay): string[] {
  const { bootSeconds, podStartSeconds, interruptionRate, seed } = replay.whatIfs;
  const within = (seconds: number): string => (seconds === 0 ? 'at once' : `in ${period(seconds)}`);
  return [
    `A machine boots ${within(bootSeconds)}, and a pod starts ${within(podStartSeconds)}.`,
    interruptionRate > 0
      ? `The cloud takes back ${percent(interruptionRate)} of spot machines a day, picked by the seed ${seed}.`
      : 'The cloud takes back no spot machine.',
    hasOwnBill(replay)
      ? 'Machines count from launch to end. The cost is at list prices, and the bill is under the ClusterPolicy.'
      : 'Machines are billed at list prices, from launch to end.',
  ];
}
