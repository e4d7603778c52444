import { CommanderError } from 'commander';
import { printable } from '../../gitops/load/problem.js';
import { createProgram } from './program.js';

/** Runs one command line to its end, and leaves the outcome in `process.exitCode`. */
export async function execute(args: readonly string[]): Promise<void> {
  try {
    await createProgram().parseAsync(args, { from: 'user' });
  } catch (error) {
    if (error instanceof CommanderError) process.exitCode = error.exitCode;
    else report(error);
  }
}

export function report(error: unknown): void {
  const { name, message, stack } = error instanceof Error ? error : new Error(String(error));
  const text = process.env.POOLWRIGHT_DEBUG && stack ? stack : message;
  // Problems in files lead with their place, which editors and CI match on.
  const lead = name === 'InputError' ? '' : 'error: ';
  process.exitCode = 1;
  process.stderr.write(`${lead}${text.split('\n').map(printable).join('\n')}\n`);
}
