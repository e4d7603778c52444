import { annotations, describeAmount, GitSource, NodeClaim, NodePool } from '../../../../crds/index.js';
import {
  Deployment,
  Node,
  PersistentVolumeClaim,
  Pod,
  StatefulSet,
  type Cache,
  type Operator,
} from '../../../sdk/index.js';
import { readNode } from '../../../snapshot/node.js';

export type MachineState = 'launched' | 'joined' | 'open' | 'draining';

export interface Machine {
  readonly claim: string;
  /** Its Node's, once it has one. */
  readonly name: string;
  readonly state: MachineState;
  readonly instanceType: string;
  readonly zone: string;
  readonly price: number;
  readonly replaces: readonly string[];
  /** As its Node reports it. */
  readonly disk?: string;
  readonly commit?: string;
}

export interface Workload {
  readonly kind: string;
  readonly name: string;
  readonly replicas: number;
  readonly ready: number;
}

const namespace = 'default';

/** The cluster as the audience sees it: by its own watches, sharing nothing with the operator. */
export class View {
  readonly sources: Cache<GitSource>;
  readonly pools: Cache<NodePool>;
  readonly pods: Cache<Pod>;
  readonly volumeClaims: Cache<PersistentVolumeClaim>;
  readonly #claims: Cache<NodeClaim>;
  readonly #nodes: Cache<Node>;
  readonly #owners: Cache<Deployment | StatefulSet>[];

  constructor(watcher: Operator) {
    this.sources = watcher.cache(GitSource);
    this.pools = watcher.cache(NodePool);
    this.pods = watcher.cache(Pod, { namespace });
    this.volumeClaims = watcher.cache(PersistentVolumeClaim, { namespace });
    this.#claims = watcher.cache(NodeClaim);
    this.#nodes = watcher.cache(Node);
    this.#owners = [watcher.cache(Deployment, { namespace }), watcher.cache(StatefulSet, { namespace })];
  }

  /** Calls `handler` on every change of a pool, a machine or a pod. Returns a function that ends it. */
  onChange(handler: () => void): () => void {
    const stops = [this.pools, this.pods, this.#claims, this.#nodes].map((cache) => cache.onChange(handler));
    return () => stops.forEach((stop) => stop());
  }

  /** Those that the cloud has launched, by zone. */
  machines(): Machine[] {
    const machines = this.#claims.list().flatMap(({ metadata, spec, status }): Machine[] => {
      const { instanceType, zone, price = 0, nodeName = metadata.name } = status ?? {};
      if (instanceType === undefined || zone === undefined) return [];
      const object = this.#nodes.get(nodeName) as Node | undefined;
      const node = object && readNode(object);
      const leaving = metadata.deletionTimestamp ?? node?.draining;
      const disk = node?.capacity['ephemeral-storage'];
      return [
        {
          claim: metadata.name,
          name: nodeName,
          state: leaving ? 'draining' : !node ? 'launched' : node.gated ? 'joined' : 'open',
          instanceType,
          zone,
          price,
          replaces: spec.replaces ?? [],
          disk: disk === undefined ? undefined : describeAmount('ephemeral-storage', disk),
          commit: object?.metadata.annotations?.[annotations.commit],
        },
      ];
    });
    return machines.sort((a, b) => a.zone.localeCompare(b.zone) || a.name.localeCompare(b.name));
  }

  workloads(): Workload[] {
    const ready = this.pods
      .list()
      .filter(
        ({ metadata, status }) =>
          !metadata.deletionTimestamp &&
          status?.conditions?.some((c) => c.type === 'Ready' && c.status === 'True'),
      );
    return this.#owners.flatMap((cache) =>
      cache.list().map(({ metadata: { name }, spec }) => {
        const selector = Object.entries(spec?.selector.matchLabels ?? {});
        const own = ready.filter(({ metadata }) =>
          selector.every(([key, value]) => metadata.labels?.[key] === value),
        );
        return { kind: cache.kind.kind, name, replicas: spec?.replicas ?? 1, ready: own.length };
      }),
    );
  }

  /** Every pod is Ready, and every node is open and current. */
  isSettled(): boolean {
    const machines = this.machines();
    return (
      this.workloads().every(({ ready, replicas }) => ready === replicas) &&
      machines.length === this.#claims.list().length &&
      machines.every(({ state }) => state === 'open') &&
      this.pools.list().reduce((sum, { status }) => sum + (status?.updatedNodes ?? 0), 0) === machines.length
    );
  }

  /** What the source and the pools say against themselves, for when a wait is in vain. */
  complaints(): string[] {
    return [...this.sources.list(), ...this.pools.list()].flatMap(({ kind, metadata, status }) =>
      (status?.conditions ?? [])
        .filter(({ type, status }) => status === 'False' && (type === 'Ready' || type === 'RolledOut'))
        .map(({ message }) => `${kind} ${metadata.name}: ${message}`),
    );
  }
}
