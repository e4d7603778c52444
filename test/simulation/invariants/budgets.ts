// No more sound nodes drain at once than the budget allows.
import { holds, isNews, noteOn, poolOf, runsToCompletion, workloadsOn } from '../objects.js';
import { isDeletedByHand, isSound } from './soundness.js';

const promise = 'no budget is broken';
const voluntary = ['Drifted', 'Expired', 'Empty', 'Underutilized', 'Unbalanced', 'PoolRemoved'];

export class Budgets {
  /** The most opened nodes that each pool has had, which bounds what a percentage was taken of. */
  #mostOpened = {};
  /** The nodes that have drained with a Job's pod on them. */
  #heldJobs = new Set();

  constructor(
    private simulation,
    private specs,
  ) {}

  changed({ before, object }) {
    const { store } = this.simulation;
    if (object.kind === 'Node') {
      const pool = poolOf(object);
      this.#mostOpened[pool] = Math.max(this.#mostOpened[pool] ?? 0, this.#opened(pool).length);
    }
    const { nodeName } = object.kind === 'Pod' && before && runsToCompletion(object) ? object.spec : {};
    if (noteOn(store.get('Node', nodeName), 'draining')) this.#heldJobs.add(nodeName);
  }

  drainBegan(node, machine, reason) {
    const { simulation } = this;
    const { pool, node: name } = machine;
    if (workloadsOn(simulation.store, name).some(runsToCompletion)) this.#heldJobs.add(name);
    if (!isSound(machine)) return;
    const isDeleted = reason === 'Deleted' && isDeletedByHand(simulation, machine);
    simulation.require(
      isDeleted || voluntary.includes(reason),
      promise,
      `${name} is sound, and drains as ${reason}`,
    );

    const caps = this.specs.since(simulation.faults.horizon, pool).map(({ disruption }) => {
      const [{ nodes }] = disruption.budgets;
      return typeof nodes === 'number' ? nodes : Math.ceil((parseInt(nodes) * this.#mostOpened[pool]) / 100);
    });
    const cap = Math.max(...caps);
    // A node that serves no pod need not wait for one that was deleted, whose drain cannot be called off and may be
    // waiting for it. We delete a claim ourselves once its node is empty, and a tolerant pod can come back after that.
    const isIdle = workloadsOn(simulation.store, name).every((pod) => !holds(pod, 'Ready'));
    const isFinal = (it) =>
      isDeletedByHand(simulation, it) ||
      simulation.store.get('NodeClaim', it.claim)?.metadata.deletionTimestamp;
    const isPassed = (it) => isIdle && isFinal(simulation.cloud.machineOf(it.metadata.name));
    const draining = this.#opened(pool).filter((it) => it.metadata.name !== name && this.#usesBudget(it));
    const others = draining.filter((it) => !isPassed(it));
    // One node that was deleted by hand may go whatever the budget.
    const isFirstDeleted = isDeleted && !draining.some((it) => noteOn(it, 'draining') === 'Deleted');
    simulation.require(
      isFirstDeleted || others.length < cap,
      promise,
      `${others.length + 1} nodes of ${pool} drain, and ${cap} may`,
    );
  }

  /** A node that only waits for Jobs, or has waited for them, uses none. */
  #usesBudget(node) {
    const { store, cloud } = this.simulation;
    const { name } = node.metadata;
    if (!noteOn(node, 'draining') || !isSound(cloud.machineOf(name))) return false;
    const isWaitedFor = (pod) => runsToCompletion(pod) || isNews(this.simulation, pod, 'PodScheduled');
    return !this.#heldJobs.has(name) || !workloadsOn(store, name).every(isWaitedFor);
  }

  #opened(pool) {
    return this.simulation.store.list('Node').filter((it) => poolOf(it) === pool && noteOn(it, 'openedAt'));
  }
}
