import { referenceTo } from '../../trace/index.js';
import { controllerOf, type Pod } from '../objects.js';
import type { Actor } from '../reconciler.js';
import type { Store } from '../store.js';
import { workloadOf, type Pods } from './pods.js';

/**
 * The pods that a trace applies one by one. It stands in for their controllers, of which it knows only that they would
 * replace a pod that is lost. A pod with no controller stays lost.
 */
export class SinglePods implements Actor {
  /** By the trace's name for it, which is also its `replica`: the pod as applied, and the one that stands for it now. */
  readonly #pods = new Map<string, { readonly applied: Pod; current: Pod }>();
  readonly #lost = new Set<string>();

  constructor(
    private readonly store: Store,
    private readonly pods: Pods,
  ) {
    store.watch('Pod', (pod, { isGone }) => {
      const { metadata, status, replica = '' } = pod;
      const isLost = (isGone || metadata.deletionTimestamp) && status?.phase !== 'Succeeded';
      const isCurrent = this.#pods.get(replica)?.current.metadata.uid === metadata.uid;
      const owner = controllerOf(pod);
      // A controller that the trace has applied too makes its own pods.
      if (isLost && isCurrent && owner && !store.get(owner.kind, owner.name, metadata.namespace))
        this.#lost.add(replica);
    });
  }

  /** A pod's spec cannot change, so applying it again can only lift its scheduling gates or change its metadata. */
  apply(given: Pod): void {
    const replica = referenceTo(given);
    const applied = { ...given, replica, workload: workloadOf(given) };
    const current = this.#pods.get(replica)?.current ?? this.pods.create(applied);
    this.#pods.set(replica, { applied, current });
    const live = this.#live(replica);
    if (!live) return;
    const { labels, annotations } = given.metadata;
    const spec = { ...live.spec, schedulingGates: live.spec.schedulingGates && given.spec.schedulingGates };
    this.store.put({ ...live, metadata: { ...live.metadata, labels, annotations }, spec });
  }

  delete(reference: string): void {
    const live = this.#live(reference);
    this.#pods.delete(reference);
    if (live) this.pods.remove(live);
  }

  act(): void {
    for (const replica of this.#lost) {
      const entry = this.#pods.get(replica);
      if (entry) entry.current = this.pods.create(entry.applied);
    }
    this.#lost.clear();
  }

  #live(replica: string): Pod | undefined {
    const known = this.#pods.get(replica)?.current;
    const live = known && this.store.current(known);
    return live?.metadata.uid === known?.metadata.uid ? live : undefined;
  }
}
