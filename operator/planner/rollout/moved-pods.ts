// Each drain is remembered with how its workloads did before it. The next wave waits until they have as many Ready
// pods again, and a trial is judged against those figures.
import { parseDuration, type MoveRecord } from '../../../crds/index.js';
import type { Cluster } from '../../snapshot/cluster.js';
import { sum } from '../../snapshot/collections.js';
import { byName, clockSkewMs } from '../../snapshot/metadata.js';
import type { PodRecord } from '../../snapshot/pod.js';
import type { FleetView } from '../fleet/index.js';
import { isDeleted, type ManagedNode } from '../fleet/nodes.js';
import { isReady, waitsForJobs } from '../fleet/pods.js';
import { restartedAt, type Pool } from '../fleet/pools.js';
import type { Deciding } from '../pass/index.js';
import type { Removal } from '../types.js';
import { Comparison } from './comparison.js';

/** How long moved pods hold up moves for other reasons than their own. For their own, they do so until someone acts. */
const otherReasonsWaitMs = 600_000;
/** A failing pod's successor looks healthy at first. A move within this time does not take that for a recovery. */
const relapseMs = 300_000;
/** Their pods had to leave, so that they are not Ready says nothing against a later move. */
const forcedReasons: readonly string[] = ['Interrupted', 'Unhealthy'];

export const readyCount = ({ pods }: Cluster, owner: string): number =>
  sum(pods.ownedBy(owner), (pod) => Number(isReady(pod)));

/** A pod that is merely slow to start gets as long as a node does. */
export const slowStartOf = ({ spec }: Pool): number =>
  Math.max(parseDuration(spec.rollout.soak), parseDuration(spec.startup.timeout));

/** `trials` are those that the move is a canary of. */
export function rememberMove(
  pass: Deciding<FleetView>,
  { node, pool, reason }: Removal,
  trials: readonly string[],
): void {
  const { fleet, clock, decisions } = pass;
  const { cluster } = fleet;
  const pods = [...cluster.pods.on(node)].filter((pod) => pod.role === 'workload' && !pod.runsToCompletion);
  const owners = [...new Set(pods.flatMap(({ owner }) => owner ?? []))].sort();
  if (owners.length === 0 || fleet.mode === 'forecast') return;
  const comparison = new Comparison(pass);
  const restarts = owners
    .map((owner) => [owner, comparison.of(owner).restarts] as const)
    .filter(([, count]) => count > 0);
  const { memory } = decisions;
  const failing = owners.filter((owner) => comparison.of(owner).isUnsteady);
  if (failing.length > 0)
    memory.unsteadyAt = {
      ...memory.unsteadyAt,
      ...Object.fromEntries(failing.map((owner) => [owner, clock.now])),
    };
  const unsteady = owners.filter((owner) => memory.unsteadyAt?.[owner] !== undefined);
  decisions.memory.moves = decisions.memory.moves.filter((move) => move.node !== node);
  decisions.memory.moves.push({
    pool,
    node,
    reason,
    at: clock.now,
    owners: Object.fromEntries(owners.map((owner) => [owner, readyCount(cluster, owner)])),
    ...(restarts.length > 0 && { restarts: Object.fromEntries(restarts) }),
    ...(unsteady.length > 0 && { unsteady }),
    ...(trials.length > 0 && { trials: [...trials] }),
  });
}

const cameAfter = (move: MoveRecord, pod: PodRecord): boolean =>
  !pod.terminating && pod.createdAt >= move.at - clockSkewMs;

/** Whether the pod surely takes the place of a moved one. In a workload that has grown since, it may just be new. */
export function isSuccessor({ pods }: Cluster, move: MoveRecord, pod: PodRecord): boolean {
  const before = move.owners[pod.owner ?? ''];
  if (before === undefined || !cameAfter(move, pod)) return false;
  return sum(pods.ownedBy(pod.owner!), (it) => Number(isReady(it) || cameAfter(move, it))) <= before;
}

/** Whether new pods have needed new nodes since the move began. Others like them may then have taken its room. */
export function hasGrownSince(cluster: Cluster, move: MoveRecord, moves: readonly MoveRecord[]): boolean {
  const needsNewNode = ({ node }: PodRecord): boolean =>
    node === undefined || (cluster.nodes.get(node)?.createdAt ?? 0) > move.at;
  return [...cluster.pods.all()].some(
    (pod) =>
      pod.role === 'workload' &&
      cameAfter(move, pod) &&
      needsNewNode(pod) &&
      !moves.some((each) => isSuccessor(cluster, each, pod)),
  );
}

/** Successors of the move's pods that are not Ready, where their workload has fewer Ready pods than before. */
function unreadySuccessors(cluster: Cluster, move: MoveRecord): PodRecord[] {
  return Object.entries(move.owners).flatMap(([owner, before]) =>
    readyCount(cluster, owner) >= before
      ? []
      : [...cluster.pods.ownedBy(owner)].filter((pod) => cameAfter(move, pod) && !isReady(pod)),
  );
}

const hasUnplacedPod = ({ pods }: Cluster, move: MoveRecord): boolean =>
  Object.keys(move.owners).some((owner) =>
    [...pods.ownedBy(owner)].some((pod) => pod.node === undefined && cameAfter(move, pod)),
  );

/** Forgets the moves that are over, and those that a retry or a new revision has set aside. */
export function forgetMoves(pass: Deciding<FleetView>): void {
  const { fleet, clock, decisions } = pass;
  const { unsteadyAt } = decisions.memory;
  if (unsteadyAt)
    decisions.memory.unsteadyAt = Object.fromEntries(
      Object.entries(unsteadyAt).filter(([, at]) => !clock.reached(at + relapseMs)),
    );
  decisions.memory.moves = decisions.memory.moves.filter((move) => {
    const pool = fleet.pools.get(move.pool);
    const managed = fleet.node(move.node);
    const isDraining = managed?.phase === 'draining' && !waitsForJobs(pass, managed);
    // A canary of another pool is still at stake when its own pool has gone, or has a new revision.
    const isCanary = move.trials?.some(
      (id) => !id.startsWith(`${move.pool}/`) && id in decisions.memory.trials,
    );
    if (isDraining && isCanary) return true;
    if (pool ? restartedAt(pool) > move.at : !isCanary) return false;
    if (isDraining) return true;
    // A scale-up can make up a workload's number while the canary's own pod has yet to land.
    if (move.trials && hasUnplacedPod(fleet.cluster, move) && !clock.reached(move.at + otherReasonsWaitMs))
      return true;
    return (
      unreadySuccessors(fleet.cluster, move).length > 0 &&
      !(forcedReasons.includes(move.reason) && clock.reached(move.at + otherReasonsWaitMs))
    );
  });
}

export interface AwaitedPod {
  readonly pod: PodRecord;
  /** Why it was moved. */
  readonly reason: string;
  /** It has had its time, so someone has to look. */
  readonly isOverdue: boolean;
}

/** A moved pod that the pool waits for before it moves more: for this reason, or else for any. */
export function awaitedPod(
  { fleet, clock, decisions }: FleetView,
  pool: Pool,
  reason?: string,
): AwaitedPod | undefined {
  if (fleet.mode === 'forecast') return undefined;
  const slowStart = slowStartOf(pool);
  // A pod that crashes on a node of a deleted pool is not waited for, as only the next wave can get it off there.
  const isTrapped = ({ crashing, node = '' }: PodRecord): boolean =>
    pool.deleting && crashing && fleet.node(node)?.pool === pool.name;
  return decisions.memory.moves
    .filter((move) => move.pool === pool.name)
    .filter((move) => (reason ?? move.reason) === move.reason || !clock.reached(move.at + otherReasonsWaitMs))
    .flatMap((move) =>
      unreadySuccessors(fleet.cluster, move)
        .filter((pod) => !isTrapped(pod))
        .map((pod) => ({
          pod,
          reason: move.reason,
          isOverdue: !forcedReasons.includes(move.reason) && clock.reached(pod.createdAt + slowStart),
        })),
    )
    .sort((a, b) => Number(b.isOverdue) - Number(a.isOverdue) || byName(a.pod, b.pod))[0];
}

/** Someone has asked for the very node to go that the awaited pod is on. */
export const isWayOut = (managed: ManagedNode, { node }: PodRecord): boolean =>
  node === managed.name && (managed.node!.isToBeReplaced === true || isDeleted(managed));
