import type { Target } from './client-types.js';
import type { Surroundings } from './informer.js';
import { Event } from './kinds.js';
import { messageOf } from './log.js';
import { hasCode } from './transport.js';

/** What an Event says. */
export interface EventNote {
  type: 'Normal' | 'Warning';
  reason: string;
  message: string;
}

/** An object from a cache or the client, or `{ apiVersion, kind, metadata }`. */
export type EventSubject = Exclude<Target, string> & { readonly apiVersion?: string; readonly kind?: string };

interface Series {
  count: number;
  sentAt: number;
  /** The Event's name, once it is stored. */
  name?: string;
}

const repeatInterval = 5 * 60_000;
const remembered = 4096;
const longestBacklog = 1000;

/** Records Events in the background. A repeat only raises its Event's count, at most once in five minutes. */
export class Recorder {
  readonly #component: string;
  readonly #around: Surroundings;
  readonly #series = new Map<string, Series>();
  #backlog = 0;
  #sending = Promise.resolve();

  constructor(component: string, around: Surroundings) {
    this.#component = component;
    this.#around = around;
  }

  record(subject: EventSubject, note: EventNote): void {
    const { name, namespace, uid } = subject.metadata;
    const key = JSON.stringify([subject.kind, namespace, name, uid, note.type, note.reason, note.message]);
    const series = this.#series.get(key) ?? { count: 0, sentAt: -Infinity };
    this.#series.delete(key);
    this.#series.set(key, series);
    if (this.#series.size > remembered) this.#series.delete(this.#series.keys().next().value ?? '');
    series.count++;

    const now = this.#around.clock.now();
    if (now - series.sentAt < repeatInterval || this.#backlog >= longestBacklog) return;
    series.sentAt = now;
    this.#backlog++;
    this.#sending = this.#sending
      .then(() => this.#send(subject, note, series))
      .catch((error: unknown) => {
        series.sentAt = -Infinity;
        this.#around.log.warn(
          { object: name, reason: note.reason, error: messageOf(error) },
          'Event not recorded',
        );
      })
      .finally(() => this.#backlog--);
  }

  get isIdle(): boolean {
    return this.#backlog === 0;
  }

  /** Resolves when all that was recorded so far has been sent. */
  flush(): Promise<void> {
    return this.#sending;
  }

  async #send({ apiVersion, kind, metadata }: EventSubject, note: EventNote, series: Series): Promise<void> {
    if (!kind) throw new Error('Its object has no kind. Pass { apiVersion, kind, metadata }.');
    const { client, clock } = this.#around;
    const namespace = metadata.namespace ?? 'default';
    const latest = { count: series.count, lastTimestamp: new Date(clock.now()).toISOString() };
    if (series.name) {
      try {
        await client.patch(Event, { metadata: { name: series.name, namespace } }, latest);
        return;
      } catch (error) {
        // Events expire after an hour.
        if (!hasCode(error, 404)) throw error;
      }
    }
    const event = await client.create(Event, {
      metadata: { generateName: `${metadata.name}-`, namespace },
      involvedObject: {
        apiVersion,
        kind,
        name: metadata.name,
        namespace: metadata.namespace,
        uid: metadata.uid,
      },
      type: note.type,
      reason: note.reason,
      message: note.message.slice(0, 1024),
      source: { component: this.#component },
      reportingComponent: this.#component,
      firstTimestamp: latest.lastTimestamp,
      ...latest,
    });
    series.name = event.metadata.name;
  }
}
