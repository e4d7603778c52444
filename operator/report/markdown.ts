// The parts of a comment on a pull request. Users' text stands only in code fences and spans, where Markdown,
// HTML and mentions mean nothing.
import { plain, spelledOut, type Line } from './lines.js';
import { count } from './words.js';

/** In bytes. GitHub takes 65,536 characters, and this leaves a workflow room for a footer. */
export const commentLimit = 64_000;
const longestLine = 400;

/** For our own sentences. Between two dollar signs GitHub would see a formula. */
export const prose = (text: string): string => text.replaceAll('$', '\\$');
export const size = (text: string): number => Buffer.byteLength(text);
const cut = (text: string, most: number): string =>
  text.length > most ? `${text.slice(0, most).replace(/[\ud800-\udbff]$/, '')}…` : text;
export const codeSpan = (text: string): string =>
  `\`${plain([cut(text, 100).replace(/[`|\\<]/g, spelledOut)]) || ' '}\``;
export const joined = (blocks: readonly string[]): string => blocks.filter(Boolean).join('\n\n');

export function firstThatFit(lines: readonly string[], room: number): string[] {
  let used = 0;
  return lines.filter((line) => (used += size(line) + 1) <= room);
}

/** A code block of at most `room` bytes, which says how many lines it left out. */
export function fenced(
  { title, lines }: { title?: string; lines: readonly Line[] },
  room: number,
  { folded = false } = {},
): string {
  // With no run of three backticks left, nothing can close the fence early.
  const texts = lines.map((line) => cut(plain(line), longestLine).replace(/`(?=``)/g, spelledOut));
  const wrap = (body: readonly string[]): string => {
    const fence = ['```diff', ...body, '```'].join('\n');
    if (title === undefined) return fence;
    return folded
      ? `<details><summary>${title}</summary>\n\n${fence}\n\n</details>`
      : `**${title}**\n\n${fence}`;
  };
  const note = (left: number): string => `… and ${count(left, 'more line')}; -o json lists all`;
  const shown = firstThatFit(texts, room - size(wrap([note(texts.length)])));
  return wrap(shown.length < texts.length ? [...shown, note(texts.length - shown.length)] : shown);
}
