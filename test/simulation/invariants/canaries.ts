// However a bad template arrives, running pods are moved onto it only from as many nodes as its canary takes.
import { archOf } from '../catalog.js';
import { conditionOf, hasBug, holds, noteOn, workloadsOn } from '../objects.js';
import { isSound } from './soundness.js';

export class Canaries {
  /** The nodes whose drain took a pod that the operator knew to be running properly. */
  #serving = new Set();
  /** By replica: the node that it was moved off, until its successor has one. */
  #moving = new Map();
  /** By pool, revision and architecture: `{ pool, machines, retries, sources, isMasked }`. */
  #trials = new Map();

  constructor(private simulation) {}

  drainBegan(node, machine) {
    const { store, faults } = this.simulation;
    const runsProperly = (pod) =>
      holds(pod, 'Ready') &&
      Date.parse(conditionOf(pod, 'Ready').lastTransitionTime) < faults.horizon &&
      !hasBug(pod);
    const isServing =
      isSound(machine) && !machine.fault && workloadsOn(store, machine.node).some(runsProperly);
    this.#serving[isServing ? 'add' : 'delete'](machine.node);
  }

  evicted(pod) {
    const { nodeName } = pod.spec;
    if (this.#serving.has(nodeName) && holds(pod, 'Ready')) this.#moving.set(pod.replica, nodeName);
  }

  changed({ before, object }) {
    const { kind, metadata, spec, replica } = object;
    if (kind === 'NodePool' && before && noteOn(before, 'retryAt') !== noteOn(object, 'retryAt'))
      for (const trial of this.#trials.values()) if (trial.pool === metadata.name) trial.retries++;
    // A replica that is scaled away and comes back is a new pod.
    if (kind === 'ReplicaSet' || kind === 'StatefulSet')
      for (let index = spec.replicas; index < before?.spec.replicas; index++)
        this.#moving.delete(`${metadata.name}-${index}`);
    if (kind === 'Pod' && hasBug(object)) this.#mask(this.simulation.cloud.machineOf(spec.nodeName));
    if (kind !== 'Pod' || before?.spec.nodeName || !spec.nodeName || !this.#moving.has(replica)) return;
    const source = this.#moving.get(replica);
    this.#moving.delete(replica);
    const machine = this.simulation.cloud.machineOf(spec.nodeName);
    if (machine?.harmsPods) this.#charge(source, machine, metadata.name);
  }

  launched(machine) {
    if (machine.harmsPods) this.#trialOf(machine);
  }

  /** Crashes that end by themselves cannot be told from those of an app that has a bug at the time. */
  #mask(machine) {
    if (machine?.fault === 'CrashesThrice') this.#trialOf(machine).isMasked = true;
  }

  /** A revision that a commit brings back has a new number, and a new trial. */
  #trialOf(machine) {
    const { pool, revision, offering } = machine;
    const record = this.simulation.store.get('ControllerRevision', revision);
    const key = [revision, record?.metadata.uid, record?.revision, archOf(offering)].join();
    if (!this.#trials.has(key)) this.#trials.set(key, { pool, machines: new Set(), retries: 0, sources: [] });
    const trial = this.#trials.get(key);
    trial.machines.add(machine);
    return trial;
  }

  #charge(source, machine, pod) {
    const { simulation } = this;
    const { canary } = simulation.scenario.terms;
    const own = this.#trialOf(machine);
    const all = [...this.#trials.values()];
    if (canary === 0 || own.isMasked || all.some(({ sources }) => sources.includes(source))) return;
    simulation.count('nodes moved onto a bad template');
    const hasRoom = ({ machines, retries, sources }) =>
      sources.length < canary * (1 + retries) + [...machines].filter((it) => !isSound(it)).length;
    // The scheduler may swap the pods of two canaries that run at once.
    const runs = ({ machines }) =>
      [...machines].some(({ node }) => noteOn(simulation.store.get('Node', node), 'openedAt'));
    const trial = [own, ...all.filter(runs)].find(hasRoom);
    if (trial) return void trial.sources.push(source);
    simulation.fail(
      'a bad template costs only its canary',
      `${pod} is moved from ${source} to ${machine.node} (${machine.revision}, ${machine.fault}), after the pods of ${own.sources.join(', ')}`,
    );
  }
}
