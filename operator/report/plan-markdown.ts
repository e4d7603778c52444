// A plan as a comment on a pull request.
import type { Plan } from '../planner/types.js';
import { plain, type Line } from './lines.js';
import { codeSpan, commentLimit, fenced, firstThatFit, joined, prose, size } from './markdown.js';
import { againstDrained, headline, remarks, roughly } from './plan-headline.js';
import { planSections, shortened } from './plan-text.js';
import type { Section } from './sections.js';
import { caused, changesSomething, deletedPools, isNoCluster, summarise } from './summary.js';
import { count, monthly } from './words.js';

export interface ClusterPlan {
  readonly name: string;
  readonly plan: Plan;
}

/** Starts every comment, so that a later run finds the one to edit. */
export const commentMarker = '<!-- poolwright-plan -->';

export function planMarkdown(plan: Plan, limit = commentLimit): string {
  const head = joined([commentMarker, `### ${prose(plain(headline(plan)))}`, context(plan)]);
  return `${joined([head, details(plan, limit - size(head) - 3)])}\n`;
}

/** One row for each cluster, then as much detail as the comment can hold. */
export function mergedMarkdown(plans: readonly ClusterPlan[], limit = commentLimit): string {
  const [only] = plans;
  if (only && plans.length === 1) return planMarkdown(only.plan, limit);
  const isNotable = ({ plan }: ClusterPlan): boolean =>
    changesSomething(plan) ||
    plan.comparison !== undefined ||
    plan.unschedulable.length + plan.warnings.length > 0;
  const own = plans.map(({ plan }) => caused(plan));
  const changing = own.filter(changesSomething).length;
  const total = (when: 'before' | 'after'): number => own.reduce((sum, { cost }) => sum + cost[when], 0);
  const against = prose(againstDrained({ remove: own.flatMap(({ remove }) => remove) }));
  const deleted = plans.reduce((sum, { plan }) => sum + deletedPools(plan), 0);
  const deletions = deleted > 0 ? `, ${count(deleted, 'pool')} deleted` : '';
  const title = `### Plan: changes in ${changing} of ${count(plans.length, 'cluster')}${deletions}. Cost a month: ${costText(total('before'), total('after'))}${against}.`;

  // If rows must be left out, they are the quiet ones.
  const rows = plans.toSorted((a, b) => Number(isNotable(b)) - Number(isNotable(a))).map(row);
  const shown = firstThatFit(rows, limit - 2000);
  const table = [
    '| Cluster | Workloads | Replaced | Added | Removed | Cost a month | Time | Look out for |',
    '| --- | --: | --: | --: | --: | --- | --- | --- |',
    ...shown,
  ].join('\n');
  const left = rows.length - shown.length;
  const blocks = [commentMarker, title, table, left > 0 ? `… and ${count(left, 'more cluster')}.` : ''];

  const notable = plans.filter(isNotable);
  let room = limit - size(joined(blocks)) - 200;
  for (const [index, { name, plan }] of notable.entries()) {
    const head = joined([`#### ${codeSpan(name)}`, context(plan)]);
    const share = Math.max(room / (notable.length - index), 3000);
    if (share > room) {
      blocks.push(
        `The details of ${count(notable.length - index, 'cluster')} do not fit; the JSON plans have them.`,
      );
      break;
    }
    const block = joined([head, details(plan, share - size(head) - 4)]);
    blocks.push(block);
    room -= size(block) + 2;
  }
  return `${joined(blocks)}\n`;
}

function costText(before: number, after: number): string {
  const difference = `${after > before ? '+' : '-'}${monthly(Math.abs(after - before))}`;
  return prose(
    monthly(before) === monthly(after)
      ? monthly(after)
      : `${monthly(before)} → ${monthly(after)} (${difference})`,
  );
}

function row({ name, plan: whole }: ClusterPlan): string {
  const plan = caused(whole);
  const { replaced, added, removed, drained, blocked } = summarise(plan);
  const alerts = (
    [
      [deletedPools(plan), 'deleted pool'],
      [drained, 'drained node'],
      [blocked, 'blocked node'],
      [plan.unschedulable.length, 'unschedulable pod'],
      [new Set(plan.workloads.flatMap(({ notes }) => notes)).size, 'risk'],
      [plan.warnings.length, 'warning'],
    ] as const
  ).flatMap(([number, noun]) => (number > 0 ? count(number, noun) : []));
  const figures = isNoCluster(plan)
    ? ['?', '?', '?', '?', '?']
    : [
        plan.workloads.length,
        replaced,
        added,
        removed,
        costText(plan.cost.before, plan.cost.after) + prose(againstDrained(plan)),
      ];
  const time =
    plan.estimate && replaced + added + removed + drained > 0 ? roughly(plan.estimate.seconds) : '';
  return `| ${[codeSpan(name), ...figures, time, alerts.join(', ')].join(' | ')} |`;
}

function context(plan: Plan): string {
  const taken =
    plan.snapshotTime && `From the snapshot of ${plan.snapshotTime.slice(0, 16).replace('T', ' ')} UTC.`;
  return prose([...remarks(plan), ...(taken ? [taken] : [])].join(' '));
}

/** With the heading and its sentences, this many lines of this width are one screen. */
const screen = { lines: 30, columns: 110, workloads: 5, leastEach: 2 };

const underTitles = (sections: readonly Section[]): Line[] =>
  sections.flatMap(({ title, lines }) => [[`@@ ${title} @@`], ...lines]);

/** A code block does not wrap, and what is out of sight is not reviewed. */
function wrapped(line: Line): Line[] {
  const text = plain(line);
  const margin = ' '.repeat(Math.max(4, /^ */.exec(text)?.[0].length ?? 0));
  const parts = text.length > screen.columns ? text.match(longestPart) : null;
  return parts ? parts.map((part, index) => [index > 0 ? margin : '', part.trimEnd()]) : [line];
}
const longestPart = new RegExp(`.{1,${screen.columns - 6}}(?: +|$)|.{${screen.columns - 6}}`, 'gu');

/** The sections on one screen. The earlier ones matter more, and leave each later one only a few lines. */
function onOneScreen(sections: readonly Section[]): { shown: Section[]; cut: Section[] } {
  const all = sections.map(({ title, lines }) => ({ title, lines: lines.flatMap(wrapped) }));
  const leastFor = (some: readonly Section[]): number =>
    some.reduce((sum, { lines }) => sum + Math.min(lines.length, screen.leastEach), 0);
  let left = screen.lines - all.length;
  const shown = all.map((section, index) => {
    const fitted = shortened(section, Math.max(1, left - leastFor(all.slice(index + 1))), 'see below');
    left -= fitted.lines.length;
    return fitted;
  });
  return { shown, cut: sections.filter((_, index) => shown[index]?.lines !== all[index]?.lines) };
}

/** One screen, and then the rest, folded. Each block gets a share of the room, and passes on what it does not need. */
function details(plan: Plan, room: number): string {
  const { workloads, change, waves, anyway } = planSections(plan);
  const first = shortened(workloads, screen.workloads, 'see below');
  const { shown, cut } = onOneScreen(first.lines.length > 0 ? [first, ...change] : change);
  const isCut = workloads.lines.length > screen.workloads || cut.includes(first);
  const all: (Partial<Section> & Pick<Section, 'lines'>)[] = [
    { lines: underTitles(shown) },
    ...(isCut ? [workloads] : []),
    ...cut.filter((it) => it !== first),
    { title: 'Nodes, wave by wave', lines: underTitles(waves) },
    { title: 'Even without this change', lines: underTitles(anyway) },
  ].filter(({ lines }) => lines.length > 0);
  const blocks = new Map<object, string>();
  for (const section of all.toSorted((a, b) => a.lines.length - b.lines.length)) {
    const block = fenced(section, room / (all.length - blocks.size) - 2, { folded: true });
    blocks.set(section, block);
    room -= size(block) + 2;
  }
  return joined(all.map((section) => blocks.get(section) ?? ''));
}
