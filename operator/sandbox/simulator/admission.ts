// Which pods a kubelet refuses, and which it spares under pressure. Pure.
import { amountOf } from '../../../crds/index.js';
import type { DeepReadonly, Pod } from '../../sdk/index.js';
import { isMirror } from './mirror-pods.js';
import { hasFinished, type Machine } from './world.js';

type CachedPod = DeepReadonly<Pod>;

export interface Refusal {
  readonly reason: string;
  readonly message: string;
}

/** That of the class system-cluster-critical. */
const criticalPriority = 2_000_000_000;

export const isCritical = (pod: CachedPod): boolean =>
  isMirror(pod) || (pod.spec?.priority ?? 0) >= criticalPriority;

/** `neighbours` are the pods that are bound to the same node. */
export function refusalOf(
  pod: CachedPod,
  machine: Machine,
  neighbours: readonly CachedPod[],
  hasDiskPressure: boolean,
): Refusal | undefined {
  if (isCritical(pod)) return undefined;
  if (hasDiskPressure)
    return { reason: 'Evicted', message: 'Pod was rejected: The node had condition: [DiskPressure]. ' };

  // The static pod takes its room from the start, even if the scheduler has not yet seen its mirror.
  const admitted = neighbours.filter((it) => it.status?.startTime && !hasFinished(it) && !isMirror(it));
  for (const resource of ['cpu', 'memory']) {
    const requested = requestOf(pod, resource);
    if (requested === 0) continue;
    const capacity = machine.spec.allocatable[resource] ?? 0;
    const used = admitted.reduce(
      (sum, it) => sum + requestOf(it, resource),
      machine.spec.staticPod?.[resource] ?? 0,
    );
    if (used + requested <= capacity) continue;
    const figures = `requested: ${requested}, used: ${used}, capacity: ${capacity}`;
    const message = `Pod was rejected: Node didn't have enough resource: ${resource}, ${figures}`;
    return { reason: `OutOf${resource}`, message };
  }
  return undefined;
}

/** Init containers and overhead are left out, so no pod is refused that a real kubelet would admit. */
function requestOf({ spec }: CachedPod, resource: string): number {
  return (spec?.containers ?? []).reduce(
    (sum, { resources }) => sum + amountOf(resource, resources?.requests?.[resource] ?? 0),
    0,
  );
}
