// The first line of a trace. It always has the same length, so that `seconds` can be overwritten in place.
import { apiVersion } from '../../../crds/index.js';
import { traceVersion } from '../../replay/trace/index.js';

/** With its newline. */
export const headerBytes = 128;

export function headerLine(start: number, seconds: number): string {
  const header = { apiVersion, kind: 'Trace', version: traceVersion, start: new Date(start), seconds };
  return `${JSON.stringify(header).padEnd(headerBytes - 1)}\n`;
}

const opening = headerLine(0, 0).split('1970')[0] ?? '';

/** Whether this is all that a recorder left if it ended while it wrote its first header, or before. */
export const isCutOffHeader = (text: string): boolean =>
  text.length < headerBytes && !text.includes('\n') && opening.startsWith(text.slice(0, opening.length));
