// A move empties some nodes on the scheduling state, and places their pods on other nodes and on new ones. It is only
// a trial until `startMove` makes it a decision.
import type { PodRecord } from '../../snapshot/pod.js';
import type { Revision } from '../../snapshot/pool.js';
import { isUnhealthy } from '../fleet/health.js';
import type { ManagedNode } from '../fleet/nodes.js';
import { jobsOn, movablePodsOn } from '../fleet/pods.js';
import type { Pool } from '../fleet/pools.js';
import { trueCostOf } from '../fleet/true-cost.js';
import type { OptionSet } from '../options/option-set.js';
import type { Outcome } from '../packing/attempt.js';
import type { Goal } from '../packing/context.js';
import type { Mixes } from '../packing/diversify.js';
import { schedule } from '../packing/index.js';
import { mustCostMore } from '../packing/least-cost.js';
import type { Deciding } from '../pass/index.js';
import { planEmptyNodes, shortOfMinimum } from '../provisioning/headroom.js';
import { limitsOf } from '../provisioning/limits.js';
import { premiumsFor } from '../provisioning/premiums.js';
import { mixesOf } from '../provisioning/staying.js';
import { taskOf } from '../provisioning/view.js';
import { rememberMove } from '../rollout/moved-pods.js';
import type { NodeInfo } from '../scheduling/node-info.js';
import { hasProblem, needsSuccessor, type PodInfo } from '../scheduling/pod-info.js';
import type { Removal, RemovalReason } from '../types.js';
import { proofFor, tiersForPodsOf, type Proof } from './canary-moves.js';
import type { DisruptionView } from './index.js';
import { lastReplicasWait } from './last-replicas.js';
import type { Policy } from './policy.js';
import { rehearse, type Standing } from '../scheduling/rehearsal.js';
import { shrinkDeletedPool } from './deleted-pools.js';
import { limitsWithout, surgeObjection } from './surge.js';

/** The successors of evicted pods cannot be steered, so their nodes are not packed to the brim. */
const defaultSlack = 0.05;

export interface MoveOptions {
  readonly pool: Pool;
  readonly policy: Policy;
  /** What the pool's own replacements are built from. By default, its serving revision. */
  readonly revision?: Revision;
  /** The existing nodes that the pods may go to. */
  readonly nodeInfos: readonly NodeInfo[];
  /** With none, nothing is launched. */
  readonly tiers: readonly OptionSet[];
  readonly goal?: Goal;
  /** The share of each new node to keep free. */
  readonly slack?: number;
  /** Where new nodes must cost more than this, none is planned, which saves the time of packing. */
  readonly mostPrice?: number;
  /** Plan all of the pods onto new nodes, though existing ones have room for some. */
  readonly newNodesOnly?: boolean;
  /** Whether new nodes may cost more so that replicas stay apart. By default they may. */
  readonly keepsApart?: boolean;
  /** Launch only within what is unused of the limits, and so in other pools if its own is full. */
  readonly withoutSurge?: boolean;
  /** Launch a node of the pool even if no pod needs one. */
  readonly needsNode?: boolean;
  /** Make room for the like of the pods that are let finish, so that the next ones can be a canary's evidence. */
  readonly makesRoomForJobs?: boolean;
}

/** It stands on the scheduling state until it is undone. */
export interface Move {
  readonly nodes: readonly ManagedNode[];
  readonly launches: readonly NodeInfo[];
  readonly pods: number;
  /** The pods that found no place. */
  readonly left: readonly PodInfo[];
  /** Set when the pods found places and the pool's own rules forbid the move. */
  readonly objection?: string;
  readonly proof: Proof;
  readonly isPossible: boolean;
  /** How its pods would stand at worst, whichever nodes the scheduler picks. Nothing, if one could be left without. */
  rehearse(): Standing | undefined;
  undo(): void;
}

/** The open nodes that pods may be moved onto: none that has to go itself, so that no pod moves twice. */
export function destinations({ nodeInfos, fleet, candidates }: DisruptionView): NodeInfo[] {
  return nodeInfos.filter(({ name, kind }) => {
    const managed = fleet.node(name);
    return (
      kind === 'open' &&
      fleet.cluster.nodes.get(name)!.ready &&
      !(
        managed &&
        (candidates.isCandidate(managed) || candidates.isLeaving(managed) || isUnhealthy(fleet, managed))
      )
    );
  });
}

export function tryMove(view: DisruptionView, nodes: readonly ManagedNode[], options: MoveOptions): Move {
  // Saving money must not crowd replicas that a hostname spread keeps apart, so there the node stays a domain.
  if (options.policy.savesMoney) return moveOut(view, nodes, options, 'full');
  // A draining node is still its zone's domain. Only where that leaves no way at all may a roll count on its being gone.
  const move = moveOut(view, nodes, options, 'zonal');
  if (move.left.every(({ class: { constraints } }) => constraints.spreads.length === 0)) return move;
  // Such pods wait until the zone's last node has gone, so no budget may wait for them meanwhile.
  const waiting = new Set(move.left.map(({ pod }) => pod.owner));
  const pods = nodes.flatMap((it) => movablePodsOn(view, it)).filter(({ owner }) => waiting.has(owner));
  if (options.policy.blockedByPods !== 'never' && !view.blockers.letAllGoAtOnce(pods)) return move;
  move.undo();
  return moveOut(view, nodes, options, 'none');
}

function moveOut(
  view: DisruptionView,
  nodes: readonly ManagedNode[],
  options: MoveOptions,
  presence: NodeInfo['presence'],
): Move {
  const { state } = view;
  const { savesMoney } = options.policy;
  const mark = state.mark();
  const plannedBefore = state.planned.length;
  // A move that has begun was judged then, and its replacements are paid for.
  const isJudged = savesMoney && !nodes.some((it) => view.turnover.isLeaving(it));
  const mixes = isJudged ? mixesOf(view) : undefined;
  const sources = new Map<PodRecord, string>();
  const leaving = nodes.map(({ name }) => state.nodeInfo(name)!);
  for (const managed of nodes) {
    const nodeInfo = state.nodeInfo(managed.name)!;
    const jobs = options.policy.waitsForJobs ? jobsOn(view, managed) : [];
    for (const pod of state.podsOn(nodeInfo))
      if (needsSuccessor(pod) && !jobs.includes(pod))
        sources.set(state.podInfos.successorOf(pod), managed.name);
    for (const pod of options.makesRoomForJobs ? jobs : [])
      sources.set({ ...pod, role: 'headroom', node: undefined, volumes: [] }, managed.name);
    state.retire(nodeInfo, presence);
  }
  const podInfos = [...sources.keys()].map((pod) => state.podInfos.of(pod));
  const stuck = podInfos.filter(hasProblem);
  const nodeInfos = options.nodeInfos.filter((nodeInfo) => !leaving.includes(nodeInfo));
  const task = taskOf(
    view,
    stuck.length > 0 ? [] : podInfos,
    {
      nodeInfos: options.newNodesOnly ? [] : nodeInfos,
      tiers: options.policy.isUrgent ? options.tiers : tiersForPodsOf(view, nodes, options.tiers),
      limits: options.withoutSurge ? limitsOf(view) : limitsWithout(view, nodes),
      // Slack already allows for pods that cannot be steered, and a move is no growth.
      premiumsFor:
        options.keepsApart === false
          ? undefined
          : (it) => ({ ...premiumsFor(view, it), growth: 0, unsteered: 0 }),
      effort: savesMoney ? 0.2 : 0.5,
    },
    nodes,
  );
  const slack = options.slack ?? defaultSlack;
  const isTooDear = options.mostPrice !== undefined && mustCostMore(state, task, slack, options.mostPrice);
  const outcome = schedule(state, isTooDear ? { ...task, tiers: [], nodeInfos: [] } : task, {
    goal: options.goal ?? 'cheapest',
    slack,
    mayCrowd: !savesMoney,
    replaces: savesMoney ? undefined : { nodes: nodes.length, cost: trueCostOf(view.fleet, nodes) },
  });
  setPurposes(view, outcome, nodes, sources, options.policy);

  const left = [...stuck, ...outcome.left];
  const isShort = left.length === 0 && !planMissingNodes(view, nodes, options, outcome);
  const launches = state.planned.slice(plannedBefore);
  const objection = isShort
    ? savesMoney
      ? "the pool's minNodes keeps it"
      : 'no node can be launched to take its place'
    : left.length === 0
      ? (surgeObjection(view, launches) ?? (mixes && mixObjection(view, nodes, mixes)))
      : undefined;
  const fits = left.length === 0 && !objection;
  const isAtStake = fits && !options.policy.isUrgent;
  const { trials, wait }: Proof = isAtStake ? proofFor(view, nodes, launches) : { trials: new Map() };
  const drainedNow = isAtStake && !wait ? withoutReplacements(view, nodes, launches) : [];
  const proof = {
    trials,
    wait: wait ?? (drainedNow.length > 0 ? lastReplicasWait(view, drainedNow) : undefined),
  };
  return {
    nodes,
    launches,
    pods: podInfos.length,
    left,
    objection,
    proof,
    isPossible: fits && proof.wait === undefined,
    rehearse: () => rehearse(state, podInfos, [...nodeInfos, ...launches]),
    undo: () => state.undo(mark),
  };
}

/** No pool may end up further from its `capacity` than it was. */
function mixObjection(
  view: DisruptionView,
  nodes: readonly ManagedNode[],
  before: Mixes,
): string | undefined {
  for (const [name, mix] of before.size > 0 ? mixesOf(view, nodes) : [])
    if (mix.excess > before.get(name)!.excess) return `without it, the pool ${name} ${mix.describeExcess()!}`;
  return undefined;
}

/**
 * Says which old nodes each launch replaces, and so holds up. A node waits for the launches that get its pods. It waits
 * for all if its pods take room that the packing made elsewhere, or if the move only pays off as a whole.
 */
function setPurposes(
  { purposes }: DisruptionView,
  { launches }: Outcome,
  nodes: readonly ManagedNode[],
  sources: ReadonlyMap<PodRecord, string>,
  { reason, savesMoney }: Policy,
): void {
  const sourcesOf = ({ placed }: NodeInfo): (string | undefined)[] => placed.map((pod) => sources.get(pod));
  const withPods = new Set(sources.values());
  const withPodsOnLaunches = new Set([...launches.keys()].flatMap(sourcesOf));
  for (const [nodeInfo, allowed] of launches) {
    const own = new Set(sourcesOf(nodeInfo));
    const replaces = nodes
      .map(({ name }) => name)
      .filter((name) => savesMoney || own.has(name) || (withPods.has(name) && !withPodsOnLaunches.has(name)));
    purposes.set(nodeInfo, { reason, replaces, allowed });
  }
}

/** Plans the empty nodes that minNodes or `needsNode` asks for. Returns whether all could be had. */
function planMissingNodes(
  view: DisruptionView,
  nodes: readonly ManagedNode[],
  { pool, policy, tiers, needsNode, revision = pool.serving }: MoveOptions,
  { launches }: Outcome,
): boolean {
  if (pool.deleting) return true;
  const forMinimum = Math.min(nodes.length, shortOfMinimum(view, pool, nodes));
  const count = Math.max(forMinimum, Number(needsNode === true && launches.size === 0));
  if (count === 0) return true;
  if (tiers.length === 0 || policy.reason === 'Underutilized') return policy.isRollback;
  const purpose = { reason: policy.reason, replaces: nodes.map(({ name }) => name) };
  const limits = limitsWithout(view, nodes);
  // Pods must get off a failed revision, also where the pool has nothing to keep its minNodes with.
  return planEmptyNodes(view, pool, { count, purpose, revision, limits, going: nodes }) || policy.isRollback;
}

function withoutReplacements(
  { purposes }: DisruptionView,
  nodes: readonly ManagedNode[],
  launches: readonly NodeInfo[],
): ManagedNode[] {
  const replaced = new Set(launches.flatMap((nodeInfo) => purposes.get(nodeInfo)!.replaces));
  return nodes.filter(({ name }) => !replaced.has(name));
}

export function removalOf(managed: ManagedNode, reason: RemovalReason, message: string): Removal {
  return {
    node: managed.name,
    pool: managed.pool,
    reason,
    message,
    ...(managed.isForeign && { foreign: true }),
  };
}

/** Lets the move stand: each node waits for its replacements, or is drained at once if it has none. */
export function startMove(
  pass: Deciding<DisruptionView>,
  move: Move,
  removal: (managed: ManagedNode) => Removal,
): void {
  const drainedNow = withoutReplacements(pass, move.nodes, move.launches);
  for (const managed of move.nodes) {
    const trials = move.proof.trials.get(managed.name) ?? [];
    for (const trial of trials) pass.decisions.startCanary(trial, managed.name);
    if (drainedNow.includes(managed)) startDrain(pass, removal(managed), trials);
    else pass.decisions.replace(removal(managed));
  }
}

export function startDrain(
  pass: Deciding<DisruptionView>,
  removal: Removal,
  trials: readonly string[] = [],
): void {
  pass.decisions.drain(removal);
  rememberMove(pass, removal, trials);
  if (trials.length === 0) shrinkDeletedPool(pass, removal);
}
