import { memo } from '../../snapshot/collections.js';
import type { PodInfo, PodClass } from './pod-info.js';
import { feasible, filter, isLasting } from './filters/index.js';
import type { NodeInfo } from './node-info.js';
import type { SchedulingState } from './index.js';

/** The order that topology rules need is nearly always found in a few rounds; this only bounds the rest. */
const mostRounds = 200;

/**
 * Offers each item in turn, and again while others are being accepted, since one placement can make
 * room for another under a spread or an affinity. Returns the items that were never accepted.
 */
export function inRounds<Item>(
  items: readonly Item[],
  accept: (item: Item) => boolean,
  mayRetry: (item: Item) => boolean,
): Item[] {
  let refused = [...items];
  for (let round = 0; round < mostRounds; round++) {
    const before = refused.length;
    refused = refused.filter((item) => (round > 0 && !mayRetry(item)) || !accept(item));
    if (refused.length === 0 || refused.length === before) break;
  }
  return refused;
}

/** Claims that cannot be allocated together may be, one by one, for the other pods that share them. */
const sharesClaims = ({ devices }: PodInfo): boolean =>
  devices?.claims.some(({ isShared }) => isShared) === true;

export function dependsOnOthers(state: SchedulingState, podInfo: PodInfo): boolean {
  const { spreads, affinities } = state.topology.rules(podInfo.class);
  return spreads.length > 0 || affinities.length > 0;
}

/** Finds the next node with enough CPU and memory in logarithmic time: a tree of the largest free amounts. */
class RoomIndex {
  readonly #nodeInfos: readonly NodeInfo[];
  readonly #leaves: number;
  readonly #cpu: Float64Array;
  readonly #memory: Float64Array;

  constructor(nodeInfos: readonly NodeInfo[]) {
    this.#nodeInfos = nodeInfos;
    this.#leaves = 2 ** Math.ceil(Math.log2(nodeInfos.length + 1));
    this.#cpu = new Float64Array(2 * this.#leaves).fill(-1);
    this.#memory = new Float64Array(2 * this.#leaves).fill(-1);
    for (let index = 0; index < nodeInfos.length; index++) this.#read(index);
    for (let node = this.#leaves - 1; node > 0; node--) this.#join(node);
  }

  update(index: number): void {
    this.#read(index);
    for (let node = (this.#leaves + index) >> 1; node > 0; node >>= 1) this.#join(node);
  }

  /** The first such node at or after `from`, or -1. */
  next(from: number, cpu: number, memory: number): number {
    let node = this.#leaves + from;
    for (;;) {
      if (this.#cpu[node]! >= cpu && this.#memory[node]! >= memory) {
        if (node >= this.#leaves) return node - this.#leaves;
        node *= 2;
      } else {
        while (node & 1) node >>= 1;
        if (node === 0) return -1;
        node++;
      }
    }
  }

  #read(index: number): void {
    const { free } = this.#nodeInfos[index]!;
    this.#cpu[this.#leaves + index] = free.pods! < 1 ? -1 : Math.max(0, free.cpu!);
    this.#memory[this.#leaves + index] = Math.max(0, free.memory!);
  }

  #join(node: number): void {
    this.#cpu[node] = Math.max(this.#cpu[2 * node]!, this.#cpu[2 * node + 1]!);
    this.#memory[node] = Math.max(this.#memory[2 * node]!, this.#memory[2 * node + 1]!);
  }
}

/**
 * Puts each pod on the node that it was planned for, or else on the first that takes it. Returns the rest.
 * `prefers` rules out further nodes, alike for the pods of one owner, and for good.
 */
export function firstFit(
  state: SchedulingState,
  podInfos: readonly PodInfo[],
  nodeInfos: readonly NodeInfo[],
  plannedFor?: ReadonlyMap<string, NodeInfo>,
  prefers?: (podInfo: PodInfo, nodeInfo: NodeInfo) => boolean,
): PodInfo[] {
  if (nodeInfos.length === 0 || podInfos.length === 0) return [...podInfos];
  const mayRetry = (podInfo: PodInfo): boolean => dependsOnOthers(state, podInfo);
  const offered = plannedFor?.size ? new Set(nodeInfos) : undefined;
  const keepsPlace = (podInfo: PodInfo): boolean => {
    const nodeInfo = plannedFor?.get(podInfo.pod.name);
    if (!nodeInfo || !offered?.has(nodeInfo) || !feasible(state, podInfo, nodeInfo)) return false;
    state.place(podInfo, nodeInfo);
    return true;
  };
  const unplanned = offered ? inRounds(podInfos, keepsPlace, mayRetry) : podInfos;

  const room = new RoomIndex(nodeInfos);
  // Equal pods share a search. The nodes before `from` have refused them for good. If all nodes refused them when there
  // were `failedAt` placements, they need not be asked again until there are more.
  const searches = new Map<PodClass, Map<string, { from: number; failedAt: number }>>();
  const findsPlace = (podInfo: PodInfo): boolean => {
    const search = memo(
      memo(searches, podInfo.class, () => new Map()),
      prefers ? `${podInfo.size} ${podInfo.pod.owner ?? ''}` : podInfo.size,
      () => ({ from: 0, failedAt: -1 }),
    ) as { from: number; failedAt: number };
    if (search.failedAt === state.placements.length) return false;
    const { cpu = 0, memory = 0 } = podInfo.pod.requests;
    let settled = true;
    for (
      let index = room.next(search.from, cpu, memory);
      index >= 0;
      index = room.next(index + 1, cpu, memory)
    ) {
      if (prefers && !prefers(podInfo, nodeInfos[index]!)) continue;
      const reason = filter(state, podInfo, nodeInfos[index]!);
      if (reason === undefined) {
        state.place(podInfo, nodeInfos[index]!);
        room.update(index);
        return true;
      }
      settled &&= isLasting(reason) && !(reason === 'Devices' && sharesClaims(podInfo));
      if (settled) search.from = index + 1;
    }
    search.failedAt = state.placements.length;
    return false;
  };
  return inRounds(unplanned, findsPlace, mayRetry);
}
