// Each side of a replay runs on a thread of its own, so that a comparison takes no longer than one side.
import { isDeepStrictEqual } from 'node:util';
import { Worker } from 'node:worker_threads';
import type { SideInput } from '../../../replay/index.js';
import type { Replay, ReplaySide } from '../../../replay/types.js';
import type { Message } from './worker.js';

/** A pass leaves much garbage. With Node's default, collecting it takes an eighth of the time. */
const maxYoungGenerationSizeMb = 96;

/** `onProgress` gets how much is done, from 0 to 1. */
export async function replaySides(
  proposal: SideInput,
  base: SideInput | undefined,
  onProgress: (share: number) => void,
): Promise<Pick<Replay, 'before' | 'after'>> {
  const inputs = base && !isDeepStrictEqual(base.objects, proposal.objects) ? [proposal, base] : [proposal];
  const shares = inputs.map(() => 0);
  const workers = inputs.map(
    (workerData) =>
      new Worker(new URL('./worker.js', import.meta.url), {
        workerData,
        resourceLimits: { maxYoungGenerationSizeMb },
      }),
  );
  const resultOf = (worker: Worker, index: number): Promise<ReplaySide> =>
    new Promise((resolve, reject) => {
      worker.on('error', reject).on('message', (message: Message) => {
        if (typeof message !== 'number') return resolve(message);
        shares[index] = message;
        onProgress(Math.min(...shares));
      });
    });
  try {
    const [after, before = base && after] = (await Promise.all(workers.map(resultOf))) as [
      ReplaySide,
      ReplaySide?,
    ];
    return { before, after };
  } finally {
    await Promise.all(workers.map((worker) => worker.terminate()));
  }
}
