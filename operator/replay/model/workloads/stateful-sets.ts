import { isReady } from '../../../planner/index.js';
import { releaseIn } from '../../trace/index.js';
import { replicasOf, type Objects, type Pod } from '../objects.js';
import { Reconciler } from '../reconciler.js';
import type { Store } from '../store.js';
import { type Pods } from './pods.js';

type StatefulSet = Objects['StatefulSet'];

/** Each pod has an ordinal and its own claims. Its successor comes only once it has gone. */
export class StatefulSets extends Reconciler<'StatefulSet'> {
  constructor(
    store: Store,
    private readonly pods: Pods,
  ) {
    super(store, 'StatefulSet');
    this.ownsPods();
  }

  protected reconcile(set: StatefulSet): void {
    const { store, pods } = this;
    const { ordinals, podManagementPolicy, updateStrategy, minReadySeconds = 0, template } = set.spec;
    const isOrdered = podManagementPolicy !== 'Parallel';
    const nameOf = (ordinal: number): string => `${set.metadata.name}-${ordinal}`;
    const wanted = Array.from({ length: replicasOf(set) }, (_, index) => index + (ordinals?.start ?? 0));
    const present = new Map(pods.of(set).map((pod) => [store.objectOf(pod).replica ?? pod.name, pod]));
    const isAvailable = (ordinal: number): boolean => {
      const pod = present.get(nameOf(ordinal));
      return pod !== undefined && isReady(pod) && store.reached(pod.readySince! + minReadySeconds * 1000);
    };

    const names = new Set(wanted.map(nameOf));
    const surplus = [...present.keys()].filter((name) => !names.has(name));
    const highest = surplus
      .toSorted((a, b) => a.length - b.length || Number(a > b) - Number(a < b))
      .slice(-1);
    for (const name of isOrdered ? highest : surplus) pods.remove(store.objectOf(present.get(name)!));
    for (const ordinal of wanted) {
      if (!present.has(nameOf(ordinal))) this.#create(set, ordinal);
      if (isOrdered && !isAvailable(ordinal)) return;
    }

    if (updateStrategy?.type === 'OnDelete') return;
    for (const ordinal of wanted.slice(updateStrategy?.rollingUpdate?.partition ?? 0).reverse()) {
      const pod = present.get(nameOf(ordinal));
      if (pod && releaseIn(store.objectOf(pod)) !== releaseIn(template))
        return pods.remove(store.objectOf(pod));
      if (!isAvailable(ordinal)) return;
    }
  }

  #create(set: StatefulSet, ordinal: number): Pod {
    const { store } = this;
    const { name, namespace } = set.metadata;
    const { volumeClaimTemplates, template } = set.spec;
    const replica = `${name}-${ordinal}`;
    // A pod that has finished is deleted, as its successor needs the name.
    const namesake = store.get('Pod', replica, namespace);
    if (namesake && !store.recordOf(namesake)) store.delete(namesake);
    const claims = (volumeClaimTemplates ?? []).map(({ metadata }) => ({
      name: metadata.name,
      persistentVolumeClaim: { claimName: `${metadata.name}-${replica}` },
    }));
    const others = template.spec.volumes?.filter((volume) => !claims.some((it) => it.name === volume.name));
    return this.pods.createFor(set, replica, {
      replica,
      spec: volumeClaimTemplates && { volumes: [...claims, ...(others ?? [])] },
      labels: {
        'controller-revision-hash': `${name}-${releaseIn(template) ?? ''}`,
        'statefulset.kubernetes.io/pod-name': replica,
        'apps.kubernetes.io/pod-index': String(ordinal),
      },
    });
  }
}
