import type { DeepReadonly, PodDisruptionBudget } from '../../crds/kubernetes.js';
import { namespacedName, namespaceOf } from './metadata.js';
import { readSelector, type Selector } from './selectors.js';

export interface PodBudgetRecord {
  /** As namespace/name. */
  readonly name: string;
  readonly namespace: string;
  readonly selector: Selector;
  readonly allowed: number;
  readonly healthy: number;
  readonly desired: number;
  readonly expected: number;
  readonly alwaysEvictsUnready: boolean;
  /** It wants every pod available, however many there are. */
  readonly forbidsAll: boolean;
}

/** Nothing, for a budget without a selector, which covers no pod. */
export function readPodBudget({
  metadata,
  spec,
  status,
}: DeepReadonly<PodDisruptionBudget>): PodBudgetRecord | undefined {
  if (!spec?.selector) return undefined;
  return {
    name: namespacedName(metadata),
    namespace: namespaceOf(metadata),
    selector: readSelector(spec.selector),
    allowed: status?.disruptionsAllowed ?? 0,
    healthy: status?.currentHealthy ?? 0,
    desired: status?.desiredHealthy ?? 0,
    expected: status?.expectedPods ?? 0,
    alwaysEvictsUnready: spec.unhealthyPodEvictionPolicy === 'AlwaysAllow',
    forbidsAll: spec.maxUnavailable === 0 || spec.maxUnavailable === '0%' || spec.minAvailable === '100%',
  };
}
