// Asks the planner what to do, and does it. `pass`, below, is the whole job: get a Step, and carry it out.
//
//   loop.ts       when a pass runs: on a change, at a deadline, or to retry
//   client.ts     tells the planner what changed in the caches, and asks it for a Step
//   batcher.ts    collects those changes, and holds new pending pods back until their batch is complete
//   planner.ts    applies them to its Cluster and calls `plan()`; thread.ts and worker.ts run it on another thread
//   holds.ts      takes out of the Step what must wait for a restore, or not happen as a CRD is deleted
//   carry-out.ts  makes the writes that the Step names, in the order of actions.ts
//   analysis.ts   asks Prometheus the Step's queries, and keeps the answers for the next pass
//   launcher.ts   creates NodeClaims, which nodeclaim/ turns into machines
//   doubtful-drains.ts  holds the next pass until it is known whether a drain has started
//
// Three places take part in opening a node. The planner decides (planner/lifecycle/gate.ts), and `open` in
// carry-out.ts uncordons. Until then `publish`, below, tells nodeclaim/ what the node waits for, only to show it.
import { isDeepStrictEqual } from 'node:util';
import { NodeClaim, policyName } from '../../../crds/index.js';
import { ProvisioningRequest } from '../../../crds/kubernetes.js';
import type { Step } from '../../planner/index.js';
import {
  ConfigMap,
  type Context,
  type ControllerHandle,
  ControllerRevision,
  type Loop,
  Node,
  type Operator,
  type Permission,
  PersistentVolumeClaim,
  Pod,
} from '../../sdk/index.js';
import { newestRevisionNumber } from '../../snapshot/revisions.js';
import type { Caches } from '../shared/caches.js';
import { readsDefinitions } from '../shared/definitions.js';
import type { Dependencies } from '../shared/index.js';
import { addAnalysis } from './analysis.js';
import { carryOut, type ExecutorOptions } from './carry-out.js';
import { PlannerClient, type PlannerClientOptions } from './client.js';
import { DoubtfulDrains } from './doubtful-drains.js';
import { EventRecorder } from './events.js';
import { noteDeletions, withHolds } from './holds.js';
import { Launcher } from './launcher.js';
import { addPlanningLoop, longestRestMs, retryAfter } from './loop.js';
import type { Prometheus } from './prometheus.js';

export interface PlanningOptions
  extends ExecutorOptions, Pick<PlannerClientOptions, 'startPlanner' | 'podSelector'> {
  /** The controllers that show the planner's reports, to be woken when one changes. */
  readonly nodeClaims: ControllerHandle;
  readonly pools: ControllerHandle;
  readonly policies: ControllerHandle;
  readonly prometheus?: Prometheus;
  readonly provisioningRequests: boolean;
}

export function addPlanningController(
  operator: Operator,
  deps: Dependencies,
  options: PlanningOptions,
): Loop {
  const { caches, plannerStatus } = deps;
  const { startPlanner, podSelector } = options;
  const planner = new PlannerClient({
    mode: 'operate',
    caches: caches.all.filter(({ kind }) => options.provisioningRequests || kind !== ProvisioningRequest),
    missingRevisions: deps.missingRevisions,
    plannerStatus,
    startPlanner,
    podSelector,
  });
  const launcher = new Launcher(caches);
  const doubtfulDrains = new DoubtfulDrains(caches);
  const executor = { ...options, deps, launcher, doubtfulDrains };
  const events = new EventRecorder(caches);
  let failedSteps = 0;

  /** Returns the time by which the next pass is due. */
  async function pass(ctx: Context): Promise<number> {
    const { clock } = ctx;
    for (const writes of [launcher, doubtfulDrains])
      if (!(await writes.cacheHasCaughtUp(ctx.client))) return clock.now();
    // No await may come between these, or the reports could be credited to a revision that the planner never saw, and
    // a deletion that it saw could go unchecked.
    const targets = newestRevisionNumbers(caches);
    const seen = noteDeletions(deps);
    const { step, trouble } = await withHolds(await planner.nextStep(ctx), seen, ctx, deps);
    if (trouble !== undefined) {
      plannerStatus.trouble = trouble;
      wakePools();
      await carryOut(ctx, step, executor);
      return clock.now() + longestRestMs;
    }

    publish(step, targets);
    askFor(step.queries);
    const { isComplete, unrecorded } = await carryOut(ctx, step, executor);
    if (unrecorded !== plannerStatus.unrecorded) {
      plannerStatus.unrecorded = unrecorded;
      wakePools();
    }
    const allRecorded = events.record(ctx, step);
    failedSteps = isComplete ? 0 : failedSteps + 1;
    const rest = !isComplete ? retryAfter(failedSteps) : allRecorded ? longestRestMs : 1000;
    return Math.min(step.lookAgainAt, clock.now() + rest);
  }

  /** Hands the step's reports to the controllers that write status, and wakes those whose report has changed. */
  function publish({ gates, pools, policy }: Step, targets: ReadonlyMap<string, number>): void {
    const old = { ...plannerStatus };
    const reports = new Map(
      pools.map((report) => [report.name, { report, target: targets.get(report.name) ?? 0 }]),
    );
    plannerStatus.trouble = undefined;
    plannerStatus.gates = gates;
    plannerStatus.reports = reports;
    plannerStatus.policy = policy;
    if (!isDeepStrictEqual(old.policy, policy)) options.policies.trigger(policyName);
    for (const [nodeClaim, gate] of Object.entries(gates))
      if (old.gates[nodeClaim] !== gate) options.nodeClaims.trigger(nodeClaim);
    if (old.trouble) return wakePools();
    for (const pool of new Set([...old.reports.keys(), ...reports.keys()]))
      if (!isDeepStrictEqual(old.reports.get(pool), reports.get(pool))) options.pools.trigger(pool);
  }

  function wakePools(): void {
    for (const { metadata } of caches.pools.list()) options.pools.trigger(metadata.name);
  }

  const writes = writesOf(deps.namespace, options);
  const loop = addPlanningLoop(operator, { planner, plannerStatus, pass, writes, onTrouble: wakePools });
  const askFor = addAnalysis(operator, options.prometheus, (measurements) => {
    plannerStatus.measurements = measurements;
    loop.trigger();
  });
  deps.definitions.onChange(() => loop.trigger());
  deps.restores.records.onChange(() => loop.trigger());
  return loop;
}

/** The number of each pool's newest revision. */
function newestRevisionNumbers({ pools, revisions }: Caches): Map<string, number> {
  return new Map(
    pools
      .list()
      .map(({ metadata: { name } }) => [name, newestRevisionNumber(revisions.byIndex('pool', name))]),
  );
}

function writesOf(namespace: string, { steer, repairPinnedVolumes }: ExecutorOptions): Permission[] {
  const writes: Permission[] = [
    readsDefinitions,
    { kind: NodeClaim, verbs: ['create', 'patch', 'delete'] },
    { kind: Node, verbs: ['patch'] },
    { kind: ProvisioningRequest, subresource: 'status', verbs: ['patch'] },
    { kind: ControllerRevision, namespace, verbs: ['patch'] },
    { kind: ConfigMap, namespace, verbs: ['create', 'patch'] },
  ];
  if (steer) writes.push({ kind: Pod, subresource: 'status', verbs: ['patch'] });
  if (repairPinnedVolumes) writes.push({ kind: PersistentVolumeClaim, verbs: ['patch'] });
  return writes;
}
