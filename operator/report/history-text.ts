import type { FieldChange } from '../../crds/index.js';
import { bold, cyan, dim, green, indent, paragraphs, red, yellow, type Line } from './lines.js';
import { changeLine } from './plan-edits.js';
import { trialLines, type TrialSummary } from './trial-text.js';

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
  readonly trials: readonly TrialSummary[];
  /** The revision that `changes` is against. */
  readonly previous?: string;
  readonly changes: readonly FieldChange[];
  /** What a later release stored and this one does not know. `changes` leaves these out. */
  readonly unknownFields?: readonly string[];
  /** Why the stored verdict cannot be read. */
  readonly verdictFault?: string;
}

export interface UnreadableEntry {
  readonly name: string;
  readonly number: number;
  readonly fault: string;
}

/** A published format: add to it freely, and never rename a field. */
export interface History {
  readonly pool: string;
  readonly revisions: readonly HistoryEntry[];
  /** The revisions that cannot be read, if there are any. */
  readonly unreadable?: readonly UnreadableEntry[];
}

export function historyLines({ pool, revisions, unreadable = [] }: History): Line[] {
  const entries = [...revisions, ...unreadable]
    .sort((a, b) => b.number - a.number)
    .map((entry) => ('fault' in entry ? unreadableLines(entry) : entryLines(entry)));
  return entries.length > 0 ? paragraphs(...entries) : [[`${pool} has no revision yet.`]];
}

function unreadableLines({ name, number, fault }: UnreadableEntry): Line[] {
  return [[bold(`Revision ${number}`), `  ${name}`], ...indent([[red('Cannot be read'), `: ${fault}`]])];
}

function entryLines({
  name,
  number,
  commit,
  activatedAt,
  target,
  serving,
  verdict,
  trials,
  previous,
  changes,
  unknownFields,
  verdictFault,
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
        : verdictFault
          ? [red('Its verdict cannot be read'), `: ${verdictFault}`]
          : [dim('No verdict')],
      ...trials.flatMap(trialLines),
      ...(unknownFields ? [[yellow(`This release does not know ${unknownFields.join(', ')}`)]] : []),
      ...(previous ? [[dim(`Against ${previous}:`)], ...indent(changes.map(changeLine))] : []),
    ]),
  ];
}
