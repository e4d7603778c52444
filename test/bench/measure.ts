import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';

/** The shortest of a few runs, in milliseconds: noise only ever adds. `prepare` is not timed. */
export function fastest(runs, work, prepare = () => undefined) {
  let best = Infinity;
  let result;
  for (let run = 0; run < runs; run++) {
    const input = prepare();
    const start = performance.now();
    result = work(input);
    best = Math.min(best, performance.now() - start);
  }
  return { time: best, result };
}

export const mebibytes = (bytes) => Math.round(bytes / 2 ** 20);
export const seconds = (ms) => (ms / 1000).toFixed(1);
export const mean = (numbers) => numbers.reduce((a, b) => a + b, 0) / numbers.length;
export const quantile = (numbers, share) =>
  numbers.toSorted((a, b) => a - b)[Math.ceil(share * numbers.length) - 1];
export const verdict = (holds) => (holds ? 'met' : 'MISSED');

/** Prints rows of equal keys as a Markdown table. */
export function printTable(title, rows) {
  const line = (cells) => `| ${cells.join(' | ')} |`;
  const keys = Object.keys(rows[0]);
  console.log(
    [
      `\n## ${title}\n`,
      line(keys),
      line(keys.map(() => '---')),
      ...rows.map((row) => line(Object.values(row))),
    ].join('\n'),
  );
}

/** The memory that the result keeps alive. */
export function heldBy(make) {
  const used = () => (globalThis.gc(), process.memoryUsage().heapUsed + process.memoryUsage().arrayBuffers);
  const before = used();
  const result = make();
  return { bytes: used() - before, result };
}

/** Runs the built command. Gives its output, its CPU time in milliseconds and its peak memory in bytes. */
export function usageOf(args) {
  const probe = `import { peakMemory } from '${new URL('peak-memory.js', import.meta.url)}';
    process.on('exit', () => console.log(JSON.stringify({ ...process.cpuUsage(), peak: peakMemory() })));`;
  const report = `data:text/javascript,${encodeURIComponent(probe)}`;
  const lines = String(
    execFileSync(process.execPath, ['--import', report, 'dist/operator/cli/main.js', ...args], {
      maxBuffer: 2 ** 30,
    }),
  )
    .trim()
    .split('\n');
  const { peak, user, system } = JSON.parse(lines.pop());
  return { output: lines.join('\n'), cpu: (user + system) / 1000, peak };
}

/** Gives a function that writes a value as a JSON file in the folder, and returns its path. */
export const jsonWriter = (dir) => (name, value) => (
  writeFileSync(join(dir, name), JSON.stringify(value)),
  join(dir, name)
);
