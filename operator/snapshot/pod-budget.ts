import type { DeepReadonly, PodDisruptionBudget } from '../../crds/kubernetes.js';
import { groupBy, memo } from './collections.js';
import { byName, namespacedName, namespaceOf } from './metadata.js';
import { labelOf, matches, readSelector, type Labels, type Requirement, type Selector } from './selectors.js';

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

/** Finds the budgets that cover a pod, without trying each one of its namespace. */
export class PodBudgetIndex {
  /** By namespace, label and value. A budget stands under the one of its labels that the fewest others ask for. */
  readonly #byLabel = new Map<string, Map<string, Map<string, PodBudgetRecord[]>>>();
  /** By namespace, those that ask for no particular value. */
  readonly #others = new Map<string, PodBudgetRecord[]>();

  constructor(budgets: Iterable<PodBudgetRecord>) {
    const all = [...budgets];
    const idOf = ({ key, values }: Requirement): string => `${key}=${values.join()}`;
    const uses = groupBy(
      all.flatMap(({ selector }) => selector),
      idOf,
    );
    const usesOf = (requirement: Requirement): number => uses.get(idOf(requirement))?.length ?? 0;
    for (const budget of all) {
      const { namespace, selector } = budget;
      const [rarest] = selector
        .filter(({ operator }) => operator === 'In')
        .sort((a, b) => usesOf(a) - usesOf(b));
      if (!rarest) {
        memo(this.#others, namespace, () => []).push(budget);
        continue;
      }
      const byKey = memo(this.#byLabel, namespace, () => new Map<string, Map<string, PodBudgetRecord[]>>());
      const byValue = memo(byKey, rarest.key, () => new Map<string, PodBudgetRecord[]>());
      for (const value of new Set(rarest.values)) memo(byValue, value, () => []).push(budget);
    }
  }

  /** In order of name. */
  over({ namespace, labels }: { readonly namespace: string; readonly labels: Labels }): PodBudgetRecord[] {
    const found = [...(this.#others.get(namespace) ?? [])];
    for (const [key, byValue] of this.#byLabel.get(namespace) ?? []) {
      const alike = byValue.get(labelOf(labels, key) ?? '');
      if (alike) found.push(...alike);
    }
    return found.length === 0
      ? found
      : found.filter(({ selector }) => matches(selector, labels)).sort(byName);
  }
}
