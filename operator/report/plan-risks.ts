// The workloads that a plan restarts, and all that could go wrong, as its lines.
import {
  workloadNotes,
  type Blocker,
  type Plan,
  type Removal,
  type Workload,
  type WorkloadNote,
} from '../planner/types.js';
import { blockerLines } from './comparison-text.js';
import { dim, indent, red, table, yellow, type Line } from './lines.js';
import { firstOf } from './sections.js';
import { count, groupBy, some } from './words.js';

const titleOf = ({ kind, name }: Workload): string => `${kind} ${name}`;

export const workloadLines = ({ workloads }: Plan): Line[] =>
  table(
    workloads.map((it) => [
      yellow(`~ ${titleOf(it)}`),
      `${it.restarted} of ${count(it.replicas, 'pod')}`,
      dim(it.notes.join(', ')),
    ]),
  );

const meanings: Record<WorkloadNote, string> = {
  SingleReplica: 'down until its only pod is Ready again',
  NotRecreated: 'has no controller, so it does not come back',
  JobEvicted: 'evicted before it has finished',
  ToSpot: 'moves to spot machines, which the cloud can take back',
  ToArm64: 'moves to arm64, so its images must be built for that',
  ToAmd64: 'moves to amd64, so its images must be built for that',
  Exposed: 'may end with most of its pods on one node, or all in one zone',
};

export const noteLines = ({ workloads }: Plan): Line[] =>
  workloadNotes.flatMap((note): Line[] => {
    const noted = workloads.filter(({ notes }) => notes.includes(note));
    if (noted.length === 0) return [];
    const who =
      noted.length > 3 && noted.length === workloads.length ? 'all of them' : some(noted.map(titleOf));
    return [[red('! '), `${note}: ${who}`, dim(` (${meanings[note]})`)]];
  });

/** Each cause stands once, with all of its nodes and all of its workloads. */
export function blockedLines({ remove }: Plan): Line[] {
  const all = remove.flatMap((removal) => (removal.blockedBy ?? []).map((blocker) => ({ removal, blocker })));
  const causeOf = ({ kind, message, workload = '' }: Blocker): string =>
    `${kind} ${message.slice(workload.length)}`;
  const whyOf = ({ reason, foreign, pool }: Removal): string =>
    foreign ? `another owner's, to be drained for pool ${pool}` : reason;
  const causes = groupBy(all, ({ removal, blocker }) => `${whyOf(removal)} ${causeOf(blocker)}`).map(
    (group) => ({
      why: whyOf(group[0].removal),
      nodes: [...new Set(group.map(({ removal }) => removal.node))],
      blockers: [
        ...new Map(group.map(({ blocker }) => [blocker.workload ?? blocker.name, blocker])).values(),
      ],
    }),
  );
  return firstOf(
    groupBy(causes, ({ why, nodes }) => [why, ...nodes].join(' ')),
    'cause',
    (shown) =>
      shown.flatMap((group) => [
        [red('! '), some(group[0].nodes), dim(` (${group[0].why})`)],
        ...indent(
          group.flatMap(({ blockers }) => causeLines(blockers)),
          4,
        ),
      ]),
  );
}

function causeLines(alike: readonly Blocker[]): Line[] {
  const { workload, message = '' } = alike[0] ?? {};
  if (workload === undefined) return blockerLines(alike);
  return [
    [
      some(
        alike.map((it) => it.workload ?? ''),
        5,
      ),
      message.slice(workload.length),
    ],
  ];
}

export const unschedulableLines = ({ unschedulable }: Plan): Line[] =>
  firstOf(
    groupBy(unschedulable, ({ message }) => message),
    'pod',
    (shown) =>
      shown.flatMap((group) => [
        [red('! '), some(group.map(({ pod }) => pod))],
        ['    ', group[0].message],
      ]),
  );
