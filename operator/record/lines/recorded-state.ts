import { parseTrace, referenceTo, TracedObjects } from '../../replay/trace/index.js';
import type { Change, Recorded, TracedObject } from './types.js';

/** A trace's last state. Each line is checked as `parseTrace` checks it, so a trace that is written can be read. */
export class RecordedState {
  readonly objects = new Map<string, Recorded>();
  readonly #checked: TracedObjects;

  /** `start` is in milliseconds since 1970. */
  constructor(
    readonly start: number,
    checked = new TracedObjects(),
  ) {
    this.#checked = checked;
  }

  /** Throws an InputError for what is not a trace. */
  static parse(file: string, text: string): { state: RecordedState; lastAt: number } {
    const checked = new TracedObjects();
    const { start, events } = parseTrace(file, text, checked);
    const state = new RecordedState(start, checked);
    for (const event of events) state.#keep(event.at, event);
    return { state, lastAt: events.at(-1)?.at ?? 0 };
  }

  /** Throws Malformed for a line that a replay would refuse. */
  add(at: number, change: Change): void {
    if ('delete' in change) this.#checked.delete(at, change.delete);
    else if ('scale' in change) this.#checked.scale(at, change.scale, change.replicas);
    else this.#checked.apply(at, change.apply, change.runsFor);
    this.#keep(at, change);
  }

  #keep(at: number, change: Change): void {
    if ('delete' in change) this.objects.delete(change.delete);
    else if ('scale' in change) {
      const known = this.objects.get(change.scale);
      if (!known) return;
      const object: TracedObject = {
        ...known.object,
        spec: { ...known.object.spec, replicas: change.replicas },
      };
      this.objects.set(change.scale, { ...known, object });
    } else {
      const reference = referenceTo(change.apply);
      const since = this.objects.get(reference)?.since ?? this.start + at * 1000;
      this.objects.set(reference, { object: change.apply, since, hasFinished: change.runsFor !== undefined });
    }
  }
}
