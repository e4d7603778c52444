// A replay as a comment on a pull request, or as a part of one.
import type { Replay } from '../../replay/types.js';
import { codeSpan, commentLimit, fenced, firstThatFit, joined, prose } from '../markdown.js';
import { longestList } from '../sections.js';
import { count } from '../words.js';
import { alertLists, warningLists, type List } from './lists.js';
import { alerts, assumptions, headline, traceSentence } from './sentences.js';
import { totals } from './totals.js';
import { cell, disturbedWorkloads, workloadColumns } from './workloads.js';

/** In bytes. It holds the headline, the alerts, the totals and the note that the rest was cut. */
export const leastRoom = 2000;

/** At most `room` bytes. Later parts give way to earlier ones. */
export function replayMarkdown(replay: Replay, room = commentLimit): string {
  const listed = (list: List): string => fenced(list, room / 5);
  const cautions = alerts(replay).map(({ fact, meaning }) => `> **${fact}** ${meaning}`);
  const blocks = [
    `### ${prose(headline(replay))}`,
    cautions.length > 0 ? `> [!WARNING]\n${cautions.join('\n>\n')}` : '',
    totalTable(replay),
    ...alertLists(replay).map(listed),
    workloadTable(replay),
    prose([traceSentence(replay), ...assumptions(replay)].join(' ')),
    ...warningLists(replay).map(listed),
  ].filter(Boolean);
  const shown = firstThatFit(blocks, room - 100);
  return `${joined([...shown, shown.length < blocks.length ? 'The rest does not fit; the JSON has it.' : ''])}\n`;
}

/** Names stand on the left, and figures on the right. */
function table(head: readonly string[], rows: readonly (readonly string[])[]): string {
  const rule = head.map((_, column) => (column === 0 ? '---' : '--:'));
  return [head, rule, ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

function totalTable(replay: Replay): string {
  return table(
    replay.before ? ['', 'Before', 'After', 'Change'] : ['', 'Total'],
    totals(replay).map(({ label, before, after, change }) =>
      (before ? [label, before.text, after.text, change] : [label, after.text]).map(prose),
    ),
  );
}

function workloadTable(replay: Replay): string {
  const workloads = disturbedWorkloads(replay);
  if (workloads.length === 0) return '';
  const rows = workloads
    .slice(0, longestList)
    .map((each) => [codeSpan(each.workload), ...workloadColumns.map((column) => cell(each, column))]);
  const rest = workloads.length - rows.length;
  return joined([
    '<details><summary>The workloads that were disturbed most</summary>',
    table(['Workload', ...workloadColumns.map(({ label }) => label)], rows),
    rest > 0 ? `… and ${count(rest, 'more workload')}.` : '',
    '</details>',
  ]);
}
