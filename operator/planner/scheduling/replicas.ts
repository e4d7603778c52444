// Where a workload's replicas stand. It is exposed if the loss of one node, or of one zone, would take too much of it.
import { labels } from '../../../crds/index.js';
import { groupBy, memo } from '../../snapshot/collections.js';
import type { NodeRecord } from '../../snapshot/node.js';
import type { PodRecord } from '../../snapshot/pod.js';
import type { SchedulingState } from './index.js';
import type { NodeInfo } from './node-info.js';

/** A workload with more of its replicas than this on one node is exposed. */
export const mostOnOneNode = (replicas: number): number => Math.ceil(replicas / 2);

/**
 * Whether the loss of one node or one zone would take too much of a workload: one node holds over half of its replicas,
 * rounded up, or one zone holds all of them and their pools offer more.
 */
export function isExposed(
  homes: readonly NodeRecord[],
  zonesOf: (pool: string) => readonly string[],
): boolean {
  const half = mostOnOneNode(homes.length);
  const byNode = groupBy(homes, ({ name }) => name);
  if ([...byNode.values()].some((replicas) => replicas.length > half)) return true;
  const zone = homes[0]?.labels[labels.zone];
  return (
    homes.every((node) => node.labels[labels.zone] === zone) &&
    homes.some(({ pool = '' }) => zonesOf(pool).some((offered) => offered !== zone))
  );
}

/** Pods that run to completion are no replicas: none stands in for another. */
export const isReplica = (pod: PodRecord): boolean =>
  pod.role === 'workload' && pod.owner !== undefined && !pod.runsToCompletion;

export const zoneOf = (node: Pick<NodeInfo, 'labels'>): string => node.labels[labels.zone] ?? '';

/** The replicas of one workload, counted by node and by zone. */
export class Replicas {
  /** With a node or without. */
  total = 0;
  placed = 0;
  readonly byNode = new Map<NodeInfo, number>();
  readonly byZone = new Map<string, number>();

  add(nodeInfo: NodeInfo): void {
    this.placed++;
    this.byNode.set(nodeInfo, this.on(nodeInfo) + 1);
    this.byZone.set(zoneOf(nodeInfo), this.inZone(zoneOf(nodeInfo)) + 1);
  }

  on(nodeInfo: NodeInfo): number {
    return this.byNode.get(nodeInfo) ?? 0;
  }

  inZone(zone: string): number {
    return this.byZone.get(zone) ?? 0;
  }

  get isExposedOnNode(): boolean {
    return [...this.byNode.values()].some((count) => count > mostOnOneNode(this.placed));
  }

  get isInOneZone(): boolean {
    return this.placed > 1 && this.byZone.size === 1;
  }
}

/** Counts each workload when it is first asked about, and then follows the state's placements. It cannot follow an undo. */
export class ReplicaCounts {
  readonly #state: SchedulingState;
  readonly #byOwner = new Map<string, Replicas>();
  #seen: number;

  constructor(state: SchedulingState) {
    this.#state = state;
    this.#seen = state.placements.length;
  }

  of(owner: string): Replicas {
    const state = this.#state;
    for (; this.#seen < state.placements.length; this.#seen++) {
      const { podInfo, nodeInfo } = state.placements[this.#seen]!;
      this.#byOwner.get(podInfo.pod.owner ?? '')?.add(nodeInfo);
    }
    return memo(this.#byOwner, owner, () => {
      const replicas = new Replicas();
      for (const pod of state.cluster.pods.ownedBy(owner)) {
        if (pod.terminating || pod.gated) continue;
        replicas.total++;
        const nodeInfo = state.nodeInfoOf(state.podInfos.successorOf(pod)) ?? state.nodeInfoOf(pod);
        if (nodeInfo) replicas.add(nodeInfo);
      }
      return replicas;
    });
  }
}

/** How exposed the workloads are as the state stands: one for each that is so by a node, and one for each by a zone. */
export function exposureOf(state: SchedulingState, owners: Iterable<string>): number {
  const counts = new ReplicaCounts(state);
  let exposure = 0;
  for (const owner of owners) {
    const { isExposedOnNode, isInOneZone } = counts.of(owner);
    exposure += Number(isExposedOnNode) + Number(isInOneZone);
  }
  return exposure;
}

export const ownersOf = (podInfos: readonly { readonly pod: PodRecord }[]): Set<string> =>
  new Set(podInfos.flatMap(({ pod }) => (isReplica(pod) ? pod.owner! : [])));
