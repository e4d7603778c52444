import type { NodeRecord } from '../../../snapshot/node.js';
import type { PodRecord } from '../../../snapshot/pod.js';
import { timestamp, type Pod } from '../objects.js';
import { Reconciler } from '../reconciler.js';
import { shortName, type Store } from '../store.js';
import type { Pods } from './pods.js';

/** The life of a pod on its node. It starts, is Ready at once, and stays so until it succeeds or is deleted. */
export class Kubelets extends Reconciler<'Pod'> {
  /** `startMs` counts from a pod's binding. */
  constructor(
    store: Store,
    protected readonly pods: Pods,
    private readonly startMs: number,
  ) {
    super(store, 'Pod');
    store.watch('Node', ({ metadata }, { isGone }) => {
      if (!isGone) return;
      for (const pod of store.cluster.pods.on(metadata.name)) this.enqueue(shortName(pod), pod.namespace);
    });
  }

  protected reconcile(object: Pod): void {
    const { store } = this;
    const { deletionTimestamp } = object.metadata;
    const pod = store.recordOf(object);
    if (!pod && deletionTimestamp) return store.delete(object);
    if (!pod?.node) return;
    const node = store.cluster.nodes.get(pod.node);
    if (!node) {
      if (!deletionTimestamp) this.pods.onDisrupted(object);
      store.delete(object);
    } else if (deletionTimestamp && node.ready) {
      if (store.reached(Date.parse(deletionTimestamp))) store.delete(object);
    } else {
      store.patch(object, { status: this.statusOf(object, pod, node) });
    }
  }

  /** A patch of the pod's status, or nothing while it is unchanged. */
  protected statusOf(object: Pod, pod: PodRecord, node: NodeRecord): object | undefined {
    const { store } = this;
    const startedAt = pod.boundAt + this.startMs;
    if (!node.ready || !store.reached(startedAt)) return undefined;
    const now = timestamp(store.now);
    const conditions = (status: string): NonNullable<Pod['status']>['conditions'] => [
      object.status!.conditions![0]!,
      { type: 'Ready', status, lastTransitionTime: now },
    ];
    if (!pod.running)
      return { phase: 'Running', startTime: timestamp(pod.boundAt), conditions: conditions('True') };
    if (!store.reached(startedAt + (object.behaviour?.runsFor ?? Infinity) * 1000)) return undefined;
    const containerStatuses = [{ state: { terminated: { finishedAt: now } } }];
    return { phase: 'Succeeded', conditions: conditions('False'), containerStatuses };
  }
}
