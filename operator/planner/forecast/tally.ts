import { compareText } from '../../snapshot/metadata.js';
import { allowanceOf } from '../disruption/allowance.js';
import { removalOf } from '../disruption/move.js';
import { groupBy, memo } from '../../snapshot/collections.js';
import type { DisruptionView } from '../disruption/index.js';
import { variantOf } from '../fleet/nodes.js';
import type { Bill } from '../fleet/bill.js';
import type { Fleet } from '../fleet/index.js';
import { movablePodsOn } from '../fleet/pods.js';
import { trialId } from '../fleet/proof.js';
import { isOnTrial } from '../fleet/roles.js';
import type { NodeClaimRequest, Step } from '../step.js';
import type { Fit, Launch, Removal, RemovalReason } from '../types.js';

/** Adds up the steps of a forecast. */
export class Tally {
  readonly removals: Removal[] = [];
  /** Every name that a node has had, so that no launch takes that of a node which an earlier wave removed. */
  readonly names: Set<string>;
  /** The nodes that have been given pending pods. */
  readonly newlyUsed = new Set<string>();
  /** By pool, the architectures on which it has launched a canary. */
  readonly trials = new Map<string, Set<string>>();
  /** What the launches add to the cost, less what the removals save. */
  costChange = 0;
  /** Of the machines that the steps so far leave. */
  readonly bill: Bill;
  readonly #requests: { request: NodeClaimRequest; wave: number }[] = [];
  /** Where each pod that was pending, or has moved, is now. */
  readonly #places = new Map<string, string>();
  #wave = 0;

  constructor(start: Fleet) {
    const { nodes, nodeClaims } = start.cluster;
    this.bill = start.prices.billOf(start.nodes);
    this.names = new Set([...nodes.keys(), ...nodeClaims.keys()]);
  }

  /** Call it before the step is applied. */
  add(step: Step, view: DisruptionView, going: ReadonlySet<string>): void {
    const { fleet, decisions } = view;
    const { pods } = fleet.cluster;
    const wave = step.launch.length + going.size > 0 ? ++this.#wave : this.#wave;
    for (const request of step.launch) {
      this.names.add(request.name);
      this.#requests.push({ request, wave });
      this.costChange += request.price;
      this.bill.add(fleet.prices.of(request.pool, request));
      const architecture = variantOf(request.labels);
      const pool = fleet.pools.get(request.pool)!;
      const isFirst = isOnTrial(fleet, pool) && request.revision === pool.target!.name;
      if (isFirst || decisions.canariesOf(trialId(pool, architecture)).length > 0)
        memo(this.trials, request.pool, () => new Set<string>()).add(architecture);
    }
    const started = new Map([...step.drain, ...step.replace].map((removal) => [removal.node, removal]));
    const turns = turnsOf(step, view);
    this.#wave += Math.max(0, ...turns.values());
    for (const name of going) {
      const managed = fleet.node(name)!;
      const reason = (managed.node?.draining?.reason ?? 'Deleted') as RemovalReason;
      if (managed.openedAt !== undefined)
        this.removals.push({
          ...(started.get(name) ?? removalOf(managed, reason, 'it is draining already')),
          wave: wave + (turns.get(name) ?? 0),
          pods: movablePodsOn(view, managed).map((pod) => pod.name),
        });
      this.costChange -= managed.offering.price;
      if (!managed.isForeign) this.bill.add(fleet.prices.of(managed.pool, managed.offering), -1);
      for (const pod of pods.on(name)) this.#places.delete(pod.name);
    }
    for (const { pod, node } of step.placements) {
      const from = pods.get(pod)!.node;
      if (from === undefined) this.newlyUsed.add(node);
      if (from === undefined || going.has(from)) this.#places.set(pod, node);
    }
  }

  /** Each pod stands once, at its final place. */
  outcome(): { launch: Launch[]; fits: Fit[] } {
    const podsOn = groupBy(this.#places, ([, node]) => node);
    const launch = this.#requests.map(({ request, wave }) => {
      const pods = (podsOn.get(request.name) ?? []).map(([pod]) => pod).sort();
      podsOn.delete(request.name);
      return {
        name: request.name,
        pool: request.pool,
        reason: request.reason,
        wave,
        replaces: request.replaces,
        instanceType: request.instanceType,
        zone: request.zone,
        capacityType: request.capacityType,
        price: request.price,
        labels: request.labels,
        taints: request.taints,
        allocatable: request.allocatable,
        pods,
      };
    });
    const fits = [...podsOn.values()].flat().map(([pod, node]) => ({ pod, node }));
    return { launch, fits: fits.sort((a, b) => compareText(a.pod, b.pod)) };
  }
}

/** A move to save money replaces a group of nodes as one, and drains them a budget at a time. By node, how many waves it waits. */
function turnsOf({ replace }: Step, { fleet, clock, candidates }: DisruptionView): Map<string, number> {
  const groups = groupBy(
    replace.filter(({ reason }) => reason === 'Underutilized'),
    ({ pool }) => fleet.pools.get(pool)!,
  );
  return new Map(
    [...groups].flatMap(([pool, removals]) => {
      const { eventualCap } = allowanceOf(
        pool.spec.disruption,
        'Underutilized',
        candidates.sizeOf(pool),
        clock.now,
      );
      return removals.map(({ node }, index) => [node, Math.floor(index / eventualCap)] as const);
    }),
  );
}
