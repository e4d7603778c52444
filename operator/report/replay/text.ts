import type { Replay } from '../../replay/types.js';
import { bold, dim, green, paragraphs, red, table, type Line } from '../lines.js';
import { firstOf, section } from '../sections.js';
import { alertLists, warningLists, type List } from './lists.js';
import { alerts, assumptions, headline, traceSentence } from './sentences.js';
import { totals } from './totals.js';
import { cell, disturbedWorkloads, workloadColumns } from './workloads.js';

/** A replay for a terminal: one sentence that sums it up, then the details. */
export function replayLines(replay: Replay): Line[] {
  const listed = ({ title, lines }: List): Line[] => section(title, lines);
  return paragraphs(
    [
      [bold(headline(replay))],
      ...alerts(replay).map(({ fact, meaning }) => [red(`! ${fact}`), ` ${meaning}`]),
    ],
    section('Totals', totalLines(replay)),
    ...alertLists(replay).map(listed),
    section('Disturbed most', workloadLines(replay)),
    section(
      'Assumptions',
      [traceSentence(replay), ...assumptions(replay)].map((sentence) => [sentence]),
    ),
    ...warningLists(replay).map(listed),
  );
}

function totalLines(replay: Replay): Line[] {
  const rows = totals(replay).map(({ label, before, after, change, verdict }): Line => {
    const tone = verdict ? { better: green, worse: red }[verdict] : dim;
    return before ? [label, before.text, after.text, tone(change)] : [label, after.text];
  });
  return table(replay.before ? [['', 'Before', 'After', 'Change'].map(dim), ...rows] : rows);
}

/** The name comes last, so that a long one moves no figure. */
function workloadLines(replay: Replay): Line[] {
  const workloads = disturbedWorkloads(replay).map((each) => [each] as const);
  if (workloads.length === 0) return [];
  return firstOf(workloads, 'workload', (shown) =>
    table([
      [...workloadColumns.map(({ label }) => label), 'Workload'].map(dim),
      ...shown.map(([each]) => [...workloadColumns.map((column) => cell(each, column)), each.workload]),
    ]),
  );
}
