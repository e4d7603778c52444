// The conditions that a kubelet keeps on its Node. Pure.
import type { DeepReadonly, Node } from '../../sdk/index.js';
import { isReachable, type Machine } from './world.js';

type NodeCondition = NonNullable<NonNullable<Node['status']>['conditions']>[number];

/** A kubelet first measures its disk this long after it starts, so even a full one takes pods until then. */
const firstMeasureMs = 10_000;

/** When the machine's kubelet reports disk pressure, or Infinity. */
export function pressureAt(machine: Machine | undefined): number {
  const registeredAt = machine?.status?.registeredAt;
  return registeredAt && machine.spec.fault === 'DiskFull'
    ? Date.parse(registeredAt) + firstMeasureMs
    : Infinity;
}

export const hasDiskPressure = (node: DeepReadonly<Node> | undefined): boolean =>
  node?.status?.conditions?.some(({ type, status }) => type === 'DiskPressure' && status === 'True') ?? false;

/** For a silent machine, they are what the node controller would write after its grace period. */
export function conditionsOf(machine: Machine | undefined, now: string): NodeCondition[] {
  const condition = (type: string, status: string, reason: string, message: string): NodeCondition => ({
    type,
    ...(isReachable(machine)
      ? { status, reason, message }
      : { status: 'Unknown', reason: 'NodeStatusUnknown', message: 'Kubelet stopped posting node status.' }),
    lastHeartbeatTime: now,
    lastTransitionTime: now,
  });
  return [
    condition(
      'MemoryPressure',
      'False',
      'KubeletHasSufficientMemory',
      'kubelet has sufficient memory available',
    ),
    Date.parse(now) >= pressureAt(machine)
      ? condition('DiskPressure', 'True', 'KubeletHasDiskPressure', 'kubelet has disk pressure')
      : condition('DiskPressure', 'False', 'KubeletHasNoDiskPressure', 'kubelet has no disk pressure'),
    condition('PIDPressure', 'False', 'KubeletHasSufficientPID', 'kubelet has sufficient PID available'),
    machine?.spec.fault === 'NotReady'
      ? condition(
          'Ready',
          'False',
          'KubeletNotReady',
          'container runtime network not ready: the fault NotReady',
        )
      : condition('Ready', 'True', 'KubeletReady', 'kubelet is posting ready status'),
  ];
}
