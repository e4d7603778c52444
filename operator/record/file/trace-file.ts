// The file of a trace. Wherever a write is cut short, what is left can be replayed and resumed.
import {
  appendFileSync,
  lstatSync,
  readFileSync,
  realpathSync,
  statSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { refuse } from '../../../gitops/load/problem.js';
import { traceLimits } from '../../replay/trace/index.js';
import { RecordedState } from '../lines/recorded-state.js';
import { headerBytes, headerLine } from './header.js';
import { Lock } from './lock.js';
import { resume } from './resume.js';

const mebibytes = `${traceLimits.bytes / 2 ** 20} MiB`;
const goOn = 'replay it as it is, and record the rest to another file';

export class TraceFile {
  readonly state: RecordedState;
  readonly isNew: boolean;
  /** Where the trace ended when it was opened. */
  readonly seconds: number;
  readonly #file: string;
  readonly #lock: Lock;
  /** As this recorder last saw or left the file. */
  #size: number;
  #wholeBytes: number;

  /** Locks and reads it, and changes nothing in it. A new trace starts at `now`. */
  static open(file: string, now: number): TraceFile {
    return explained(file, () => {
      const stats = statSync(file, { throwIfNoEntry: false });
      if (stats && !stats.isFile()) refuse({ file }, 'this is not a regular file', 'record to a file');
      if (stats && stats.size > traceLimits.bytes)
        refuse({ file }, `it is over the limit of ${mebibytes} for a trace`, 'record to another file');
      const lock = new Lock(stats && lstatSync(file).isSymbolicLink() ? realpathSync(file) : file);
      try {
        return new TraceFile(file, lock, now);
      } catch (error) {
        lock.release();
        throw error;
      }
    });
  }

  private constructor(file: string, lock: Lock, now: number) {
    const content = sizeOf(file) > 0 ? readFileSync(file) : Buffer.alloc(0);
    const resumed = resume(file, content);
    this.state = resumed?.state ?? new RecordedState(now);
    this.isNew = !resumed;
    this.seconds = resumed?.seconds ?? 0;
    this.#file = file;
    this.#lock = lock;
    this.#size = content.length;
    this.#wholeBytes = resumed?.bytes ?? 0;
  }

  /** Extends the trace to `seconds`, and appends the lines. At a limit it writes nothing, and throws an InputError. */
  write(seconds: number, lines: readonly string[]): void {
    const file = this.#file;
    const text = lines.map((line) => `${line}\n`).join('');
    const size = Math.max(this.#wholeBytes, headerBytes) + Buffer.byteLength(text);
    if (size > traceLimits.bytes) refuse({ file }, `the trace has reached the limit of ${mebibytes}`, goOn);
    if (seconds > traceLimits.seconds)
      refuse({ file }, `the trace has reached the limit of ${traceLimits.seconds / 86_400} days`, goOn);
    explained(file, () => {
      this.#lock.renew();
      if (sizeOf(file) !== this.#size)
        refuse({ file }, 'another program has changed or removed it', 'start the recorder again');
      if (this.#size > this.#wholeBytes) truncateSync(file, this.#wholeBytes);
      // The header goes first, so that no line is ever after the end.
      writeFileSync(file, headerLine(this.state.start, seconds), { flag: this.#wholeBytes > 0 ? 'r+' : 'w' });
      if (text) appendFileSync(file, text);
    });
    this.#size = this.#wholeBytes = size;
  }

  close(): void {
    this.#lock.release();
  }
}

const sizeOf = (file: string): number => statSync(file, { throwIfNoEntry: false })?.size ?? 0;

function explained<T>(file: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === undefined) throw error;
    refuse(
      { file },
      `cannot be written (${code})`,
      code === 'ENOSPC'
        ? 'make room, and start the recorder again'
        : 'name a file in a folder that exists and is writable',
    );
  }
}
