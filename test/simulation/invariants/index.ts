// The promises of docs/reliability.md, judged from the objects and machines themselves, with none of the planner's code.
import { noteOn } from '../objects.js';
import { Budgets } from './budgets.js';
import { Canaries } from './canaries.js';
import { Claims } from './claims.js';
import { Deletions } from './deletions.js';
import { Evictions } from './evictions.js';
import { Limits } from './limits.js';
import { Replacements } from './replacements.js';
import { Specs } from './specs.js';
import { Verdicts } from './verdicts.js';

/**
 * Tells each check of what it has a method for:
 *
 *     changed({ type, before, object })   any change to an object, whoever made it
 *     writing(request, object)            the operator is about to write
 *     evicted(pod)                        with the pod as it was before
 *     drainBegan(node, machine, reason)   of a node that had opened
 *     launched(machine)
 *     terminating(machine)
 */
export class Invariants {
  #checks;

  constructor(
    private simulation,
    checks = [Claims, Limits, Budgets, Replacements, Evictions, Canaries, Verdicts, Deletions],
  ) {
    const specs = new Specs(simulation);
    this.#checks = [specs, ...checks.map((Check) => new Check(simulation, specs))];
    simulation.store.listeners.add((change) => this.#changed(change));
  }

  /** Judges one write of the operator's. */
  around(request, write) {
    const before = request.name && this.simulation.store.get(request.kind, request.name);
    this.#tell('writing', request, before);
    const answer = write();
    const isEvicted = request.subresource === 'eviction' && !answer.code && before.spec.nodeName;
    if (isEvicted) this.#tell('evicted', before);
    return answer;
  }

  afterLaunch(machine) {
    this.simulation.count('launches');
    this.#tell('launched', machine);
  }

  beforeTermination(machine) {
    this.#tell('terminating', machine);
  }

  #changed(change) {
    const { before, object } = change;
    this.#tell('changed', change);
    const reason = object.kind === 'Node' && !noteOn(before, 'draining') && noteOn(object, 'draining');
    const machine =
      reason && noteOn(object, 'openedAt') && this.simulation.cloud.machineOf(object.metadata.name);
    if (!machine) return;
    this.simulation.count(`drains as ${reason}`);
    machine.drainedAt = this.simulation.timeline.now;
    this.#tell('drainBegan', object, machine, reason);
  }

  #tell(what, ...args) {
    for (const check of this.#checks) check[what]?.(...args);
  }
}
