// The replacement of one candidate: where its pods may go, and what is reported if they cannot.
import { groupBy } from '../../snapshot/collections.js';
import { workloadTitleOf } from '../../snapshot/owner.js';
import { isUnhealthy } from '../fleet/health.js';
import { isMigrating } from '../fleet/index.js';
import type { ManagedNode } from '../fleet/nodes.js';
import { isHalted, type Pool } from '../fleet/pools.js';
import { isOnTrial } from '../fleet/roles.js';
import type { Deciding } from '../pass/index.js';
import { Diagnosis } from '../provisioning/diagnosis.js';
import { tiersOf } from '../provisioning/tiers.js';
import type { NodeInfo } from '../scheduling/node-info.js';
import type { Removal } from '../types.js';
import { published, type DrainBlocker } from './blockers.js';
import { revisionsForMoves } from './canary-moves.js';
import type { DisruptionView } from './index.js';
import { destinations, removalOf, startMove, tryMove, type Move, type MoveOptions } from './move.js';
import { isRoll, type Policy } from './policy.js';
import { isSurgeInUse, limitsWithout } from './surge.js';

/** Where the pods of the pool's candidates may go. */
export function replacementOptions(view: DisruptionView, pool: Pool, policy: Policy): MoveOptions {
  const { fleet, candidates } = view;
  const revision = policy.buildsOn === 'target' && !isHalted(pool) ? pool.target : pool.serving;
  const tiers = tiersOf(view, (each) => {
    if (policy.isUrgent) return each.launchable;
    if (each !== pool || pool.deleting) return revisionsForMoves(each);
    return revision === pool.serving ? pool.launchable : [revision];
  });
  // To get off a broken node, moving twice is the lesser harm.
  const waitingCandidates = (policy.isUrgent ? view.nodeInfos : []).filter(({ name }) => {
    const managed = fleet.node(name);
    return (
      managed?.phase === 'open' &&
      !isUnhealthy(fleet, managed) &&
      candidates.isCandidate(managed) &&
      !candidates.isLeaving(managed)
    );
  });
  // A migration brings pods to our nodes, and does not count on the room of other foreign ones.
  const oursOnly = isRoll(policy) && isMigrating(fleet, pool);
  const staying = destinations(view).filter(
    ({ name }) => !oursOnly || fleet.cluster.nodes.get(name)!.pool !== undefined,
  );
  return { pool, policy, revision, tiers, nodeInfos: [...staying, ...waitingCandidates] };
}

/**
 * Tries each way in turn, and then with as few new nodes as can be. If even those are more than the pool's whole surge,
 * it tries the room that other pools have. If nothing works, lists the node as blocked.
 */
export function replaceOne(
  pass: Deciding<DisruptionView>,
  managed: ManagedNode,
  ways: readonly MoveOptions[],
): boolean {
  const tryWay = (options: MoveOptions): Move => {
    const nodeInfos = options.nodeInfos.filter(
      ({ name, presence }) => presence === 'full' && !pass.decisions.hasStarted(name),
    );
    return tryMove(pass, [managed], { ...options, nodeInfos });
  };
  let blockers: DrainBlocker[] = [];
  const last = ways.at(-1)!;
  const fewest: MoveOptions = { ...last, goal: 'fewest', keepsApart: false };
  for (const options of [...ways, fewest]) {
    const move = tryWay(options);
    if (move.isPossible) {
      startReplacement(pass, move);
      return true;
    }
    blockers = homelessOf(pass, move, options);
    if (move.objection) blockers.push({ kind: 'NodePool', name: managed.pool, message: move.objection });
    const { wait } = move.proof;
    if (wait) blockers.push({ kind: 'NodePool', name: managed.pool, message: wait, isTransient: true });
    move.undo();
    if (wait) break;
    // The later ways only launch fewer nodes, which cannot help a pod that fits nowhere.
    if (!move.objection && options.goal === undefined && !options.newNodesOnly) break;
    if (options === fewest && move.objection && !isSurgeInUse(pass, last.pool)) {
      const elsewhere = tryWay({ ...last, withoutSurge: true });
      const isOwn = ({ option }: NodeInfo): boolean => option!.poolRevision.pool === managed.pool;
      // A move that gives the pool no node cannot stand in for its canary.
      const skipsCanary =
        isRoll(last.policy) && isOnTrial(pass.fleet, last.pool) && !elsewhere.launches.some(isOwn);
      if (elsewhere.isPossible && !skipsCanary) {
        startReplacement(pass, elsewhere);
        return true;
      }
      elsewhere.undo();
    }
  }
  block(pass, managed, blockers);
  return false;
}

/** A status shows only the first of a node's blockers, and each takes time to find. A plan lists all. */
const mostHomeless = 5;

/** One blocker for each workload that has a pod with no place. */
function homelessOf(view: DisruptionView, { nodes, left }: Move, { tiers }: MoveOptions): DrainBlocker[] {
  const diagnosis = new Diagnosis(view, limitsWithout(view, nodes), tiers);
  return [...groupBy(left, ({ pod }) => workloadTitleOf(pod))]
    .slice(0, view.fleet.mode === 'forecast' ? Infinity : mostHomeless)
    .map(([workload, [podInfo]]) => ({
      kind: 'Pod',
      name: podInfo!.pod.name,
      workload,
      message: `${workload} would fit nowhere: ${diagnosis.of(podInfo!).message}`,
    }));
}

function removalOfCandidate({ candidates }: DisruptionView, managed: ManagedNode): Removal {
  const { policy, message } = candidates.get(managed)!;
  return removalOf(managed, policy.reason, message);
}

export function startReplacement(pass: Deciding<DisruptionView>, move: Move): void {
  startMove(pass, move, (managed) => removalOfCandidate(pass, managed));
}

export function block(
  pass: Deciding<DisruptionView>,
  managed: ManagedNode,
  blockers: readonly DrainBlocker[],
): void {
  const isForGood = blockers.some(({ isTransient }) => !isTransient);
  pass.decisions.block({ ...removalOfCandidate(pass, managed), blockedBy: published(blockers) }, isForGood);
}
