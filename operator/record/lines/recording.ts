// From the changes that the watches show to the lines of a trace. It does no I/O and reads no clock.
import { Malformed, TooManyPods } from '../../replay/trace/index.js';
import { compareText } from '../../snapshot/metadata.js';
import { recordedKinds } from '../kinds.js';
import { isSameObject, linesFor, linesForGone, type Surroundings } from './decide.js';
import { ObservedCluster } from './observed-cluster.js';
import type { RecordedState } from './recorded-state.js';
import type { Change, Observation } from './types.js';

const kindOf = (reference: string): string => reference.slice(0, reference.indexOf('/'));
const rankOf = (reference: string): number =>
  recordedKinds.findIndex(({ kind }) => kind === kindOf(reference));
const isVolume = (reference: string): boolean => kindOf(reference) === 'PersistentVolume';

export class Recording {
  readonly #cluster = new ObservedCluster();
  readonly #onLeftOut: (reference: string, cause: string) => void;
  /** The uids of Jobs and pods that get no more lines: their end is recorded, or came before this recorder started. */
  readonly #ended = new Set<string>();
  readonly #leftOut = new Set<string>();
  #hasCaughtUp = false;

  /** `onLeftOut` is called once for an object that a trace cannot hold. */
  constructor(onLeftOut: (reference: string, cause: string) => void) {
    this.#onLeftOut = onLeftOut;
  }

  /** Takes a change as a cache gives it. `now` is in milliseconds since 1970. */
  see(before: Observation | undefined, after: Observation | undefined, now: number): void {
    if (after) this.#cluster.set(after, now);
    else if (before) this.#cluster.remove(before.uid);
  }

  get hasChanges(): boolean {
    return this.#cluster.hasChanges;
  }

  /**
   * The lines for what has changed, which it also adds to `state`. The first call must follow the listing of every
   * kind, as it deletes what the cluster no longer has. Throws TooManyPods.
   */
  takeLines(state: RecordedState, at: number): string[] {
    const around: Surroundings = { cluster: this.#cluster, recorded: state.objects, start: state.start };
    const lines: string[] = [];
    const write = (reference: string, changes: readonly Change[]): void => {
      try {
        for (const change of changes) {
          state.add(at, change);
          lines.push(JSON.stringify({ at, ...change }));
        }
      } catch (error) {
        if (!(error instanceof Malformed) || error instanceof TooManyPods) throw error;
        if (!this.#leftOut.has(reference)) this.#onLeftOut(reference, error.message);
        this.#leftOut.add(reference);
      }
    };
    this.#cluster.takeChanges((changed) => {
      if (!this.#hasCaughtUp) {
        const named = new Set(changed.map(({ reference }) => reference));
        for (const [reference, recorded] of [...state.objects])
          if (!named.has(reference) && !isVolume(reference)) write(reference, linesForGone(recorded, around));
      }
      for (const seen of inOrder(changed)) write(seen.reference, this.#linesFor(seen, around));
    });
    this.#hasCaughtUp = true;
    return lines;
  }

  #linesFor(seen: Observation, around: Surroundings): Change[] {
    const recorded = around.recorded.get(seen.reference);
    const isRecorded = recorded !== undefined && isSameObject(recorded.object, seen.object);
    const isOver = this.#ended.has(seen.uid) || (!this.#hasCaughtUp && seen.run && !isRecorded);
    if (seen.run && this.#cluster.get(seen.reference)?.uid === seen.uid) this.#ended.add(seen.uid);
    else this.#ended.delete(seen.uid);
    if (!isOver) return linesFor(seen, around);
    return recorded ? linesForGone(recorded, around) : [];
  }
}

/** What a pod needs comes before it. The sort is stable, so objects that had one name stay in their order. */
const inOrder = (changed: readonly Observation[]): Observation[] =>
  changed
    .filter(({ reference }) => !isVolume(reference))
    .sort((a, b) => rankOf(a.reference) - rankOf(b.reference) || compareText(a.reference, b.reference));
