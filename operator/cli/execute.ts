import { CommanderError } from 'commander';
import { printable } from '../../gitops/load/problem.js';
import type { Provider } from '../cloud/provider.js';
import { createProgram } from './program.js';

/** Runs one command line to its end, and leaves the outcome in `process.exitCode`. */
export async function execute(args: readonly string[], providers?: readonly Provider[]): Promise<void> {
  try {
    await createProgram(providers).parseAsync(args, { from: 'user' });
  } catch (error) {
    if (error instanceof CommanderError) process.exitCode = error.exitCode;
    else report(error);
  }
}

/** Is the whole of the process, which ends by itself: an exit would cut off output that a slow pipe has yet to take. */
export async function runProcess(providers?: readonly Provider[]): Promise<void> {
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    // A reader that has seen enough, as `head` does, is no failure.
    if (error.code !== 'EPIPE') report(error);
    process.exit();
  });
  process.stderr.on('error', () => undefined);
  process.on('uncaughtException', (error) => {
    report(error);
    process.exit();
  });

  await execute(process.argv.slice(2), providers);
}

function report(error: unknown): void {
  const { name, message, stack } = error instanceof Error ? error : new Error(String(error));
  const text = process.env.POOLWRIGHT_DEBUG && stack ? stack : message;
  // Problems in files lead with their place, which editors and CI match on.
  const lead = name === 'InputError' ? '' : 'error: ';
  process.exitCode = 1;
  process.stderr.write(`${lead}${text.split('\n').map(printable).join('\n')}\n`);
}
