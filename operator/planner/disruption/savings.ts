// The search for the move that gains the most. It tries the most wasteful nodes in groups, and then one by one.
import { sum } from '../../snapshot/collections.js';
import type { ManagedNode } from '../fleet/nodes.js';
import type { Pool } from '../fleet/pools.js';
import { trueCostOf } from '../fleet/true-cost.js';
import { Appraiser, type Appraisal } from './appraisal.js';
import type { DisruptionView } from './index.js';
import { policies } from './policy.js';
import { Waste } from './wasted-room.js';

/** How many single nodes a pass tries: the most wasteful, and as many others in rotation. */
const mostSingles = 16;
const rotationMs = 60_000;
/** A forecast's clock stands still, so no other turn comes. Before it ends, it tries up to so many. */
const mostSinglesInForecast = 256;
/**
 * A group is replaced as one, and drained at the pace of the budget. Old and new nodes are both paid for meanwhile,
 * so it is at most so many budgets. Packing its pods is most of the search's time, so those are capped too.
 */
const largestGroup = { nodes: 64, budgets: 8, pods: 400 };
/** Each group that is tried has this share of the nodes of the last. */
const nextGroupShare = 0.65;

export function bestSaving(
  view: DisruptionView,
  pool: Pool,
  eligible: readonly ManagedNode[],
): Appraisal | undefined {
  const budgetLeft = view.budgets.allowed(pool, policies.Underutilized, view.candidates);
  if (budgetLeft === 0) return undefined;
  const appraiser = new Appraiser(view, pool);
  const { payback } = appraiser;
  const waste = new Waste(view, pool);
  const ranked = eligible
    .map((managed) => ({ managed, rank: waste.on(managed) / payback.leastSavingOf([managed]) || 0 }))
    .sort((a, b) => b.rank - a.rank)
    .map(({ managed }) => managed);
  let best: Appraisal | undefined;
  const improves = (nodes: readonly ManagedNode[]): boolean => {
    const toBeat = best ? best.gain + 1e-9 : 0;
    if (trueCostOf(view.fleet, nodes) - payback.leastSavingOf(nodes) < toBeat) return false;
    const appraisal = appraiser.of(nodes, { toBeat, budgetLeft });
    if (appraisal && !appraisal.objection) best = appraisal;
    return appraisal !== undefined && best === appraisal;
  };
  groupsToTry(view, ranked, budgetLeft).forEach(improves);
  if (!best && view.fleet.mode === 'forecast')
    ranked.slice(mostSingles, mostSinglesInForecast).some((managed) => improves([managed]));
  if (!best) view.clock.wakeAt(payback.nextReviewAt);
  return best;
}

function groupsToTry(
  { fleet, clock }: DisruptionView,
  ranked: readonly ManagedNode[],
  budgetLeft: number,
): ManagedNode[][] {
  const groups: ManagedNode[][] = [];
  const podsOf = (nodes: readonly ManagedNode[]): number =>
    sum(nodes, ({ name }) => fleet.cluster.pods.load(name).workloads);
  const largest = Math.min(largestGroup.nodes, largestGroup.budgets * budgetLeft, ranked.length);
  for (let size = largest; size > 1; size = Math.min(size - 1, Math.round(size * nextGroupShare))) {
    const group = ranked.slice(0, size);
    if (size <= budgetLeft || podsOf(group) <= largestGroup.pods) groups.push(group);
  }
  const others = ranked.slice(mostSingles);
  const turn = Math.floor(clock.now / rotationMs);
  const from = (turn * mostSingles) % Math.max(1, others.length);
  if (others.length > mostSingles)
    clock.wakeForTurn((turn + 1) * rotationMs, Math.ceil(others.length / mostSingles) * rotationMs);
  const inTurn = [...others.slice(from), ...others.slice(0, from)].slice(0, mostSingles);
  return [...groups, ...[...ranked.slice(0, mostSingles), ...inTurn].map((managed) => [managed])];
}
