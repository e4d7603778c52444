import { daemonsOf } from '../../../snapshot/daemon.js';
import type { NodeRecord } from '../../../snapshot/node.js';
import type { PodRecord } from '../../../snapshot/pod.js';
import { barringTaint, matchesAny } from '../../../snapshot/selectors.js';
import { releaseIn } from '../../trace/index.js';
import { controllerOf, type AnyPodOwner } from '../objects.js';
import type { Actor } from '../reconciler.js';
import { shortName, type Store } from '../store.js';
import { binding, refusal, type Pods } from './pods.js';

function tiedTo(node: string): object {
  const nodeSelectorTerms = [{ matchFields: [{ key: 'metadata.name', operator: 'In', values: [node] }] }];
  return {
    affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } },
  };
}

/** It binds its own pods, and one that finds no room waits for it. A release replaces them all at once. */
export class DaemonSets implements Actor {
  /** The nodes to look at. */
  readonly #queue = new Set<string>();
  /** The nodes for which a pod may be waiting. */
  readonly #full = new Set<string>();

  constructor(
    private readonly store: Store,
    private readonly pods: Pods,
  ) {
    store.watch('DaemonSet', () => this.resync());
    store.watch('Node', ({ metadata }) => this.#queue.add(metadata.name));
    store.watch('Pod', (pod, { isGone }) => {
      const { nodeName = '' } = pod.spec;
      if (isGone && (controllerOf(pod)?.kind === 'DaemonSet' || this.#full.has(nodeName)))
        this.#queue.add(nodeName);
    });
  }

  resync(): void {
    this.#queue.clear();
    for (const name of [...this.store.cluster.nodes.keys(), ...this.#full]) this.#queue.add(name);
  }

  act(): void {
    const { store, pods } = this;
    const { cluster } = store;
    if (this.#queue.size === 0) return;
    const names = [...this.#queue];
    this.#queue.clear();
    const waiting = this.#full.size > 0 ? [...cluster.pods.unbound()].filter((it) => it.awaitedNode) : [];
    for (const pod of waiting) if (!cluster.nodes.has(pod.awaitedNode!)) pods.remove(store.objectOf(pod));
    for (const name of names) this.#full.delete(name);
    const nodes = names.flatMap((name) => cluster.nodes.get(name) ?? []);
    for (const { pod: daemon } of daemonsOf(cluster)) {
      const set = store.get('DaemonSet', shortName(daemon), daemon.namespace)!;
      const { nodeTerms, tolerations } = daemon.constraints;
      const awaiting = new Map(
        waiting.flatMap((it) => (it.owner === daemon.owner ? [[it.awaitedNode, it]] : [])),
      );
      for (const node of nodes) {
        const { name, labels, taints } = node;
        const present =
          [...cluster.pods.on(name)].find(({ owner }) => owner === daemon.owner) ?? awaiting.get(name);
        const isOld = present && releaseIn(store.objectOf(present)) !== releaseIn(set.spec.template);
        if (isOld) pods.remove(store.objectOf(present));
        if (present?.node) continue;
        if (present && !isOld) this.#bind(present, node);
        else if (matchesAny(nodeTerms, labels, name) && !barringTaint(taints, tolerations))
          this.#create(set, daemon, node);
      }
    }
  }

  protected hasRoom({ requests }: PodRecord, { name, allocatable }: NodeRecord): boolean {
    const load = this.store.cluster.pods.load(name).requests;
    return Object.entries(requests).every(
      ([resource, amount]) => amount === 0 || amount + (load[resource] ?? 0) <= (allocatable[resource] ?? 0),
    );
  }

  #create(set: AnyPodOwner, daemon: PodRecord, node: NodeRecord): void {
    const { now } = this.store;
    const replica = `${set.metadata.name}-${node.name}`;
    if (this.hasRoom(daemon, node))
      return void this.pods.createFor(set, replica, { replica, ...binding(node.name, now) });
    const pod = this.pods.createFor(set, replica, { replica, spec: tiedTo(node.name), status: refusal(now) });
    // `daemon` is as large as the largest pod that runs, which may be of the last release.
    this.#bind(this.store.recordOf(pod)!, node);
  }

  #bind(pod: PodRecord, node: NodeRecord): void {
    const { store } = this;
    if (this.hasRoom(pod, node)) store.patch(store.objectOf(pod), binding(node.name, store.now));
    else this.#full.add(node.name);
  }
}
