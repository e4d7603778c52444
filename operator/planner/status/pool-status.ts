// A pool's status and conditions, once the pass has decided everything.
import { budgetedReasons, formatDuration, parseDuration, type PoolStatus } from '../../../crds/index.js';
import { sum } from '../../snapshot/collections.js';
import { awaitsTrial } from '../disruption/deleted-pools.js';
import { isUpToDate, rolloutPolicyOf, type DisruptionView } from '../disruption/index.js';
import { policyOfReason, type Policy } from '../disruption/policy.js';
import { describeUnhealthy, isDown, tooManyUnhealthy } from '../fleet/health.js';
import { roundCost, type ManagedNode } from '../fleet/nodes.js';
import { jobsOn } from '../fleet/pods.js';
import { overridesOf, type Pool } from '../fleet/pools.js';
import { architecturesWith } from '../fleet/proof.js';
import { evidenceOf } from '../rollout/evidence.js';
import { isOverdue, type Phase } from '../rollout/index.js';
import { awaitedPod } from '../rollout/moved-pods.js';
import { describeTrial } from '../rollout/trial.js';
import type { PoolReport } from '../step.js';
import { holdsOf } from './holds.js';

const mostBlockedListed = 10;
const recording = 'the new revision is being recorded';

export function reportOn(view: DisruptionView, pool: Pool): PoolReport {
  const { fleet, candidates, decisions, rollouts } = view;
  const { phase } = rollouts.get(pool.name)!;
  const nodes = fleet.nodesOf(pool);
  const updated = pool.awaited
    ? 0
    : nodes.filter((it) => it.phase === 'open' && isUpToDate(candidates, pool, it)).length;
  const { name, message } = describePhase(view, pool, phase);
  const done = phase.name === 'Current';
  // A Node goes a moment before its claim, and its replacement counts from then on.
  const hasGone = ({ node, nodeClaim }: ManagedNode): boolean => !node && nodeClaim?.deleting === true;
  const desired = fleet
    .disruptableOf(pool)
    .filter((it) => !candidates.isReplacement(it) && !hasGone(it)).length;
  const overrides = overridesOf(pool, fleet.cluster);
  const mayUndo = pool.isRecorded && !(pool.undo ?? pool.awaited ?? pool.problem) && !pool.deleting;
  const proved = architecturesWith(pool.verdict, 'Good');
  const trials = trialStatusOf(view, pool);
  const holds = holdsOf(view, pool).slice(0, mostBlockedListed);
  const blocked = decisions.blocked
    .filter((removal) => removal.pool === pool.name)
    .slice(0, mostBlockedListed)
    .map(({ node, reason, blockedBy }) => ({ node, reason, message: blockedBy![0]?.message ?? '' }));
  return {
    name: pool.name,
    generation: pool.generation,
    ...healthOf(view, pool, isOverdue(view, pool, phase) ? message : undefined),
    ...(awaitsTrial(view, pool) && { awaitsTrial: true }),
    rolledOut: {
      done,
      reason: name,
      message: done ? message : `${Math.min(updated, desired)} of ${desired} nodes are current; ${message}`,
    },
    status: {
      templateHash: pool.committed?.hash,
      observedTemplateGeneration: pool.templateGeneration,
      revision: pool.target?.name,
      servingRevision: pool.serving?.name,
      lastGoodRevision: mayUndo ? pool.lastGood?.name : undefined,
      undoneTo: pool.undo?.to,
      phase: name,
      nodes: nodes.length,
      updatedNodes: updated,
      desiredNodes: desired,
      hourlyCost: roundCost(sum(nodes, ({ offering }) => offering.price)),
      disruptionsAllowed: Object.fromEntries(
        budgetedReasons.map((reason) => [reason, disruptionsAllowed(view, pool, policyOfReason(reason)!)]),
      ),
      proved: proved.length > 0 ? proved : undefined,
      trials: trials.length > 0 ? trials : undefined,
      replaceBefore:
        pool.replaceBefore === undefined ? undefined : new Date(pool.replaceBefore).toISOString(),
      overrides: overrides.length > 0 ? overrides : undefined,
      blocked: blocked.length > 0 ? blocked : undefined,
      holds: holds.length > 0 ? holds : undefined,
    },
  };
}

export function trialStatusOf(view: DisruptionView, pool: Pool): NonNullable<PoolStatus['trials']> {
  return view.rollouts
    .get(pool.name)!
    .trials.filter(({ kind }) => kind !== 'laterWaves')
    .map((trial) => ({
      architecture: trial.architecture,
      ...evidenceOf(trial.record),
      since: new Date(trial.record.since).toISOString(),
      message: describeTrial(view, pool, trial),
    }));
}

function disruptionsAllowed(
  { fleet, budgets, candidates }: DisruptionView,
  pool: Pool,
  policy: Policy,
): number {
  return fleet.mode !== 'forecast' && budgets.isSuspendedForLong(pool, policy)
    ? 0
    : budgets.allowed(pool, policy, candidates);
}

/** The phase as `status.phase` names it, and what the roll is waiting for. */
function describePhase(view: DisruptionView, pool: Pool, phase: Phase): { name: string; message: string } {
  const blocked = view.decisions.blocked.find((removal) => removal.pool === pool.name);
  const blocker = blocked && `${blocked.node} is blocked, as ${blocked.blockedBy![0]?.message ?? ''}`;
  const wait = (): string | undefined => {
    const awaited = awaitedPod(view, pool, rolloutPolicyOf(pool).reason);
    return awaited ? `waiting for ${awaited.pod.name} to be Ready` : (blocker ?? job());
  };
  const { waitsForJobs, trials } = view.rollouts.get(pool.name)!;
  const job = (): string | undefined => {
    const nodes = waitsForJobs
      ? view.fleet.disruptableOf(pool).filter((it) => view.candidates.isCandidate(it))
      : [];
    const [first] = nodes.flatMap((it) => jobsOn(view, it));
    return first && `waiting for ${first.name} to finish`;
  };
  const { name } = phase;
  switch (name) {
    case 'Removing':
      return { name, message: wait() ?? 'its nodes are being removed' };
    case 'Unusable':
      return { name: 'Waiting', message: phase.message };
    case 'Recording':
      return { name: 'Settling', message: recording };
    case 'Halted':
      return { name, message: phase.failure.message };
    case 'Current':
      return { name, message: 'every node is current' };
    case 'Suspended':
      return { name: phase.suspension.shownAs, message: phase.suspension.message };
    case 'Canary': {
      const trial = trials.find(({ kind }) => kind === 'canary');
      const soaking = trial
        ? describeTrial(view, pool, trial)
        : `a canary must hold Ready pods for ${pool.spec.rollout.soak}`;
      return { name, message: wait() ?? soaking };
    }
    case 'Rolling':
      return { name, message: wait() ?? 'replacing outdated nodes' };
  }
}

/** What keeps a deleted pool's last nodes, once the rest of its commit has had time to arrive. */
function removalBlockerOf(
  { fleet, clock, candidates, decisions }: DisruptionView,
  pool: Pool,
): string | undefined {
  if (!pool.deleting || fleet.nodesOf(pool).some((it) => candidates.isMoving(it))) return undefined;
  const blocked = decisions.blocked.find(
    (it) => it.pool === pool.name && decisions.isBlockedForGood(it.node),
  );
  return blocked && clock.reached((pool.deletedAt ?? 0) + parseDuration(pool.spec.rollout.settle))
    ? `${blocked.node} cannot go, as ${blocked.blockedBy![0]?.message ?? ''}`
    : undefined;
}

/** `overdue` is what the roll waits for, if it has passed its deadline. */
function healthOf(
  view: DisruptionView,
  pool: Pool,
  overdue: string | undefined,
): Pick<PoolReport, 'health' | 'reason' | 'message'> {
  const { fleet, clock, decisions, launchOptions } = view;
  const { problem, failure, serving } = pool;
  if (problem)
    return {
      health: problem.isFatal ? 'stalled' : 'waiting',
      reason: problem.reason,
      message: problem.message,
    };
  const awaited = awaitedPod(view, pool);
  if (awaited?.isOverdue && (!failure || pool.deleting))
    return {
      health: 'stalled',
      reason: 'MovedPodsNotReady',
      message: `${awaited.pod.name} is not Ready since its node went as ${awaited.reason}, so no other node goes for that reason; mend its workload, or run \`poolwright rollout retry ${pool.name}\``,
    };
  const removalBlocker = removalBlockerOf(view, pool);
  if (removalBlocker !== undefined)
    return {
      health: 'stalled',
      reason: 'RemovalBlocked',
      message: `${removalBlocker}. To keep the pool, run \`poolwright restore pool/${pool.name}\``,
    };
  if (overdue !== undefined) {
    const deadline = formatDuration(parseDuration(pool.spec.rollout.progressDeadline));
    return {
      health: 'stalled',
      reason: 'ProgressDeadlineExceeded',
      message: `no node was replaced in ${deadline}: ${overdue}`,
    };
  }
  if (pool.deleting) return { health: 'waiting', reason: 'Removing', message: 'the pool is being deleted' };
  if (!pool.isRecorded) return { health: 'waiting', reason: 'RecordingRevision', message: recording };
  if (failure) {
    const meanwhile = serving
      ? `scale-up uses ${serving === pool.target ? 'the other architectures' : (serving.name ?? serving.hash)}`
      : 'there is no good revision to scale up from';
    const next = `revert the commit, or run \`poolwright rollout retry ${pool.name}\``;
    return {
      health: 'stalled',
      reason: 'CanaryFailed',
      message: `${failure.reason}: ${failure.message}. The roll is halted and ${meanwhile}; ${next}`,
    };
  }
  // The rest of the commit may yet bring the other pool's half.
  if (
    pool.awaited?.isStuck &&
    clock.reached(pool.revisions[0]!.activatedAt + parseDuration(pool.spec.rollout.settle))
  )
    return { health: 'stalled', reason: 'NotProvedElsewhere', message: pool.awaited.message };
  if (launchOptions.ofPool(pool.name).share === 0)
    return {
      health: 'stalled',
      reason: 'NoOfferings',
      message: "no offering meets the pool's requirements and holds its DaemonSets; widen the requirements",
    };
  const repair = decisions.blocked.find((it) => it.pool === pool.name && it.reason === 'Unhealthy');
  if (repair) {
    const state = fleet.node(repair.node)?.node?.ready ? 'is unhealthy' : 'is not Ready';
    const message = `${repair.node} ${state}, and its repair is blocked, as ${repair.blockedBy![0]?.message ?? ''}`;
    return { health: 'waiting', reason: 'RepairBlocked', message };
  }
  if (tooManyUnhealthy(fleet, pool))
    return { health: 'waiting', reason: 'TooManyUnhealthy', message: describeUnhealthy(fleet, pool) };
  const backoff = decisions.backoffs.get('launch', pool.name);
  if (backoff && (clock.now < backoff.until || backoff.failures > 1)) {
    const message = `${backoff.message}; after ${backoff.failures} ${backoff.failures === 1 ? 'failure' : 'failures'} the pool launches nothing before ${new Date(backoff.until).toISOString()}`;
    return { health: 'waiting', reason: 'BackingOff', message };
  }
  const nodes = fleet.nodesOf(pool);
  if (nodes.length > 0 && nodes.every(isDown))
    return { health: 'waiting', reason: 'NodesNotReady', message: describeUnhealthy(fleet, pool) };
  return { health: 'ready', reason: 'Ready', message: 'the pool can launch nodes' };
}
