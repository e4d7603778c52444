import type { Selection } from './client-types.js';
import { messageOf, type Logger } from './log.js';
import type { DeepReadonly, Kind, KubeObject } from './object.js';
import { freeze, shareParts } from './sharing.js';

/**
 * The objects of one kind, frozen, and kept current by a watch and by the operator's own writes. It is complete once the
 * operator is ready. Reading it directly subscribes to nothing; in a reconcile, read it through `ctx`.
 */
export interface Cache<T, Index extends string = never> {
  readonly kind: Kind<unknown>;
  /** Throws for a namespace that the cache does not hold. */
  get(name: string, namespace?: string): DeepReadonly<T> | undefined;
  list(): DeepReadonly<T>[];
  byIndex(index: Index, value: string): DeepReadonly<T>[];
  /**
   * Calls `handler` for each change, those of the first listing included: `before` is undefined for a new object
   * and `after` for a deleted one. A name that was reused gives a deletion, then a creation.
   * Returns a function that ends it.
   */
  onChange(
    handler: (before: DeepReadonly<T> | undefined, after: DeepReadonly<T> | undefined) => void,
  ): () => void;
}

/** An object's value, or values, in an index. It must depend on the object alone. */
export type Indexer<T> = (object: T) => string | readonly string[] | undefined;

export interface Change {
  kind: Kind<unknown>;
  key: string;
  resourceVersion: string | undefined;
  before: unknown;
  after: unknown;
}

type Listener = (change: Change) => void;

export const keyOf = (name: string, namespace?: string): string =>
  namespace ? `${namespace}/${name}` : name;

/** What a listener can follow. A key holds no space, so these never collide. */
export const topics = {
  all: ' ',
  object: (key: string): string => key,
  index: (index: string, value: string): string => `${index} ${value}`,
};

/** Once frozen, each copy made by a spread would get a hidden class of its own, of some 300 bytes. */
function withoutManagedFields(object: KubeObject): KubeObject {
  const { managedFields, ...metadata } = object.metadata;
  return managedFields ? Object.assign({}, object, { metadata }) : object;
}

/** One transform and its indexes over an informer's objects. The informer decides what is current. */
export class View implements Cache<unknown, string> {
  readonly kind: Kind<unknown>;
  /** The one that it keeps to. */
  readonly namespace: string | undefined;
  /** Whether it holds objects as the server sends them. */
  readonly isWhole: boolean;
  /** Whether a transform stands between the server's objects, metadata included, and what it holds. */
  readonly isTransformed: boolean;
  /** Whether a selector keeps some objects of its namespace out. */
  readonly isFiltered: boolean;
  readonly selection: Selection;
  readonly #transform: (object: KubeObject) => unknown;
  readonly #log: Logger;
  readonly #objects = new Map<string, unknown>();
  readonly #indexes = new Map<string, { indexer: Indexer<unknown>; keys: Map<string, Set<string>> }>();
  readonly #listeners = new Map<string, Set<Listener>>();
  #lastShaped: unknown;

  constructor(
    kind: Kind<unknown>,
    shape: {
      transform?: (object: KubeObject) => unknown;
      indexes?: Record<string, Indexer<unknown>>;
      namespace?: string;
      isWhole: boolean;
      selection: Selection;
    },
    log: Logger,
  ) {
    this.kind = kind;
    this.namespace = shape.namespace;
    this.isWhole = shape.isWhole;
    this.isTransformed = shape.transform !== undefined;
    this.selection = shape.selection;
    this.isFiltered = Boolean(shape.selection.labelSelector) || Boolean(shape.selection.fieldSelector);
    this.#transform = shape.transform ?? withoutManagedFields;
    this.#log = log;
    for (const [name, indexer] of Object.entries(shape.indexes ?? {}))
      this.#indexes.set(name, { indexer, keys: new Map() });
  }

  keyOf(name: string, namespace?: string): string {
    if (this.kind.namespaced && !namespace) throw new Error(`${this.kind.kind} ${name} needs a namespace.`);
    return keyOf(name, this.kind.namespaced ? namespace : undefined);
  }

  keys(): Iterable<string> {
    return this.#objects.keys();
  }

  at(key: string): unknown {
    return this.#objects.get(key);
  }

  get(name: string, namespace?: string): unknown {
    const key = this.keyOf(name, namespace);
    if (this.namespace && namespace !== this.namespace)
      throw new Error(
        `This cache of ${this.kind.plural} holds only the namespace ${this.namespace}. Declare one for ${namespace ?? ''}, or use the client.`,
      );
    return this.#objects.get(key);
  }

  list(): unknown[] {
    return [...this.#objects.values()];
  }

  byIndex(index: string, value: string): unknown[] {
    const keys = this.#indexes.get(index)?.keys;
    if (!keys)
      throw new Error(
        `This cache of ${this.kind.plural} has no index "${index}". Declare it in \`indexes\`.`,
      );
    return Array.from(keys.get(value) ?? [], (key) => this.#objects.get(key));
  }

  onChange(handler: (before: unknown, after: unknown) => void): () => void {
    return this.follow(topics.all, ({ before, after }) => handler(before, after));
  }

  follow(topic: string, listener: Listener): () => void {
    const listeners = this.#listeners.get(topic) ?? new Set();
    this.#listeners.set(topic, listeners.add(listener));
    return () => {
      if (listeners.delete(listener) && listeners.size === 0) this.#listeners.delete(topic);
    };
  }

  /** If the transform fails, the last good value stands: one odd object must not stop the watch. */
  shape(key: string, object: KubeObject): unknown {
    try {
      const value = this.#transform(object);
      // Listings are in order of name, so a new object tends to follow a sibling that is much like it.
      shareParts(value, this.#objects.get(key) ?? this.#lastShaped);
      return (this.#lastShaped = freeze(value));
    } catch (error) {
      this.#report(key, error, 'Transform failed');
      return this.#objects.get(key);
    }
  }

  /** Stores a shaped value, or removes the key. Announce the change once every view has it. */
  store(key: string, after: unknown, resourceVersion: string | undefined): Change | undefined {
    const before = this.#objects.get(key);
    if (before === after) return undefined;
    if (after === undefined) this.#objects.delete(key);
    else this.#objects.set(key, after);
    for (const { indexer, keys } of this.#indexes.values()) {
      const values = this.#valuesOf(indexer, key, after);
      for (const value of this.#valuesOf(indexer, key, before)) {
        if (values.includes(value)) continue;
        const members = keys.get(value);
        if (members?.delete(key) && members.size === 0) keys.delete(value);
      }
      for (const value of values) keys.set(value, (keys.get(value) ?? new Set<string>()).add(key));
    }
    return { kind: this.kind, key, resourceVersion, before, after };
  }

  announce(change: Change): void {
    const { key, before, after } = change;
    this.#tell(topics.all, change);
    if (this.#listeners.size === Number(this.#listeners.has(topics.all))) return;
    this.#tell(topics.object(key), change);
    for (const [index, { indexer }] of this.#indexes)
      for (const object of [before, after])
        for (const value of this.#valuesOf(indexer, key, object))
          this.#tell(topics.index(index, value), change);
  }

  #tell(topic: string, change: Change): void {
    for (const listener of this.#listeners.get(topic) ?? []) {
      try {
        listener(change);
      } catch (error) {
        this.#report(change.key, error, 'Change handler failed');
      }
    }
  }

  #valuesOf(indexer: Indexer<unknown>, key: string, object: unknown): readonly string[] {
    try {
      const values = object === undefined ? undefined : indexer(object);
      return typeof values === 'string' ? [values] : (values ?? []);
    } catch (error) {
      this.#report(key, error, 'Index failed');
      return [];
    }
  }

  #report(key: string, error: unknown, message: string): void {
    this.#log.error({ kind: this.kind.kind, object: key, error: messageOf(error) }, message);
  }
}

export function viewOf(cache: unknown): View {
  if (cache instanceof View) return cache;
  throw new Error('Expected a cache from operator.cache().');
}
