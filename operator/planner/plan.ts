import type { Departure } from '../../crds/index.js';
import type { Snapshot } from '../snapshot/cluster.js';
import { compareText } from '../snapshot/metadata.js';
import { DisruptionBudgets } from './disruption/budgets.js';
import { findCandidates } from './disruption/candidates.js';
import { consolidate } from './disruption/consolidate.js';
import { noteDeletedPool } from './disruption/deleted-pools.js';
import { continueReplacements } from './disruption/continue-replacements.js';
import { reviewDrains } from './disruption/review-drains.js';
import { disruptionView, type DisruptionView } from './disruption/index.js';
import { outdatedTaintChanges } from './disruption/outdated-taints.js';
import { rebalance } from './disruption/rebalance.js';
import { startReplacements } from './disruption/replace.js';
import { surplusTaintChanges } from './disruption/surplus.js';
import { growthOf } from './fleet/growth.js';
import { readFleet, withVerdicts, type FleetView } from './fleet/index.js';
import { gatesOf, waitsOf } from './lifecycle/gate.js';
import { nodesToAbandon } from './lifecycle/index.js';
import { reviewLaunches } from './lifecycle/launch-failures.js';
import { nodesToOpen } from './lifecycle/opening.js';
import { Clock } from './pass/clock.js';
import { Decisions, type Deciding } from './pass/index.js';
import { withinLimit } from './pass/memory-limit.js';
import type { Mode } from './pass/mode.js';
import { Diagnosis } from './provisioning/diagnosis.js';
import { podsHaveSettled } from './provisioning/disagreement.js';
import { reviewGangNodes } from './provisioning/gang-nodes.js';
import { provision } from './provisioning/index.js';
import { limitsOf } from './provisioning/limits.js';
import { placementsOf, podsToSteer, requestsOf } from './provisioning/requests.js';
import { schedulingView } from './provisioning/view.js';
import { queriesOf } from './rollout/analysis.js';
import { gatherEvidence } from './rollout/evidence.js';
import { trackProgress } from './rollout/index.js';
import { forgetMoves } from './rollout/moved-pods.js';
import { judgeLaunches, judgeTarget, verdictsToStore } from './rollout/verdict.js';
import { describeNode, describePod } from './status/explain.js';
import { describePool } from './status/explain-pool.js';
import { addWarnings } from './status/index.js';
import { reportOnPolicy } from './status/policy.js';
import { reportOn } from './status/pool-status.js';
import { repairsOf, unprovisionedVolumes } from './status/unprovisioned-volumes.js';
import type { Step } from './step.js';
import type { Explanation } from './types.js';

/** How soon to look again at pods that are about to be bound. */
const bindingRecheckMs = 10_000;

/**
 * Decides what to do next. This is the one idea of poolwright: all that it knows goes in as a snapshot, and all that
 * it wants done comes out as a step.
 *
 *     const step = plan({ cluster, catalog, now, watchedSince }, 'operate');
 *     // step.launch: NodeClaims to create. step.open: nodes to uncordon. step.drain: nodes to empty.
 *
 * It does no I/O, reads no clock, and gives the same answer for any order of input. It is told of no event and keeps
 * no state: a pending pod, a new commit and a restart of the operator are all just another snapshot. So the operator
 * calls it whenever something changes and carries the step out, `poolwright plan` calls it until the cluster settles
 * and adds the steps up, and a test calls it with a few objects.
 */
export function plan(snapshot: Snapshot, mode: Mode = 'preview'): Step {
  return decide(snapshot, mode).step;
}

/** One pass, stage by stage. `takenNames` are those that earlier steps of a forecast gave to launches. */
export function decide(
  snapshot: Snapshot,
  mode: Mode,
  takenNames: ReadonlySet<string> = new Set(),
): { step: Step; view: DisruptionView } {
  const clock = new Clock(snapshot.now);
  const fleet = readFleet(snapshot, mode);
  const { shapes, zoneKeys } = fleet.observedCapacity;
  const learned = { shapes, zoneKeys: [...zoneKeys], learned: fleet.learned.stored };
  const decisions = new Decisions(
    { ...snapshot.cluster.memory, ...learned, grownAt: growthOf(fleet) },
    clock,
  );
  clock.wakeAt(fleet.learned.reviewAt);
  for (const { changesAt = Infinity } of fleet.pools.values()) clock.wakeAt(changesAt);
  /** A verdict takes effect at once, so the pools are read again after each stage that can reach one. */
  const afterVerdicts = (): Deciding<FleetView> => ({
    fleet: withVerdicts(fleet, decisions.verdicts),
    clock,
    decisions,
  });

  // 1. Booting nodes. Those that will never serve are given up first, so that no pod counts on them.
  const atStart = { fleet, clock, decisions };
  const gates = gatesOf(atStart);
  const failures = reviewLaunches(atStart, gates);
  judgeLaunches(atStart, failures);
  const afterLaunches = afterVerdicts();
  const abandoned = nodesToAbandon(afterLaunches, gates, failures);
  const booting = new Map([...gates].filter(([managed]) => !abandoned.has(managed)));

  // 2. Trials. Their verdicts say which nodes have to go, and which revision new ones are built from.
  for (const pool of afterLaunches.fleet.pools.values()) gatherEvidence(afterLaunches, pool);
  forgetMoves(afterLaunches);
  for (const pool of afterLaunches.fleet.pools.values()) judgeTarget(afterLaunches, pool);
  const judged = afterVerdicts();
  const pools = [...judged.fleet.pools.values()];

  // 3. The nodes that have to go, and where each roll stands.
  const givenUp = new Set(abandoned.keys());
  const budgets = new DisruptionBudgets(judged);
  const candidates = findCandidates(judged, budgets, givenUp);
  const view = disruptionView(schedulingView(judged, candidates, givenUp), candidates, budgets);
  const pass: Deciding<DisruptionView> = { ...view, decisions };
  for (const [scope, { ceilings }] of view.surges)
    if (Object.keys(ceilings).length > 0) decisions.memory.ceilings[scope] = ceilings;
  for (const pool of pools) noteDeletedPool(pass, pool, candidates);
  for (const pool of pools) trackProgress(pass, pool, view.rollouts.get(pool.name)!);

  // 4. Pods that have no node, or are losing it. They get the first pick of room and of limits.
  reviewDrains(pass);
  const { unplaced, gangs, answers } = provision(pass);
  const { gates: waits, givenBack } = reviewGangNodes(pass, gangs, booting);
  const diagnosis = new Diagnosis(view, limitsOf(view));
  const unschedulable = unplaced.map((it) => diagnosis.of(it)).sort((a, b) => compareText(a.pod, b.pod));
  const isSettled = podsHaveSettled(view);
  if (!isSettled) clock.wakeAt(clock.now + bindingRecheckMs);

  // 5. Pods that are running. Replacements under way come before new ones, as their room was promised earlier.
  //    Saving money comes last, and takes what budget is left.
  continueReplacements(pass);
  for (const pool of pools) startReplacements(pass, pool);
  for (const pool of isSettled ? pools : []) rebalance(pass, pool);
  for (const pool of pools) consolidate(pass, pool, isSettled);

  // 6. The step.
  const unprovisioned = unprovisionedVolumes(view);
  addWarnings(pass, unprovisioned);
  const requests = requestsOf(pass, takenNames);
  const opening = nodesToOpen(view, waits);
  const step: Step = {
    launch: [...requests.values()],
    placements: placementsOf(view, requests),
    replace: decisions.replaced,
    drain: decisions.drained,
    cancelDrain: decisions.cancelledDrains,
    blocked: decisions.blocked,
    open: opening.map(({ name }) => ({ node: name, steer: podsToSteer(view, name) })),
    gates: waitsOf(waits, opening),
    abandon: [...abandoned.values(), ...givenBack],
    outdatedTaints: outdatedTaintChanges(view),
    surplusTaints: surplusTaintChanges(view),
    verdicts: verdictsToStore(pass),
    queries: pools.flatMap((pool) => queriesOf(pool, view.rollouts.get(pool.name)!.trials)),
    repairs: repairsOf(unprovisioned),
    answers,
    unschedulable,
    warnings: decisions.warnings,
    pools: pools.map((pool) => reportOn(view, pool)),
    ...(fleet.policy && { policy: reportOnPolicy(fleet, fleet.policy) }),
    searched: decisions.searched,
    searchedInVain: decisions.searchedInVain,
    memory: withinLimit(decisions.memory),
    // Last, as every question above may have named a deadline.
    lookAgainAt: clock.nextPassAt,
    rotation: clock.rotation,
  };
  return { step, view };
}

/** Where the pod runs or will run, or what rules out each pool. Nothing, if there is no such unfinished pod. */
export function explainPod(snapshot: Snapshot, name: string): Explanation | undefined {
  const pod = snapshot.cluster.pods.get(name);
  return pod && describePod(decide(snapshot, 'preview'), pod);
}

/** Why the node came, and why it stays, goes or went. It may be named by its claim. */
export function explainNode(
  snapshot: Snapshot,
  name: string,
  departures: readonly Departure[] = [],
): Explanation | undefined {
  return describeNode(decide(snapshot, 'preview'), name, departures);
}

/** What the pool's nodes have taught, and what holds it up. Nothing, if there is no such pool. */
export function explainPool(snapshot: Snapshot, name: string): Explanation | undefined {
  if (!snapshot.cluster.pools.has(name)) return undefined;
  const decided = decide(snapshot, 'preview');
  return describePool(decided, decided.view.fleet.pools.get(name)!);
}
