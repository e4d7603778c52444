// Fuzzes each target that it is sent. It announces every input first, so that its watchdog can name one that hangs.
import { parentPort, workerData } from 'node:worker_threads';
import fc from 'fast-check';

const { targets } = await import(workerData);
const batchSize = 30;

parentPort!.on('message', async ({ name, seed, seconds, inputs: numRuns = Infinity }) => {
  const { inputs, run, refuses } = targets[name]();
  const counts = { values: 0, refusals: 0 };
  const deadline = Date.now() + 1000 * (seconds ?? Infinity);
  const property = fc.asyncProperty(inputs, async (input) => {
    parentPort!.postMessage({ input });
    try {
      await run(input);
      counts.values++;
    } catch (error) {
      if (!refuses(error)) throw error;
      counts.refusals++;
    }
  });
  // In batches, as fast-check's own time limit would also cut a shrink short.
  let failure;
  for (let batch = 0; !failure && batch * batchSize < numRuns && Date.now() < deadline; batch++) {
    const { failed, counterexample, errorInstance } = await fc.check(property, {
      seed: seed + batch,
      numRuns: Math.min(batchSize, numRuns),
    });
    if (failed) failure = { seed: seed + batch, input: counterexample![0], error: errorInstance.stack };
  }
  parentPort!.postMessage({ result: { ...counts, failure } });
});
