// A deletion that is taken back loses no node, beyond the drains that had begun.
import { labels } from '../../../crds/index.js';
import { noteOn, poolOf } from '../objects.js';
import { declared } from '../repository.js';
import { isCurrent } from './convergence.js';
import { isDeletedByHand, isSound } from './soundness.js';

const promise = 'a deletion that is taken back loses no node';
/** A commit has reached the cluster by then, if Git and the API server are up. */
const deliveryMs = 180_000;

export class Deletions {
  /** By pool, until it is deleted again. */
  #takenBackAt = new Map();

  constructor(private simulation) {}

  changed({ type, before, object }) {
    const { store, scenario } = this.simulation;
    const { kind, metadata, status } = object;
    if (kind === 'NodePool' && metadata.deletionTimestamp && !before.metadata.deletionTimestamp)
      this.#takenBackAt.delete(metadata.name);
    const hasNodes = () => store.list('Node').some((node) => poolOf(node) === metadata.name);
    // It counts from the first sign: the old object is let go, a restore is recorded, or the commit is reported as applied.
    if (kind === 'NodePool' && type === 'DELETED' && hasNodes()) this.#takeBack(metadata.name);
    if (type === 'ADDED' && metadata.labels?.[labels.restore] === 'NodePool')
      this.#takeBack(object.data.object.metadata.name);
    const { head } = scenario.repository;
    if (kind === 'GitSource' && status.lastAppliedCommit === head.id)
      for (const { metadata } of store.list('NodePool'))
        if (metadata.deletionTimestamp && declared(head, 'NodePool', metadata.name))
          this.#takeBack(metadata.name);
  }

  #takeBack(pool) {
    if (this.#takenBackAt.has(pool)) return;
    this.simulation.count('deletions taken back');
    this.#takenBackAt.set(pool, this.simulation.timeline.now);
  }

  drainBegan(node, machine, reason) {
    if (!this.#isKept(machine)) return;
    const isLost = reason === 'PoolRemoved' || (reason === 'Drifted' && !this.#mayBeOutdated(node, machine));
    this.simulation.require(
      !isLost,
      promise,
      `${machine.node} drains as ${reason}, though ${machine.pool} is back`,
    );
  }

  terminating(machine) {
    const { simulation } = this;
    const isServing = !machine.drainedAt && noteOn(simulation.store.get('Node', machine.node), 'openedAt');
    simulation.require(
      !isServing || !this.#isKept(machine),
      promise,
      `${machine.node} is ended with no drain`,
    );
  }

  #isKept(machine) {
    const { simulation } = this;
    const isBack = this.#takenBackAt.get(machine.pool) < simulation.faults.horizon;
    return isBack && isSound(machine) && !isDeletedByHand(simulation, machine);
  }

  /** Whether a commit, a person or a verdict has given a reason of its own to replace it. */
  #mayBeOutdated(node, machine) {
    const { store, scenario } = this.simulation;
    const commits = scenario.repository.commitsSince(machine.launchedAt - deliveryMs);
    const isFailed = ({ object }) =>
      object.metadata.name === machine.revision && noteOn(object, 'verdict')?.includes('"Failed"');
    // Templates are applied before pools are pruned, so a commit can outdate the nodes of a pool that it lacks.
    const outdates = (commit) => {
      const { spec } =
        declared(commit, 'NodePool', machine.pool) ?? store.get('NodePool', machine.pool) ?? {};
      return (
        spec && declared(commit, 'NodeTemplate', spec.templateRef.name) && !isCurrent(machine, commit, spec)
      );
    };
    return (
      commits.some(outdates) ||
      noteOn(node, 'replace') ||
      noteOn(store.get('NodePool', machine.pool), 'replaceBefore') ||
      store.history.some(isFailed)
    );
  }
}
