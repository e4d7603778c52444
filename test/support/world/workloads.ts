// The replay's workload controllers, with pods that misbehave, and in an order that a test can rely on.
import { shortName } from '../../../operator/replay/model/store.js';
import { Budgets } from '../../../operator/replay/model/workloads/budgets.js';
import { DaemonSets } from '../../../operator/replay/model/workloads/daemon-sets.js';
import { Jobs } from '../../../operator/replay/model/workloads/jobs.js';
import { Kubelets } from '../../../operator/replay/model/workloads/kubelets.js';
import { Pods } from '../../../operator/replay/model/workloads/pods.js';
import { ReplicaSets } from '../../../operator/replay/model/workloads/replica-sets.js';
import { StatefulSets } from '../../../operator/replay/model/workloads/stateful-sets.js';
import { podStatus } from './pod-status.js';

export { shortName };
export { isReady } from '../../../operator/planner/index.js';
export { binding } from '../../../operator/replay/model/workloads/pods.js';

const shutdown = 5000;
/** How long a pod tolerates a node that is not Ready, by default. */
const toleration = 300_000;

class PodsAsWritten extends Pods {
  admit(spec) {
    return spec;
  }
}

class FaultyKubelets extends Kubelets {
  constructor(
    store,
    pods,
    private machines,
  ) {
    super(store, pods, 0);
  }

  statusOf(object, pod, node) {
    const { store } = this;
    if (!node.ready && pod.role === 'workload' && store.reached(node.readyChangedAt + toleration))
      this.pods.remove(object);
    // Its Node stays Ready for a while, but a machine that has gone reports nothing.
    if (node.ready && node.pool !== undefined && !this.machines.find(pod.node)) return undefined;
    return podStatus(store, object, pod, node, this.machines.faultOf(pod.node));
  }
}

class HighestGoFirst extends ReplicaSets {
  surplus(live, count) {
    const indexOf = (pod) => Number(this.store.objectOf(pod).replica.split('-').at(-1));
    const going = live.toSorted((a, b) => indexOf(b) - indexOf(a)).slice(0, count);
    return live.filter((pod) => going.includes(pod));
  }
}

/** The loss of one pod leaves the others running, so that a test sees what becomes of each. */
class IndependentJobs extends Jobs {
  stop() {}
}

/** A test that wants a daemon left pending makes that pod itself. */
class DaemonsAlwaysFit extends DaemonSets {
  hasRoom() {
    return true;
  }
}

export class Workloads {
  /** Each as `{at, pod, replica, node}`. A pod and its successors share a `replica`. */
  evictions = [];
  #pods;
  #budgets;
  #controllers;

  constructor(
    private store,
    machines,
  ) {
    const pods = (this.#pods = new PodsAsWritten(store, shutdown));
    this.#budgets = new Budgets(store, pods);
    this.#controllers = [
      new FaultyKubelets(store, pods, machines),
      ...[HighestGoFirst, StatefulSets, IndependentJobs, DaemonsAlwaysFit].map(
        (Each) => new Each(store, pods),
      ),
      this.#budgets,
    ];
  }

  /** A fault changes no object, so every object is looked at. */
  act() {
    for (const controller of this.#controllers) {
      controller.resync();
      controller.act();
    }
  }

  /** Takes a pod or its name. Returns whether the budgets allowed it. */
  evict(given) {
    const name = given.metadata?.name ?? given;
    const pod = this.store.get('Pod', name);
    if (!this.#budgets.evict(pod)) return false;
    this.evictions.push({
      at: this.store.now,
      pod: name,
      replica: pod.replica ?? name,
      node: pod.spec.nodeName,
    });
    return true;
  }

  remove(pod) {
    this.#pods.remove(pod);
  }

  disrupt(pod) {
    this.remove(pod);
  }
}
