import { formatDuration } from '../../crds/index.js';
import { cyan, dim, green, indent, red, yellow, type Line } from './lines.js';
import { some } from './words.js';

/** A published format: add to it freely, and never rename a field. */
export interface TrialSummary {
  readonly architecture: string;
  readonly since: string;
  /** With `until`, absent while it runs. */
  readonly result?: 'Good' | 'Failed';
  readonly until?: string;
  /** How it ended, or what it waits for. */
  readonly message: string;
  readonly nodes: readonly string[];
  /** Those that had healthy pods on the nodes. */
  readonly workloads: readonly string[];
  /** What went wrong. */
  readonly seen: readonly string[];
}

export function trialLines({
  architecture,
  since,
  result,
  until,
  message,
  nodes,
  workloads,
  seen,
}: TrialSummary): Line[] {
  const length = formatDuration(Math.max(1000, Date.parse(until ?? since) - Date.parse(since)));
  const state: Line = result
    ? [result === 'Good' ? green('proved') : red('failed'), ` after ${length}`]
    : [cyan('running'), ` since ${since.replace(/\.\d+/, '')}; ${message}`];
  return [
    [`Trial on ${architecture}: `, ...state],
    ...indent([
      [dim('Nodes: '), some(nodes) || 'none joined'],
      [dim('Healthy: '), some(workloads) || 'no workload'],
      ...(seen.length > 0
        ? seen.map((it): Line => [dim('Seen: '), yellow(it)])
        : [[dim('Seen: '), 'no restart, eviction or pressure']]),
    ]),
  ];
}
