import { isDeepStrictEqual } from 'node:util';
import { isFields } from '../../../gitops/load/values.js';
import { Cluster } from '../../snapshot/cluster.js';
import { memo } from '../../snapshot/collections.js';
import type { PodRecord } from '../../snapshot/pod.js';
import { timestamp, type ObjectOf, type Pod, type Stored } from './objects.js';

/** A JSON merge patch. */
export function merged(base: unknown, patch: unknown): unknown {
  if (!isFields(patch)) return patch;
  const result: Record<string, unknown> = { ...(base as object | undefined) };
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) Reflect.deleteProperty(result, key);
    else if (value !== undefined) result[key] = merged(result[key], value);
  }
  return result;
}

/** Gets the object as it is, or as it last was. It may note what to do, and must not write. */
type Watcher<T> = (object: T, change: { readonly before: T | undefined; readonly isGone: boolean }) => void;

export const shortName = ({ name, namespace }: Pick<PodRecord, 'name' | 'namespace'>): string =>
  name.slice(namespace.length + 1);

/** The API server and the clock: objects by kind and name, mirrored into the planner's Cluster. */
export class Store {
  cluster = new Cluster();
  /** Grows with each change. */
  version = 0;
  /** The soonest time that anything has asked about and that has not come. */
  wakeAt = Infinity;
  readonly #tables = new Map<string, Map<string, Stored>>();
  readonly #watchers = new Map<string, Watcher<never>[]>();

  constructor(public now: number) {}

  /** Every deadline is tested here, so time never passes one unseen. */
  reached(time: number): boolean {
    if (time > this.now) this.wakeAt = Math.min(this.wakeAt, time);
    return time <= this.now;
  }

  keyOf(name: string, namespace = ''): string {
    return `${namespace}/${name}`;
  }

  get<Kind extends string>(kind: Kind, name: string, namespace?: string): ObjectOf<Kind> | undefined {
    return this.byKey(kind, this.keyOf(name, namespace));
  }

  byKey<Kind extends string>(kind: Kind, key: string): ObjectOf<Kind> | undefined {
    return this.#table(kind).get(key) as ObjectOf<Kind> | undefined;
  }

  /** The object as it is now. */
  current<T extends Stored>({ kind, metadata }: T): T | undefined {
    return this.get(kind, metadata.name, metadata.namespace) as T | undefined;
  }

  objectOf(pod: PodRecord): Pod {
    return this.get('Pod', shortName(pod), pod.namespace)!;
  }

  /** Nothing, once it has finished. */
  recordOf({ metadata }: Pod): PodRecord | undefined {
    return this.cluster.pods.get(`${metadata.namespace ?? 'default'}/${metadata.name}`);
  }

  /** Oldest first. */
  list<Kind extends string>(kind: Kind): ObjectOf<Kind>[] {
    return [...this.#table(kind).values()] as ObjectOf<Kind>[];
  }

  all(): Stored[] {
    return [...this.#tables.keys()].flatMap((kind) => this.list(kind));
  }

  watch<Kind extends string>(kind: Kind, watcher: Watcher<ObjectOf<Kind>>): void {
    memo(this.#watchers, kind, () => []).push(watcher);
  }

  create<T extends Stored>(object: T): T {
    const metadata = { creationTimestamp: timestamp(this.now), generation: 1, ...object.metadata };
    return this.put({ ...object, metadata });
  }

  put<T extends Stored>(object: T): T {
    const before = this.current(object);
    if (isDeepStrictEqual(before, object)) return object;
    this.#table(object.kind).set(this.keyOf(object.metadata.name, object.metadata.namespace), object);
    this.cluster.set(object, this.now);
    this.#tell(object, before, false);
    return object;
  }

  /** Patches the object as it is now. No patch means no change. */
  patch<T extends Stored>(object: T, patch: object | undefined): T | undefined {
    const current = this.current(object);
    return current && patch ? this.put(merged(current, patch) as T) : current;
  }

  /** As a delete does while a finalizer or a grace period holds the object. */
  markDeleted(object: Stored, afterMs = 0): void {
    if (this.current(object)?.metadata.deletionTimestamp) return;
    this.patch(object, { metadata: { deletionTimestamp: timestamp(this.now + afterMs) } });
  }

  delete(object: Stored): void {
    const before = this.current(object);
    if (!before) return;
    this.#table(object.kind).delete(this.keyOf(object.metadata.name, object.metadata.namespace));
    this.cluster.delete(object, this.now);
    this.#tell(before, before, true);
  }

  #table(kind: string): Map<string, Stored> {
    return this.#tables.get(kind) ?? memo(this.#tables, kind, () => new Map<string, Stored>());
  }

  #tell(object: Stored, before: Stored | undefined, isGone: boolean): void {
    this.version++;
    for (const watcher of this.#watchers.get(object.kind) ?? [])
      (watcher as Watcher<Stored>)(object, { before, isGone });
  }
}
