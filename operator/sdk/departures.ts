// Objects that hold a controller's finalizer and have left its selector. No watch shows their deletion any more, so
// the controller cleans up after them at once. An annotation records which selector took each on, as another shard
// may use the same finalizer for the objects outside ours.
import type { View } from './cache.js';
import type { Client } from './client.js';
import type { Kind, KubeObject } from './object.js';
import { selects } from './selector.js';

export class Departures {
  /** The value of the annotation, whose key is the finalizer's name. */
  readonly mark: string;
  readonly #finalizer: string;
  readonly #view: View;
  readonly #keys = new Set<string>();

  constructor(finalizer: string, view: View) {
    const { labelSelector, fieldSelector } = view.selection;
    this.mark = `${labelSelector ?? ''};${fieldSelector ?? ''}`;
    this.#finalizer = finalizer;
    this.#view = view;
  }

  /** Whether the annotation can stay. It may be that of another controller, whose selector holds the object too. */
  isMarked(object: KubeObject): boolean {
    const [labelSelector, fieldSelector] = object.metadata.annotations?.[this.#finalizer]?.split(';') ?? [];
    try {
      return (
        object.metadata.annotations?.[this.#finalizer] === this.mark ||
        (fieldSelector !== undefined && selects({ labelSelector, fieldSelector })(object))
      );
    } catch {
      return false;
    }
  }

  /** `last` is the object as the cache last had it. */
  left(key: string, last: KubeObject): void {
    if (last.metadata.finalizers?.includes(this.#finalizer)) this.#keys.add(key);
  }

  /** The keys of those that left while the controller was not running. It costs one listing of metadata. */
  async findEarlier(client: Client): Promise<string[]> {
    const view = this.#view;
    for await (const { items } of client.pages(view.kind as Kind, {
      namespace: view.namespace,
      metadataOnly: true,
    }))
      for (const object of items) {
        const key = view.keyOf(object.metadata.name, object.metadata.namespace);
        if (object.metadata.annotations?.[this.#finalizer] === this.mark && view.at(key) === undefined)
          this.left(key, object);
      }
    return [...this.#keys];
  }

  /** The object as the server has it, while it is still ours to clean up after. */
  async read(client: Client, key: string): Promise<KubeObject | undefined> {
    if (!this.#keys.has(key)) return undefined;
    const [name = '', namespace] = key.split('/').reverse();
    const live = await client.get(this.#view.kind as Kind, name, namespace);
    const { finalizers = [], annotations = {} } = live?.metadata ?? {};
    const isOurs =
      finalizers.includes(this.#finalizer) && (annotations[this.#finalizer] ?? this.mark) === this.mark;
    if (live && isOurs && !selects(this.#view.selection)(live)) return live;
    this.#keys.delete(key);
    return undefined;
  }
}
