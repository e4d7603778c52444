import { Readable, Writable } from 'node:stream';
import { execute } from '../../operator/cli/execute.js';
import { type CliOptions, neutralEnv } from './cli.js';

type Options = Omit<CliOptions, 'nodeArgs'>;

let lastCall: Promise<unknown> = Promise.resolve();

/**
 * As `runCli`, in this process, which saves most of a second. For commands that end by themselves and handle no
 * signal. A call borrows the process's streams, folder and environment, so calls take turns.
 */
export function callCli(args: string[], options: Options = {}) {
  const result = lastCall.then(() => call(args, options));
  lastCall = result.catch(() => undefined);
  return result;
}

async function call(args: string[], { cwd = '.', env, input = '' }: Options) {
  const output = { stdout: '', stderr: '' };
  const collect = (name: keyof typeof output) =>
    new Writable({ write: (chunk, _, done) => ((output[name] += chunk), done()) });
  const borrowed = {
    stdin: Readable.from([Buffer.from(input)]),
    stdout: collect('stdout'),
    stderr: collect('stderr'),
    env: { ...process.env, ...neutralEnv, ...env },
  };
  const [own, home, exitCode] = [Object.getOwnPropertyDescriptors(process), process.cwd(), process.exitCode];
  process.chdir(cwd);
  process.exitCode = 0;
  for (const [name, value] of Object.entries(borrowed)) Object.defineProperty(process, name, { value });
  try {
    await execute(args);
    return { code: process.exitCode, ...output };
  } finally {
    for (const name of Object.keys(borrowed)) Object.defineProperty(process, name, own[name]);
    process.exitCode = exitCode;
    process.chdir(home);
  }
}
