import type { FieldChange } from '../../crds/index.js';
import { bold, cyan, dim, green, indent, paragraphs, red, yellow, type Line } from './lines.js';
import { changeLine } from './plan-text.js';

export interface HistoryEntry {
  readonly name: string;
  readonly number: number;
  readonly templateHash: string;
  readonly commit?: string;
  readonly images: Readonly<Record<string, string>>;
  readonly activatedAt: string;
  /** The pool is at it, or rolls to it. */
  readonly target: boolean;
  /** Scale-up uses it. */
  readonly serving: boolean;
  readonly verdict?: {
    readonly result: 'Good' | 'Failed';
    readonly reason: string;
    readonly message: string;
    readonly at: string;
  };
  /** The revision that `changes` is against. */
  readonly previous?: string;
  readonly changes: readonly FieldChange[];
}

/** A published format: add to it freely, and never rename a field. */
export interface History {
  readonly pool: string;
  readonly revisions: readonly HistoryEntry[];
}

export function historyLines({ pool, revisions }: History): Line[] {
  return revisions.length > 0 ? paragraphs(...revisions.map(entryLines)) : [[`${pool} has no revision yet.`]];
}

function entryLines({
  name,
  number,
  commit,
  activatedAt,
  target,
  serving,
  verdict,
  previous,
  changes,
}: HistoryEntry): Line[] {
  const roles = [target && 'target', serving && 'used for scale-up'].filter(Boolean).join(', ');
  return [
    [
      bold(`Revision ${number}`),
      `  ${name}  `,
      commit ? yellow(`commit ${commit.slice(0, 7)}  `) : '',
      dim(activatedAt.replace(/\.\d+/, '')),
      roles && cyan(`  (${roles})`),
    ],
    ...indent([
      verdict
        ? [
            (verdict.result === 'Good' ? green : red)(verdict.result),
            ` (${verdict.reason}): ${verdict.message}`,
          ]
        : [dim('No verdict')],
      ...(previous ? [[dim(`Against ${previous}:`)], ...indent(changes.map(changeLine))] : []),
    ]),
  ];
}
