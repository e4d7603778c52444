// The opening of a plan: what the change does, in a line and a few sentences. They hold no text of a user's.
import type { Plan } from '../planner/types.js';
import { comparisonRemarks } from './comparison-text.js';
import { bold, green, red, yellow, type Line } from './lines.js';
import { caused, deletedPools, drainedCost, isNoCluster, summarise, uncaused } from './summary.js';
import { count, monthly } from './words.js';

export function headline(whole: Plan): Line {
  const plan = caused(whole);
  const deleted = deletedPools(plan);
  if (isNoCluster(plan)) {
    const rolling = plan.pools.filter(({ changes }) => changes?.length).length;
    const compared = plan.pools.some(({ change, changes }) => change ?? changes);
    const rolls = compared
      ? `${count(rolling, 'pool')} would roll`
      : `${count(plan.pools.length, 'pool')} checked`;
    return [
      bold('Plan: '),
      ...(deleted ? [red(`${count(deleted, 'pool')} would be deleted`), ', '] : []),
      `${rolls}. No cluster was read, so nodes and cost are unknown.`,
    ];
  }
  const { replaced, replacements, added, removed, drained, blocked } = summarise(plan);
  const { before, after } = plan.cost;
  const tone = (number: number, paint: typeof green, text: string): Line[number] =>
    number ? paint(text) : text;
  const by = replacements === replaced ? '' : ` by ${replacements}`;
  const difference =
    after > before ? red(`+${monthly(after - before)}`) : green(`-${monthly(before - after)}`);
  return [
    bold('Plan: '),
    ...(deleted ? [red(`${count(deleted, 'pool')} deleted`), '. '] : []),
    ...(plan.workloads.length > 0
      ? [yellow(`${count(plan.workloads.length, 'workload')} restarted`), ', ']
      : []),
    tone(replaced, yellow, `${count(replaced, 'node')} replaced${by}`),
    ', ',
    tone(added, green, `${added} added`),
    ', ',
    tone(removed, red, `${removed} removed`),
    ...(drained ? [', ', yellow(`${drained} drained`)] : []),
    ...(blocked ? [', ', red(`${blocked} blocked`)] : []),
    `. Cost a month: ${monthly(before)} → ${monthly(after)}`,
    ...(monthly(before) === monthly(after) ? [] : [' (', difference, ')']),
    againstDrained(plan),
    '.',
    ...(plan.warnings.length > 0 ? [' ', yellow(count(plan.warnings.length, 'warning')), '.'] : []),
  ];
}

/** Sentences that follow the headline. What would happen anyway comes last. */
export function remarks(whole: Plan): string[] {
  const { estimate, comparison, bill } = whole;
  const plan = caused(whole);
  const { replaced, added, removed, drained, blocked } = summarise(plan);
  const pods = plan.workloads.reduce((sum, { restarted }) => sum + restarted, 0);
  const waits = plan.warnings.some(({ reason }) => reason.startsWith('WaitsFor'));
  const time =
    estimate &&
    `${count(estimate.waves, 'wave')}, about ${roughly(estimate.seconds)}${waits ? ', besides the waits below' : ''}.`;
  return [
    ...(time && replaced + added + removed + drained > 0
      ? [pods > 0 ? `${count(pods, 'pod')} evicted in ${time}` : time]
      : []),
    ...(replaced > 0 ? ['The cost is an estimate for machines alone, at list prices.'] : []),
    ...(bill
      ? [
          `With the ClusterPolicy's prices and commitments, the bill is ${monthly(bill.before)} a month now, and settles at ${monthly(bill.after)}.`,
        ]
      : []),
    ...(drained > 0 ? [drainRemark(plan)] : []),
    ...(blocked > 0
      ? ['A blocked node keeps running with its pods, and its pool cannot finish the change.']
      : []),
    ...(comparison ? comparisonRemarks(comparison) : []),
    ...anywayRemark(uncaused(whole)),
  ];
}

function anywayRemark(plan: Plan): string[] {
  const nodes = summarise(plan);
  const [before, after] = [plan.cost.before, plan.cost.after].map(monthly);
  const parts = [
    ...(plan.workloads.length > 0 ? [`${count(plan.workloads.length, 'workload')} restarted`] : []),
    ...(['replaced', 'added', 'removed', 'drained', 'blocked'] as const).flatMap((what) =>
      nodes[what] > 0 ? `${count(nodes[what], 'node')} ${what}` : [],
    ),
    ...(plan.unschedulable.length > 0 ? [`${count(plan.unschedulable.length, 'pod')} unschedulable`] : []),
    ...(plan.warnings.length > 0 ? [count(plan.warnings.length, 'warning')] : []),
    ...(before === after ? [] : [`today's cost of ${before ?? ''} a month becomes ${after ?? ''}`]),
  ];
  return parts.length > 0 ? [`Even without this change: ${parts.join(', ')}.`] : [];
}

function drainRemark(plan: Plan): string {
  const { cost, unpriced } = drainedCost(plan);
  const net = plan.cost.after - plan.cost.before - cost;
  const left = 'Drained nodes are left to their owner, and cost money until it removes them.';
  return unpriced > 0
    ? `${left} The catalog has no price for ${unpriced} of them.`
    : `${left} Then the net change is ${net > 0 ? '+' : '-'}${monthly(Math.abs(net))} a month.`;
}

/** Follows our own cost, which a migration can only raise. */
export function againstDrained(plan: Pick<Plan, 'remove'>): string {
  const { cost, unpriced } = drainedCost(plan);
  return cost > 0 ? `, against ${unpriced > 0 ? 'over ' : ''}${monthly(cost)} for the drained nodes` : '';
}

export function roughly(seconds: number): string {
  const minutes = Math.max(1, Math.round(seconds / 60));
  return minutes < 120 ? count(minutes, 'minute') : count(Math.round(minutes / 60), 'hour');
}
