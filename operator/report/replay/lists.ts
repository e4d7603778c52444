// The lists of names and messages that text and Markdown both show as lines.
import type { Replay } from '../../replay/types.js';
import { inert } from '../inert.js';
import { dim, red, type Line } from '../lines.js';
import { firstOf, warningLines } from '../sections.js';
import { count, groupBy, some } from '../words.js';
import { cell, killedColumn, killedJobs, sideNotes, unschedulableWorkloads } from './workloads.js';

export interface List {
  readonly title: string;
  readonly lines: readonly Line[];
}

const list = (title: string, lines: readonly Line[]): List[] =>
  lines.length > 0 ? [{ title, lines: lines.map(inert) }] : [];

/** The workloads behind the alerts. */
export function alertLists(replay: Replay): List[] {
  const unschedulable = unschedulableWorkloads(replay);
  const reasons = firstOf(
    groupBy(unschedulable, ({ when, message }) => `${when} ${message}`),
    'workload',
    (shown) =>
      shown.flatMap((group) => [
        [
          red('! '),
          some(group.map(({ workload }) => workload)),
          dim(replay.before ? ` (${sideNotes[group[0].when]})` : ''),
        ],
        ['    ', group[0].message],
      ]),
  );
  const killed = firstOf(
    killedJobs(replay).map((each) => [each] as const),
    'workload',
    (shown) => shown.map(([each]) => [red('! '), each.workload, `: ${cell(each, killedColumn)}`]),
  );
  return [
    ...list(`Unschedulable: ${count(unschedulable.length, 'workload')}`, reasons),
    ...list('Job pods killed', killed),
  ];
}

export const warningLists = ({ warnings }: Replay): List[] => list('Warnings', warningLines(warnings));
