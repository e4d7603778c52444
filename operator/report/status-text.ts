import { bold, cyan, dim, green, indent, paragraphs, red, table, yellow, type Line } from './lines.js';
import { firstOf, section } from './sections.js';
import { trialLines, type TrialSummary } from './trial-text.js';
import { count, groupBy, monthly, some } from './words.js';

export interface PoolSummary {
  readonly name: string;
  /** With `reason` and `message`, its Ready condition. */
  readonly ready: boolean;
  readonly reason: string;
  readonly message: string;
  readonly nodes: number;
  readonly updatedNodes: number;
  readonly desiredNodes: number;
  readonly hourlyCost: number;
  readonly revision?: string;
  readonly commit?: string;
  readonly roll: {
    readonly state: 'done' | 'underway' | 'stalled';
    readonly phase: string;
    readonly message: string;
  };
  /** The architectures on which `revision` is proved. */
  readonly proved: readonly string[];
  /** Those that run, and one that has halted the roll. */
  readonly trials: readonly TrialSummary[];
  readonly overrides: readonly string[];
  readonly blocked: readonly { readonly node: string; readonly reason: string; readonly message: string }[];
  readonly holds: readonly { readonly reason: string; readonly message: string; readonly until: string }[];
}

export interface WaitingPod {
  readonly pod: string;
  readonly state: 'Unschedulable' | 'NeedsNode' | 'NodeStarting' | 'Fits' | 'Pending';
  readonly message: string;
}

/** A published format: add to it freely, and never rename a field. */
export interface Status {
  readonly apiVersion: 'poolwright.dev/v1';
  readonly kind: 'Status';
  readonly pools: readonly PoolSummary[];
  readonly hourlyCost: number;
  readonly freeze?: { readonly reason: string; readonly since?: string };
  readonly waitingPods: readonly WaitingPod[];
}

const tones = { done: green, underway: cyan, stalled: red };

export function statusLines({ pools, hourlyCost, freeze, waitingPods }: Status): Line[] {
  const nodes = pools.reduce((sum, pool) => sum + pool.nodes, 0);
  const headline = `${count(pools.length, 'pool')}, ${count(nodes, 'node')}, ${monthly(hourlyCost)} a month, ${count(waitingPods.length, 'pod')} waiting.`;
  const head = ['POOL', 'READY', 'NODES', 'CURRENT', 'ROLL', 'COMMIT', 'A MONTH'].map(dim);
  const frozen = freeze && [
    yellow(
      `all voluntary disruption is frozen${freeze.since ? ` since ${freeze.since.replace(/\.\d+/, '')}` : ''}`,
    ),
    freeze.reason && `: ${freeze.reason}`,
  ];
  return paragraphs(
    [[bold(headline)]],
    pools.length > 0 ? table([head, ...pools.map(poolRow)]) : [],
    section('Rolls and faults', pools.flatMap(news)),
    section('Overrides', [
      ...(frozen ? [frozen] : []),
      ...pools.flatMap(({ name, overrides }) => overrides.map((each) => [`${name}: `, yellow(each)])),
    ]),
    section('Waiting pods', waitingLines(waitingPods)),
  );
}

function poolRow({
  name,
  ready,
  nodes,
  updatedNodes,
  desiredNodes,
  roll,
  commit,
  hourlyCost,
}: PoolSummary): Line {
  return [
    name,
    ready ? green('yes') : red('no'),
    String(nodes),
    `${Math.min(updatedNodes, desiredNodes)}/${desiredNodes}`,
    tones[roll.state](roll.phase),
    commit?.slice(0, 7) ?? '-',
    monthly(hourlyCost),
  ];
}

function news({ name, ready, reason, message, roll, trials, blocked, holds }: PoolSummary): Line[] {
  const lines: Line[] = [];
  if (roll.state !== 'done') lines.push([tones[roll.state](roll.phase), `: ${roll.message}`]);
  if (!ready && reason !== roll.phase) lines.push([red(reason), `: ${message}`]);
  lines.push(...trials.flatMap(trialLines));
  for (const group of groupBy(blocked, (each) => each.message))
    lines.push([yellow('Blocked'), `: ${some(group.map(({ node }) => node))}: ${group[0].message}`]);
  for (const [first, ...others] of groupBy(holds, (each) => each.reason)) {
    const more = others.length > 0 ? `; \`poolwright explain pool/${name}\` has more` : '';
    if (first.reason !== reason)
      lines.push([yellow(first.reason), `: ${first.message} (until ${first.until})${more}`]);
  }
  return lines.length > 0 ? [[name], ...indent(lines)] : [];
}

function waitingLines(pods: readonly WaitingPod[]): Line[] {
  const isStuck = ({ state }: WaitingPod): boolean => state === 'Unschedulable';
  const stuckFirst = pods.toSorted((a, b) => Number(isStuck(b)) - Number(isStuck(a)));
  return firstOf(
    groupBy(stuckFirst, ({ message }) => message),
    'pod',
    (shown) =>
      shown.flatMap((group) => [
        [some(group.map(({ pod }) => pod)), ' ', (isStuck(group[0]) ? red : dim)(`(${group[0].state})`)],
        ['  ', group[0].message],
      ]),
  );
}
