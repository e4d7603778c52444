import { parseDuration } from '../../../crds/index.js';
import type { Host } from '../fit/host.js';
import { hasHashOf, type Member } from '../fleet/members.js';
import type { Pool } from '../fleet/pools.js';
import { sum } from '../memo.js';
import { resourcePrices } from '../pack/prices.js';
import type { Pass } from '../pass.js';
import { needsCanary } from './canary.js';
import { commit, destinations, removalOf, tryMove, type Move, type MoveTerms } from './move.js';
import { awaitedPod } from './moved-pods.js';

/** A move must save this share of the price of the nodes that go, and this much an hour for each pod. */
const leastShare = 0.04;
const leastPerPod = 0.0002;
/** How many single nodes a pass tries: the most wasteful, and as many others in rotation. */
const mostSingles = 16;
const rotation = 60_000;
const largestGroup = 64;

/** What keeps the node from being removed to save money, if anything does besides the budget and its pods. */
export function keptBecause(
  { fleet, standing, obstacles, state }: Pass,
  pool: Pool,
  member: Member,
): string | undefined {
  const { policy, after, minNodeAge } = pool.spec.consolidation;
  const isEmpty = fleet.snapshot.cluster.pods.load(member.name).workloads === 0;
  const quiet = parseDuration(after);
  if (policy === 'Never' || (policy === 'WhenEmpty' && !isEmpty))
    return `the pool's consolidation policy is ${policy}`;
  const isDue = standing.due.has(member) && !(isEmpty && standing.isParked(member));
  if (member.phase !== 'open' || standing.isLeaving(member) || isDue) return 'it is not in normal service';
  if (standing.successors.has(member)) return 'it replaces a node that still runs';
  if (!member.node!.ready || member.node!.cordoned)
    return member.node!.ready ? 'someone has cordoned it' : 'it is not Ready';
  if (state.host(member.name)!.placed.some(({ role }) => role === 'workload'))
    return 'pods are on their way to it';
  if (!fleet.reached(Math.max(member.openedAt!, fleet.changedAt(member.name)) + quiet))
    return `it opened, or gained or lost a pod, less than ${after} ago`;
  if (
    !isEmpty &&
    !fleet.reached(member.createdAt + (minNodeAge === undefined ? 3 * quiet : parseDuration(minNodeAge)))
  )
    return 'it is younger than consolidation.minNodeAge';
  return (
    fleet.backoffs.active('drain', member.name)?.message ??
    obstacles.to(member, pool, 'Underutilized')[0]?.message
  );
}

/** Removes empty nodes; and, if `mayMovePods`, makes the one move that saves the most. */
export function consolidate(pass: Pass, pool: Pool, mayMovePods: boolean): void {
  const { fleet, standing } = pass;
  if (pool.problem || pool.deleting || pool.spec.consolidation.policy === 'Never') return;
  const members = fleet.membersOf(pool);
  const charges = fleet.chargesOf(pool);
  const isRolling =
    charges.some((member) => standing.due.has(member) && !standing.isParked(member)) &&
    (needsCanary(fleet, pool) || charges.some((member) => standing.isLeaving(member)));
  if (isRolling) return;
  const { pods } = fleet.snapshot.cluster;
  const isEmpty = (member: Member): boolean => pods.load(member.name).workloads === 0;
  // A canary stays until its verdict, empty or not.
  const isCanary = (member: Member): boolean => hasHashOf(member, pool.target) && !pool.verdict;
  const candidates = (some: readonly Member[]): Member[] =>
    some.filter((member) => !isCanary(member) && keptBecause(pass, pool, member) === undefined);

  removeEmpty(pass, pool, candidates(members.filter(isEmpty)));
  fleet.backoffs.keep(
    'consolidate',
    (name, { until, at }) => fleet.pools.has(name) && fleet.now < 3 * until - 2 * at,
  );
  if (
    !mayMovePods ||
    pool.spec.consolidation.policy !== 'WhenEmptyOrUnderutilized' ||
    members.some((member) => standing.isLeaving(member))
  )
    return;
  if (fleet.backoffs.active('consolidate', pool.name) || awaitedPod(fleet, pool) !== undefined) return;
  const busy = candidates(members.filter((member) => !isEmpty(member)));
  if (busy.length > 0 && !standing.hold(pool, 'Underutilized')) repack(pass, pool, busy);
}

function removeEmpty(pass: Pass, pool: Pool, empty: Member[]): void {
  if (empty.length === 0 || pass.standing.hold(pool, 'Empty')) return;
  let room = pass.standing.allowed(pool, 'Empty');
  for (const member of empty.sort((a, b) => b.offering.price - a.offering.price)) {
    if (room === 0) return;
    const holdsHeadroom = pass.state.host(member.name)!.placed.length > 0;
    const move = tryMove(pass, [member], {
      pool,
      reason: 'Empty',
      hosts: holdsHeadroom ? destinations(pass) : [],
      tiers: [],
    });
    if (move.holds)
      commit(pass, move, () =>
        removalOf(member, 'Empty', `it has held no workload pod for ${pool.spec.consolidation.after}`),
      );
    else move.undo();
    room -= Number(move.holds);
  }
}

function repack(pass: Pass, pool: Pool, candidates: readonly Member[]): void {
  const room = Math.min(largestGroup, pass.standing.allowed(pool, 'Underutilized'));
  if (room === 0) return;
  const tiers = pass.tiers((each) => (each.deleting ? [] : [each.serving]));
  const ranked = byWaste(pass, pool, candidates);
  // The fullest nodes are filled first, so that the others stay easy to empty.
  const { pods, nodes } = pass.fleet.snapshot.cluster;
  const fullness = ({ name }: Host): number =>
    (pods.load(name).requests.cpu ?? 0) / (nodes.get(name)!.allocatable.cpu ?? 1);
  const hosts = destinations(pass)
    .map((host) => ({ host, full: fullness(host) }))
    .sort((a, b) => b.full - a.full)
    .map(({ host }) => host);
  const terms: MoveTerms = { pool, reason: 'Underutilized', hosts, tiers };

  const groups: Member[][] = [];
  for (let size = Math.min(room, ranked.length); size > 1; size = Math.floor(size * 0.6))
    groups.push(ranked.slice(0, size));
  const others = ranked.slice(mostSingles);
  const turn = (Math.floor(pass.fleet.now / rotation) * mostSingles) % Math.max(1, others.length);
  if (others.length > mostSingles) pass.fleet.reached((Math.floor(pass.fleet.now / rotation) + 1) * rotation);
  for (const member of [
    ...ranked.slice(0, mostSingles),
    ...[...others.slice(turn), ...others.slice(0, turn)].slice(0, mostSingles),
  ])
    groups.push([member]);

  // From the tightest packing to the one that the scheduler can least disturb.
  const ways: MoveTerms[] = [
    terms,
    { ...terms, startsAfresh: true, slack: 0.1 },
    { ...terms, startsAfresh: true, goal: 'fewest' },
  ];
  let best: { members: Member[]; way: MoveTerms; saving: number } | undefined;
  for (const members of groups) {
    for (const way of best && priceOf(members) <= best.saving ? [] : ways) {
      const move = tryMove(pass, members, way);
      const saving = savingOf(move);
      const isBetter = saving > (best?.saving ?? 0);
      const isSturdy = isBetter && move.isSturdy();
      move.undo();
      if (isSturdy) best = { members, way, saving };
      if (isSturdy || !isBetter) break;
    }
  }
  if (!best) return;

  const move = tryMove(pass, best.members, best.way);
  const price = priceOf(best.members);
  // A fallback may cost half of the saving, so the move pays off whichever offering is launched.
  const premium = 1 + best.saving / 2 / (price - best.saving);
  for (const host of move.launches) pass.purposes.set(host, { ...pass.purposes.get(host)!, premium });
  const message = `moving ${move.pods} ${move.pods === 1 ? 'pod' : 'pods'} saves ${Number(best.saving.toFixed(4))} an hour`;
  commit(pass, move, (member) => removalOf(member, 'Underutilized', message));
}

const priceOf = (members: readonly Member[]): number => sum(members, ({ offering }) => offering.price);

/** Zero unless the move is possible and worth its pods. */
function savingOf(move: Move): number {
  const price = priceOf(move.members);
  const saving = price - sum(move.launches, ({ option }) => option!.price);
  return move.holds && saving >= Math.max(leastShare * price, leastPerPod * move.pods) ? saving : 0;
}

/** Most wasteful first: by how little of its price a node's pods would cost if they were perfectly packed. */
function byWaste({ fleet, market }: Pass, pool: Pool, members: readonly Member[]): Member[] {
  const { pods } = fleet.snapshot.cluster;
  const basics = ['cpu', 'memory', 'pods'];
  const total = Float64Array.from(basics, (name) =>
    sum(members, (member) => pods.load(member.name).requests[name] ?? 0),
  );
  const shapes = market.answer(`shapes ${pool.name}`, () =>
    market.options
      .filter(({ recipe }) => recipe.pool === pool.name)
      .map(({ allocatable, price }) => ({
        room: Float64Array.from(basics, (name) => allocatable[name] ?? 0),
        price,
      })),
  );
  const prices = resourcePrices(total, shapes);
  const worth = ({ name }: Member): number =>
    sum(basics.keys(), (d) => (pods.load(name).requests[basics[d]!] ?? 0) * prices[d]!);
  return members
    .map((member) => ({ member, use: worth(member) / (member.offering.price || 1e-9) }))
    .sort((a, b) => a.use - b.use)
    .map(({ member }) => member);
}
