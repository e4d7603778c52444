// The table of totals that every format shows.
import type { Replay, ReplaySide } from '../../replay/types.js';
import { dollarsLike, percent, tenths, waited, whole } from './figures.js';

export interface Figure {
  readonly value: number;
  readonly text: string;
}

export interface Total {
  readonly key: Key;
  readonly label: string;
  readonly meaning: string;
  readonly before?: Figure;
  readonly after: Figure;
  /** Such as `-20%`. It is empty with no base, and where both sides read the same. */
  readonly change: string;
  /** Unset where neither more nor less is better in itself. */
  readonly verdict?: 'better' | 'worse';
}

type Key = {
  [K in keyof ReplaySide]-?: ReplaySide[K] extends number | undefined ? K : never;
}[keyof ReplaySide];

interface Measure {
  readonly key: Key;
  readonly label: string;
  readonly meaning: string;
  readonly write: (value: number) => string;
  readonly isNeutral?: true;
}

/** Whether a ClusterPolicy makes the bill differ from the cost, by more than rounding. */
export const hasOwnBill = ({ before, after }: Pick<Replay, 'before' | 'after'>): boolean =>
  [before, after].some((side) => side?.bill !== undefined && Math.abs(side.bill - side.cost) > 1e-4);

export function totals({ before, after, whatIfs }: Replay): Total[] {
  const dollars = dollarsLike([after.cost, before?.cost ?? after.cost]);
  const measures: Measure[] = [
    { key: 'cost', label: 'Cost', meaning: 'All machines, from launch to end', write: dollars },
    {
      key: 'bill',
      label: 'Bill',
      meaning: "At the ClusterPolicy's prices, with unused commitments",
      write: dollars,
    },
    {
      key: 'commitmentUsed',
      label: 'Commitments used',
      meaning: 'Over all hours',
      write: percent,
      isNeutral: true,
    },
    {
      key: 'lowerBound',
      label: 'Lower bound',
      meaning: 'The pods that ran, on fractions of the allowed machines',
      write: dollars,
      isNeutral: true,
    },
    { key: 'launches', label: 'Launches', meaning: 'Machines that were started', write: whole },
    {
      key: 'evictions',
      label: 'Evictions',
      meaning: 'Pods moved off their node',
      write: whole,
    },
    {
      key: 'repeatedEvictions',
      label: 'Repeated evictions',
      meaning: 'Of a pod that had moved less than an hour before',
      write: whole,
    },
    {
      key: 'jobsKilled',
      label: 'Job pods killed',
      meaning: 'Evicted, or lost with their machine, before they finished',
      write: whole,
    },
    {
      key: 'interruptions',
      label: 'Spot interruptions',
      meaning: 'Machines that the cloud took back',
      write: whole,
    },
    { key: 'pendingPodSeconds', label: 'Time pending', meaning: 'Summed over all pods', write: waited },
    {
      key: 'exposedShare',
      label: 'Exposed workloads',
      meaning: 'With over half of their replicas on one node, or all in one zone',
      write: percent,
    },
    {
      key: 'meanPods',
      label: 'Mean running pods',
      meaning: 'Daemons do not count',
      write: tenths,
      isNeutral: true,
    },
  ];
  return measures
    .filter(({ key }) => key !== 'interruptions' || whatIfs.interruptionRate > 0)
    .filter(({ key }) => key !== 'bill' || hasOwnBill({ before, after }))
    .filter(({ key }) => key !== 'commitmentUsed' || (after[key] ?? before?.[key]) !== undefined)
    .map((measure) => total(measure, before, after));
}

function total(
  { write, isNeutral, ...about }: Measure,
  before: ReplaySide | undefined,
  after: ReplaySide,
): Total {
  const figure = (side: ReplaySide): Figure => ({
    value: side[about.key] ?? 0,
    text: write(side[about.key] ?? 0),
  });
  const [was, is] = [before && figure(before), figure(after)];
  const figures = { ...about, before: was, after: is };
  if (!was || was.text === is.text) return { ...figures, change: '' };
  const difference = Math.abs(is.value - was.value);
  const isMore = is.value > was.value;
  // A share of a share would be misread, and there is no share of nothing.
  const amount =
    write === percent
      ? `${tenths(100 * difference)} pt`
      : was.text === write(0)
        ? write(difference)
        : percent(difference / was.value);
  const verdict = isMore ? 'worse' : 'better';
  return { ...figures, change: `${isMore ? '+' : '-'}${amount}`, verdict: isNeutral ? undefined : verdict };
}
