import type { Operator } from '../sdk/index.js';
import { tuneHeap } from './heap.js';

/** Runs until the signal fires. The line that says it has started comes once its caches are full. */
export async function serve(
  operator: Operator,
  title: string,
  fields: object,
  signal: AbortSignal,
): Promise<void> {
  tuneHeap();
  operator.ready.then(
    () => operator.log.info(fields, `${title} started`),
    // `run` rejects with the same error.
    () => undefined,
  );
  await operator.run(signal);
  operator.log.info({}, `${title} stopped`);
}
