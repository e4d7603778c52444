// An operator's watches, and the caches that share them.
import { keyOf, View, type Indexer } from './cache.js';
import { Informer, type Feed, type Surroundings } from './informer.js';
import type { Kind, KubeObject } from './object.js';

export interface Shape {
  transform?: (object: KubeObject) => unknown;
  indexes?: Record<string, Indexer<unknown>>;
  optional?: boolean;
}

export class Informers {
  readonly #around: Surroundings;
  readonly #byFeed = new Map<string, Informer>();
  readonly #plainViews = new Map<Informer, View>();

  constructor(around: Surroundings) {
    this.#around = around;
  }

  get all(): Informer[] {
    return [...this.#byFeed.values()];
  }

  /** `onNew` is called before anything is added, and may refuse by throwing. */
  view(kind: Kind, feed: Feed, shape: Shape, onNew: () => void): View {
    const { namespace, labelSelector, fieldSelector, metadataOnly } = feed;
    const id = JSON.stringify([
      kind.apiVersion,
      kind.plural,
      namespace,
      labelSelector,
      fieldSelector,
      !metadataOnly,
    ]);
    const informer = this.#byFeed.get(id) ?? new Informer(kind, feed, this.#around);
    const isPlain = !shape.transform && !shape.indexes;
    const known = isPlain ? this.#plainViews.get(informer) : undefined;
    if (!known) onNew();
    informer.isRequired ||= !shape.optional;
    if (known) return known;
    const view = new View(
      kind,
      {
        ...shape,
        namespace,
        isWhole: !shape.transform && !metadataOnly,
        selection: { namespace, labelSelector, fieldSelector },
      },
      this.#around.log,
    );
    informer.store.views.push(view);
    this.#byFeed.set(id, informer);
    if (isPlain) this.#plainViews.set(informer, view);
    return view;
  }

  /** A transform may have dropped an object's kind, but the informer that holds its uid knows it. */
  kindOf({ name, namespace, uid }: { name: string; namespace?: string; uid?: string }): Kind | undefined {
    const key = keyOf(name, namespace);
    return uid ? this.all.find(({ store }) => store.uidAt(key) === uid)?.kind : undefined;
  }

  wrote(kind: Kind<unknown>, object: KubeObject, gone: boolean): void {
    for (const informer of this.#byFeed.values()) informer.wrote(kind, object, gone);
  }
}
