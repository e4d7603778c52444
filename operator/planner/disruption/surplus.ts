// The cheapest move is one that happens anyway. Nodes that the pool could do without are marked, so that new pods go
// elsewhere. Releases, scale-downs and Jobs that finish then empty them with no eviction.
import { taints } from '../../../crds/index.js';
import { groupBy } from '../../snapshot/collections.js';
import type { PodRecord } from '../../snapshot/pod.js';
import type { ManagedNode } from '../fleet/nodes.js';
import type { Pool } from '../fleet/pools.js';
import { beyondMinimum } from '../provisioning/headroom.js';
import { firstFit } from '../scheduling/first-fit.js';
import type { SchedulingState } from '../scheduling/index.js';
import type { NodeInfo } from '../scheduling/node-info.js';
import { rehearse, standingOf } from '../scheduling/rehearsal.js';
import { byUrgency, isExpected, needsSuccessor } from '../scheduling/pod-info.js';
import { isReplica } from '../scheduling/replicas.js';
import type { Step } from '../step.js';
import type { DisruptionView } from './index.js';
import { destinations } from './move.js';

/** How many nodes with pods a pass tries. */
const mostTried = 32;
/** A marked node counts as this much emptier, so that the mark does not pass between nodes that are nearly alike. */
const markedLead = 0.1;
const longestCycle = 6;

export const isMarked = ({ node }: ManagedNode): boolean =>
  node?.taints.some(({ key }) => key === taints.surplus) === true;

export const surplusTaintChanges = ({ fleet, decisions }: DisruptionView): Step['surplusTaints'] =>
  fleet.nodes.flatMap((managed) => {
    const isSurplus = decisions.surplus.has(managed.name);
    const isSettled = managed.phase !== 'open' || isSurplus === isMarked(managed);
    return isSettled ? [] : { node: managed.name, isSurplus };
  });

/**
 * The nodes to mark. The present marks sway the choice, so one choice can lead to another and back. The marks stay as they
 * are if that is so, as they are then one of the choices.
 */
export function surplusOf(view: DisruptionView, pool: Pool): ManagedNode[] {
  const isSame = (a: readonly ManagedNode[], b: readonly ManagedNode[]): boolean =>
    a.length === b.length && a.every((it) => b.includes(it));
  const choices = [view.fleet.nodesOf(pool).filter((it) => it.phase === 'open' && isMarked(it))];
  while (choices.length <= longestCycle) {
    const next = choose(view, pool, choices.at(-1)!);
    if (isSame(next, choices[0]!)) return next;
    if (choices.some((it) => isSame(it, next))) break;
    choices.push(next);
  }
  return choices[1]!;
}

/** The emptiest nodes whose pods would all fit on the others, and stand no worse there. */
function choose(view: DisruptionView, pool: Pool, marked: readonly ManagedNode[]): ManagedNode[] {
  const { fleet, state, decisions } = view;
  const isOpenToPods = ({ name }: NodeInfo): boolean => {
    const managed = fleet.node(name);
    return !managed || managed.pool === pool.name || !(isMarked(managed) || decisions.surplus.has(name));
  };
  const staying = new Set(destinations(view).filter(isOpenToPods));
  const inService = fleet.nodesOf(pool).filter(({ name }) => staying.has(state.nodeInfo(name)!));
  const unmarkedIn = new Map(
    [...groupBy(inService, (it) => it.offering.zone)].map(([zone, all]) => [zone, all.length]),
  );
  const most = beyondMinimum(view, pool);
  const start = state.mark();
  const surplus: ManagedNode[] = [];
  let tried = 0;
  for (const managed of emptiestFirst(view, inService, marked)) {
    const { zone } = managed.offering;
    const nodeInfo = state.nodeInfo(managed.name)!;
    const pods = state.podsOn(nodeInfo).filter(needsSuccessor);
    if (surplus.length >= most || (tried += Number(pods.length > 0)) > mostTried) break;
    // The mark outweighs the scheduler's spreading, so each zone keeps a node without.
    if (unmarkedIn.get(zone) === 1 && pods.some(isReplica)) continue;
    if (pods.length > 0 && !vacate(state, nodeInfo, pods, staying)) continue;
    surplus.push(managed);
    staying.delete(nodeInfo);
    unmarkedIn.set(zone, unmarkedIn.get(zone)! - 1);
  }
  state.undo(start);
  return surplus;
}

/** Of the nodes, those that could ever go and that expect no pod. */
function emptiestFirst(
  { fleet, state, candidates }: DisruptionView,
  nodes: readonly ManagedNode[],
  marked: readonly ManagedNode[],
): ManagedNode[] {
  const fullness = ({ name, node }: ManagedNode): number =>
    Math.max(
      ...Object.entries(fleet.cluster.pods.load(name).requests).map(
        ([it, amount]) => amount / (node!.allocatable[it] ?? Infinity) || 0,
      ),
    );
  return nodes
    .filter((it) => !it.node!.protection && !it.node!.cordoned && !candidates.isReplacement(it))
    .filter((it) => !state.nodeInfo(it.name)!.placed.some(isExpected))
    .map((managed) => ({ managed, rank: fullness(managed) - markedLead * Number(marked.includes(managed)) }))
    .sort((a, b) => a.rank - b.rank)
    .map(({ managed }) => managed);
}

/** Puts the node's pods on the others, unless one does not fit or their successors would stand worse. */
function vacate(
  state: SchedulingState,
  nodeInfo: NodeInfo,
  pods: readonly PodRecord[],
  staying: ReadonlySet<NodeInfo>,
): boolean {
  const leastCpu = Math.min(...pods.map(({ requests }) => requests.cpu!));
  const others = [...staying].filter((it) => it !== nodeInfo && Math.max(0, it.free.cpu!) >= leastCpu);
  if (others.length === 0) return false;
  const podInfos = pods.map((pod) => state.podInfos.of(pod)).sort(byUrgency);
  const mark = state.mark();
  const before = standingOf(state, podInfos);
  state.retire(nodeInfo, 'full');
  // The marks that the others have are being decided, so they must not count.
  const after =
    firstFit(state, podInfos, others).length === 0 &&
    rehearse(state, podInfos, others, 'once', [taints.outdated]);
  const isNoWorse =
    after && after.exposure <= before.exposure && after.unmetPreferences <= before.unmetPreferences;
  if (!isNoWorse) state.undo(mark);
  return isNoWorse === true;
}
