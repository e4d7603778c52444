import { digest, labels } from '../../../../crds/index.js';
import { memo, sum } from '../../../snapshot/collections.js';
import { isReady } from '../../../planner/index.js';
import { releaseIn } from '../../trace/index.js';
import { controllerOf, controllerReference, replicasOf, resolve, type Objects } from '../objects.js';
import { Reconciler } from '../reconciler.js';
import type { Store } from '../store.js';
import { workloadOf, type Pods } from './pods.js';

type Deployment = Objects['Deployment'];
type ReplicaSet = Objects['ReplicaSet'];

/** A ReplicaSet for each release of the pod template, and the rolling update from the old ones to the new. */
export class Deployments extends Reconciler<'Deployment'> {
  /** By Deployment, the names of its ReplicaSets, oldest first. */
  readonly #sets = new Map<string, Set<string>>();

  constructor(
    store: Store,
    private readonly pods: Pods,
  ) {
    super(store, 'Deployment');
    store.watch('ReplicaSet', (set, { isGone }) => {
      const owner = controllerOf(set);
      if (owner?.kind !== 'Deployment') return;
      memo(this.#sets, workloadOf(set), () => new Set<string>())[isGone ? 'delete' : 'add'](
        set.metadata.name,
      );
      this.enqueue(owner.name, set.metadata.namespace);
    });
    store.watch('Pod', ({ workload = '', metadata }) => {
      const prefix = `Deployment/${metadata.namespace ?? ''}/`;
      if (workload.startsWith(prefix)) this.enqueue(workload.slice(prefix.length), metadata.namespace);
    });
  }

  /** Oldest first. */
  setsOf({ metadata: { name, namespace = '' } }: Deployment): ReplicaSet[] {
    const names = this.#sets.get(`Deployment/${namespace}/${name}`) ?? [];
    return [...names].map((set) => this.store.get('ReplicaSet', set, namespace)!);
  }

  protected reconcile(deployment: Deployment): void {
    const { store, pods } = this;
    const newest = deployment.spec.paused ? this.setsOf(deployment).at(-1) : undefined;
    const current = newest ?? this.#currentSet(deployment);
    const old = this.setsOf(deployment).filter(({ metadata }) => metadata.name !== current.metadata.name);
    if (old.length === 0) return this.#scale(current, replicasOf(deployment));
    if (deployment.spec.strategy?.type === 'Recreate') for (const set of old) this.#scale(set, 0);
    else this.#roll(deployment, current, old);
    for (const set of old) if (replicasOf(set) === 0 && pods.of(set).length === 0) store.delete(set);
  }

  #currentSet(deployment: Deployment): ReplicaSet {
    const { metadata, spec } = deployment;
    const hash = digest(releaseIn(spec.template), 10);
    const name = `${metadata.name}-${hash}`;
    const own = {
      ...spec.template.metadata,
      labels: { ...spec.template.metadata?.labels, [labels.podTemplateHash]: hash },
    };
    const template = { ...spec.template, metadata: own };
    const ownerReferences = [controllerReference(deployment)];
    return this.store.put({
      ...{ apiVersion: 'apps/v1', kind: 'ReplicaSet' },
      metadata: { name, namespace: metadata.namespace, ownerReferences },
      spec: {
        template,
        replicas: this.store.get('ReplicaSet', name, metadata.namespace)?.spec.replicas ?? 0,
      },
    });
  }

  /** One step of a rolling update. Each change that it makes brings the next. */
  #roll(deployment: Deployment, current: ReplicaSet, old: readonly ReplicaSet[]): void {
    const replicas = replicasOf(deployment);
    const { maxSurge = '25%', maxUnavailable = '25%' } = deployment.spec.strategy?.rollingUpdate ?? {};
    const surge = resolve(maxSurge, replicas, Math.ceil);
    const unavailable = resolve(maxUnavailable, replicas, Math.floor) || Number(surge === 0);
    const mustStay = Math.max(0, replicas - unavailable);
    const total = replicasOf(current) + sum(old, replicasOf);
    const size = Math.min(replicas, replicasOf(current) + Math.max(0, replicas + surge - total));
    if (size !== replicasOf(current)) return this.#scale(current, size);

    // Old pods that are not available go first, as losing them costs nothing.
    const available = (set: ReplicaSet): number => this.#available(deployment, set);
    let mayGo = sum(old, replicasOf) + available(current) - mustStay;
    for (const isHealthy of [false, true])
      for (const set of old) {
        const now = replicasOf(this.store.current(set)!);
        const going = Math.max(0, Math.min(mayGo, isHealthy ? now : now - available(set)));
        this.#scale(set, now - going);
        mayGo -= going;
      }
  }

  #available({ spec }: Deployment, set: ReplicaSet): number {
    const minReadyMs = (spec.minReadySeconds ?? 0) * 1000;
    const ready = this.pods
      .of(set)
      .filter((pod) => isReady(pod) && this.store.reached(pod.readySince! + minReadyMs));
    return Math.min(ready.length, replicasOf(set));
  }

  #scale(set: ReplicaSet, replicas: number): void {
    this.store.patch(set, { spec: { replicas } });
  }
}
