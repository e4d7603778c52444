// Collects changes for the planner, and says when they are worth a pass. It has no timers.
import { isDeepStrictEqual } from 'node:util';
import { recordNames } from '../../../crds/index.js';
import { trim } from '../../snapshot/kinds/index.js';
import type { CachedObject, CachedPod } from '../shared/caches.js';
import type { Delta } from './planner.js';

/**
 * A pass costs more in a larger cluster, where there are also more changes. Gathering them for longer keeps the CPU
 * spent on passes from growing with the square of the size.
 */
const gatherMs = (objects: number): number => Math.min(Math.max(objects / 4, 200), 2000);
/** Unschedulable pods are planned as one batch. It closes when none has come for a second, or once it is too old. */
const batchIdleMs = 1000;
/**
 * A burst packs better as a whole, so it may take ten seconds, which the 20 pods a second of a ReplicaSet earn. A
 * trickle gains little by waiting, and in a large cluster it never ends.
 */
const batchLongestMs = (pods: number): number => Math.min(2000 + 50 * pods, 10_000);

const unversioned = (object: CachedObject): CachedObject => ({
  ...object,
  metadata: { ...object.metadata, resourceVersion: undefined },
});

/** What the planner reads of an object, if anything. */
export function forPlanner(object: CachedObject | undefined): CachedObject | undefined {
  if (!object || (object.kind === 'ConfigMap' && object.metadata.name === recordNames.history))
    return undefined;
  // Pods are the bulk of all changes, and are cached trimmed.
  const kept = object.kind === 'Pod' ? object : trim(object);
  return kept && unversioned(kept);
}

/** Which pending pods are demand. */
export type PodSelector = (pod: CachedObject) => boolean;
export const everyPod: PodSelector = () => true;

/** Sets `unselected` on a pod that has no node and that the selector leaves out. */
export function markUnselected(delta: Delta, selector: PodSelector): Delta {
  const { object } = delta;
  const isUnselected = object.kind === 'Pod' && !(object as CachedPod).spec?.nodeName && !selector(object);
  return isUnselected ? { ...delta, unselected: true } : delta;
}

function isUnschedulable(object: CachedObject | undefined): boolean {
  if (object?.kind !== 'Pod') return false;
  const { spec, status } = object as CachedPod;
  const scheduled = status?.conditions?.find(({ type }) => type === 'PodScheduled');
  return !spec?.nodeName && scheduled?.reason === 'Unschedulable';
}

export class Batcher {
  readonly #selector: PodSelector;
  readonly #ready = new Map<string, Delta>();
  /**
   * Pods that have just become unschedulable. They are kept back, so that other passes can go on and launch nothing
   * for half a batch.
   */
  readonly #held = new Map<string, Delta>();
  #objects: number;
  #readyAt = Infinity;
  #batch: { first: number; last: number } | undefined;

  /** `objects` is how many the planner has been told of. */
  constructor(selector = everyPod, objects = 0) {
    this.#selector = selector;
    this.#objects = objects;
  }

  /** Infinity while nothing has changed. */
  get dueAt(): number {
    return Math.min(this.#readyAt, this.#batchEnd);
  }

  get #batchEnd(): number {
    return this.#batch
      ? Math.min(this.#batch.last + batchIdleMs, this.#batch.first + batchLongestMs(this.#held.size))
      : Infinity;
  }

  note(cachedBefore: CachedObject | undefined, cachedAfter: CachedObject | undefined, now: number): void {
    const [before, after] = [forPlanner(cachedBefore), forPlanner(cachedAfter)];
    const object = after ?? before;
    if (!object || isDeepStrictEqual(before, after)) return;
    this.#objects += Number(!before) - Number(!after);
    const key = [object.apiVersion, object.kind, object.metadata.namespace, object.metadata.name].join('/');
    const delta = markUnselected({ object, gone: !after, at: now }, this.#selector);
    // Unselected pods must not keep a batch open.
    const waits = (pod: CachedObject | undefined): boolean =>
      !!pod && isUnschedulable(pod) && this.#selector(pod);
    const joinsBatch = waits(after) && !waits(before);
    if (joinsBatch) this.#batch = { first: this.#batch?.first ?? now, last: now };
    if (joinsBatch || (waits(after) && this.#held.has(key))) {
      this.#held.set(key, delta);
    } else {
      this.#held.delete(key);
      this.#ready.set(key, delta);
      this.#readyAt = Math.min(this.#readyAt, now + gatherMs(this.#objects));
    }
  }

  /** The changes since the last call, but for a batch that is still open. */
  take(now: number): Delta[] {
    const closed = now >= this.#batchEnd;
    const deltas = [...this.#ready.values(), ...(closed ? this.#held.values() : [])];
    this.#ready.clear();
    this.#readyAt = Infinity;
    if (closed) {
      this.#held.clear();
      this.#batch = undefined;
    }
    return deltas;
  }
}
