// A cost report as text or CSV.
import { stringify } from 'csv-stringify/sync';
import type { CostReport } from '../planner/types.js';
import { bold, dim, paragraphs, table, type Line } from './lines.js';
import { count, hourly, monthly } from './words.js';

/** No namespace, workload, pool or label value can have this name. */
const rowsOf = ({ rows, idle }: CostReport): CostReport['rows'] => [
  ...rows,
  { name: '(idle)', hourlyCost: idle },
];

export function costLines(report: CostReport): Line[] {
  const { by, nodes, hourlyCost, bill, commitmentUsed = 0 } = report;
  const percent = (share: number): string => `${(100 * (share || 0)).toFixed(1)}%`;
  const rows = rowsOf(report).map(({ name, hourlyCost: cost }) => [
    hourly(cost),
    monthly(cost),
    percent(cost / hourlyCost),
    name,
  ]);
  const committed = `The commitments are ${percent(commitmentUsed)} used. With them, the bill is ${hourly(bill ?? 0)}, or ${monthly(bill ?? 0)} a month.`;
  return paragraphs(
    [
      [
        bold('Cost: '),
        `${hourly(hourlyCost)}, or ${monthly(hourlyCost)} a month, for ${count(nodes, 'node')} of the pools.`,
      ],
      ...(bill === undefined ? [] : [[committed]]),
    ],
    // The name comes last, so that a long one moves no figure.
    nodes > 0
      ? table([
          ['AN HOUR', 'A MONTH', 'SHARE', by.replace(/^[a-z]+/, (it) => it.toUpperCase())].map(dim),
          ...rows,
        ])
      : [],
  );
}

/** A spreadsheet would run a name that begins like a formula. */
export const costCsv = (report: CostReport): string =>
  stringify(
    rowsOf(report).map(({ name, hourlyCost }) => [name, hourlyCost.toFixed(6)]),
    { header: true, columns: ['name', 'hourlyCost'], escape_formulas: true },
  );
