// Pending pods that --pod-selector leaves out. They are hidden from the planner, with one exception: a pod that takes
// the place of one that we evicted is ours to find room for.
import type { Cluster } from '../../snapshot/cluster.js';
import { byName, clockSkewMs, namespacedName } from '../../snapshot/metadata.js';
import { isPending, type PodRecord, readPod } from '../../snapshot/pod.js';
import type { CachedPod } from '../shared/caches.js';
import type { Delta } from './planner.js';

/** A workload that a drain evicted pods of, and whose next pods are therefore shown to the planner. */
interface PendingSuccessors {
  /** How many pods it had on nodes before the drain. */
  readonly pods: number;
  readonly since: number;
  readonly until: number;
}

/** How long after an eviction a new pod counts as the evicted one's successor. */
const successorWaitMs = 600_000;

export class UnselectedPods {
  readonly #cluster: Cluster;
  readonly #withheld = new Map<string, { readonly object: CachedPod; readonly pod: PodRecord }>();
  /** Covers the drains that the planner did not start, and so keeps no record of. */
  readonly #pendingByOwner = new Map<string, PendingSuccessors>();

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  /** Must see each change to a pod before the cluster does. Returns whether to hide the pod from the cluster. */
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

  /** Shows the cluster one hidden pod for each that its workload has lost to a drain, and hides all others. */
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
