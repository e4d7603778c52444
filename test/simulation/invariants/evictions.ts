// Which pods may be made to leave, and how.
import {
  foreignNode,
  hasFinished,
  holds,
  isNews,
  noteOn,
  ownerOf,
  runsToCompletion,
  workloadsOn,
} from '../objects.js';
import { isSound } from './soundness.js';

const budgets = 'no PodDisruptionBudget is broken';
const irreplaceable = 'no pod that cannot come back is evicted';

const cannotComeBack = (pod) => !hasFinished(pod) && (runsToCompletion(pod) || !ownerOf(pod));

export class Evictions {
  constructor(private simulation) {}

  writing({ method, kind, name, subresource, body }, object) {
    const { simulation } = this;
    const node = kind === 'Node' ? name : kind === 'Pod' && subresource !== 'status' && object?.spec.nodeName;
    simulation.require(node !== foreignNode, 'no foreign node is touched', `${method} of ${kind} ${name}`);
    if (kind !== 'Pod' || method !== 'DELETE' || !object) return;
    // A StatefulSet's successor has the same name, and a precondition spares it.
    const { uid = object.metadata.uid } = body.preconditions ?? {};
    if (uid === object.metadata.uid && simulation.cloud.machineOf(node)?.state !== 'ended')
      simulation.fail(budgets, `${name} is deleted, not evicted, while its machine runs`);
  }

  evicted(pod) {
    const { simulation } = this;
    const { metadata, spec } = pod;
    const machine = simulation.cloud.machineOf(spec.nodeName);
    const isLost = machine && isSound(machine) && cannotComeBack(pod) && !metadata.deletionTimestamp;
    simulation.require(!isLost, irreplaceable, `${metadata.name} is evicted from ${spec.nodeName}`);
  }

  terminating(machine) {
    if (!isSound(machine)) return;
    const { simulation } = this;
    for (const pod of workloadsOn(simulation.store, machine.node)) {
      const detail = `${machine.node} is ended under ${pod.metadata.name}`;
      simulation.require(!cannotComeBack(pod), irreplaceable, detail);
      const hasOpened = noteOn(simulation.store.get('Node', machine.node), 'openedAt');
      const hasJustStarted = !hasOpened && isNews(simulation, pod, 'Ready');
      simulation.require(!holds(pod, 'Ready') || hasJustStarted, budgets, detail);
    }
  }
}
