// Pending pods that --pod-selector leaves out. The planner is shown only those that succeed a pod which we evicted.
import type { Cluster } from '../../snapshot/cluster.js';
import { byName, namespacedName } from '../../snapshot/metadata.js';
import { isPending, type PodRecord, readPod } from '../../snapshot/pod.js';
import type { CachedPod } from '../shared/caches.js';
import type { Delta } from './planner.js';

/** A workload that a drain took pods from. */
interface PendingSuccessors {
  /** How many it had on nodes before. */
  readonly pods: number;
  readonly since: number;
  readonly until: number;
}

/** How long after an eviction its successor is looked out for. */
const successorWaitMs = 600_000;
/** Creation times are whole seconds, and from another clock. */
const clockSkewMs = 5000;

export class UnselectedPods {
  readonly #cluster: Cluster;
  readonly #withheld = new Map<string, { readonly object: CachedPod; readonly pod: PodRecord }>();
  /** Covers the drains that the planner did not start, and so keeps no record of. */
  readonly #pendingByOwner = new Map<string, PendingSuccessors>();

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
    for (const [owner, { until }] of this.#pendingByOwner)
      if (until <= now) this.#pendingByOwner.delete(owner);
    if (this.#withheld.size === 0) return;
    const pendingByOwner = new Map(this.#pendingByOwner);
    // These outlive a restart.
    for (const { owners, at } of this.#cluster.memory.moves) {
      for (const [owner, pods] of Object.entries(owners))
        pendingByOwner.set(owner, joined(pendingByOwner.get(owner), { pods, since: at, until: now }));
    }
    const short = new Map(
      [...pendingByOwner].map(([owner, { pods }]) => [owner, pods - this.#countBound(owner)]),
    );
    const oldestFirst = [...this.#withheld.values()].sort(
      (a, b) => a.pod.createdAt - b.pod.createdAt || byName(a.pod, b.pod),
    );
    for (const { object, pod } of oldestFirst) {
      const { owner = '' } = pod;
      const [pending, missing = 0] = [pendingByOwner.get(owner), short.get(owner)];
      const isShown = this.#cluster.pods.get(pod.name) !== undefined;
      if (pending && missing > 0 && pod.createdAt >= pending.since - clockSkewMs) {
        short.set(owner, missing - 1);
        this.#pendingByOwner.set(owner, { ...pending, until: now + successorWaitMs });
        if (!isShown) this.#cluster.set(object);
      } else if (isShown) this.#cluster.delete(object);
    }
  }

  #noteEviction(name: string, at: number): void {
    const pod = this.#cluster.pods.get(name);
    const node = this.#cluster.nodes.get(pod?.node ?? '');
    const isDrained = node && (node.draining !== undefined || (node.deleting && node.pool !== undefined));
    if (!isDrained || !pod?.owner || pod.terminating) return;
    const pending = { pods: this.#countBound(pod.owner), since: at, until: at + successorWaitMs };
    this.#pendingByOwner.set(pod.owner, joined(this.#pendingByOwner.get(pod.owner), pending));
  }

  #countBound(owner: string): number {
    return [...this.#cluster.pods.ownedBy(owner)].filter(({ node, terminating }) => node && !terminating)
      .length;
  }
}

function joined(old: PendingSuccessors | undefined, pending: PendingSuccessors): PendingSuccessors {
  return old
    ? { ...pending, pods: Math.max(old.pods, pending.pods), since: Math.min(old.since, pending.since) }
    : pending;
}
