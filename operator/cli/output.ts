import type { Warning } from '../planner/types.js';
import { jsonText } from '../report/json.js';
import { render, yellow, type Line } from '../report/lines.js';

/** By the conventions of no-color.org and force-color.org; else only on a terminal. */
export function wantsColour(stream: { isTTY?: boolean }, env: NodeJS.ProcessEnv): boolean {
  if (env.NO_COLOR) return false;
  if (env.FORCE_COLOR) return env.FORCE_COLOR !== '0' && env.FORCE_COLOR !== 'false';
  return stream.isTTY === true && env.TERM !== 'dumb';
}

export function print(lines: readonly Line[], stream: NodeJS.WriteStream = process.stdout): void {
  stream.write(render(lines, { colour: wantsColour(stream, process.env) }));
}

export function printJson(value: unknown): void {
  process.stdout.write(jsonText(value));
}

export function printWarnings(warnings: readonly Warning[]): void {
  print(
    warnings.map(({ object, message }) => [yellow('warning: '), `${object}: ${message}`]),
    process.stderr,
  );
}
