// A move must pay for its evictions within the time that its saving is likely to last. Times are counted in
// `consolidation.after`, so that one setting says how eager a pool is.
import { parseDuration } from '../../../crds/index.js';
import { sum } from '../../snapshot/collections.js';
import type { PodRecord } from '../../snapshot/pod.js';
import type { FleetView } from '../fleet/index.js';
import { grownAt } from '../fleet/growth.js';
import type { ManagedNode } from '../fleet/nodes.js';
import { workloadsOn } from '../fleet/pods.js';
import type { Pool } from '../fleet/pools.js';
import { trueCostOf } from '../fleet/true-cost.js';

/** An eviction costs as much as running the pool's mean pod for this many periods. */
const evictionPeriods = 4;
/** A saving is expected to last as long as the pool has gone without growing, and this many periods more. */
const leastPeriods = 1;
/** A pool that has not grown for so long is settled, and its savings are expected to last a day by default. */
const settled = { after: 24, lasts: 288 };
/** A pod that has just started or moved counts as so many evictions more, which falls to none over so many periods. */
const newPod = { extra: 2, periods: 12 };
/** However long it lasts, a move must save this share of the cost of its nodes, and this much an hour for each pod. */
const leastShare = 0.04;
const leastPerPod = 0.0002;

/** How long a pool must go without growing for its smallest savings to be made. */
export const settlesInMs = ({ spec }: Pool): number =>
  settled.after * parseDuration(spec.consolidation.after);

export class Payback {
  /** How long a saving is likely to last. Spare room is used when the pool next grows, and then it saves nothing. */
  readonly lastsMs: number;
  /** When that next rises. */
  readonly nextReviewAt: number;
  readonly #view: FleetView;
  readonly #periodMs: number;
  /** What an eviction costs, spread over that time, for an hour. */
  readonly #perEviction: number;
  readonly #evictions = new Map<ManagedNode, { pods: number; cost: number }>();

  constructor(view: FleetView, pool: Pool) {
    const { fleet, clock } = view;
    const nodes = fleet.nodesOf(pool);
    const pods = sum(nodes, ({ name }) => fleet.cluster.pods.load(name).workloads);
    this.#view = view;
    this.#periodMs = Math.max(1, parseDuration(pool.spec.consolidation.after));
    const since = grownAt(view, pool);
    const calm = Math.max(0, Math.floor((clock.now - since) / this.#periodMs));
    const isSettled = calm >= settled.after || fleet.mode === 'forecast';
    this.lastsMs = (isSettled ? settled.lasts : calm + leastPeriods) * this.#periodMs;
    this.nextReviewAt = isSettled ? Infinity : since + (calm + 1) * this.#periodMs;
    const meanPod = trueCostOf(fleet, nodes) / Math.max(1, pods);
    this.#perEviction = (meanPod * evictionPeriods * this.#periodMs) / this.lastsMs;
  }

  /** What emptying the nodes must save for an hour. */
  leastSavingOf(nodes: readonly ManagedNode[]): number {
    const evictions = nodes.map((managed) => this.#evictionsOf(managed));
    return Math.max(
      sum(evictions, ({ cost }) => cost),
      leastPerPod * sum(evictions, ({ pods }) => pods),
      leastShare * trueCostOf(this.#view.fleet, nodes),
    );
  }

  #evictionsOf(managed: ManagedNode): { pods: number; cost: number } {
    let known = this.#evictions.get(managed);
    if (!known) {
      const pods = workloadsOn(this.#view.fleet, managed);
      known = { pods: pods.length, cost: this.#perEviction * sum(pods, (pod) => this.#weightOf(pod)) };
      this.#evictions.set(managed, known);
    }
    return known;
  }

  #weightOf({ boundAt }: PodRecord): number {
    if (this.#view.fleet.mode === 'forecast') return 1;
    const age = (this.#view.clock.now - boundAt) / this.#periodMs;
    return 1 + newPod.extra * Math.min(1, Math.max(0, 1 - age / newPod.periods));
  }
}
