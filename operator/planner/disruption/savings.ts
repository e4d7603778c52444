// The search for the move that saves the most. It tries the most wasteful nodes in groups, and then one by one.
import { sum } from '../../snapshot/collections.js';
import type { ManagedNode } from '../fleet/nodes.js';
import type { Pool } from '../fleet/pools.js';
import { resourcePrices } from '../packing/lp/resource-prices.js';
import { tiersOf } from '../provisioning/tiers.js';
import type { NodeInfo } from '../scheduling/node-info.js';
import { provedTiers, revisionsForMoves } from './canary-moves.js';
import type { DisruptionView } from './index.js';
import { destinations, tryMove, type Move, type MoveOptions } from './move.js';
import { policies } from './policy.js';

/** A move must save this share of the price of the nodes that go, and this much an hour for each pod. */
const leastShare = 0.04;
const leastPerPod = 0.0002;
/** How many single nodes a pass tries: the most wasteful, and as many others in rotation. */
const mostSingles = 16;
const rotationMs = 60_000;
const largestGroup = 64;

export interface Saving {
  readonly nodes: readonly ManagedNode[];
  readonly options: MoveOptions;
  /** What the nodes cost for an hour now, and how much less it will be. */
  readonly price: number;
  readonly saving: number;
}

export function bestSaving(
  view: DisruptionView,
  pool: Pool,
  eligible: readonly ManagedNode[],
): Saving | undefined {
  const policy = policies.Underutilized;
  const budgetLeft = Math.min(largestGroup, view.budgets.allowed(pool, policy, view.candidates));
  if (budgetLeft === 0) return undefined;
  const tiers = tiersOf(view, (each) => (each === pool ? [pool.serving] : revisionsForMoves(each)));
  const tightest: MoveOptions = { pool, policy, nodeInfos: fullestFirst(view), tiers };
  // From the tightest packing to the one that the scheduler can least disturb.
  const ways: MoveOptions[] = [
    tightest,
    { ...tightest, newNodesOnly: true, slack: 0.1 },
    { ...tightest, newNodesOnly: true, goal: 'fewest' },
  ];
  const proved = provedTiers(view, tiers, pool);
  let best: Saving | undefined;
  for (const nodes of groupsToTry(view, byWaste(view, pool, eligible), budgetLeft)) {
    const price = priceOf(nodes);
    if (best && price <= best.saving) continue;
    const mostPrice = price - Math.max(leastShare * price, best?.saving ?? 0);
    for (const way of ways) {
      // A group is more than a canary takes, so it counts only on what is proved.
      const options = nodes.length > 1 ? { ...way, tiers: proved } : way;
      const move = tryMove(view, nodes, { ...options, mostPrice });
      const saving = savingOf(move);
      const isBetter = saving > (best?.saving ?? 0);
      const isSafe = isBetter && move.survivesScheduler();
      move.undo();
      if (isSafe) best = { nodes, options, price, saving };
      if (isSafe || !isBetter) break;
    }
  }
  return best;
}

/** The fullest nodes are filled first, so that the others stay easy to empty. */
function fullestFirst(view: DisruptionView): NodeInfo[] {
  const { pods, nodes } = view.fleet.cluster;
  const fullness = ({ name }: NodeInfo): number =>
    (pods.load(name).requests.cpu ?? 0) / (nodes.get(name)!.allocatable.cpu ?? 1);
  return destinations(view)
    .map((nodeInfo) => ({ nodeInfo, full: fullness(nodeInfo) }))
    .sort((a, b) => b.full - a.full)
    .map(({ nodeInfo }) => nodeInfo);
}

function groupsToTry(
  { clock }: DisruptionView,
  ranked: readonly ManagedNode[],
  budgetLeft: number,
): ManagedNode[][] {
  const groups: ManagedNode[][] = [];
  for (let size = Math.min(budgetLeft, ranked.length); size > 1; size = Math.floor(size * 0.6))
    groups.push(ranked.slice(0, size));
  const others = ranked.slice(mostSingles);
  const turn = Math.floor(clock.now / rotationMs);
  const from = (turn * mostSingles) % Math.max(1, others.length);
  if (others.length > mostSingles)
    clock.wakeForTurn((turn + 1) * rotationMs, Math.ceil(others.length / mostSingles) * rotationMs);
  const inTurn = [...others.slice(from), ...others.slice(0, from)].slice(0, mostSingles);
  return [...groups, ...[...ranked.slice(0, mostSingles), ...inTurn].map((managed) => [managed])];
}

const priceOf = (nodes: readonly ManagedNode[]): number => sum(nodes, ({ offering }) => offering.price);

/** Zero unless the move is possible and worth its pods. */
function savingOf(move: Move): number {
  const price = priceOf(move.nodes);
  const saving = price - sum(move.launches, ({ option }) => option!.price);
  return move.isPossible && saving >= Math.max(leastShare * price, leastPerPod * move.pods) ? saving : 0;
}

/** Most wasteful first: by how little of its price a node's pods would cost if they were perfectly packed. */
function byWaste(
  { fleet, launchOptions }: DisruptionView,
  pool: Pool,
  nodes: readonly ManagedNode[],
): ManagedNode[] {
  const { pods } = fleet.cluster;
  const basics = ['cpu', 'memory', 'pods'];
  const total = Float64Array.from(basics, (resource) =>
    sum(nodes, ({ name }) => pods.load(name).requests[resource] ?? 0),
  );
  const shapes = launchOptions.cached(`shapes ${pool.name}`, () =>
    launchOptions.all
      .filter(({ poolRevision }) => poolRevision.pool === pool.name)
      .map(({ allocatable, price }) => ({
        room: Float64Array.from(basics, (name) => allocatable[name] ?? 0),
        price,
      })),
  );
  const prices = resourcePrices(total, shapes);
  const worth = ({ name }: ManagedNode): number =>
    sum(basics.keys(), (d) => (pods.load(name).requests[basics[d]!] ?? 0) * prices[d]!);
  return nodes
    .map((managed) => ({ managed, use: worth(managed) / (managed.offering.price || 1e-9) }))
    .sort((a, b) => a.use - b.use)
    .map(({ managed }) => managed);
}
