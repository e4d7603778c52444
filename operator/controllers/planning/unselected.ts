// Pending pods that --pod-selector leaves out. The planner is shown only those that succeed a pod which we evicted.
import type { Pod } from '../../../crds/kubernetes.js';
import type { Cluster } from '../../snapshot/cluster.js';
import { byName, namespacedName } from '../../snapshot/metadata.js';
import { isPending, type PodRecord, readPod } from '../../snapshot/pod.js';
import type { Delta } from './planner.js';

/** A workload that a drain took pods from. */
interface Debt {
  /** How many it had on nodes before. */
  readonly pods: number;
  readonly since: number;
  readonly until: number;
}

/** How long after an eviction its successor is looked out for. */
const patience = 600_000;
/** Creation times are whole seconds, and from another clock. */
const skew = 5000;

export class UnselectedPods {
  readonly #cluster: Cluster;
  readonly #withheld = new Map<string, { readonly object: Pod; readonly pod: PodRecord }>();
  /** Covers the drains that the planner did not start, and so keeps no record of. */
  readonly #debts = new Map<string, Debt>();

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  /** Must see each change to a pod before the cluster does. Returns whether the cluster is to do without the pod. */
  withholds({ object, gone, at, unselected }: Delta): boolean {
    const name = namespacedName(object.metadata);
    // A StatefulSet's pod may be followed by one of the same name within one change.
    if (at !== undefined && (gone || object.metadata.deletionTimestamp || unselected))
      this.#noteEviction(name, at);
    this.#withheld.delete(name);
    const pod = unselected && !gone ? readPod(object) : undefined;
    if (!pod || !isPending(pod)) return false;
    this.#withheld.set(name, { object, pod });
    return true;
  }

  /** Puts in as many of a workload's new pods as it is short of since a drain, and takes all others out. */
  admitSuccessors(now: number): void {
    for (const [owner, { until }] of this.#debts) if (until <= now) this.#debts.delete(owner);
    if (this.#withheld.size === 0) return;
    const debts = new Map(this.#debts);
    // These outlive a restart.
    for (const { owners, at } of this.#cluster.memory.moves) {
      for (const [owner, pods] of Object.entries(owners))
        debts.set(owner, joined(debts.get(owner), { pods, since: at, until: now }));
    }
    const short = new Map([...debts].map(([owner, { pods }]) => [owner, pods - this.#housed(owner)]));
    const oldestFirst = [...this.#withheld.values()].sort(
      (a, b) => a.pod.createdAt - b.pod.createdAt || byName(a.pod, b.pod),
    );
    for (const { object, pod } of oldestFirst) {
      const { owner = '' } = pod;
      const [debt, missing = 0] = [debts.get(owner), short.get(owner)];
      const isShown = this.#cluster.pods.get(pod.name) !== undefined;
      if (debt && missing > 0 && pod.createdAt >= debt.since - skew) {
        short.set(owner, missing - 1);
        this.#debts.set(owner, { ...debt, until: now + patience });
        if (!isShown) this.#cluster.set(object);
      } else if (isShown) this.#cluster.delete(object);
    }
  }

  #noteEviction(name: string, at: number): void {
    const pod = this.#cluster.pods.get(name);
    const node = this.#cluster.nodes.get(pod?.node ?? '');
    const isDrained = node && (node.draining !== undefined || (node.deleting && node.pool !== undefined));
    if (!isDrained || !pod?.owner || pod.terminating) return;
    const debt = { pods: this.#housed(pod.owner), since: at, until: at + patience };
    this.#debts.set(pod.owner, joined(this.#debts.get(pod.owner), debt));
  }

  #housed(owner: string): number {
    return [...this.#cluster.pods.ownedBy(owner)].filter(({ node, terminating }) => node && !terminating)
      .length;
  }
}

function joined(old: Debt | undefined, debt: Debt): Debt {
  return old
    ? { ...debt, pods: Math.max(old.pods, debt.pods), since: Math.min(old.since, debt.since) }
    : debt;
}
