import { isExposed } from '../../planner/index.js';
import { memo } from '../../snapshot/collections.js';
import type { NodeRecord } from '../../snapshot/node.js';

/** Which workloads are exposed, kept up to date as their replicas come and go. */
export class Exposure {
  /** By workload and then by pod, the node of each replica. */
  readonly #homes = new Map<string, Map<string, NodeRecord>>();
  readonly #changed = new Set<string>();
  readonly #replicated = new Set<string>();
  readonly #exposed = new Set<string>();

  /** Without a node, the pod has left. */
  set(workload: string, pod: string, node: NodeRecord | undefined): void {
    const homes = memo(this.#homes, workload, () => new Map<string, NodeRecord>());
    if (node) homes.set(pod, node);
    else homes.delete(pod);
    this.#changed.add(workload);
  }

  /** Of the workloads with two or more replicas on nodes. Nothing, if there is none. */
  share(zonesOf: (pool: string) => readonly string[]): number | undefined {
    for (const workload of this.#changed) {
      const homes = [...this.#homes.get(workload)!.values()];
      if (homes.length === 0) this.#homes.delete(workload);
      this.#replicated[homes.length > 1 ? 'add' : 'delete'](workload);
      this.#exposed[homes.length > 1 && isExposed(homes, zonesOf) ? 'add' : 'delete'](workload);
    }
    this.#changed.clear();
    return this.#replicated.size > 0 ? this.#exposed.size / this.#replicated.size : undefined;
  }
}
