import { apiVersion, type NodePool } from '../../crds/index.js';
import type { Snapshot } from '../snapshot/cluster.js';
import { managedNodesOf, type Proposal, roundCost, type Plan } from '../planner/index.js';
import { sum } from '../snapshot/collections.js';

/**
 * A forecast deletes every pool that its proposal lacks, yet one that is not among `names` is someone else's.
 * `keep` adds those to a proposal as they are. Where only a pool's nodes are known, they are turned into
 * foreign ones in `snapshot`, which nothing disrupts, and `restoreCost` adds their price to a plan again.
 */
export function leaveOthersAlone(
  snapshot: Snapshot,
  names: ReadonlySet<string>,
): { keep(proposal: Proposal): Proposal; restoreCost(plan: Plan): Plan } {
  const { pools, nodes, claims } = snapshot.cluster;
  const isOpaque = (name: string): boolean =>
    !names.has(name) && (!pools.has(name) || pools.get(name)!.invalid !== undefined);
  const strangers = managedNodesOf(snapshot).filter(({ pool }) => isOpaque(pool));
  for (const { node, claim } of strangers) {
    if (node) nodes.set(node.name, { ...node, pool: undefined });
    if (claim) claims.delete(claim.name);
  }
  for (const name of [...pools.keys()].filter(isOpaque)) pools.delete(name);

  const others = [...pools.values()]
    .filter(({ name, deleting }) => !names.has(name) && !deleting)
    .map(({ name, spec }): NodePool => ({ apiVersion, kind: 'NodePool', metadata: { name }, spec }));
  const price = sum(strangers, ({ offering }) => offering.price);
  return {
    keep: (proposal) => ({ ...proposal, pools: [...proposal.pools, ...others] }),
    restoreCost: (plan) => ({
      ...plan,
      cost: { before: roundCost(plan.cost.before + price), after: roundCost(plan.cost.after + price) },
    }),
  };
}
