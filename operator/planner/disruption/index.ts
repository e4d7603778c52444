// Disruption removes nodes. Every removal goes the same way, and `policy.ts` has what differs by cause:
//
// 1. `candidates.ts` finds the nodes that have to go. `consolidate.ts` finds those that are not worth their price.
// 2. `budgets.ts` says how many may go now, and `blockers.ts` what would stop a drain.
// 3. `move.ts` tries the node's pods elsewhere, and `canary-moves.ts` says whether they may go there yet.
//    If they need new nodes, `replace.ts` launches those first.
// 4. In a later pass, `continue-replacements.ts` sees that the new nodes are open, decides again, and drains the old one.
// 5. Until the node has gone, `review-drains.ts` may call its drain off.
import type { ManagedNode } from '../fleet/nodes.js';
import { holdsOnlyJobs } from '../fleet/pods.js';
import type { Pool } from '../fleet/pools.js';
import { isOfTarget } from '../fleet/roles.js';
import type { SchedulingView } from '../provisioning/view.js';
import { phaseOf, type Rollout } from '../rollout/index.js';
import { trialsOf } from '../rollout/trial.js';
import { Blockers } from './blockers.js';
import type { DisruptionBudgets } from './budgets.js';
import type { DisruptionCandidates } from './candidates.js';
import { policies, type Policy } from './policy.js';
import { surgeOf, type Surge } from './surge.js';

export interface DisruptionView extends SchedulingView {
  readonly candidates: DisruptionCandidates;
  readonly budgets: DisruptionBudgets;
  readonly blockers: Blockers;
  /** For each of `scopes`, by its name. */
  readonly surges: ReadonlyMap<string, Surge>;
  /** By pool. */
  readonly rollouts: ReadonlyMap<string, Rollout>;
}

/** Take it before any node is planned or starts to go, as it notes how each pool stands at the start of the pass. */
export function disruptionView(
  view: SchedulingView,
  candidates: DisruptionCandidates,
  budgets: DisruptionBudgets,
): DisruptionView {
  const { fleet } = view;
  const pools = [...fleet.pools.values()];
  const rolloutOf = (pool: Pool): Rollout => {
    const nodes = fleet
      .disruptableOf(pool)
      .filter((it) => pool.deleting || !isUpToDate(candidates, pool, it));
    const rollout = {
      outdated: nodes.length,
      waitsForJobs:
        nodes.length > 0 && (nodes.every((it) => holdsOnlyJobs(view, it)) || budgets.areJobsInTheWay(pool)),
      trials: trialsOf(view, pool),
    };
    return {
      ...rollout,
      phase: phaseOf(fleet, pool, rollout, () => budgets.suspension(pool, rolloutPolicyOf(pool))),
    };
  };
  return {
    ...view,
    candidates,
    budgets,
    blockers: new Blockers(view),
    surges: new Map(view.scopes.map((scope) => [scope.name, surgeOf(view, scope)])),
    rollouts: new Map(pools.map((pool) => [pool.name, rolloutOf(pool)])),
  };
}

/** The policy whose suspension the pool's phase shows. */
export const rolloutPolicyOf = (pool: Pool): Policy =>
  pool.deleting ? policies.PoolRemoved : policies.Outdated;

/** The roll has nothing left to do to it. */
export const isUpToDate = (candidates: DisruptionCandidates, pool: Pool, managed: ManagedNode): boolean =>
  !managed.isForeign &&
  isOfTarget(managed, pool) &&
  !candidates.isDrifted(managed) &&
  managed.createdAt >= (pool.replaceBefore ?? 0);
