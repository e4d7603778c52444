import type { Taint } from '../../../crds/index.js';
import { memo } from '../../snapshot/collections.js';
import type { Constraints } from '../../snapshot/constraints.js';
import { barringTaint, labelOf, meets } from '../../snapshot/selectors.js';
import type { LaunchOption, PoolRevision } from '../scheduling/launch-option.js';

/** The options of one revision. A pod that is meant for another pool is turned away without a look at each. */
export class RevisionOptions {
  readonly #taints: readonly (readonly Taint[])[];
  readonly #values = new Map<string, readonly (string | undefined)[]>();

  constructor(
    readonly revision: PoolRevision,
    readonly options: readonly LaunchOption[],
  ) {
    this.#taints = [...new Set(options.map(({ taints }) => taints))];
  }

  /** False only if none of them would admit such a pod. */
  mayAdmit({ tolerations, nodeTerms }: Constraints): boolean {
    return (
      this.#taints.some((taints) => !barringTaint(taints, tolerations)) &&
      nodeTerms.some((term) => term.every((it) => this.#valuesOf(it.key).some((value) => meets(it, value))))
    );
  }

  #valuesOf(key: string): readonly (string | undefined)[] {
    return memo(this.#values, key, () => [
      ...new Set(this.options.map(({ labels }) => labelOf(labels, key))),
    ]);
  }
}
