import type { Warning } from '../planner/types.js';
import { bold, dim, indent, yellow, type Line } from './lines.js';
import { count, groupBy, some } from './words.js';

export interface Section {
  readonly title: string;
  readonly lines: readonly Line[];
}

/** The most entries of one list. With grouping, it keeps the report of any cluster to a few screens. */
export const longestList = 10;

export const section = (title: string, body: readonly Line[]): Line[] =>
  body.length > 0 ? [[bold(title)], ...indent(body)] : [];

/** The lines of the first groups, and how many members the others have. */
export function firstOf<G extends readonly unknown[]>(
  groups: readonly G[],
  noun: string,
  lines: (shown: G[]) => Line[],
): Line[] {
  const rest = groups.slice(longestList).reduce((sum, group) => sum + group.length, 0);
  const more = rest > 0 ? [[dim(`… and ${count(rest, `more ${noun}`)}; -o json lists all`)]] : [];
  return [...lines(groups.slice(0, longestList)), ...more];
}

export function warningLines(warnings: readonly Warning[]): Line[] {
  return firstOf(
    groupBy(warnings, ({ reason, message }) => `${reason} ${message}`),
    'warning',
    (shown) =>
      shown.flatMap((group) => [
        [yellow('! '), some(group.map(({ object }) => object)), dim(` (${group[0].reason})`)],
        ['    ', group[0].message],
      ]),
  );
}
