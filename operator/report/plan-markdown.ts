// A plan as a comment on a pull request.
import type { Plan } from '../planner/types.js';
import { plain } from './lines.js';
import { codeSpan, commentLimit, fenced, firstThatFit, joined, prose, size } from './markdown.js';
import { againstDrained, headline, planSections, remarks, roughly, type Section } from './plan-text.js';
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
  const changing = plans.filter(({ plan }) => changesSomething(plan)).length;
  const total = (when: 'before' | 'after'): number =>
    plans.reduce((sum, { plan }) => sum + plan.cost[when], 0);
  const against = prose(againstDrained({ remove: plans.flatMap(({ plan }) => plan.remove) }));
  const deleted = plans.reduce((sum, { plan }) => sum + deletedPools(plan), 0);
  const deletions = deleted > 0 ? `, ${count(deleted, 'pool')} deleted` : '';
  const title = `### Plan: changes in ${changing} of ${count(plans.length, 'cluster')}${deletions}. Cost a month: ${costText(total('before'), total('after'))}${against}.`;

  // If rows must be left out, they are the quiet ones.
  const rows = plans.toSorted((a, b) => Number(isNotable(b)) - Number(isNotable(a))).map(row);
  const shown = firstThatFit(rows, limit - 2000);
  const table = [
    '| Cluster | Replaced | Added | Removed | Cost a month | Time | Look out for |',
    '| --- | --: | --: | --: | --- | --- | --- |',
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

function row({ name, plan }: ClusterPlan): string {
  const { replaced, added, removed, drained } = summarise(plan);
  const own = caused(plan);
  const alerts = (
    [
      [deletedPools(plan), 'deleted pool'],
      [drained, 'drained node'],
      [summarise(own).blocked, 'blocked node'],
      [own.unschedulable.length, 'unschedulable pod'],
      [plan.warnings.length, 'warning'],
    ] as const
  ).flatMap(([number, noun]) => (number > 0 ? count(number, noun) : []));
  const figures = isNoCluster(plan)
    ? ['?', '?', '?', '?']
    : [replaced, added, removed, costText(plan.cost.before, plan.cost.after) + prose(againstDrained(plan))];
  const time = plan.estimate ? roughly(plan.estimate.seconds) : '';
  return `| ${[codeSpan(name), ...figures, time, alerts.join(', ')].join(' | ')} |`;
}

function context(plan: Plan): string {
  const taken =
    plan.snapshotTime && `From the snapshot of ${plan.snapshotTime.slice(0, 16).replace('T', ' ')} UTC.`;
  return prose([...remarks(plan), ...(taken ? [taken] : [])].join(' '));
}

/** Every section gets a share of the room, and passes on what it does not need. */
function details(plan: Plan, room: number): string {
  const sections = planSections(plan);
  const waves = sections.filter(({ isWave }) => isWave);
  const folded: Section = {
    title: 'Nodes, wave by wave',
    lines: waves.flatMap(({ title, lines }) => [[`@@ ${title} @@`], ...lines]),
    isWave: true,
  };
  const all = [...sections.filter(({ isWave }) => !isWave), ...(waves.length > 0 ? [folded] : [])];
  const blocks = new Map<Section, string>();
  for (const section of all.toSorted((a, b) => a.lines.length - b.lines.length)) {
    const block = fenced(section, room / (all.length - blocks.size) - 2, { folded: section.isWave });
    blocks.set(section, block);
    room -= size(block) + 2;
  }
  return joined(all.map((section) => blocks.get(section) ?? ''));
}
