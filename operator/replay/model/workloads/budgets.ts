// The disruption controller, and the Eviction API.
import { sum } from '../../../snapshot/collections.js';
import { namespacedName } from '../../../snapshot/metadata.js';
import type { PodBudgetRecord } from '../../../snapshot/pod-budget.js';
import type { PodRecord } from '../../../snapshot/pod.js';
import { matches, type Labels } from '../../../snapshot/selectors.js';
import { scalableKinds } from '../../trace/index.js';
import {
  controllerOf,
  replicasOf,
  resolve,
  type AnyPodOwner,
  type Objects,
  type Pod,
  type Stored,
} from '../objects.js';
import { Reconciler } from '../reconciler.js';
import { shortName, type Store } from '../store.js';
import type { Pods } from './pods.js';

/** A pod that was detached for a hand-over still serves. */
const isHealthy = (pod: PodRecord): boolean =>
  pod.readySince !== undefined && (!pod.terminating || pod.detachedAt !== undefined);

export class Budgets extends Reconciler<'PodDisruptionBudget'> {
  /** By a pod's labels, which its later versions share, the budgets that cover it. */
  #covering = new WeakMap<Labels, readonly string[]>();

  constructor(
    store: Store,
    private readonly pods: Pods,
  ) {
    super(store, 'PodDisruptionBudget');
    store.watch('PodDisruptionBudget', ({ spec }, { before, isGone }) => {
      if (isGone || before?.spec !== spec) this.#covering = new WeakMap();
    });
    store.watch('Pod', ({ metadata }) => this.#enqueueFor(metadata.namespace, metadata.labels));
    for (const kind of scalableKinds)
      store.watch(kind as 'ReplicaSet', ({ metadata, spec }) =>
        this.#enqueueFor(metadata.namespace, spec.template.metadata?.labels),
      );
  }

  /** Returns whether the budgets allowed it. */
  evict(object: Pod): boolean {
    const { store } = this;
    const pod = store.recordOf(object)!;
    const [budget, other] = this.#budgetsOf(pod.namespace, object.metadata.labels);
    if (pod.running && budget) {
      const { allowed, healthy, desired, alwaysEvictsUnready } = budget;
      const isSpare = !isHealthy(pod) && (alwaysEvictsUnready || (desired > 0 && healthy >= desired));
      if (other || (allowed === 0 && !isSpare)) return false;
    }
    this.pods.disrupt(store.current(object)!);
    this.act();
    return true;
  }

  protected reconcile(budget: Objects['PodDisruptionBudget']): void {
    const { store } = this;
    const record = store.cluster.podBudgets.get(namespacedName(budget.metadata));
    if (!record) return;
    const pods = [...store.cluster.pods.candidates(record.selector)].filter(
      (pod) => pod.namespace === record.namespace && matches(record.selector, pod.labels),
    );
    const { maxUnavailable, minAvailable = 0 } = budget.spec!;
    const isAbsolute = maxUnavailable === undefined && typeof minAvailable === 'number';
    const expectedPods = isAbsolute ? pods.length : this.#scaleOf(pods);
    const desiredHealthy =
      maxUnavailable === undefined
        ? resolve(minAvailable, expectedPods, Math.ceil)
        : Math.max(0, expectedPods - resolve(maxUnavailable, expectedPods, Math.ceil));
    const currentHealthy = pods.filter(isHealthy).length;
    const disruptionsAllowed = expectedPods > 0 ? Math.max(0, currentHealthy - desiredHealthy) : 0;
    store.patch(budget, { status: { expectedPods, desiredHealthy, currentHealthy, disruptionsAllowed } });
  }

  /** What the pods' workloads ask for. A controller that the model lacks is taken to want the pods that it has. */
  #scaleOf(pods: readonly PodRecord[]): number {
    const scales = new Map<string | undefined, number>();
    for (const pod of pods) {
      const object = this.store.objectOf(pod);
      const set = this.#scalableOwnerOf(object);
      const owner = set && (this.#scalableOwnerOf(set) ?? set);
      const { workload } = object;
      if (owner) scales.set(workload, replicasOf(owner));
      else if (pod.owner && !pod.terminating) scales.set(workload, (scales.get(workload) ?? 0) + 1);
    }
    return sum(scales.values(), (scale) => scale);
  }

  #scalableOwnerOf(object: Stored): AnyPodOwner | undefined {
    const { kind = '', name = '' } = controllerOf(object) ?? {};
    return scalableKinds.includes(kind)
      ? this.store.get(kind as 'ReplicaSet', name, object.metadata.namespace)
      : undefined;
  }

  #budgetsOf(namespace: string | undefined, labels: Labels = {}): PodBudgetRecord[] {
    const { podBudgets } = this.store.cluster;
    let names = this.#covering.get(labels);
    if (!names) {
      const all = [...podBudgets.values()];
      names = all.flatMap((it) =>
        it.namespace === namespace && matches(it.selector, labels) ? it.name : [],
      );
      this.#covering.set(labels, names);
    }
    return names.map((name) => podBudgets.get(name)!);
  }

  #enqueueFor(namespace: string | undefined, labels: Labels | undefined): void {
    for (const budget of this.#budgetsOf(namespace, labels)) this.enqueue(shortName(budget), namespace);
  }
}
