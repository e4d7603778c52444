// Reports are built as lines of spans. Only `render` makes text of them, so no name or message reaches a
// terminal or a CI log unescaped.
import picocolors from 'picocolors';

type Tone = 'bold' | 'dim' | 'green' | 'yellow' | 'red' | 'cyan';
export type Span = string | { readonly text: string; readonly tone: Tone };
export type Line = readonly Span[];

const toned =
  (tone: Tone) =>
  (text: string): Span => ({ text, tone });
export const bold = toned('bold');
export const dim = toned('dim');
export const green = toned('green');
export const yellow = toned('yellow');
export const red = toned('red');
export const cyan = toned('cyan');

export const spelledOut = (character: string): string =>
  `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;

/** A CI runner obeys `::command::` at the start of a line, after any spaces, and `##[command]` anywhere in it. */
function textOf(span: Span): string {
  return (typeof span === 'string' ? span : span.text).replace(
    /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]|#(?=#\[)|:(?=:)(?<=^\s*:)/gu,
    spelledOut,
  );
}

export function render(lines: readonly Line[], { colour }: { colour: boolean }): string {
  const colours = picocolors.createColors(colour);
  const paint = (span: Span): string =>
    typeof span === 'string' || span.text === '' ? textOf(span) : colours[span.tone](textOf(span));
  return lines.map((line) => `${line.map(paint).join('').trimEnd()}\n`).join('');
}

export const plain = (line: Line): string => render([line], { colour: false }).slice(0, -1);

/** Without what lies beyond that many characters. */
export function clipped(line: Line, width: number): Line {
  let left = width;
  return line.map((span) => {
    const text = textOf(span).slice(0, left);
    left -= text.length;
    return typeof span === 'string' ? text : { ...span, text };
  });
}

/** Lines whose cells stand in columns. */
export function table(rows: readonly Line[]): Line[] {
  const widths: number[] = [];
  for (const row of rows)
    row.forEach((cell, column) => (widths[column] = Math.max(widths[column] ?? 0, textOf(cell).length)));
  return rows.map((row) =>
    row.flatMap((cell, column) =>
      widths[column] ? [cell, ' '.repeat(widths[column] - textOf(cell).length + 2)] : [],
    ),
  );
}

export function indent(lines: readonly Line[], by = 2): Line[] {
  return lines.map((line) => [' '.repeat(by), ...line]);
}

/** The blocks that have lines, with an empty line between them. */
export function paragraphs(...blocks: (readonly Line[])[]): Line[] {
  return blocks
    .filter((block) => block.length > 0)
    .flatMap((block, index) => (index ? [[], ...block] : block));
}
