// The lists of names and messages that text and Markdown both show as lines.
import type { Replay } from '../../replay/types.js';
import { dim, red, type Line } from '../lines.js';
import { firstOf, warningLines } from '../sections.js';
import { count, groupBy, some } from '../words.js';
import { cell, killedColumn, killedJobs, sideNotes, undoneWork, type UndoneList } from './workloads.js';

export interface List {
  readonly title: string;
  readonly lines: readonly Line[];
}

const list = (title: string, lines: readonly Line[]): List[] => (lines.length > 0 ? [{ title, lines }] : []);

function undoneList(replay: Replay, which: UndoneList, title: string): List[] {
  const undone = undoneWork(replay, which);
  const reasons = firstOf(
    groupBy(undone, ({ when, message }) => `${when} ${message}`),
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
  return list(`${title}: ${count(undone.length, 'workload')}`, reasons);
}

/** The workloads behind the alerts. */
export function alertLists(replay: Replay): List[] {
  const killed = firstOf(
    killedJobs(replay).map((each) => [each] as const),
    'workload',
    (shown) => shown.map(([each]) => [red('! '), each.workload, `: ${cell(each, killedColumn)}`]),
  );
  return [
    ...undoneList(replay, 'unschedulable', 'Unschedulable'),
    ...undoneList(replay, 'lost', 'Lost'),
    ...list('Job pods killed', killed),
  ];
}

export const warningLists = ({ warnings }: Replay): List[] => list('Warnings', warningLines(warnings));
