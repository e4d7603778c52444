// The successors of a wave's pods cannot be steered, so a tight plan leaves some without a node, and slack spills into
// small nodes. Either way a roll of full nodes would end with far more than it began with.
import { sum } from '../../snapshot/collections.js';
import type { ManagedNode } from '../fleet/nodes.js';
import { trueCostOf } from '../fleet/true-cost.js';
import type { DisruptionView } from './index.js';
import { tryMove, type Move, type MoveOptions } from './move.js';

/** With new nodes for all of the pods, the spare room of the others is left for the scheduler's mistakes. */
const ways: readonly Partial<MoveOptions>[] = [
  { newNodesOnly: true, slack: 0 },
  { slack: 0.15 },
  { newNodesOnly: true },
];
/** A larger wave takes too long to rehearse, and its few extra nodes matter less. */
const mostPods = 400;
/** The most that another way may multiply the cost of the nodes that go by. */
const mostPremium = 1.15;

/** As `tryMove`, in the way that needs the fewest launches. A pod that could be stranded counts as one. */
export function tryWave(view: DisruptionView, nodes: readonly ManagedNode[], options: MoveOptions): Move {
  const usual = tryMove(view, nodes, options);
  if (!usual.isPossible || usual.launches.length === 0 || usual.pods > mostPods) return usual;
  const launchesOf = (move: Move): number => move.launches.length + Number(!move.rehearse());
  let best = { options, launches: launchesOf(usual) };
  if (best.launches <= nodes.length) return usual;
  usual.undo();
  const mostCost = mostPremium * trueCostOf(view.fleet, nodes);
  for (const way of ways) {
    const move = tryMove(view, nodes, { ...options, ...way });
    const isAffordable = move.isPossible && sum(move.launches, ({ option }) => option!.price) <= mostCost;
    const launches = isAffordable ? launchesOf(move) : Infinity;
    move.undo();
    if (launches < best.launches) best = { options: { ...options, ...way }, launches };
  }
  return tryMove(view, nodes, best.options);
}
