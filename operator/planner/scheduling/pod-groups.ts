// What a pod's group asks of each of its pods. `provisioning/gangs.ts` has what it asks of them together.
import { PodGroup } from '../../../crds/kubernetes.js';
import type { Cluster } from '../../snapshot/cluster.js';
import { memo } from '../../snapshot/collections.js';
import type { Constraints } from '../../snapshot/constraints.js';
import { apiGroupOf } from '../../snapshot/pod-groups.js';
import type { PodRecord } from '../../snapshot/pod.js';
import { labelOf, type Selector } from '../../snapshot/selectors.js';
import { unmodelled, type Problem } from './problem.js';

/** For one pass. */
export class PodGroupNeeds {
  readonly #cluster: Cluster;
  readonly #domains = new Map<string, Selector>();
  #seenApiGroups: Set<string> | undefined;

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  /**
   * Each scheduler holds a pod back until its group exists. Where none of Volcano's or coscheduling's groups can be seen,
   * that kind may be unreadable or not installed, and the pod counts alone.
   */
  problemOf({ group }: PodRecord): Problem | undefined {
    if (!group) return undefined;
    const { podGroups } = this.#cluster;
    const record = podGroups.get(group.key);
    if (record) return record.unmodelled === undefined ? undefined : unmodelled(record.unmodelled);
    this.#seenApiGroups ??= new Set([...podGroups.keys()].map(apiGroupOf));
    if (this.#seenApiGroups.has(apiGroupOf(group.key)))
      return { reason: 'GangIncomplete', message: `the pod group ${group.key} does not exist; create it` };
    if (apiGroupOf(group.key) !== PodGroup.group) return undefined;
    return unmodelled(`the pod group ${group.key} (gang scheduling), whose object cannot be seen`);
  }

  /** The pod's own, and that it stay in the topology domain in which its group runs. */
  constraintsOf({ group, constraints }: PodRecord): Constraints {
    const domain = group ? memo(this.#domains, group.key, () => this.#domainOf(group.key)) : [];
    if (domain.length === 0) return constraints;
    const nodeTerms = constraints.nodeTerms.map((term) => [...term, ...domain]);
    return { ...constraints, id: constraints.id + JSON.stringify(domain), nodeTerms };
  }

  #domainOf(group: string): Selector {
    const { podGroups, pods, nodes } = this.#cluster;
    const members = [...pods.inGroup(group)].filter(({ terminating }) => !terminating);
    if (members.length < 2) return [];
    return (podGroups.get(group)?.topologyKeys ?? []).flatMap((key) => {
      const found = members.flatMap(({ node = '' }) => labelOf(nodes.get(node)?.labels ?? {}, key) ?? []);
      return found.length > 0 ? { key, operator: 'In', values: [...new Set(found)].sort() } : [];
    });
  }
}
