import { daemonsOf } from '../../../snapshot/daemon.js';
import { barringTaint, matchesAny } from '../../../snapshot/selectors.js';
import { controllerOf } from '../objects.js';
import type { Actor } from '../reconciler.js';
import { shortName, type Store } from '../store.js';
import { binding, releaseOf, type Pods } from './pods.js';

/** Its pods are bound as they are made, whether or not there is room. A release replaces them all at once. */
export class DaemonSets implements Actor {
  /** The nodes to look at. */
  readonly #queue = new Set<string>();

  constructor(
    private readonly store: Store,
    private readonly pods: Pods,
  ) {
    store.watch('DaemonSet', () => this.resync());
    store.watch('Node', ({ metadata }) => this.#queue.add(metadata.name));
    store.watch('Pod', (pod, { isGone }) => {
      if (isGone && controllerOf(pod)?.kind === 'DaemonSet') this.#queue.add(pod.spec.nodeName ?? '');
    });
  }

  resync(): void {
    this.#queue.clear();
    for (const name of this.store.cluster.nodes.keys()) this.#queue.add(name);
  }

  act(): void {
    const { store, pods } = this;
    if (this.#queue.size === 0) return;
    const nodes = [...this.#queue].flatMap((name) => store.cluster.nodes.get(name) ?? []);
    this.#queue.clear();
    for (const { pod: daemon } of daemonsOf(store.cluster)) {
      const set = store.get('DaemonSet', shortName(daemon), daemon.namespace)!;
      const { nodeTerms, tolerations } = daemon.constraints;
      for (const { name, labels, taints } of nodes) {
        const replica = `${set.metadata.name}-${name}`;
        const present = [...store.cluster.pods.on(name)].find(({ owner }) => owner === daemon.owner);
        if (present) {
          const pod = store.objectOf(present);
          if (releaseOf(pod) !== releaseOf(set.spec.template)) pods.remove(pod);
        } else if (matchesAny(nodeTerms, labels, name) && !barringTaint(taints, tolerations)) {
          pods.createFor(set, replica, { replica, ...binding(name, store.now) });
        }
      }
    }
  }
}
