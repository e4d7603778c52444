// Watches a cluster, and appends a trace. `lines/` decides what to write, and `file/` writes it.
import { setMaxListeners } from 'node:events';
import { refuse } from '../../gitops/load/problem.js';
import { TooManyPods } from '../replay/trace/index.js';
import { Operator, systemClock, type Client, type Clock } from '../sdk/index.js';
import { checkAccess } from './access.js';
import { TraceFile } from './file/trace-file.js';
import { optionalKinds, recordedKinds } from './kinds.js';
import { observe } from './lines/observe.js';
import { Recording } from './lines/recording.js';
import type { Observation } from './lines/types.js';
import { stopwatch } from './stopwatch.js';
import { warningLog } from './warnings.js';

export interface RecordOptions {
  readonly client: Client;
  readonly file: string;
  /** In milliseconds, from when the cluster has been listed. */
  readonly duration: number;
  readonly signal: AbortSignal;
  /** Called once the file has the cluster's present state. */
  readonly onStart: () => void;
  readonly onWarning: (message: string) => void;
}

export interface Summary {
  /** That this run added. */
  lines: number;
  /** Of the whole trace. */
  seconds: number;
}

/** Changes are gathered for this long, so that a workload's line can have the sizes of its first pod. */
const gatherMs = 500;
/** A recorder that is killed while nothing changes leaves a trace that ends at most this early. */
const idleSeconds = 10;

/** Resolves when `signal` fires or the time is up: with nothing, if that was before the file was touched. */
export async function record(options: RecordOptions): Promise<Summary | undefined> {
  const { client, signal, onWarning } = options;
  setMaxListeners(0, signal);
  try {
    await checkAccess(client.with({ signal }));
  } catch (error) {
    if (signal.aborted) return undefined;
    throw error;
  }
  const log = warningLog(onWarning, systemClock);
  const operator = new Operator({ name: 'poolwright-record', client, log, readOnly: true });
  const recording = new Recording((reference, cause) => onWarning(`${reference} is left out: ${cause}.`));
  for (const kind of recordedKinds)
    operator
      .cache(kind, {
        transform: (object) => observe(object as never),
        optional: optionalKinds.includes(kind),
      })
      .onChange((before, after) =>
        recording.see(
          before as Observation | undefined,
          after as Observation | undefined,
          operator.clock.now(),
        ),
      );

  const ended = new AbortController();
  const running = operator.run(AbortSignal.any([signal, ended.signal]));
  try {
    await Promise.race([operator.ready.catch(() => running), running]);
    return signal.aborted ? undefined : await write(recording, operator.clock, options);
  } finally {
    ended.abort();
    await running;
  }
}

async function write(recording: Recording, clock: Clock, options: RecordOptions): Promise<Summary> {
  const { signal } = options;
  const file = TraceFile.open(options.file, clock.now());
  try {
    const elapsed = stopwatch(clock, file.state.start, file.seconds);
    const deadline = clock.monotonic() + options.duration;
    const summary: Summary = { lines: 0, seconds: 0 };
    const flush = (at: number, seconds = elapsed()): void => {
      const lines = recording.takeLines(file.state, at);
      file.write(seconds, lines);
      summary.lines += lines.length;
      summary.seconds = seconds;
    };
    flush(file.isNew ? 0 : elapsed());
    options.onStart();
    do {
      // A line is dated before its change and not after, so that no pod seems to have started before its Job's line.
      const at = elapsed();
      await clock.sleep(Math.min(gatherMs, deadline - clock.monotonic()), signal).catch(() => undefined);
      if (recording.hasChanges || elapsed() - summary.seconds >= idleSeconds) flush(at);
    } while (!signal.aborted && clock.monotonic() < deadline);
    flush(elapsed());
    return summary;
  } catch (error) {
    if (!(error instanceof TooManyPods)) throw error;
    refuse({ file: options.file }, error.message, 'the trace ends here, as a replay cannot hold more');
  } finally {
    file.close();
  }
}
