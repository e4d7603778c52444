import { isDeepStrictEqual } from 'node:util';
import { Cluster } from '../../../operator/snapshot/cluster.js';

export const timestamp = (time) => new Date(time).toISOString();

const isMap = (value) => typeof value === 'object' && value !== null && !Array.isArray(value);

/** A JSON merge patch. */
export function merged(base, patch) {
  if (!isMap(patch)) return patch;
  const result = { ...base };
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete result[key];
    else if (value !== undefined) result[key] = merged(result[key], value);
  }
  return result;
}

/** The API server and the clock: objects by kind and name, mirrored into the planner's Cluster. */
export class Store {
  cluster = new Cluster();
  /** Grows with each change. */
  version = 0;
  /** The soonest time that anything has asked about and that has not come. */
  wakeAt = Infinity;
  #kinds = new Map();

  constructor(public now) {}

  reached(time) {
    if (time > this.now) this.wakeAt = Math.min(this.wakeAt, time);
    return time <= this.now;
  }

  #table(kind) {
    if (!this.#kinds.has(kind)) this.#kinds.set(kind, new Map());
    return this.#kinds.get(kind);
  }

  get(kind, name) {
    return this.#table(kind).get(name);
  }

  list(kind) {
    return [...this.#table(kind).values()];
  }

  all() {
    return [...this.#kinds.keys()].flatMap((kind) => this.list(kind));
  }

  create(object) {
    const metadata = { creationTimestamp: timestamp(this.now), generation: 1, ...object.metadata };
    return this.put({ ...object, metadata });
  }

  put(object) {
    if (isDeepStrictEqual(this.get(object.kind, object.metadata.name), object)) return object;
    this.#table(object.kind).set(object.metadata.name, object);
    this.cluster.set(object, this.now);
    this.version++;
    return object;
  }

  /** Patches the object as it is now. No patch means no change. */
  patch({ kind, metadata }, patch) {
    const current = this.get(kind, metadata.name);
    return current && patch ? this.put(merged(current, patch)) : current;
  }

  /** As a delete does while a finalizer or a grace period holds the object. */
  markDeleted(object, after = 0) {
    if (this.get(object.kind, object.metadata.name)?.metadata.deletionTimestamp) return;
    this.patch(object, { metadata: { deletionTimestamp: timestamp(this.now + after) } });
  }

  delete(object) {
    if (!this.#table(object.kind).delete(object.metadata.name)) return;
    this.cluster.delete(object, this.now);
    this.version++;
  }
}
