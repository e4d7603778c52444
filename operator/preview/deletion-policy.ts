// Which deletionPolicy decides the fate of a removed pool's machines.
import type { PoolSpec } from '../../crds/index.js';
import type { Cluster } from '../snapshot/cluster.js';
import { readPool } from '../snapshot/pool.js';
import type { Proposal, PlanWarning } from '../planner/index.js';

type Policy = PoolSpec['deletionPolicy'];

export interface RemovalPolicies {
  /** The live policy of each removed pool whose base has the other one. */
  readonly live: ReadonlyMap<string, Policy>;
  readonly warnings: readonly PlanWarning[];
}

const fates: Record<Policy, string> = {
  Drain:
    'its nodes are drained and their machines end. To keep them, wait until the cluster has Orphan, and plan again before you merge.',
  Orphan:
    'its machines run on, unmanaged. To end them, wait until the cluster has Drain, and plan again before you merge.',
};

const unconfirmed =
  'Its deletionPolicy is Orphan in the base, and no live pool was found to confirm that. Its machines end unless the cluster has Orphan too, so check before you merge.';

/**
 * A sync applies only the newest commit, so the cluster may never see the base. A pool is then deleted with
 * the policy that it has now. `pools` must be the live ones, from before the base is laid over them.
 */
export function removalPolicies(
  pools: Cluster['pools'],
  proposal: Proposal,
  base: Proposal,
): RemovalPolicies {
  const kept = new Set(proposal.pools.map(({ metadata }) => metadata.name));
  const live = new Map<string, Policy>();
  const warnings: PlanWarning[] = [];
  for (const { name, spec } of base.pools.filter(({ metadata }) => !kept.has(metadata.name)).map(readPool)) {
    const object = `NodePool ${name}`;
    const policy = pools.get(name)?.spec.deletionPolicy;
    if (policy === undefined) {
      if (spec.deletionPolicy === 'Orphan')
        warnings.push({ object, reason: 'DeletionPolicyUnconfirmed', message: unconfirmed });
    } else if (policy !== spec.deletionPolicy) {
      live.set(name, policy);
      const message = `Its deletionPolicy is ${spec.deletionPolicy} in the base, but ${policy} in the cluster, so ${fates[policy]}`;
      warnings.push({ object, reason: 'DeletionPolicyDiffers', message });
    }
  }
  return { live, warnings };
}
