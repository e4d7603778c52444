import { budgetedReasons, formatDuration, parseDuration } from '../../crds/index.js';
import { needsCanary } from './disrupt/canary.js';
import { awaitedPod } from './disrupt/moved-pods.js';
import { isBuiltFrom } from './fleet/members.js';
import { isHalted, overridesOf, restartedAt, type Pool } from './fleet/pools.js';
import { sum } from './memo.js';
import type { Pass } from './pass.js';
import type { PoolReport } from './types.js';

interface Progress {
  readonly phase: string;
  readonly message: string;
  /** Nothing but the roll itself can hold it up, so its deadline runs. */
  readonly isFree?: boolean;
}

export const roundCost = (cost: number): number => Number(cost.toFixed(6));

export function reportOn(pass: Pass, pool: Pool): PoolReport {
  const { fleet, standing } = pass;
  const members = fleet.membersOf(pool);
  const { target } = pool;
  const isCurrent = (member: (typeof members)[number]): boolean =>
    target !== undefined &&
    isBuiltFrom(member, target, pool) &&
    standing.due.get(member)?.reason !== 'Drifted';
  const charges = fleet.chargesOf(pool);
  const outdated = charges.filter((member) => member.isForeign ?? !isCurrent(member)).length;
  const updated = members.filter((member) => member.phase === 'open' && isCurrent(member)).length;
  const desired = charges.filter((member) => !standing.successors.has(member)).length;
  const progress = progressOf(pass, pool, outdated);
  const isDone = progress.phase === 'Current';
  const overrides = overridesOf(pool, fleet.snapshot);
  const blocked = pass.blocked.filter((removal) => removal.pool === pool.name);
  return {
    name: pool.name,
    generation: pool.generation,
    ...healthOf(pass, pool, isOverdue(pass, pool, progress, outdated) ? progress : undefined),
    rolledOut: {
      done: isDone,
      reason: progress.phase,
      message: isDone
        ? progress.message
        : `${Math.min(updated, desired)} of ${desired} nodes are current; ${progress.message}`,
    },
    status: {
      templateHash: pool.committed?.hash,
      observedTemplateGeneration: pool.templateGeneration,
      revision: target?.name,
      servingRevision: pool.serving?.name,
      phase: progress.phase,
      nodes: members.length,
      updatedNodes: updated,
      desiredNodes: desired,
      hourlyCost: roundCost(sum(members, ({ offering }) => offering.price)),
      disruptionsAllowed: Object.fromEntries(
        budgetedReasons.map((reason) => [
          reason,
          isShut(pass, pool, reason) ? 0 : standing.allowed(pool, reason),
        ]),
      ),
      overrides: overrides.length > 0 ? overrides : undefined,
      blocked:
        blocked.length > 0
          ? blocked
              .slice(0, 10)
              .map(({ node, reason, blockedBy }) => ({ node, reason, message: blockedBy![0]?.message ?? '' }))
          : undefined,
    },
  };
}

function isShut({ standing, fleet }: Pass, pool: Pool, reason: (typeof budgetedReasons)[number]): boolean {
  return !fleet.waitsPass && (standing.hold(pool, reason)?.phase ?? 'Settling') !== 'Settling';
}

function progressOf(pass: Pass, pool: Pool, outdated: number): Progress {
  const { fleet, standing } = pass;
  const blocked = pass.blocked.find((removal) => removal.pool === pool.name);
  const obstacle = blocked && `${blocked.node} is blocked, as ${blocked.blockedBy![0]?.message ?? ''}`;
  if (pool.deleting)
    return {
      phase: 'Removing',
      message: obstacle ?? 'its nodes are being removed',
      isFree: fleet.membersOf(pool).length > 0 && !standing.hold(pool, 'PoolRemoved'),
    };
  if (pool.problem) return { phase: 'Waiting', message: pool.problem.message };
  if (!pool.isRecorded) return { phase: 'Settling', message: 'the new revision is being recorded' };
  if (isHalted(pool)) return { phase: 'Halted', message: pool.verdict!.message };
  if (outdated === 0) return { phase: 'Current', message: 'every node is current' };
  const hold = standing.hold(pool, 'Drifted');
  if (hold) return hold;
  const awaited = awaitedPod(fleet, pool);
  const wait = awaited === undefined ? obstacle : `waiting for ${awaited} to be Ready`;
  return needsCanary(fleet, pool)
    ? {
        phase: 'Canary',
        message: wait ?? `a canary must hold Ready pods for ${pool.spec.rollout.soak}`,
        isFree: true,
      }
    : { phase: 'Rolling', message: wait ?? 'replacing outdated nodes', isFree: true };
}

/** Keeps the roll's clock, which starts again whenever a node goes or the roll is let go on. */
function isOverdue({ fleet }: Pass, pool: Pool, { isFree, phase }: Progress, outdated: number): boolean {
  if (!isFree) return false;
  const last = fleet.snapshot.cluster.memory.progress[pool.name];
  const since = Math.max(restartedAt(pool), pool.verdict?.at ?? 0);
  const at = last && outdated >= last.outdated && last.at >= Math.min(since, fleet.now) ? last.at : fleet.now;
  fleet.memory.progress[pool.name] = { at, outdated };
  const { progressDeadline, soak } = pool.spec.rollout;
  return fleet.reached(at + parseDuration(progressDeadline) + (phase === 'Canary' ? parseDuration(soak) : 0));
}

function healthOf(
  { fleet, market }: Pass,
  pool: Pool,
  overdue: Progress | undefined,
): Pick<PoolReport, 'health' | 'reason' | 'message'> {
  const { problem, verdict, lastGood } = pool;
  if (problem)
    return {
      health: problem.isFatal ? 'stalled' : 'waiting',
      reason: problem.reason,
      message: problem.message,
    };
  if (overdue) {
    const deadline = formatDuration(parseDuration(pool.spec.rollout.progressDeadline));
    return {
      health: 'stalled',
      reason: 'ProgressDeadlineExceeded',
      message: `no node was replaced in ${deadline}: ${overdue.message}`,
    };
  }
  if (pool.deleting) return { health: 'waiting', reason: 'Removing', message: 'the pool is being deleted' };
  if (!pool.isRecorded)
    return { health: 'waiting', reason: 'RecordingRevision', message: 'the new revision is being recorded' };
  if (verdict?.result === 'Failed') {
    const meanwhile = lastGood
      ? `scale-up uses ${lastGood.name ?? lastGood.hash}`
      : 'there is no good revision to scale up from';
    const next = `revert the commit, or run \`poolwright rollout retry ${pool.name}\``;
    return {
      health: 'stalled',
      reason: 'CanaryFailed',
      message: `${verdict.reason}: ${verdict.message}. The roll is halted and ${meanwhile}; ${next}`,
    };
  }
  if (market.ofPool(pool.name).share === 0) {
    return {
      health: 'stalled',
      reason: 'NoOfferings',
      message: "no offering meets the pool's requirements and holds its DaemonSets; widen the requirements",
    };
  }
  const backoff = fleet.backoffs.get('launch', pool.name);
  if (backoff) {
    const message = `${backoff.message}; after ${backoff.failures} ${backoff.failures === 1 ? 'failure' : 'failures'} the pool launches nothing before ${new Date(backoff.until).toISOString()}`;
    if (fleet.now < backoff.until || backoff.failures > 1)
      return { health: 'waiting', reason: 'BackingOff', message };
  }
  return { health: 'ready', reason: 'Ready', message: 'the pool can launch nodes' };
}
