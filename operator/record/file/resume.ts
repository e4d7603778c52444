// What a recorder finds in its file when it starts. Pure.
import { refuse } from '../../../gitops/load/problem.js';
import { parseTrace, traceLimits } from '../../replay/trace/index.js';
import { RecordedState } from '../lines/recorded-state.js';
import { headerBytes, headerLine, isCutOffHeader } from './header.js';

export interface Resumed {
  readonly state: RecordedState;
  /** No line may come before this time. */
  readonly seconds: number;
  /** How much of the file is whole lines. The rest was cut off. */
  readonly bytes: number;
}

/** Nothing, if the trace is still to begin. Throws an InputError for a file that a recorder must not add to. */
export function resume(file: string, content: Buffer): Resumed | undefined {
  const text = content.toString();
  if (isCutOffHeader(text)) return undefined;
  const [first = ''] = text.split('\n', 1);
  const header = readHeader(file, first);
  if (!header) refuse({ file, line: 1 }, 'this is not the header of a trace', 'record to another file');
  if (content.indexOf('\n') !== headerBytes - 1)
    refuse(
      { file, line: 1 },
      'this trace was not recorded, or its header was edited, so nothing can be added to it',
      'record to another file',
    );
  // Lines after the header's end count too, as a host that crashes may have stored them and not the header.
  const lines = text.slice(first.length + 1, text.lastIndexOf('\n') + 1);
  const { state, lastAt } = RecordedState.parse(file, headerLine(header.start, traceLimits.seconds) + lines);
  // More digits, as in a line that was edited, might not fit the header.
  const seconds = Math.ceil(Math.max(header.seconds, lastAt) * 10) / 10;
  return { state, seconds, bytes: content.lastIndexOf('\n') + 1 };
}

/** A header with a mistake, such as a newer version, keeps the reader's message. */
function readHeader(file: string, line: string): { start: number; seconds: number } | undefined {
  return /"kind":\s*"Trace"/.test(line) ? parseTrace(file, line) : undefined;
}
