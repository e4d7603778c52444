import { apiVersion, type NodePool } from '../../crds/index.js';
import type { Cluster, Snapshot } from '../snapshot/cluster.js';
import { managedNodesOf, type Proposal, roundCost, type Plan } from '../planner/index.js';
import { sum } from '../snapshot/collections.js';

export interface OtherPools {
  /** A copy of the cluster in which the nodes of unknown or invalid pools are foreign, so that nothing disrupts them. */
  hide(cluster: Cluster): Cluster;
  /** Adds the remaining pools to a proposal, as they are. */
  keep(proposal: Proposal): Proposal;
  /** Adds the price of the hidden nodes to a plan again. */
  restoreCost(plan: Plan): Plan;
}

/**
 * A forecast deletes every pool that its proposal lacks. A pool that is not among `names` is defined somewhere else,
 * though, and must come out of the forecast unchanged.
 */
export function leaveOthersAlone(snapshot: Snapshot, names: ReadonlySet<string>): OtherPools {
  const { pools } = snapshot.cluster;
  const isHidden = (name: string): boolean =>
    !names.has(name) && (!pools.has(name) || pools.get(name)!.invalid !== undefined);
  const hiddenNodes = managedNodesOf(snapshot).filter(({ pool }) => isHidden(pool));
  const others = [...pools.values()]
    .filter(({ name, deleting }) => !names.has(name) && !deleting && !isHidden(name))
    .map(({ name, spec }): NodePool => ({ apiVersion, kind: 'NodePool', metadata: { name }, spec }));
  const price = sum(hiddenNodes, ({ offering }) => offering.price);
  const restored = ({ before, after }: Plan['cost']): Plan['cost'] => ({
    before: roundCost(before + price),
    after: roundCost(after + price),
  });
  return {
    hide(cluster) {
      const copy = cluster.clone();
      for (const { node, nodeClaim } of hiddenNodes) {
        if (node) copy.nodes.set(node.name, { ...node, pool: undefined });
        if (nodeClaim) copy.nodeClaims.delete(nodeClaim.name);
      }
      for (const name of [...pools.keys()].filter(isHidden)) copy.pools.delete(name);
      return copy;
    },
    keep: (proposal) => ({ ...proposal, pools: [...proposal.pools, ...others] }),
    restoreCost: (plan) => ({ ...plan, cost: restored(plan.cost), bill: plan.bill && restored(plan.bill) }),
  };
}
