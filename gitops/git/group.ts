// Git reaches a remote through child processes, which outlive a signal to git alone and stay connected.
import { spawn } from 'node:child_process';

export interface GroupOptions {
  cwd: string;
  env: NodeJS.ProcessEnv;
  signal: AbortSignal;
  input?: string;
}

interface Output {
  bytes: Buffer;
  isWhole: boolean;
}

/** A server chooses what is printed, so it must not choose how much is kept. */
const mostOutput = 1024 * 1024;

/**
 * Runs a program in a process group of its own, with no terminal, and gives its standard output. When the
 * signal fires, the whole group is killed, and has ended before this rejects: nothing writes after a cleanup.
 */
export async function runGroup(
  program: string,
  args: readonly string[],
  { cwd, env, signal, input }: GroupOptions,
): Promise<Buffer> {
  signal.throwIfAborted();
  const child = spawn(program, args, { cwd, env, detached: true });
  let grace: NodeJS.Timeout | undefined;
  const kill = (): void => {
    try {
      if (child.pid !== undefined) process.kill(-child.pid, 'SIGKILL');
    } catch {
      // The group has ended already.
    }
    // A process that left the group, such as a shared SSH connection, may hold the pipes for ever.
    grace = setTimeout(() => [child.stdout, child.stderr].forEach((pipe) => pipe.destroy()), 2000);
  };
  signal.addEventListener('abort', kill);

  const [output, errors] = [child.stdout, child.stderr].map((pipe) => {
    const chunks: Buffer[] = [];
    let size = 0;
    pipe.on('data', (chunk: Buffer) => (size += chunk.length) <= mostOutput && chunks.push(chunk));
    return () => ({ bytes: Buffer.concat(chunks), isWhole: size <= mostOutput });
  }) as [() => Output, () => Output];
  child.stdin.on('error', () => undefined).end(input);
  try {
    // The pipes close once every process that holds them has ended.
    const ending = await new Promise<number | string | null>((resolve, reject) => {
      child.once('error', reject).once('close', (code, killedBy) => resolve(code ?? killedBy));
    });
    signal.throwIfAborted();
    if (ending !== 0) throw new Error(errors().bytes.toString() || `${program} ended with ${String(ending)}`);
    const { bytes, isWhole } = output();
    if (!isWhole) throw new Error(`${program} printed more than ${mostOutput} bytes`);
    return bytes;
  } finally {
    clearTimeout(grace);
    signal.removeEventListener('abort', kill);
  }
}
