// A forecast answers "what will happen?". It plans a step, changes a copy of the cluster as if all of the step had
// succeeded (`apply.ts`), and repeats until nothing is left to do. The steps add up to a Plan (`tally.ts`).
import { apiVersion, blueprintChanges, type NodePool, type NodeTemplate } from '../../../crds/index.js';
import { zoneSelectorOf } from '../../cloud/planning/index.js';
import type { Cluster, Snapshot } from '../../snapshot/cluster.js';
import { sum } from '../../snapshot/collections.js';
import { readPool, readTemplate } from '../../snapshot/pool.js';
import type { DisruptionView } from '../disruption/index.js';
import { removalOf } from '../disruption/move.js';
import { managedNodesOf, roundCost } from '../fleet/nodes.js';
import { isHalted, overridesOf, poolsOf, unknownPool } from '../fleet/pools.js';
import { distinct } from '../pass/index.js';
import { decide } from '../plan.js';
import type { Step } from '../step.js';
import type { Plan, PlannedPool, Removal, Warning } from '../types.js';
import { applyStep, goingWith } from './apply.js';
import { Tally } from './tally.js';

/** The pools and templates that a commit holds, as written. */
export interface Proposal {
  readonly pools: readonly NodePool[];
  readonly templates: readonly NodeTemplate[];
}

/** The sum of the steps until the cluster settles, assuming that launches succeed and that a roll's waits pass. */
export function forecast(before: Snapshot, proposal?: Proposal): Plan {
  const cluster = before.cluster.clone();
  if (proposal) propose(cluster, proposal);
  const snapshot: Snapshot = { cluster, catalog: before.catalog, now: before.now };
  const pools = describePools(before.cluster, cluster);
  const tally = new Tally(cluster);
  const warnings: Warning[] = [];
  const cost = sum(managedNodesOf(snapshot), ({ offering }) => offering.price);

  // Each wave removes a node, so this is a bound only on a fault of ours.
  const mostSteps = 3 * cluster.nodes.size + 50;
  for (let steps = 1; ; steps++) {
    const { step, view } = decide(snapshot, 'forecast', tally.names);
    for (const warning of step.warnings) warnings.push(warning);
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
      pools,
      ...tally.outcome(),
      remove: [...tally.removals, ...step.blocked, ...heldByHalt(view)],
      unschedulable: step.unschedulable,
      warnings: distinct(warnings),
      cost: { before: roundCost(cost), after: Math.abs(roundCost(cost + tally.costChange)) },
    };
  }
}

function isSettled(step: Step, { fleet }: DisruptionView): boolean {
  const { pods } = fleet.cluster;
  const changes = step.launch.length + step.drain.length + step.cancelDrain.length;
  return (
    changes === 0 &&
    fleet.disruptable.every(({ phase }) => phase === 'open') &&
    step.placements.every(({ pod }) => pods.get(pod)!.node !== undefined)
  );
}

/** The nodes that a halted roll leaves where they are. */
function heldByHalt({ fleet, candidates }: DisruptionView): Removal[] {
  return [...fleet.pools.values()].filter(isHalted).flatMap((pool) =>
    fleet
      .disruptableOf(pool)
      .filter((managed) => !candidates.isCandidate(managed))
      .map((managed) => ({
        ...removalOf(
          managed,
          'Drifted',
          managed.isForeign ? 'it matches `replaces`' : 'it is not built from the committed template',
        ),
        blockedBy: [
          { kind: 'NodePool', name: pool.name, message: `the roll is halted, as ${pool.failure!.message}` },
        ],
      })),
  );
}

function propose(cluster: Cluster, { pools, templates }: Proposal): void {
  for (const template of templates) {
    const record = readTemplate(template);
    const before = cluster.templates.get(record.name);
    // Only the cloud can say which zones another selector reaches.
    const isSame = zoneSelectorOf(before?.spec) === zoneSelectorOf(record.spec);
    cluster.templates.set(record.name, isSame && before?.zones ? { ...record, zones: before.zones } : record);
  }
  const kept = new Set(pools.map(({ metadata }) => metadata.name));
  const known = new Set([
    ...cluster.pools.keys(),
    ...[...cluster.nodes.values()].flatMap(({ pool }) => pool ?? []),
  ]);
  for (const name of known)
    if (!kept.has(name))
      cluster.pools.set(name, { ...(cluster.pools.get(name) ?? unknownPool(name)), deleting: true });
  for (const pool of pools) {
    // Git does not own the overrides, so a merge leaves them in force.
    const {
      pausedByHand = false,
      retryAt = 0,
      undo,
      replaceBefore,
    } = cluster.pools.get(pool.metadata.name) ?? {};
    cluster.pools.set(pool.metadata.name, { ...readPool(pool), pausedByHand, retryAt, undo, replaceBefore });
  }
}

function describePools(before: Cluster, after: Cluster): PlannedPool[] {
  const old = poolsOf(before, 'preview');
  const running = new Set([...before.nodes.values()].map(({ pool }) => pool));
  return [...poolsOf(after, 'preview').values()].map((pool) => {
    const was = old.get(pool.name);
    const from = was?.committed ?? was?.target;
    const overrides = overridesOf(pool, after);
    return {
      name: pool.name,
      templateHash: pool.committed?.hash ?? '',
      ...(from &&
        pool.committed &&
        !pool.deleting && { changes: blueprintChanges(from.blueprint, pool.committed.blueprint) }),
      ...(pool.deleting
        ? { change: 'Removed' as const }
        : !was && !running.has(pool.name) && { change: 'Added' as const }),
      ...(overrides.length > 0 && { overrides }),
    };
  });
}
