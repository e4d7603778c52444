// A plan for people. It opens with what the change does, and what would happen anyway comes apart from that.
import type { Plan } from '../planner/types.js';
import { comparisonLines, moveBlockerLines } from './comparison-text.js';
import { dim, paragraphs, type Line } from './lines.js';
import { editLines, poolLines, scheduleLines } from './plan-edits.js';
import { headline, remarks } from './plan-headline.js';
import { nodeLines, waveSections } from './plan-nodes.js';
import { blockedLines, noteLines, unschedulableLines, workloadLines } from './plan-risks.js';
import { longestList, section, warningLines, type Section } from './sections.js';
import { caused, summarise, uncaused } from './summary.js';
import { count } from './words.js';

export interface PlanSections {
  /** The first of the sections of the change, which can be very long. */
  readonly workloads: Section;
  readonly change: readonly Section[];
  readonly waves: readonly Section[];
  readonly anyway: readonly Section[];
}

const filled = (sections: readonly Section[]): Section[] => sections.filter(({ lines }) => lines.length > 0);

const restartsOf = (plan: Plan): Section => ({ title: 'Workloads restarted', lines: workloadLines(plan) });

function risksOf(plan: Plan): Section[] {
  return [
    { title: 'Risks', lines: noteLines(plan) },
    { title: `Blocked: ${count(summarise(plan).blocked, 'node')}`, lines: blockedLines(plan) },
    { title: `Unschedulable: ${count(plan.unschedulable.length, 'pod')}`, lines: unschedulableLines(plan) },
    { title: 'Warnings', lines: warningLines(plan.warnings) },
  ];
}

export function planSections(whole: Plan): PlanSections {
  const [plan, anyway] = [caused(whole), uncaused(whole)];
  const { comparison } = whole;
  const compared = comparison && [
    { title: 'The same pods, a month', lines: comparisonLines(comparison) },
    {
      title: `Would block the move: ${count(comparison.blocked.length, 'node')}`,
      lines: moveBlockerLines(comparison),
    },
  ];
  return {
    workloads: restartsOf(plan),
    change: filled([
      ...risksOf(plan),
      { title: 'Pools', lines: poolLines(plan) },
      { title: 'Schedules', lines: scheduleLines(plan) },
      { title: 'Other edits', lines: editLines(plan) },
      { title: 'Nodes', lines: nodeLines(plan) },
      ...(compared ?? []),
    ]),
    waves: filled(waveSections(plan)),
    anyway: filled([shortened(restartsOf(anyway), longestList), ...risksOf(anyway), ...waveSections(anyway)]),
  };
}

/** At most so many lines, of which the last says where the rest are. */
export function shortened({ title, lines }: Section, most: number, where = '-o json lists all'): Section {
  if (lines.length <= most) return { title, lines };
  const note = `… and ${count(lines.length - most + 1, 'more line')}; ${where}`;
  return { title, lines: [...lines.slice(0, most - 1), [dim(note)]] };
}

export function planLines(plan: Plan): Line[] {
  const { workloads, change, waves, anyway } = planSections(plan);
  const linesOf = ({ title, lines }: Section): Line[] => section(title, lines);
  return paragraphs(
    [headline(plan), ...remarks(plan).map((text) => [text])],
    ...[shortened(workloads, longestList), ...change, ...waves].map(linesOf),
    section('Even without this change', anyway.flatMap(linesOf)),
  );
}
