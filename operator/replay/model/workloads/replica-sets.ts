import { digest } from '../../../../crds/index.js';
import { groupBy } from '../../../snapshot/collections.js';
import { compareText } from '../../../snapshot/metadata.js';
import type { PodRecord } from '../../../snapshot/pod.js';
import { isReady } from '../../../planner/index.js';
import { replicasOf, type Objects } from '../objects.js';
import { Reconciler } from '../reconciler.js';
import type { Store } from '../store.js';
import { type Pods } from './pods.js';

export class ReplicaSets extends Reconciler<'ReplicaSet'> {
  #serial = 0;

  constructor(
    store: Store,
    private readonly pods: Pods,
  ) {
    super(store, 'ReplicaSet');
    this.ownsPods();
  }

  protected reconcile(set: Objects['ReplicaSet']): void {
    const { store, pods } = this;
    const live = pods.of(set).filter(({ terminating }) => !terminating);
    let missing = replicasOf(set) - live.length;
    if (missing < 0) for (const pod of this.surplus(live, -missing)) pods.remove(store.objectOf(pod));
    if (missing <= 0) return;
    const taken = new Set(live.map((pod) => store.objectOf(pod).replica));
    for (let index = 0; missing > 0; index++) {
      const replica = `${set.metadata.name}-${index}`;
      if (taken.has(replica)) continue;
      pods.createFor(set, `${replica}-${++this.#serial}`, { replica });
      missing--;
    }
  }

  /**
   * The pods to delete, in the real controller's order: unbound ones, those that are not Ready, those that share their
   * node with the most replicas, and then the newest. It rounds ages to a power of two, and leaves ties to chance.
   */
  protected surplus(live: readonly PodRecord[], count: number): PodRecord[] {
    const byNode = groupBy(live, ({ node }) => node);
    const ranked = live.map((pod) => ({
      pod,
      health: Number(pod.node !== undefined) + Number(isReady(pod)),
      neighbours: byNode.get(pod.node)!.length,
      age: Math.floor(Math.log2(1 + (this.store.now - (pod.readySince ?? pod.createdAt)) * 1e6)),
      chance: digest(pod.uid, 8),
    }));
    ranked.sort(
      (a, b) =>
        a.health - b.health ||
        b.neighbours - a.neighbours ||
        a.age - b.age ||
        compareText(a.chance, b.chance),
    );
    return ranked.slice(0, count).map(({ pod }) => pod);
  }
}
