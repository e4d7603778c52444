import { formatDuration, parseDuration } from '../../../crds/index.js';
import { byName } from '../../snapshot/metadata.js';
import type { PodRecord } from '../../snapshot/pod.js';
import type { Fleet } from '../fleet/fleet.js';
import { isBuiltFrom, type Member } from '../fleet/members.js';
import { restartedAt, skipsCanary, type Pool } from '../fleet/pools.js';
import { isEpidemic } from './due.js';
import { isReady, readyCount } from './moved-pods.js';

/**
 * A migration into a revision that passed by merely opening a node. It must hold pods for the soak first, but is not
 * tried again: a failure would condemn every node that it already has.
 */
const awaitsSoak = (fleet: Fleet, pool: Pool): boolean =>
  pool.verdict?.reason === 'Opened' && fleet.isMigrating(pool) && !skipsCanary(pool);

export const needsCanary = (fleet: Fleet, pool: Pool): boolean =>
  fleet.isOnTrial(pool) || awaitsSoak(fleet, pool);

export interface Trial {
  /** The opened nodes of the target. */
  readonly canaries: readonly Member[];
  /** Those that have something to prove themselves with. */
  readonly proving: readonly Member[];
  readonly wanted: number;
  /** No node of the pool has a Ready workload pod, so an empty canary is proof enough. */
  readonly isIdle: boolean;
}

function workloadsOn(fleet: Fleet, { name }: Member): PodRecord[] {
  return [...fleet.snapshot.cluster.pods.on(name)]
    .filter((pod) => pod.role === 'workload' && !pod.terminating)
    .sort(byName);
}

export const holdsReadyPods = (fleet: Fleet, member: Member): boolean =>
  workloadsOn(fleet, member).some(isReady);

export function trialOf(fleet: Fleet, pool: Pool): Trial {
  const opened = fleet.chargesOf(pool).filter((member) => member.openedAt !== undefined);
  const canaries = opened.filter(
    (member) => member.phase === 'open' && !member.isForeign && isBuiltFrom(member, pool.target!, pool),
  );
  const holding = canaries.filter((member) =>
    workloadsOn(fleet, member).some((pod) => isReady(pod) || wasHealthy(fleet, pool, pod, canaries)),
  );
  const others = opened.filter((member) => !canaries.includes(member) && holdsReadyPods(fleet, member));
  // Evicted pods that have yet to land are on no node at all.
  const isMoving = fleet.memory.moves.some(
    (move) =>
      move.pool === pool.name &&
      Object.entries(move.owners).some(([owner, before]) => isOnItsWay(fleet, move.node, owner, before)),
  );
  const isIdle = holding.length + others.length === 0 && !isMoving;
  const wanted = Math.max(1, Math.min(pool.spec.rollout.canary, holding.length + others.length));
  return { canaries, proving: isIdle ? canaries : holding, wanted, isIdle };
}

/** Once the node has gone, a workload with fewer pods than before, all of them Ready, has been scaled down. */
function isOnItsWay(fleet: Fleet, from: string, owner: string, before: number): boolean {
  const { cluster } = fleet.snapshot;
  const [ready, all] = [readyCount(cluster, owner), cluster.pods.ownedBy(owner).size];
  return ready < before && all > 0 && (ready < all || fleet.member(from) !== undefined);
}

/** Whether this pod's failure would say something about its node, and not just about itself. */
function wasHealthy(fleet: Fleet, pool: Pool, { owner }: PodRecord, canaries: readonly Member[]): boolean {
  if (owner === undefined) return false;
  const { cluster } = fleet.snapshot;
  const before = fleet.memory.moves.flatMap((move) =>
    move.pool === pool.name ? (move.owners[owner] ?? []) : [],
  );
  const elsewhere = [...cluster.pods.ownedBy(owner)].filter(
    (pod) => pod.node && !pod.terminating && !canaries.some(({ name }) => name === pod.node),
  );
  const thrivesElsewhere = elsewhere.length > 0 && elsewhere.every(isReady);
  if (before.length === 0) return thrivesElsewhere;
  // A workload that fails on the old nodes too has a fault of its own.
  if (elsewhere.length > 0 && !elsewhere.some(isReady)) return false;
  // A scale-up can hide a loss in the count. But a StatefulSet's pod takes its faults along, so there only the count tells.
  return (
    readyCount(cluster, owner) < Math.max(...before) ||
    (thrivesElsewhere && !owner.startsWith('StatefulSet/'))
  );
}

/** Reaches a verdict on the pool's target, if there is one to reach. */
export function judgeTarget(fleet: Fleet, pool: Pool): void {
  const { target } = pool;
  if (!target || pool.problem || pool.deleting || !pool.isRecorded) return;
  if (!needsCanary(fleet, pool)) {
    if (pool.verdict) return;
    const first = fleet
      .membersOf(pool)
      .find((member) => member.phase === 'open' && isBuiltFrom(member, target, pool));
    if (first) fleet.judge(pool, 'Good', 'Opened', `${first.name} opened`);
    return;
  }
  if (!pool.verdict && (target.nodeLostAt ?? 0) > restartedAt(pool))
    return fleet.judge(
      pool,
      'Failed',
      'Vanished',
      'the machine of a canary ended, with no notice from the cloud',
    );
  const trial = trialOf(fleet, pool);
  const soak = parseDuration(pool.spec.rollout.soak);
  const doubts =
    fleet.waitsPass || pool.verdict
      ? []
      : trial.canaries.flatMap((member) => doubtsAbout(fleet, pool, member, trial));
  // While the other nodes are down too, the canary is not to blame.
  const proven = isEpidemic(fleet, pool) ? undefined : doubts.find(({ provenAt }) => fleet.reached(provenAt));
  if (proven) return fleet.judge(pool, 'Failed', proven.reason, proven.message);
  const soaked = trial.proving.filter(
    (member) => fleet.waitsPass || fleet.reached(soakedAt(fleet, member, soak, trial.isIdle)),
  );
  if (doubts.length > 0 || soaked.length < trial.wanted) return;
  const what = trial.isIdle ? 'stayed Ready in a pool with no pods' : 'held Ready pods';
  fleet.judge(
    pool,
    'Good',
    'Soaked',
    `${soaked.map(({ name }) => name).join(', ')} ${what} for ${formatDuration(soak)}`,
  );
}

function soakedAt(fleet: Fleet, member: Member, soak: number, isIdle: boolean): number {
  const openedAt = member.openedAt!;
  if (isIdle) return Math.max(openedAt, member.node!.readyChangedAt) + soak;
  const readySince = Math.min(
    ...workloadsOn(fleet, member)
      .filter(isReady)
      .map((pod) => pod.readySince!),
  );
  // Short jobs come and go, and none of them would last the soak.
  const hasTurnover = readySince < Infinity && fleet.snapshot.cluster.departures.has(member.name);
  return Math.min(Math.max(openedAt, readySince) + soak, hasTurnover ? openedAt + 3 * soak : Infinity);
}

/** What holds up a good verdict now, and becomes a bad one if it lasts until `provenAt`. */
function doubtsAbout(
  fleet: Fleet,
  pool: Pool,
  member: Member,
  { canaries }: Trial,
): { reason: string; message: string; provenAt: number }[] {
  const soak = parseDuration(pool.spec.rollout.soak);
  const node = member.node!;
  if (member.claim?.status.interrupted) return [];
  const since = Math.max(node.readyChangedAt, restartedAt(pool));
  if (!node.ready)
    return [
      {
        reason: 'NodeNotReady',
        message: `${member.name} stopped being Ready`,
        // No later than it is replaced as unhealthy, or it would leave no verdict and the next canary would follow.
        provenAt: Math.min(
          since + soak,
          node.readyChangedAt + parseDuration(pool.spec.disruption.unhealthyAfter),
        ),
      },
    ];
  return workloadsOn(fleet, member)
    .filter((pod) => !isReady(pod) && wasHealthy(fleet, pool, pod, canaries))
    .map((pod) => ({
      reason: 'PodsFail',
      message: `${pod.name} ${pod.crashing ? 'keeps crashing' : 'is not Ready'} on ${member.name}, though its workload was healthy before`,
      // A pod that is merely slow to start gets as long as a node does.
      provenAt:
        Math.max(pod.boundAt, since) +
        (pod.crashing ? soak : Math.max(soak, parseDuration(pool.spec.startup.timeout))),
    }));
}
