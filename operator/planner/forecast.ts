import { apiVersion, blueprintChanges, type NodePool, type NodeTemplate } from '../../crds/index.js';
import { subnetSelectors } from './fleet/pools.js';
import type { Cluster, Snapshot } from '../snapshot/cluster.js';
import { readPool, readTemplate } from '../snapshot/pool.js';
import { applyStep, goingWith } from './apply.js';
import { removalOf } from './disrupt/move.js';
import { membersOf } from './fleet/members.js';
import { isHalted, overridesOf, poolsOf, unknownPool } from './fleet/pools.js';
import { sum } from './memo.js';
import type { Pass } from './pass.js';
import { decide, distinct } from './plan.js';
import { roundCost } from './pool-report.js';
import { Tally } from './tally.js';
import type { Plan, PlannedPool, Removal, Step, Warning } from './types.js';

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
  const pools = describePools(before, snapshot);
  const tally = new Tally(cluster);
  const warnings: Warning[] = [];
  const cost = sum(membersOf(snapshot), ({ offering }) => offering.price);

  // Each wave removes a node, so this is a bound only on a fault of ours.
  const mostSteps = 3 * cluster.nodes.size + 50;
  for (let steps = 1; ; steps++) {
    const { step, pass } = decide(snapshot, { waitsPass: true, takenNames: tally.names });
    for (const warning of step.warnings) warnings.push(warning);
    const isDone = isSettled(step, pass);
    if (!isDone) tally.add(step, pass, goingWith(step, pass));
    // With no machine before it and no pod left over, a step leaves nothing for another to do.
    const isLast = isDone || (pass.fleet.charges.length === 0 && step.unschedulable.length === 0);
    if (!isLast && steps < mostSteps) {
      applyStep(cluster, step, pass);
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
      remove: [...tally.removals, ...step.blocked, ...heldByHalt(pass)],
      unschedulable: step.unschedulable,
      warnings: distinct(warnings),
      cost: { before: roundCost(cost), after: Math.abs(roundCost(cost + tally.costChange)) },
    };
  }
}

function isSettled(step: Step, { fleet }: Pass): boolean {
  const { pods } = fleet.snapshot.cluster;
  const changes = step.launch.length + step.drain.length + step.spare.length;
  return (
    changes === 0 &&
    fleet.charges.every(({ phase }) => phase === 'open') &&
    step.placements.every(({ pod }) => pods.get(pod)!.node !== undefined)
  );
}

/** The nodes that a halted roll leaves where they are. */
function heldByHalt({ fleet, standing }: Pass): Removal[] {
  return [...fleet.pools.values()].filter(isHalted).flatMap((pool) =>
    fleet
      .chargesOf(pool)
      .filter((member) => !standing.due.has(member))
      .map((member) => ({
        ...removalOf(
          member,
          'Drifted',
          member.isForeign ? 'it matches `replaces`' : 'it is not built from the committed template',
        ),
        blockedBy: [
          { kind: 'NodePool', name: pool.name, message: `the roll is halted, as ${pool.verdict!.message}` },
        ],
      })),
  );
}

function propose(cluster: Cluster, { pools, templates }: Proposal): void {
  for (const template of templates) {
    const record = readTemplate(template);
    const before = cluster.templates.get(record.name);
    // Only the cloud can say where other subnets lie.
    const isSame = subnetSelectors(before?.spec) === subnetSelectors(record.spec);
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
    const { pausedByHand = false, retryAt = 0, undo } = cluster.pools.get(pool.metadata.name) ?? {};
    cluster.pools.set(pool.metadata.name, { ...readPool(pool), pausedByHand, retryAt, undo });
  }
}

function describePools(before: Snapshot, after: Snapshot): PlannedPool[] {
  const old = poolsOf({ ...before, watchedSince: undefined });
  const running = new Set([...before.cluster.nodes.values()].map(({ pool }) => pool));
  return [...poolsOf(after).values()].map((pool) => {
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
