import { spawn } from 'node:child_process';
import { closeSync, fstatSync, openSync, readFileSync } from 'node:fs';

/**
 * The shell becomes the program, after forking a watcher into their own process group. The watcher reads a
 * pipe that only we can write to. The kernel closes that pipe however we die, SIGKILL included, and the
 * watcher then kills the group. While the watcher lives, the group's id cannot pass to another process.
 */
const tether = '{ read -r _ <&3; kill -s KILL -- "-$$"; } >/dev/null 2>&1 & exec "$@" 3<&-';

export interface Tethered {
  readonly pid: number | undefined;
  /** Says how the program ended, such as `exit code 1`. Never rejects. */
  readonly ended: Promise<string>;
  readonly running: boolean;
  /** The last lines that this run printed. */
  tail(): string;
  kill(): Promise<void>;
}

export interface TetherOptions {
  /** Output is appended to this file. */
  readonly log: string;
  readonly env?: NodeJS.ProcessEnv;
}

const exitedCleanly = 'exit code 0';

/** Starts a program that cannot outlive this process, and that Ctrl-C reaches only through us. */
export function spawnTethered(program: string, args: readonly string[], options: TetherOptions): Tethered {
  const output = openSync(options.log, 'a', 0o600);
  const earlierOutput = fstatSync(output).size;
  const child = spawn('/bin/sh', ['-c', tether, 'sh', program, ...args], {
    detached: true,
    env: options.env,
    stdio: ['ignore', output, output, 'pipe'],
  });
  closeSync(output);

  let running = true;
  const ended = new Promise<string>((resolve) => {
    child.once('error', (error) => resolve(error.message));
    child.once('exit', (code, signal) => resolve(signal ?? `exit code ${String(code)}`));
  }).finally(() => {
    running = false;
    child.stdio[3]?.destroy();
  });

  return {
    pid: child.pid,
    ended,
    get running() {
      return running;
    },
    tail() {
      try {
        const lines = readFileSync(options.log).subarray(earlierOutput).toString().trimEnd().split('\n');
        return lines.slice(-8).join('\n');
      } catch {
        return '(its log is gone)';
      }
    },
    async kill() {
      child.kill('SIGKILL');
      await ended;
    },
  };
}

/** Runs a program to its end. Throws with its last lines if it fails. */
export async function runTethered(
  program: string,
  args: readonly string[],
  options: TetherOptions & { readonly signal?: AbortSignal },
): Promise<void> {
  options.signal?.throwIfAborted();
  const child = spawnTethered(program, args, options);
  const kill = (): void => void child.kill();
  options.signal?.addEventListener('abort', kill);
  const outcome = await child.ended;
  options.signal?.removeEventListener('abort', kill);
  options.signal?.throwIfAborted();
  if (outcome !== exitedCleanly) throw new Error(`${program} ended with ${outcome}:\n${child.tail()}`);
}
