// Starts git: never interactive, never through another transport than those allowed, and never unbounded.
import { devNull } from 'node:os';
import { dirname } from 'node:path';
import { inspect } from 'node:util';
import { simpleGit, type SimpleGitOptions } from 'simple-git';
import { runGroup } from './group.js';

/** Secrets go in `env`, which other users of the machine cannot read, and never in `config`. */
export interface Settings {
  config?: readonly string[];
  env?: Readonly<Record<string, string>>;
}

export interface RunOptions extends Settings {
  /** The bare repository. Only its parent must exist. */
  dir: string;
  signal: AbortSignal;
}

const inherited =
  /^(PATH|HOME|XDG_CONFIG_HOME|TMPDIR|SSH_AUTH_SOCK|SSL_CERT_(FILE|DIR)|GIT_SSL_CAINFO|(https?|all|no)_proxy)$/i;

export function environment(): NodeJS.ProcessEnv {
  return {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => inherited.test(name))),
    LC_ALL: 'C',
  };
}

/** Reads the cache, with none of the machine's Git settings. Gives the bytes of standard output. */
export async function runLocal(args: string[], options: RunOptions & { input?: string }): Promise<Buffer> {
  const { dir, signal, config = [], input } = options;
  signal.throwIfAborted();
  const env = {
    ...environment(),
    // Naming the repository keeps git from adopting one that lies above the cache.
    GIT_DIR: dir,
    GIT_CONFIG_GLOBAL: devNull,
    GIT_CONFIG_NOSYSTEM: '1',
    GIT_ALLOW_PROTOCOL: 'none',
    ...options.env,
  };
  const allowConfig = config.map((setting) => setting.slice(0, setting.indexOf('=')));
  return runGit(args, { baseDir: dirname(dir), abort: signal, config: [...config], allowConfig }, env, input);
}

/** Runs git through simple-git with exactly `env`, and gives the bytes of standard output. */
export async function runGit(
  args: string[],
  options: Partial<SimpleGitOptions>,
  env: NodeJS.ProcessEnv,
  input?: string,
): Promise<Buffer> {
  const output: Buffer[] = [];
  await simpleGit({
    ...options,
    // By default it resolves shortly after git exits, when the pipe may still hold output.
    completion: { onClose: true, onExit: false },
    allowEnvironment: Object.keys(env),
    // simple-git would count a failure that prints nothing as a success.
    errors: (error, { exitCode, stdErr }) =>
      exitCode === 0 ? error : new Error(Buffer.concat(stdErr).toString() || `git exited with ${exitCode}`),
    ...(input !== undefined && { input: () => input }),
  })
    // With DEBUG set, simple-git logs the environment, which may hold secrets.
    .env({ ...env, [inspect.custom]: () => '[hidden]' })
    // Its own result is text, which would corrupt a UTF-16 file.
    .outputHandler((_command, stdout) => stdout.on('data', (chunk: Buffer) => output.push(chunk)))
    .raw(args);
  return Buffer.concat(output);
}

/** Reaches a remote. simple-git cannot start a process group, and its debug log would print the credentials. */
export function runOnline(
  args: string[],
  {
    dir,
    signal,
    allowLocal,
    stallSeconds,
    input,
    ...settings
  }: RunOptions & { allowLocal: boolean; stallSeconds: number; input?: string },
): Promise<Buffer> {
  // The stall limits end a transport whose operator was killed before it could.
  const config = [
    ...['gc.autoDetach=false', 'maintenance.autoDetach=false'],
    ...['http.lowSpeedLimit=1', `http.lowSpeedTime=${stallSeconds}`],
    ...(settings.config ?? []),
  ];
  const ssh = settings.env?.GIT_SSH_COMMAND ?? 'ssh -oBatchMode=yes';
  const env = {
    ...environment(),
    GIT_DIR: dir,
    GIT_TERMINAL_PROMPT: '0',
    GIT_ALLOW_PROTOCOL: `https:http:ssh:git${allowLocal ? ':file' : ''}`,
    ...settings.env,
    GIT_SSH_COMMAND: `${ssh} -oConnectTimeout=${stallSeconds} -oServerAliveInterval=${stallSeconds}`,
  };
  const options = config.flatMap((setting) => ['-c', setting]);
  return runGroup('git', [...options, ...args], { cwd: dirname(dir), env, signal, input });
}
