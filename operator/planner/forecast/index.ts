// A forecast answers "what will happen?". It merges a commit into a copy of the cluster (`merge.ts`), plans a step, changes
// the copy as if all of the step had succeeded (`apply.ts`), and repeats until nothing is left to do. The steps add up
// to a Plan (`tally.ts`), which also tells of the pools, of the workloads, and of the waits that were skipped.
import { apiVersion } from '../../../crds/index.js';
import type { Snapshot } from '../../snapshot/cluster.js';
import { sum } from '../../snapshot/collections.js';
import type { DisruptionView } from '../disruption/index.js';
import { removalOf } from '../disruption/move.js';
import { readFleet } from '../fleet/index.js';
import { roundCost } from '../fleet/nodes.js';
import { Prices } from '../fleet/prices.js';
import { distinct } from '../pass/index.js';
import { decide } from '../plan.js';
import type { Step } from '../step.js';
import type { Plan, PlannedPool, Removal, Warning } from '../types.js';
import { applyStep, goingWith } from './apply.js';
import { merged, type Proposal } from './merge.js';
import { describePools } from './pools.js';
import { Tally } from './tally.js';
import { assumedWaitsOf } from './waits.js';
import { workloadsOf } from './workloads.js';

/** The sum of the steps until the cluster settles, assuming that launches succeed and that waits pass. */
export function forecast(before: Snapshot, proposal?: Proposal): Plan {
  const cluster = merged(before, proposal);
  const merge: Snapshot = { cluster, catalog: before.catalog, now: before.now };
  const start = readFleet(merge, 'forecast');
  const tally = new Tally(start);
  const snapshot: Snapshot = { ...merge, newlyUsed: tally.newlyUsed };
  const pricesBefore = new Prices(before);
  const described = describePools(before, start);
  const warnings: Warning[] = described.warnings;
  const cost = sum(start.nodes, ({ offering }) => offering.price);
  const withTrial = (pool: PlannedPool): PlannedPool => {
    const architectures = [...(tally.trials.get(pool.name) ?? [])].sort();
    const { canary, soak } = start.pools.get(pool.name)!.spec.rollout;
    return architectures.length > 0 ? { ...pool, trial: { architectures, canary, soak } } : pool;
  };

  // Each wave removes a node, so this is a bound only on a fault of ours.
  const mostSteps = 3 * cluster.nodes.size + 50;
  for (let steps = 1; ; steps++) {
    const { step, view } = decide(snapshot, 'forecast', tally.names);
    for (const warning of [...step.warnings, ...assumedWaitsOf(step, view)]) warnings.push(warning);
    const isDone = isSettled(step, view);
    if (!isDone) tally.add(step, view, goingWith(step, view));
    // With no machine before it and no pod left over, a step leaves nothing for another to do.
    const isLast = isDone || (view.fleet.disruptable.length === 0 && step.unschedulable.length === 0);
    if (!isLast && steps < mostSteps) {
      applyStep(cluster, step, view);
      continue;
    }
    if (!isLast)
      warnings.push({
        object: 'Plan',
        reason: 'Unsettled',
        message: `the forecast was stopped after ${steps} steps`,
      });
    return {
      apiVersion,
      kind: 'Plan',
      pools: described.pools.map(withTrial),
      workloads: workloadsOf(before, view, tally.removals),
      ...tally.outcome(),
      remove: [...tally.removals, ...step.blocked, ...heldBack(view)],
      unschedulable: step.unschedulable,
      warnings: distinct(warnings),
      cost: { before: roundCost(cost), after: Math.abs(roundCost(cost + tally.costChange)) },
      ...(!(start.prices.areListed && pricesBefore.areListed) && {
        bill: {
          before: roundCost(pricesBefore.billOf(start.nodes).total),
          after: Math.abs(roundCost(tally.bill.total)),
        },
      }),
    };
  }
}

function isSettled(step: Step, { fleet }: DisruptionView): boolean {
  const { pods } = fleet.cluster;
  const changes = step.launch.length + step.drain.length + step.cancelDrain.length;
  return (
    changes === 0 &&
    !(step.verdicts.length > 0 && [...fleet.pools.values()].some((it) => it.awaited ?? it.awaitedForMoves)) &&
    fleet.disruptable.every(({ phase }) => phase === 'open') &&
    step.placements.every(({ pod }) => pods.get(pod)!.node !== undefined)
  );
}

/** The nodes that a halted roll, or one that waits for another pool, leaves where they are. */
function heldBack({ fleet, candidates }: DisruptionView): Removal[] {
  return [...fleet.pools.values()].flatMap((pool) => {
    const message = pool.failure ? `the roll is halted, as ${pool.failure.message}` : pool.awaited?.message;
    if (message === undefined) return [];
    return fleet
      .disruptableOf(pool)
      .filter((managed) => !candidates.isCandidate(managed))
      .map((managed) => ({
        ...removalOf(
          managed,
          'Drifted',
          managed.isForeign ? 'it matches `replaces`' : 'it is not built from the committed template',
        ),
        blockedBy: [{ kind: 'NodePool', name: pool.name, message }],
      }));
  });
}
