// The cost on another autoscaler's nodes beside that on ours, with all that a reader needs to doubt it.
import type { Blocker, Comparison, ComparisonSide } from '../planner/types.js';
import { cyan, dim, indent, red, table, yellow, type Line } from './lines.js';
import { firstOf } from './sections.js';
import { count, groupBy, monthly, some } from './words.js';

type Blocked = Comparison['blocked'][number];

/** Sentences that hold no text of a user's. */
export function comparisonRemarks(comparison: Comparison): string[] {
  const { pods, before, after, switched, blocked, unpriced } = comparison;
  const difference = Math.abs(after.cost - before.cost);
  const share = before.cost > 0 ? `, ${Math.round((100 * difference) / before.cost)}%` : '';
  const change =
    monthly(before.cost) === monthly(after.cost)
      ? ''
      : ` (${monthly(difference)}${share} ${after.cost > before.cost ? 'more' : 'less'})`;
  const switches = [
    ...(switched.capacityType > 0 ? [`capacity type for ${count(switched.capacityType, 'pod')}`] : []),
    ...(switched.architecture > 0 ? [`architecture for ${count(switched.architecture, 'pod')}`] : []),
  ];
  return [
    `For the same ${count(pods, 'pod')}, nodes cost ${monthly(before.cost)} a month now, and would cost ${monthly(after.cost)} under poolwright${change}.`,
    ...(switches.length > 0
      ? [`That is not from packing alone: it changes the ${switches.join(' and the ')}.`]
      : []),
    ...(blocked.length > 0 ? [`The move is blocked on ${count(blocked.length, 'node')}.`] : []),
    ...(unpriced.length > 0 ? [`Both sides leave out ${count(unpriced.length, 'node')} with no price.`] : []),
  ];
}

export function comparisonLines(comparison: Comparison): Line[] {
  const { before, after, switched, blocked, unpriced, passing, lostDaemons } = comparison;
  const rows = (title: string, { groups, nodes, cost }: ComparisonSide): Line[] => [
    [
      title,
      count(nodes, 'node'),
      count(
        groups.reduce((sum, { cpu }) => sum + cpu, 0),
        'CPU',
      ),
      monthly(cost),
    ],
    ...groups.map((group) =>
      [
        `  ${group.capacityType} ${group.architecture}`,
        count(group.nodes, 'node'),
        count(group.cpu, 'CPU'),
        monthly(group.cost),
      ].map(dim),
    ),
  ];
  const staying = blocked.filter(({ stays }) => stays).length;
  const notes = [
    'This is a fresh packing at catalog prices, which a migration reaches only after consolidation.',
    switched.architecture > 0 && 'It assumes that images run on any architecture that their pods allow.',
    staying > 0 && `Both sides pay for ${count(staying, 'node')} with a pod that would fit nowhere.`,
    blocked.length > staying &&
      `It assumes that ${count(blocked.length - staying, 'blocked node')} can be drained after all.`,
    passing.length > 0 && `Not paid for on either side, as they are coming or going: ${some(passing)}.`,
    lostDaemons.length > 0 &&
      `No room is kept for DaemonSets that would run on none of poolwright's nodes: ${some(lostDaemons)}.`,
  ];
  return [
    ...table([...rows('Now', before), ...rows('Under poolwright', after)]),
    ...notes.flatMap((note) => (note ? [[note]] : [])),
    ...firstOf(
      groupBy(unpriced, ({ message }) => message),
      'node',
      (shown) =>
        shown.map((group) => [
          yellow('! '),
          `Left out, as ${group[0].message}: ${some(group.map(({ node }) => node))}`,
        ]),
    ),
  ];
}

export function blockerLines(blockers: readonly Blocker[]): Line[] {
  return firstOf(
    groupBy(blockers, ({ kind, message }) => `${kind} ${message}`),
    'cause',
    (shown) =>
      shown.map((group) => [
        cyan(`${group[0].kind} ${some(group.map(({ name }) => name))}`),
        `: ${group[0].message}`,
      ]),
  );
}

/** The nodes that have to stay come first, as the list is cut. */
export function moveBlockerLines({ blocked }: Comparison): Line[] {
  const nodes = blocked.toSorted((a, b) => Number(b.stays ?? false) - Number(a.stays ?? false));
  const lines = ([{ node, stays, blockedBy }]: readonly [Blocked]): Line[] => [
    [red('! '), node, dim(stays ? ' (stays, at its present price)' : '')],
    ...indent(blockerLines(blockedBy), 4),
  ];
  return firstOf(
    nodes.map((each) => [each] as const),
    'node',
    (shown) => shown.flatMap(lines),
  );
}
