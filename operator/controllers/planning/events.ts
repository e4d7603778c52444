// Events for conditions that last over many passes: warnings, backoffs, and pods that no pool can serve. Each is repeated seldom.
import type { Step, Warning } from '../../planner/index.js';
import type { Context } from '../../sdk/index.js';
import { splitName } from '../../snapshot/metadata.js';
import type { Caches } from '../shared/caches.js';

const eventsPerPass = 50;
/** Events expire after an hour. */
const repeatMs = 45 * 60_000;
/** A message may hold a count or a duration, which changes in every pass. */
const rewordMs = 60_000;

export class EventRecorder {
  readonly #caches: Caches['all'];
  #recorded = new Map<string, { message: string; at: number }>();

  constructor({ all }: Pick<Caches, 'all'>) {
    this.#caches = all;
  }

  /** Returns false if some had to be left for the next pass. */
  record(
    { event, clock }: Pick<Context, 'event' | 'clock'>,
    step: Pick<Step, 'warnings' | 'unschedulable' | 'pools'>,
  ): boolean {
    const now = clock.now();
    const refusals = step.unschedulable.map(({ pod, reason, message }): Warning => ({
      object: `Pod ${pod}`,
      reason,
      message,
    }));
    const holds = step.pools.flatMap(({ name, status }) =>
      (status.holds ?? []).map(({ reason, message, until }) => ({
        object: `NodePool ${name}`,
        reason,
        message: `${message} (until ${until})`,
      })),
    );
    const current = new Map<string, { message: string; at: number }>();
    let left = eventsPerPass;
    for (const { object, reason, message } of [...step.warnings, ...holds, ...refusals]) {
      const subject = this.#find(object);
      const key = `${subject?.metadata.uid ?? ''} ${reason}`;
      if (!subject || current.has(key)) continue;
      const last = this.#recorded.get(key);
      const due = !last || now - last.at >= (last.message === message ? repeatMs : rewordMs);
      if (due && left-- > 0) {
        event(subject, { type: 'Warning', reason, message });
        current.set(key, { message, at: now });
      } else if (last) current.set(key, last);
    }
    this.#recorded = current;
    return left >= 0;
  }

  #find(object: string): ReturnType<Caches['all'][number]['get']> {
    const [kind, path = ''] = object.split(' ');
    const [name, namespace] = splitName(path);
    const cache = this.#caches.find((it) => it.kind.kind === kind);
    return cache && (namespace || !cache.kind.namespaced) ? cache.get(name, namespace) : undefined;
  }
}
