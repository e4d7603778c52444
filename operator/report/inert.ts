import { spelledOut, type Line } from './lines.js';

/** A CI runner obeys `::command::` at the start of a line, after any spaces, and `##[command]` anywhere in it. */
export function inert(line: Line): Line {
  const defuse = (text: string): string => text.replace(/#(?=#\[)|:(?=:)(?<=^\s*:)/g, spelledOut);
  return line.map((span) => (typeof span === 'string' ? defuse(span) : { ...span, text: defuse(span.text) }));
}
