// The cheapest move is one that happens anyway. Nodes that the pool could do without are marked, so that new pods go
// elsewhere. Releases, scale-downs and Jobs that finish then empty them with no eviction.
import { taints } from '../../../crds/index.js';
import { groupBy } from '../../snapshot/collections.js';
import { isEmpty } from '../fleet/index.js';
import type { ManagedNode } from '../fleet/nodes.js';
import type { Pool } from '../fleet/pools.js';
import { shortOfMinimum } from '../provisioning/headroom.js';
import { firstFit } from '../scheduling/first-fit.js';
import { byUrgency, needsSuccessor } from '../scheduling/pod-info.js';
import { isReplica } from '../scheduling/replicas.js';
import type { Step } from '../step.js';
import type { DisruptionView } from './index.js';
import { destinations } from './move.js';

/** How many nodes with pods a pass tries. */
const mostTried = 32;
/** A marked node counts as this much emptier, so that the mark does not pass between nodes that are nearly alike. */
const markedLead = 0.1;

export const isMarked = ({ node }: ManagedNode): boolean =>
  node?.taints.some(({ key }) => key === taints.surplus) === true;

export const surplusTaintChanges = ({ fleet, decisions }: DisruptionView): Step['surplusTaints'] =>
  fleet.nodes.flatMap((managed) => {
    const isSurplus = decisions.surplus.has(managed.name);
    const isSettled = managed.phase !== 'open' || isSurplus === isMarked(managed);
    return isSettled ? [] : { node: managed.name, isSurplus };
  });

/** The emptiest nodes whose pods would all fit on the others. */
export function surplusOf(view: DisruptionView, pool: Pool): ManagedNode[] {
  const { fleet, state } = view;
  const { pods } = fleet.cluster;
  let staying = destinations(view);
  const inService = staying
    .flatMap(({ name }) => fleet.node(name) ?? [])
    .filter((it) => it.pool === pool.name);
  const unmarkedIn = new Map(
    [...groupBy(inService, (it) => it.offering.zone)].map(([zone, all]) => [zone, all.length]),
  );
  const fullness = ({ name, node }: ManagedNode): number =>
    Math.max(
      ...Object.entries(pods.load(name).requests).map(
        ([it, amount]) => amount / (node!.allocatable[it] ?? Infinity) || 0,
      ),
    );
  const ranked = inService
    .filter((it) => !it.node!.protection && !it.node!.cordoned && !view.candidates.isReplacement(it))
    .filter((it) => !state.nodeInfo(it.name)!.placed.some(({ role }) => role === 'workload'))
    .map((managed) => ({ managed, rank: fullness(managed) - markedLead * Number(isMarked(managed)) }))
    .sort((a, b) => a.rank - b.rank);
  const start = state.mark();
  const surplus: ManagedNode[] = [];
  let tried = 0;
  for (const { managed } of ranked) {
    const { zone } = managed.offering;
    if (
      (tried += Number(!isEmpty(fleet, managed))) > mostTried ||
      shortOfMinimum(view, pool, [...surplus, managed]) > 0
    )
      break;
    // The mark outweighs the scheduler's spreading, so each zone keeps a node without.
    if (unmarkedIn.get(zone) === 1 && [...pods.on(managed.name)].some(isReplica)) continue;
    const nodeInfo = state.nodeInfo(managed.name)!;
    const podInfos = state
      .podsOn(nodeInfo)
      .filter(needsSuccessor)
      .map((pod) => state.podInfos.of(pod));
    const others = staying.filter((it) => it !== nodeInfo);
    const mark = state.mark();
    state.retire(nodeInfo, 'full');
    if (firstFit(state, podInfos.sort(byUrgency), others).length > 0) {
      state.undo(mark);
      continue;
    }
    surplus.push(managed);
    staying = others;
    unmarkedIn.set(zone, unmarkedIn.get(zone)! - 1);
  }
  state.undo(start);
  return surplus;
}
