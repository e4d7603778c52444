// Runs the fuzz targets in a worker thread, under a watchdog.
import { Worker } from 'node:worker_threads';

export const targetNames = [
  'quantities',
  'durations',
  'selectors',
  'schedules',
  'watch',
  'manifests',
  'snapshots',
  'plans',
  'addresses',
  'trees',
  'device-selectors',
  'user-data',
  'notices',
  'records',
  'patches',
  'karpenter',
];

export interface Result {
  values?: number;
  refusals?: number;
  /** The input is shrunk, unless it hung or ran out of memory. */
  failure?: { seed: number; input: unknown; error: string };
}

const cpuSeconds = () => process.cpuUsage().user / 1e6;

/** One input may take `hangSeconds` of CPU time, which a busy machine does not stretch. */
export function createFuzzer({ hangSeconds = 5, targets = new URL('targets.ts', import.meta.url) } = {}) {
  const script = new URL('worker.ts', import.meta.url);
  // A worker does not inherit tsx.
  const start = `import('tsx/esm/api').then((tsx) => (tsx.register(), import(${JSON.stringify(script)})))`;
  let worker: Worker | undefined;
  const stop = async () => void (await worker?.terminate(), (worker = undefined));

  async function fuzz(job: { name: string; seed: number; seconds?: number; inputs?: number }) {
    const running = (worker ??= new Worker(start, {
      eval: true,
      workerData: targets.href,
      resourceLimits: { maxOldGenerationSizeMb: 1024 },
    }));
    let current: { input: unknown; since: number } | undefined;
    let watchdog;
    const result = await new Promise<Result>((resolve) => {
      const fail = (error: string) =>
        stop().then(() => resolve({ failure: { seed: job.seed, input: current?.input, error } }));
      running.on('error', (error) => fail(String(error.stack)));
      running.on('message', ({ input, result }) => {
        if (result) resolve(result);
        else current = { input, since: cpuSeconds() };
      });
      watchdog = setInterval(() => {
        if (current && cpuSeconds() - current.since > hangSeconds)
          void fail(`No answer in ${hangSeconds} s of CPU time.`);
      }, 100);
      running.postMessage(job);
    });
    clearInterval(watchdog);
    running.removeAllListeners('message').removeAllListeners('error');
    return result;
  }
  return { fuzz, stop };
}
