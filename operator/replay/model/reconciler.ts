import { controllerOf, type KindName, type ObjectOf } from './objects.js';
import type { Store } from './store.js';

/** A part of the model. It does what is due now, and names its next deadline through `store.reached`. */
export interface Actor {
  act(): void;
}

/**
 * Looks at an object when it has changed, when it is enqueued, and at the deadline that it asked about last time. So
 * an instant costs what happens in it, however many objects rest.
 */
export abstract class Reconciler<Kind extends KindName> implements Actor {
  #queue = new Set<string>();
  readonly #deadlines = new Map<string, number>();
  #soonest = Infinity;

  constructor(
    protected readonly store: Store,
    private readonly kind: Kind,
  ) {
    store.watch(kind, ({ metadata }) => this.enqueue(metadata.name, metadata.namespace));
  }

  protected abstract reconcile(object: ObjectOf<Kind>): void;

  protected enqueue(name: string, namespace?: string): void {
    this.#queue.add(this.store.keyOf(name, namespace));
  }

  /** Has a change of a pod enqueue its controller, or the one that it has just left. */
  protected ownsPods(): void {
    this.store.watch('Pod', (pod, { before = pod }) => {
      const owner = controllerOf(pod) ?? controllerOf(before);
      if (owner?.kind === this.kind) this.enqueue(owner.name, pod.metadata.namespace);
    });
  }

  /** Enqueues every object, oldest first. */
  resync(): void {
    this.#queue.clear();
    for (const { metadata } of this.store.list(this.kind)) this.enqueue(metadata.name, metadata.namespace);
  }

  act(): void {
    const { store } = this;
    if (this.#soonest <= store.now) this.#enqueueDue();
    if (this.#queue.size > 0) {
      const keys = this.#queue;
      this.#queue = new Set();
      for (const key of keys) this.#look(key);
    }
    store.reached(this.#soonest);
  }

  #enqueueDue(): void {
    this.#soonest = Infinity;
    for (const [key, at] of this.#deadlines) {
      if (at <= this.store.now) this.#queue.add(key);
      else this.#soonest = Math.min(this.#soonest, at);
    }
  }

  #look(key: string): void {
    const { store } = this;
    const others = store.wakeAt;
    const old = this.#deadlines.get(key);
    store.wakeAt = Infinity;
    const object = store.byKey(this.kind, key);
    if (object) this.reconcile(object);
    const deadline = store.wakeAt;
    store.wakeAt = others;
    if (deadline === old) return;
    if (deadline < Infinity) this.#deadlines.set(key, deadline);
    else this.#deadlines.delete(key);
    this.#soonest = Math.min(this.#soonest, deadline);
  }
}
