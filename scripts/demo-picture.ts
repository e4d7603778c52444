// Draws docs/demo.svg from a run of the demo: npm start | npx tsx scripts/demo-picture.ts > docs/demo.svg
import { text } from 'node:stream/consumers';

/** What is shown: each from the next line that matches the first pattern, to the next that matches the second. */
const excerpts: readonly (readonly [RegExp, RegExp])[] = [
  [/^3\. /, /^3\. /],
  [/^ +NODE /, /pods Ready/],
  [/^5\. /, /is gone/],
  [/fewest Ready/, /fewest Ready/],
  [/^6\. /, /^6\. /],
  [/Canary:/, /Halted:/],
];

const colours = { ground: '#0d1117', plain: '#c9d1d9', dim: '#8b949e' };

/** A pipe gets no colour, so lines are tinted by their marks. The first that matches holds. */
const tints: readonly (readonly [RegExp, string])[] = [
  [/^\d\. /, 'fill="#ffffff" font-weight="bold"'],
  [/Halted:|^ *- /, 'fill="#ff7b72"'],
  [/^ *[✓+] /, 'fill="#56d364"'],
  [/^ *↓ /, 'fill="#e3b341"'],
  [/^ *• /, 'fill="#79c0ff"'],
  [/^ *(NODE|…)/, `fill="${colours.dim}"`],
];

const [columns, cellWidth, lineHeight, margin] = [104, 7.83, 17, 16];

function excerpted(lines: readonly string[]): string[] {
  let at = 0;
  const next = (pattern: RegExp): number => {
    at = lines.findIndex((line, index) => index >= at && pattern.test(line));
    if (at < 0)
      throw new Error(`The demo printed no line like ${pattern}; pipe in a whole run, without colour.`);
    return at;
  };
  return excerpts.flatMap(([first, last], index) => {
    const shown = lines.slice(next(first), next(last) + 1).filter((line) => line !== '');
    return /^\d/.test(shown[0]!) ? [...(index > 0 ? [''] : []), ...shown] : ['   …', ...shown];
  });
}

function wrapped(line: string): string[] {
  const space = line.length > columns ? line.lastIndexOf(' ', columns) : -1;
  return space < 0 ? [line] : [line.slice(0, space), ' '.repeat(12) + line.slice(space)];
}

/** No-break spaces keep the columns in every renderer. */
const escaped = (words: string): string =>
  words.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll(' ', '\u00a0');

const rows = excerpted((await text(process.stdin)).split('\n')).flatMap((line) => {
  const clock = /^ +[\d.]+s {2}/.exec(line)?.[0] ?? '';
  const tint =
    tints.find(([pattern]) => pattern.test(line.slice(clock.length)))?.[1] ?? `fill="${colours.plain}"`;
  return wrapped(line).map((row) => {
    const [time, rest] = [row.slice(0, clock.length), row.slice(clock.length)];
    return `${time && `<tspan fill="${colours.dim}">${escaped(time)}</tspan>`}<tspan ${tint}>${escaped(rest)}</tspan>`;
  });
});

const [width, height] = [Math.ceil(columns * cellWidth) + 2 * margin, rows.length * lineHeight + 2 * margin];
console.log(
  [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" font-family="Menlo, Consolas, 'DejaVu Sans Mono', monospace" font-size="13">`,
    `<rect width="${width}" height="${height}" rx="8" fill="${colours.ground}"/>`,
    ...rows.map((row, index) => `<text x="${margin}" y="${margin + 12 + index * lineHeight}">${row}</text>`),
    '</svg>',
  ].join('\n'),
);
