// The workload controllers, the disruption controller, the Eviction API, and the kubelet's care of pods.
import { daemonsOf } from '../../../operator/snapshot/daemon.js';
import { barringTaint, matches, matchesAny } from '../../../operator/snapshot/selectors.js';
import { mounts } from '../objects/pods.js';
import { podStatus } from './pod-status.js';
import { timestamp } from './store.js';

const shutdown = 5000;
/** How long a pod tolerates a node that is not Ready, by default. */
const toleration = 300_000;

export const isReady = (pod) => pod.readySince !== undefined && !pod.terminating;
export const shortName = (pod) => pod.name.slice(pod.namespace.length + 1);

export class Workloads {
  /** Each as `{at, pod, replica, node}`. A pod and its successors share a `replica`. */
  evictions = [];
  #serial = 0;
  #startedJobs = new Set();
  #created = 0;

  constructor(
    private store,
    private machines,
  ) {}

  act() {
    const { store } = this;
    for (const pod of store.list('Pod')) this.#run(pod);
    for (const set of [...store.list('ReplicaSet'), ...store.list('StatefulSet')]) this.#scale(set);
    for (const job of store.list('Job')) this.#start(job);
    if (store.list('DaemonSet').length > 0) this.#runDaemons();
    this.#countBudgets();
  }

  /** Returns whether the budgets allowed it. */
  evict(name) {
    const { store } = this;
    const pod = store.cluster.pods.get(`default/${name}`);
    const budgets = [...store.cluster.podBudgets.values()].filter((it) => matches(it.selector, pod.labels));
    if (pod.running && budgets.length > 0) {
      const [{ allowed, healthy, desired, alwaysEvictsUnready }] = budgets;
      const isSpare = !isReady(pod) && (alwaysEvictsUnready || (desired > 0 && healthy >= desired));
      if (budgets.length > 1 || (allowed === 0 && !isSpare)) return false;
    }
    const object = store.get('Pod', name);
    this.evictions.push({ at: store.now, pod: name, replica: object.replica ?? name, node: pod.node });
    this.remove(object);
    this.#countBudgets();
    return true;
  }

  remove(pod) {
    if (pod.spec.nodeName) this.store.markDeleted(pod, shutdown);
    else this.store.delete(pod);
  }

  #run(object) {
    const { store } = this;
    const pod = store.cluster.pods.get(`default/${object.metadata.name}`);
    if (!pod && object.metadata.deletionTimestamp) return store.delete(object);
    if (!pod?.node) return;
    const node = store.cluster.nodes.get(pod.node);
    if (!node) return store.delete(object);
    if (pod.terminating && node.ready) {
      if (store.reached(Date.parse(object.metadata.deletionTimestamp))) store.delete(object);
      return;
    }
    if (!node.ready && pod.role === 'workload' && store.reached(node.readyChangedAt + toleration))
      this.remove(object);
    store.patch(object, { status: podStatus(store, object, pod, node, this.machines.faultOf(pod.node)) });
  }

  #podsOf({ kind, metadata }) {
    return [...this.store.cluster.pods.ownedBy(`${kind}/default/${metadata.name}`)];
  }

  #create(set, name, replica, more = {}) {
    const { metadata, spec, behaviour } = set.spec.template;
    const ownerReferences = [{ kind: set.kind, name: set.metadata.name, controller: true }];
    this.store.create({
      ...{ apiVersion: 'v1', kind: 'Pod', replica, behaviour, status: more.status },
      metadata: { ...metadata, name, namespace: 'default', uid: `${++this.#created}`, ownerReferences },
      spec: { ...spec, ...more.spec },
    });
  }

  #scale(set) {
    const isStateful = set.kind === 'StatefulSet';
    const live = this.#podsOf(set).filter((pod) => isStateful || !pod.terminating);
    if (live.length === set.spec.replicas) return;
    const pods = live.map((pod) => this.store.get('Pod', shortName(pod)));
    const wanted = Array.from({ length: set.spec.replicas }, (_, index) => `${set.metadata.name}-${index}`);
    for (const pod of pods) if (!wanted.includes(pod.replica)) this.remove(pod);
    for (const replica of wanted.filter((each) => !pods.some((pod) => pod.replica === each))) {
      // A StatefulSet deletes a pod that has finished, as the successor needs its name.
      const finished = isStateful && this.store.get('Pod', replica);
      if (finished) this.store.delete(finished);
      const claims = set.spec.volumeClaimTemplates?.map(({ metadata }) => `${metadata.name}-${replica}`);
      const spec = claims && mounts(...claims);
      this.#create(set, isStateful ? replica : `${replica}-${++this.#serial}`, replica, { spec });
    }
  }

  #start(job) {
    const { name } = job.metadata;
    if (this.#startedJobs.has(name)) return;
    this.#startedJobs.add(name);
    for (let index = 0; index < job.spec.parallelism; index++)
      this.#create(job, `${name}-${index}`, `${name}-${index}`);
  }

  #runDaemons() {
    const { store } = this;
    for (const { pod } of daemonsOf(store.cluster)) {
      const set = store.get('DaemonSet', shortName(pod));
      const { nodeTerms, tolerations } = pod.constraints;
      for (const { name, labels, taints } of store.cluster.nodes.values()) {
        const own = `${set.metadata.name}-${name}`;
        if (store.get('Pod', own) || !matchesAny(nodeTerms, labels) || barringTaint(taints, tolerations))
          continue;
        this.#create(set, own, own, binding(name, store.now));
      }
    }
  }

  #countBudgets() {
    const { store } = this;
    for (const budget of store.list('PodDisruptionBudget')) {
      const { selector, maxUnavailable, minAvailable } = budget.spec;
      const { app } = selector.matchLabels;
      const pods = [...store.cluster.pods.all()].filter((pod) => pod.labels.app === app);
      const set = store.get('ReplicaSet', app) ?? store.get('StatefulSet', app);
      const expectedPods = maxUnavailable === undefined ? pods.length : (set?.spec.replicas ?? 0);
      const desiredHealthy = minAvailable ?? Math.max(0, expectedPods - maxUnavailable);
      const currentHealthy = pods.filter(isReady).length;
      const disruptionsAllowed = Math.max(0, currentHealthy - desiredHealthy);
      store.patch(budget, { status: { expectedPods, desiredHealthy, currentHealthy, disruptionsAllowed } });
    }
  }
}

export const binding = (nodeName, now) => ({
  spec: { nodeName },
  status: {
    phase: 'Pending',
    conditions: [{ type: 'PodScheduled', status: 'True', lastTransitionTime: timestamp(now) }],
  },
});
