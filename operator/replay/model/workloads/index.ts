// Kubernetes' own controllers, as far as they decide which pods exist and when they are Ready.
import type { PodRemover } from '../drains.js';
import type { Objects, Pod, Stored } from '../objects.js';
import type { Actor } from '../reconciler.js';
import type { Store } from '../store.js';
import { Budgets } from './budgets.js';
import { DaemonSets } from './daemon-sets.js';
import { Deployments } from './deployments.js';
import { Jobs } from './jobs.js';
import { Kubelets } from './kubelets.js';
import { Pods } from './pods.js';
import { ReplicaSets } from './replica-sets.js';
import { SinglePods } from './single-pods.js';
import { StatefulSets } from './stateful-sets.js';

export class Workloads implements Actor, PodRemover {
  readonly pods: Pods;
  readonly singlePods: SinglePods;
  readonly actors: readonly Actor[];
  readonly #budgets: Budgets;
  readonly #deployments: Deployments;
  readonly #finished: Pod[] = [];

  /** A pod takes `podMs` to start, and as long to stop. */
  constructor(
    private readonly store: Store,
    podMs: number,
  ) {
    const pods = (this.pods = new Pods(store, podMs));
    this.singlePods = new SinglePods(store, pods);
    this.#budgets = new Budgets(store, pods);
    this.#deployments = new Deployments(store, pods);
    this.actors = [
      new Kubelets(store, pods, podMs),
      this.#deployments,
      ...[ReplicaSets, StatefulSets, Jobs, DaemonSets].map((Controller) => new Controller(store, pods)),
      this.singlePods,
      this.#budgets,
    ];
    store.watch(
      'Pod',
      (pod, { isGone }) => !isGone && pod.status?.phase === 'Succeeded' && this.#finished.push(pod),
    );
  }

  act(): void {
    for (const actor of this.actors) actor.act();
    // So that memory follows the pods that run, and not all that ever did.
    for (const pod of this.#finished.splice(0)) this.store.delete(pod);
  }

  evict(pod: Pod): boolean {
    return this.#budgets.evict(pod);
  }

  disrupt(pod: Pod): void {
    this.pods.disrupt(pod);
  }

  /** With all that it owns. */
  delete(object: Stored): void {
    const { store, pods } = this;
    const sets =
      object.kind === 'Deployment' ? this.#deployments.setsOf(object as Objects['Deployment']) : [];
    store.delete(object);
    for (const set of sets) this.delete(set);
    for (const pod of pods.of(object)) pods.remove(store.objectOf(pod));
  }
}
