import { spawn } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { writeFiles, type Files } from './git.js';

/** The built command. `npm test` builds it; after an edit, run `npm run build`. */
export const bin = fileURLToPath(new URL('../../dist/operator/cli/main.js', import.meta.url));

export interface CliOptions {
  cwd?: string;
  env?: NodeJS.ProcessEnv;
  input?: string;
  nodeArgs?: string[];
  /** Another build's command. */
  program?: string;
}

export const neutralEnv = {
  KUBECONFIG: join(bin, 'no-kubeconfig'),
  KUBERNETES_SERVICE_HOST: undefined,
  NO_COLOR: undefined,
  FORCE_COLOR: undefined,
  // Node parses these at every start, and no server on loopback needs them.
  NODE_EXTRA_CA_CERTS: undefined,
};

/** Starts `poolwright`. Unless `env` names a kubeconfig, it finds no cluster. */
export function startCli(args: string[], { cwd, env, input, nodeArgs = [], program = bin }: CliOptions = {}) {
  const child = spawn(process.execPath, [...nodeArgs, program, ...args], {
    cwd,
    env: { ...process.env, ...neutralEnv, ...env },
  });
  const output = { stdout: '', stderr: '' };
  child.stdout.setEncoding('utf8').on('data', (text) => (output.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text) => (output.stderr += text));
  child.stdin.on('error', () => undefined).end(input);
  const ended = new Promise<{ code: number | null; stdout: string; stderr: string }>((resolve) =>
    child.on('close', (code) => resolve({ code, ...output })),
  );
  const stop = (signal: NodeJS.Signals = 'SIGTERM') => {
    child.kill(signal);
    return ended;
  };
  return { child, output, ended, stop };
}

export const runCli = (args: string[], options?: CliOptions) => startCli(args, options).ended;

/** For the enclosing `describe`: a function that makes a temporary folder with these files. */
export function useFolders(): (files?: Files) => string {
  const dirs: string[] = [];
  after(() => dirs.forEach((dir) => rmSync(dir, { recursive: true, force: true })));
  return (files = {}) => {
    const dir = mkdtempSync(join(tmpdir(), 'poolwright-cli-'));
    dirs.push(dir);
    writeFiles(dir, files);
    return dir;
  };
}
