import type { Cluster } from '../snapshot/cluster.js';
import { compareText } from '../snapshot/metadata.js';
import { removalOf } from './disrupt/move.js';
import { groupBy } from './memo.js';
import type { Pass } from './pass.js';
import type { Fit, Launch, Order, Removal, RemovalReason, Step } from './types.js';

/** Adds up the steps of a forecast. */
export class Tally {
  readonly removals: Removal[] = [];
  /** Every name that a node has had, so that no launch takes that of a node which an earlier wave removed. */
  readonly names: Set<string>;
  /** What the launches add to the cost, less what the removals save. */
  costChange = 0;
  readonly #orders: { order: Order; wave: number }[] = [];
  /** Where each pod that was pending, or has moved, is now. */
  readonly #places = new Map<string, string>();
  #wave = 0;

  constructor({ nodes, claims }: Cluster) {
    this.names = new Set([...nodes.keys(), ...claims.keys()]);
  }

  /** Call it before the step is applied. */
  add(step: Step, { fleet }: Pass, going: ReadonlySet<string>): void {
    const { pods } = fleet.snapshot.cluster;
    const wave = step.launch.length + going.size > 0 ? ++this.#wave : this.#wave;
    for (const order of step.launch) {
      this.names.add(order.name);
      this.#orders.push({ order, wave });
      this.costChange += order.price;
    }
    const started = new Map([...step.drain, ...step.replace].map((removal) => [removal.node, removal]));
    for (const name of going) {
      const member = fleet.member(name)!;
      const reason = (member.node?.draining?.reason ?? 'Deleted') as RemovalReason;
      if (member.openedAt !== undefined)
        this.removals.push({
          ...(started.get(name) ?? removalOf(member, reason, 'it is draining already')),
          wave,
        });
      this.costChange -= member.offering.price;
      for (const pod of pods.on(name)) this.#places.delete(pod.name);
    }
    for (const { pod, node } of step.placements) {
      const from = pods.get(pod)!.node;
      if (from === undefined || going.has(from)) this.#places.set(pod, node);
    }
  }

  /** Each pod stands once, at its final place. */
  outcome(): { launch: Launch[]; fits: Fit[] } {
    const podsOn = groupBy(this.#places, ([, node]) => node);
    const launch = this.#orders.map(({ order, wave }) => {
      const pods = (podsOn.get(order.name) ?? []).map(([pod]) => pod).sort();
      podsOn.delete(order.name);
      return {
        name: order.name,
        pool: order.pool,
        reason: order.reason,
        wave,
        replaces: order.replaces,
        instanceType: order.instanceType,
        zone: order.zone,
        capacityType: order.capacityType,
        price: order.price,
        labels: order.labels,
        taints: order.taints,
        allocatable: order.allocatable,
        pods,
      };
    });
    const fits = [...podsOn.values()].flat().map(([pod, node]) => ({ pod, node }));
    return { launch, fits: fits.sort((a, b) => compareText(a.pod, b.pod)) };
  }
}
