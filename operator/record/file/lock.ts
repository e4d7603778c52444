// Keeps a second recorder off a trace. Node has no flock, so this is a file beside the trace.
import { randomUUID } from 'node:crypto';
import { readFileSync, rmSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { refuse } from '../../../gitops/load/problem.js';

/** A lock that has not been renewed for this long is taken over, whichever host its holder ran on. */
const lifeMs = 60_000;

const codeOf = (error: unknown): string | undefined => (error as NodeJS.ErrnoException).code;

function isRunning(pid: number): boolean {
  try {
    // A container that restarts gives its process the same id again.
    return pid !== process.pid && process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) === 'EPERM';
  }
}

export class Lock {
  readonly #file: string;
  readonly #path: string;
  readonly #text = `${process.pid} ${hostname()} ${randomUUID()}\n`;

  /** Takes the lock of `file`, or refuses. */
  constructor(file: string) {
    this.#file = file;
    this.#path = `${file}.lock`;
    if (this.#create()) return;
    const [, pid, host] = /^(\d+) (\S+) /.exec(this.#read() ?? '') ?? [];
    const age = Date.now() - (statSync(this.#path, { throwIfNoEntry: false })?.mtimeMs ?? 0);
    if (age > lifeMs || (host === hostname() && !isRunning(Number(pid)))) rmSync(this.#path, { force: true });
    if (this.#create()) return;
    refuse(
      { file },
      `another recorder${host ? ` (process ${pid} on ${host})` : ''} is writing to it`,
      'stop that one or record to another file. If it has ended, try again in a minute',
    );
  }

  /** Call it before each write. Of two that took over a lock at once, it stops one. */
  renew(): void {
    if (this.#read() !== this.#text)
      refuse(
        { file: this.#file },
        'its lock was removed, or another recorder has taken it',
        'run one recorder for a file',
      );
    utimesSync(this.#path, new Date(), new Date());
  }

  release(): void {
    if (this.#read() === this.#text) rmSync(this.#path, { force: true });
  }

  #create(): boolean {
    try {
      writeFileSync(this.#path, this.#text, { flag: 'wx' });
      return true;
    } catch (error) {
      if (codeOf(error) === 'EEXIST') return false;
      throw error;
    }
  }

  #read(): string | undefined {
    try {
      return readFileSync(this.#path, 'utf8');
    } catch (error) {
      if (codeOf(error) === 'ENOENT') return undefined;
      throw error;
    }
  }
}
