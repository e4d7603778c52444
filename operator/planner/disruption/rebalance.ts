// Brings a pool back to its `capacity`, after a stockout, an interruption or a change of the spec. It moves the pods of
// one spot node at a time, and only where that leaves the pool closer to it.
import { offeringKey } from '../../../crds/index.js';
import { groupBy } from '../../snapshot/collections.js';
import type { ManagedNode } from '../fleet/nodes.js';
import type { Pool } from '../fleet/pools.js';
import type { Deciding } from '../pass/index.js';
import { mixOf } from '../provisioning/staying.js';
import { tiersOf } from '../provisioning/tiers.js';
import { awaitedPod } from '../rollout/moved-pods.js';
import { reviewBlockers } from './blockers.js';
import type { Candidate } from './causes.js';
import { isBusyReplacing, outOfServiceBecause, waitOf } from './consolidate.js';
import type { DisruptionView } from './index.js';
import { destinations, removalOf, startMove, tryMove, type MoveOptions } from './move.js';
import { policies } from './policy.js';

export const unbalanced: Candidate = {
  policy: policies.Unbalanced,
  message: 'its pool has more spot, or more of its offering, than its capacity allows',
};

/** How many nodes of each offering a pass tries. */
const mostTried = 8;

export function rebalance(pass: Deciding<DisruptionView>, pool: Pool): void {
  const { fleet, candidates, budgets, launchOptions, decisions } = pass;
  const { policy, message } = unbalanced;
  const mix = mixOf(pass, pool);
  const excess = mix?.excess ?? 0;
  if (!mix || excess === 0 || pool.problem || pool.deleting || pool.sleep) return;
  const nodes = fleet.nodesOf(pool);
  if (isBusyReplacing(pass, pool) || nodes.some((it) => candidates.isMoving(it))) return;

  const mayMove =
    !budgets.suspension(pool, policy) &&
    !awaitedPod(pass, pool, policy.reason) &&
    budgets.allowed(pool, policy, candidates) > 0;
  const mayGo = (managed: ManagedNode): boolean =>
    mix.isInExcess(managed.offering) &&
    outOfServiceBecause(pass, pool, managed) === undefined &&
    (fleet.mode === 'forecast' || waitOf(pass, pool, managed) === undefined) &&
    reviewBlockers(pass, managed, pool, policy).length === 0;
  const podsOn = ({ name }: ManagedNode): number => fleet.cluster.pods.load(name).workloads;
  const ranked = (mayMove ? nodes.filter(mayGo) : []).sort(
    (a, b) => mix.excessOn(b.offering) - mix.excessOn(a.offering) || podsOn(a) - podsOn(b),
  );
  const tiers = tiersOf(pass, (each) => (each === pool ? [pool.serving] : []));
  const onDemand = launchOptions.where('not spot', ({ offering }) => offering.capacityType !== 'spot');
  const usual = { pool, policy, nodeInfos: destinations(pass), tiers };
  // Fewer nodes can leave as much in excess, so the last way is a node for a node.
  const ways: MoveOptions[] = [
    usual,
    { ...usual, newNodesOnly: true, needsNode: true, goal: 'fewest' },
    {
      ...usual,
      newNodesOnly: true,
      goal: 'fewest',
      tiers: tiers.map((it) => launchOptions.both(it, onDemand)),
    },
  ];
  for (const alike of groupBy(ranked, ({ offering }) => offeringKey(offering)).values())
    for (const managed of alike.slice(0, mostTried))
      for (const way of ways) {
        const move = tryMove(pass, [managed], way);
        if (move.isPossible && mixOf(pass, pool, [managed])!.excess < excess && move.rehearse())
          return startMove(pass, move, () => removalOf(managed, policy.reason, message));
        move.undo();
      }
  const why =
    ranked.length > 0
      ? 'no other offering can be had for the pods of those nodes, within the limits'
      : 'none of those nodes may go yet';
  decisions.warn(`NodePool ${pool.name}`, 'CapacityUnmet', `it ${mix.describeExcess()!}; ${why}`);
}
