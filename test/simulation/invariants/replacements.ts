// No drain starts before its replacement is open.
import { amountOf } from '../../../crds/index.js';
import { conditionOf, noteOn, poolOf, runsToCompletion, sum, workloadsOn } from '../objects.js';
import { isSound } from './soundness.js';

const promise = 'no drain starts before its replacement is open';
const millicores = ({ cpu }) => amountOf('cpu', cpu);
const requestsOf = (pods) => sum(pods.map(({ spec }) => millicores(spec.containers[0].resources.requests)));

export class Replacements {
  /** An eviction may have been on its way when its drain was called off. */
  #spared = new Set();

  constructor(private simulation) {}

  changed({ before, object }) {
    if (object.kind !== 'Node' || !noteOn(before, 'draining') || noteOn(object, 'draining')) return;
    const { name } = object.metadata;
    this.#spared.add(name);
    this.simulation.timeline.after(5000, () => this.#spared.delete(name));
  }

  evicted({ metadata, spec: { nodeName } }) {
    const { simulation } = this;
    const node = simulation.store.get('Node', nodeName);
    const isDraining = noteOn(node, 'draining') || this.#spared.has(nodeName);
    // A node that never opened is emptied of its tolerant pods even when its Node cannot be marked.
    simulation.require(
      isDraining || (poolOf(node) && !noteOn(node, 'openedAt')),
      promise,
      `${metadata.name} is evicted from ${nodeName}, which is in service`,
    );
  }

  drainBegan(node, machine, reason) {
    if (!isSound(machine)) return;
    const { simulation } = this;
    const { store, cloud } = simulation;
    const { name } = node.metadata;
    const booting = store.list('NodeClaim').find(({ metadata, spec, status }) => {
      if (!spec.replaces?.includes(name) || metadata.deletionTimestamp || status.failure) return false;
      const machine = cloud.machines.find(({ claim }) => claim === metadata.name);
      return spec.reason === reason && !noteOn(store.get('Node', machine?.node), 'openedAt');
    });
    // A replacement that a commit or a scale-down has made needless is not waited for.
    const detail = `${name} drains while ${booting?.metadata.name} boots`;
    simulation.require(!booting || this.#hasRoomBeside(name), promise, detail);
  }

  /** Whether the other nodes in service have the CPU for the pods that the operator knows it will lose. */
  #hasRoomBeside(name) {
    const { store, faults } = this.simulation;
    const free = store
      .list('Node')
      .filter(({ spec }) => !spec.taints.some(({ effect }) => effect === 'NoSchedule'))
      .map(
        ({ metadata, status }) =>
          millicores(status.allocatable) - requestsOf(workloadsOn(store, metadata.name)),
      );
    const isKnown = (pod) => Date.parse(conditionOf(pod, 'PodScheduled').lastTransitionTime) < faults.horizon;
    const moved = workloadsOn(store, name).filter((pod) => isKnown(pod) && !runsToCompletion(pod));
    return requestsOf(moved) <= sum(free);
  }
}
