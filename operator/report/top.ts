// One screen of `poolwright top`.
import { describeAmount } from '../../crds/index.js';
import type { NodeUsage, Usage } from '../planner/types.js';
import { bold, clipped, dim, green, plain, red, table, yellow, type Line, type Span } from './lines.js';
import { count, hourly, monthly } from './words.js';

export interface Screen {
  readonly columns: number;
  readonly rows: number;
  /** How many nodes have been scrolled past. */
  readonly offset: number;
}

function age(ms: number): string {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  if (seconds < 120) return `${seconds}s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)}m`;
  return seconds < 172_800 ? `${Math.floor(seconds / 3600)}h` : `${Math.floor(seconds / 86_400)}d`;
}

const barLength = 10;
const percent = (share: number): string => `${Math.round(100 * share)}%`.padStart(4);

function bar(share: number): Span {
  const filled = Math.min(barLength, Math.round(share * barLength));
  return (share < 0.5 ? yellow : green)('█'.repeat(filled) + '░'.repeat(barLength - filled));
}

const stateOf = ({ state, reason }: NodeUsage): Span =>
  state === 'Ready' ? state : (state === 'NotReady' ? red : yellow)(reason ? `${state}:${reason}` : state);

/** On a narrow screen, those with the highest `rank` are left out first. */
const columns: readonly { title: string; rank: number; cell(node: NodeUsage): Span }[] = [
  { title: 'NODE', rank: 0, cell: (it) => it.name },
  { title: 'STATE', rank: 0, cell: stateOf },
  { title: 'POOL', rank: 6, cell: (it) => it.pool ?? '-' },
  { title: 'TYPE', rank: 4, cell: (it) => it.instanceType ?? '-' },
  { title: 'CAPACITY', rank: 5, cell: (it) => it.capacityType ?? '-' },
  { title: 'ZONE', rank: 8, cell: (it) => it.zone ?? '-' },
  { title: ' CPU', rank: 1, cell: (it) => percent(it.cpu) },
  { title: '', rank: 9, cell: (it) => bar(it.cpu) },
  { title: ' MEM', rank: 3, cell: (it) => percent(it.memory) },
  { title: '', rank: 9, cell: (it) => bar(it.memory) },
  { title: 'PODS', rank: 5, cell: (it) => String(it.pods) },
  { title: 'PRICE', rank: 2, cell: (it) => (it.price === undefined ? '-' : hourly(it.price)) },
  { title: 'AGE', rank: 7, cell: (it) => age(it.ageMs) },
];

/** A long name loses its middle, as nodes differ at their end. */
const shortName = (name: string, most: number): string =>
  name.length <= most
    ? name
    : `${name.slice(0, Math.floor(most / 2))}…${name.slice(Math.floor(most / 2) + 1 - most)}`;

function nodeLines(nodes: readonly NodeUsage[], width: number): Line[] {
  const shown = nodes.map((node) => ({
    ...node,
    name: shortName(node.name, Math.max(12, Math.floor(width * 0.4))),
  }));
  for (let rank = 9; ; rank--) {
    const kept = columns.filter((column) => column.rank <= rank);
    const lines = table([
      kept.map(({ title }) => dim(title)),
      ...shown.map((node) => kept.map((it) => it.cell(node))),
    ]);
    if (rank === 0 || lines.every((line) => plain(line).length <= width)) return lines;
  }
}

function pendingLines({ pending }: Usage, most: number, width: number): Line[] {
  if (pending.length === 0 || most < 3) return [];
  const shown = pending.slice(0, most - 2);
  const rows = shown.map(({ name, requests, ageMs, node }) => [
    shortName(name, Math.max(12, Math.floor(width / 2))),
    age(ageMs),
    ...['cpu', 'memory'].map((it) => describeAmount(it, requests[it] ?? 0)),
    node ?? '-',
  ]);
  const title = shown.length < pending.length ? `PENDING (${shown.length} of ${pending.length})` : 'PENDING';
  return [[], ...table([[title, 'FOR', 'CPU', 'MEM', 'WAITS FOR'].map(dim), ...rows])];
}

function summary({ nodes, hourlyCost, pending }: Usage, width: number): Line {
  const waiting = `${pending.length} pending`;
  return [
    bold(count(nodes.length, 'node')),
    `, ${hourly(hourlyCost)}${width < 60 ? '' : ` (${monthly(hourlyCost)} a month)`}, `,
    pending.length > 0 ? yellow(waiting) : waiting,
  ];
}

/** All of it, for a pipe. */
export const topLines = (usage: Usage): Line[] => [
  summary(usage, Infinity),
  [],
  ...nodeLines(usage.nodes, Infinity),
  ...pendingLines(usage, Infinity, Infinity),
];

/** As much as the screen holds. `offset` is the one that was used, and `page` how many nodes fit. */
export function topScreen(usage: Usage, screen: Screen): { lines: Line[]; offset: number; page: number } {
  const { columns: width, rows } = screen;
  const total = usage.nodes.length;
  const chrome = 4;
  const pending = pendingLines(usage, Math.max(Math.floor(rows / 3), rows - chrome - total), width);
  const page = Math.max(1, rows - chrome - pending.length);
  const offset = Math.max(0, Math.min(screen.offset, total - page));
  const help = total > page ? `${offset + 1}-${offset + page} of ${total}; ↑↓ scroll, q quits` : 'q quits';
  const lines = [
    summary(usage, width),
    [],
    ...nodeLines(usage.nodes.slice(offset, offset + page), width),
    ...pending,
    [dim(help)],
  ];
  return { lines: lines.slice(0, rows).map((line) => clipped(line, width)), offset, page };
}
