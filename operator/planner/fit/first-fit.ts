import { memo } from '../memo.js';
import type { Demand, PodClass } from './demand.js';
import { feasible, isLasting, refusalOf } from './feasible.js';
import type { Host } from './host.js';
import type { State } from './state.js';

/** The order that topology rules need is nearly always found in a few laps; this only bounds the rest. */
const mostLaps = 200;

/**
 * Offers each item in turn, and again while others are being accepted, since one placement can make
 * room for another under a spread or an affinity. Returns the items that were never accepted.
 */
export function inLaps<Item>(
  items: readonly Item[],
  accept: (item: Item) => boolean,
  mayRetry: (item: Item) => boolean,
): Item[] {
  let refused = [...items];
  for (let lap = 0; lap < mostLaps; lap++) {
    const before = refused.length;
    refused = refused.filter((item) => (lap > 0 && !mayRetry(item)) || !accept(item));
    if (refused.length === 0 || refused.length === before) break;
  }
  return refused;
}

export function dependsOnOthers(state: State, demand: Demand): boolean {
  const { spreads, attractions } = state.topology.rules(demand.class);
  return spreads.length > 0 || attractions.length > 0;
}

/** Finds the next host with enough CPU and memory in logarithmic time: a tree of the largest free amounts. */
class RoomIndex {
  readonly #hosts: readonly Host[];
  readonly #leaves: number;
  readonly #cpu: Float64Array;
  readonly #memory: Float64Array;

  constructor(hosts: readonly Host[]) {
    this.#hosts = hosts;
    this.#leaves = 2 ** Math.ceil(Math.log2(hosts.length + 1));
    this.#cpu = new Float64Array(2 * this.#leaves).fill(-1);
    this.#memory = new Float64Array(2 * this.#leaves).fill(-1);
    for (let index = 0; index < hosts.length; index++) this.#read(index);
    for (let node = this.#leaves - 1; node > 0; node--) this.#join(node);
  }

  update(index: number): void {
    this.#read(index);
    for (let node = (this.#leaves + index) >> 1; node > 0; node >>= 1) this.#join(node);
  }

  /** The first such host at or after `from`, or -1. */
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
    const { free } = this.#hosts[index]!;
    this.#cpu[this.#leaves + index] = free.pods! < 1 ? -1 : Math.max(0, free.cpu!);
    this.#memory[this.#leaves + index] = Math.max(0, free.memory!);
  }

  #join(node: number): void {
    this.#cpu[node] = Math.max(this.#cpu[2 * node]!, this.#cpu[2 * node + 1]!);
    this.#memory[node] = Math.max(this.#memory[2 * node]!, this.#memory[2 * node + 1]!);
  }
}

/** Puts each pod on the host that it was planned for, or else on the first that takes it. Returns the rest. */
export function firstFit(
  state: State,
  demands: readonly Demand[],
  hosts: readonly Host[],
  plannedFor?: ReadonlyMap<string, Host>,
): Demand[] {
  if (hosts.length === 0 || demands.length === 0) return [...demands];
  const mayRetry = (demand: Demand): boolean => dependsOnOthers(state, demand);
  const offered = plannedFor?.size ? new Set(hosts) : undefined;
  const keepsPlace = (demand: Demand): boolean => {
    const host = plannedFor?.get(demand.pod.name);
    if (!host || !offered?.has(host) || !feasible(state, demand, host)) return false;
    state.place(demand, host);
    return true;
  };
  const unplanned = offered ? inLaps(demands, keepsPlace, mayRetry) : demands;

  const room = new RoomIndex(hosts);
  // For equal pods: the hosts before `from` have refused for good, and `failedAt` is when all refused.
  const searches = new Map<PodClass, Map<string, { from: number; failedAt: number }>>();
  const findsPlace = (demand: Demand): boolean => {
    const search = memo(
      memo(searches, demand.class, () => new Map()),
      demand.size,
      () => ({ from: 0, failedAt: -1 }),
    ) as { from: number; failedAt: number };
    if (search.failedAt === state.placements.length) return false;
    const { cpu = 0, memory = 0 } = demand.pod.requests;
    let settled = true;
    for (
      let index = room.next(search.from, cpu, memory);
      index >= 0;
      index = room.next(index + 1, cpu, memory)
    ) {
      const refusal = refusalOf(state, demand, hosts[index]!);
      if (refusal === undefined) {
        state.place(demand, hosts[index]!);
        room.update(index);
        return true;
      }
      settled &&= isLasting(refusal) || refusal === 'PodAntiAffinity';
      if (settled) search.from = index + 1;
    }
    search.failedAt = state.placements.length;
    return false;
  };
  return inLaps(unplanned, findsPlace, mayRetry);
}
