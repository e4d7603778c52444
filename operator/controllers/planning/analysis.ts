// Asks Prometheus the queries of the latest step, each at its own pace, in a loop that never holds up a pass.
import type { Query } from '../../planner/index.js';
import type { Context, Operator } from '../../sdk/index.js';
import type { Measurement } from '../../snapshot/measurement.js';
import type { Prometheus } from './prometheus.js';

const unconfigured: Prometheus = () =>
  Promise.resolve({ values: [], error: 'the operator runs without --prometheus-url' });

/** Gives the function that sets the queries. `onAnswers` gets the latest answer to each of them. */
export function addAnalysis(
  operator: Operator,
  prometheus: Prometheus = unconfigured,
  onAnswers: (measurements: readonly Measurement[]) => void,
): (queries: readonly Query[]) => void {
  let wanted: readonly Query[] = [];
  const answers = new Map<string, Measurement>();
  const dueAt = ({ id, everyMs }: Query): number => (answers.get(id)?.at ?? -Infinity) + everyMs;

  /** Returns how long it is until the next query is due. */
  async function run({ clock, signal }: Context): Promise<number | undefined> {
    const at = clock.now();
    const due = wanted.filter((query) => dueAt(query) <= at);
    await Promise.all(
      due.map(async ({ id, text }) => answers.set(id, { id, at, ...(await prometheus(text, signal)) })),
    );
    for (const id of answers.keys()) if (!wanted.some((query) => query.id === id)) answers.delete(id);
    if (due.length > 0) onAnswers([...answers.values()]);
    return wanted.length > 0 ? Math.max(1, Math.min(...wanted.map(dueAt)) - clock.now()) : undefined;
  }

  const loop = operator.loop({ name: 'analysis', run });
  return (queries) => {
    const isNew = queries.some(({ id }) => !wanted.some((query) => query.id === id));
    wanted = queries;
    if (isNew) loop.trigger();
  };
}
