import { spawn } from 'node:child_process';
import { findAmong, type FindOptions } from '../../operator/sandbox/programs/find.js';
import { type ProgramName, sources } from './program-sources.js';

/** The path of each program, of the sandbox's or the tests' own. What is missing is installed. */
export function findPrograms<P extends ProgramName>(wanted: readonly P[], options?: FindOptions) {
  return findAmong(sources, wanted, options);
}

export interface ProgramOptions {
  input?: string;
  /** Default: none, so that the user's own is never read. */
  kubeconfig?: string;
}

/** Runs a program, which is installed if it is missing, and gives its output. Any exit but 0 rejects. */
export async function runProgram(
  name: ProgramName,
  args: string[],
  { input, kubeconfig }: ProgramOptions = {},
) {
  const program = (await findPrograms([name]))[name];
  const home = kubeconfig ? `${kubeconfig}.home` : '/nonexistent';
  const child = spawn(program, args, { env: { PATH: process.env.PATH, HOME: home, KUBECONFIG: kubeconfig } });
  const output = { stdout: '', stderr: '' };
  child.stdout.setEncoding('utf8').on('data', (text) => (output.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text) => (output.stderr += text));
  child.stdin.on('error', () => undefined).end(input);
  const code = await new Promise((resolve, reject) => child.on('error', reject).on('close', resolve));
  if (code !== 0)
    throw new Error(`${name} ${args.join(' ')} exited with ${code}:\n${output.stdout}${output.stderr}`);
  return output.stdout;
}
