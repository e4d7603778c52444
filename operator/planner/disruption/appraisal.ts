// What emptying some nodes would save, and whether that is worth what it does to their pods.
import { sum } from '../../snapshot/collections.js';
import { isEmpty } from '../fleet/index.js';
import type { ManagedNode } from '../fleet/nodes.js';
import { workloadsOn } from '../fleet/pods.js';
import type { Pool } from '../fleet/pools.js';
import { trueCostOf } from '../fleet/true-cost.js';
import { isLastResort } from '../options/last-resort.js';
import type { OptionSet } from '../options/option-set.js';
import { preferencePremium } from '../packing/preferred.js';
import { shortOfMinimum } from '../provisioning/headroom.js';
import { maxPremiumOf } from '../provisioning/premiums.js';
import { tiersOf } from '../provisioning/tiers.js';
import type { NodeInfo } from '../scheduling/node-info.js';
import type { PodInfo } from '../scheduling/pod-info.js';
import { hasPreferences } from '../scheduling/preferences.js';
import { provedTiers, revisionsForMoves } from './canary-moves.js';
import type { DisruptionView } from './index.js';
import { destinations, tryMove, type Move, type MoveOptions } from './move.js';
import { Payback } from './payback.js';
import { policies } from './policy.js';
import { standingOf } from '../scheduling/rehearsal.js';

/** Costs are true costs, for an hour. */
export interface Appraisal {
  readonly nodes: readonly ManagedNode[];
  readonly options: MoveOptions;
  readonly cost: number;
  readonly saving: number;
  /** What it must save for its evictions. */
  readonly leastSaving: number;
  /** What is left of the saving once its evictions and its harm are paid for. */
  readonly gain: number;
  /** Why the move is not made. */
  readonly objection?: 'evictions' | 'budget' | 'strands' | 'exposes' | 'preferences';
}

/** From the tightest packing to the one that the scheduler can least disturb. */
const ways: readonly Partial<MoveOptions>[] = [
  { keepsApart: false },
  { newNodesOnly: true, slack: 0.1 },
  { newNodesOnly: true, goal: 'fewest' },
];

export class Appraiser {
  readonly payback: Payback;
  readonly #view: DisruptionView;
  readonly #pool: Pool;
  readonly #nodeInfos: NodeInfo[];
  /** What may be launched: as for a pending pod, and then without the heavier pools, which may well be dearer. */
  readonly #offers: OptionSet[][];

  constructor(view: DisruptionView, pool: Pool) {
    this.#view = view;
    this.#pool = pool;
    this.payback = new Payback(view, pool);
    this.#nodeInfos = fullestFirst(view);
    const upTo = (weight: number): OptionSet[] =>
      tiersOf(view, (each) =>
        each.spec.weight > weight ? [] : each === pool ? [pool.serving] : revisionsForMoves(each),
      );
    const hasHeavier = [...view.fleet.pools.values()].some(({ spec }) => spec.weight > pool.spec.weight);
    this.#offers = [upTo(Infinity), ...(hasHeavier ? [upTo(pool.spec.weight)] : [])];
  }

  /**
   * The first way to empty the nodes that has no objection, or else the first that saves anything. With `toBeat`, ways
   * that cannot gain so much are not worked out.
   */
  of(nodes: readonly ManagedNode[], bounds?: { toBeat: number; budgetLeft: number }): Appraisal | undefined {
    const view = this.#view;
    const { fleet, state } = view;
    const pool = this.#pool;
    const cost = trueCostOf(fleet, nodes);
    const leastSaving = this.payback.leastSavingOf(nodes);
    const toBeat = bounds?.toBeat ?? 0;
    const podInfos = (): PodInfo[] =>
      nodes.flatMap((managed) => workloadsOn(fleet, managed)).map((pod) => state.podInfos.of(pod));
    let first: Appraisal | undefined;
    // A stockout of better types is no saving.
    const isPoor = nodes.every(({ type }) => type && isLastResort(type, pool.spec.requirements));
    for (const all of this.#offers) {
      const offered = all.filter((tier) => isPoor || !view.launchOptions.list(tier)[0]!.isLastResort);
      // A group is more than a canary takes, so it counts only on what is proved.
      const tiers = nodes.length > 1 ? provedTiers(view, offered, pool) : offered;
      for (const way of ways) {
        const options = { pool, policy: policies.Underutilized, nodeInfos: this.#nodeInfos, tiers, ...way };
        const move = tryMove(view, nodes, { ...options, mostPrice: bounds && cost - leastSaving - toBeat });
        const saving = move.isPossible ? cost - sum(move.launches, ({ option }) => option!.price) : 0;
        let gain = saving - leastSaving;
        let objection: Appraisal['objection'] =
          gain < toBeat || saving <= 0
            ? 'evictions'
            : isOverBudget(move, bounds?.budgetLeft)
              ? 'budget'
              : undefined;
        const after = objection ? undefined : move.rehearse();
        move.undo();
        if (after) {
          const before = standingOf(state, podInfos());
          if (
            after.exposure > before.exposure &&
            (gain -= maxPremiumOf(pool) * trueCostOf(fleet, fleet.nodesOf(pool))) < toBeat
          )
            objection = 'exposes';
          else if (
            after.unmetPreferences > before.unmetPreferences &&
            (gain -= this.#worthOfPreferences(podInfos())) < toBeat
          )
            objection = 'preferences';
        } else objection ??= 'strands';
        const appraisal = { nodes, options, cost, saving, leastSaving, gain, objection };
        if (!objection) return appraisal;
        if (saving > 0) first ??= appraisal;
        // The later ways cost more.
        if (objection === 'evictions' || objection === 'budget') break;
      }
    }
    return first;
  }

  /** As at a launch, the nodes of workloads with preferences may cost so much more for meeting them. */
  #worthOfPreferences(podInfos: readonly PodInfo[]): number {
    const { fleet } = this.#view;
    const owners = new Set(podInfos.filter(hasPreferences).map(({ pod }) => pod.owner ?? ''));
    const pods = [
      ...podInfos.map(({ pod }) => pod),
      ...[...owners].flatMap((it) => [...fleet.cluster.pods.ownedBy(it)]),
    ];
    const hosts = new Set(pods.flatMap(({ node = '' }) => fleet.node(node) ?? []));
    return trueCostOf(fleet, [...hosts]) * (1 - 1 / preferencePremium);
  }
}

/** Nodes with replacements are drained in turn, but those without are drained at once. */
const isOverBudget = ({ nodes, launches }: Move, budgetLeft = 1): boolean =>
  launches.length === 0 && nodes.length > budgetLeft;

/**
 * The fullest nodes are filled first, so that the others stay easy to empty. An empty node that is free to go is left
 * out: it is about to be saved with no eviction.
 */
function fullestFirst(view: DisruptionView): NodeInfo[] {
  const { fleet } = view;
  const { pods, nodes } = fleet.cluster;
  const fullness = ({ name }: NodeInfo): number =>
    (pods.load(name).requests.cpu ?? 0) / (nodes.get(name)!.allocatable.cpu ?? 1);
  const isAboutToGo = ({ name, placed }: NodeInfo): boolean => {
    const managed = fleet.node(name);
    const pool = managed && fleet.pools.get(managed.pool);
    if (!pool || !isEmpty(fleet, managed) || placed.length > 0) return false;
    return pool.spec.consolidation.policy !== 'Never' && shortOfMinimum(view, pool, [managed]) <= 0;
  };
  return destinations(view)
    .filter((nodeInfo) => !isAboutToGo(nodeInfo))
    .map((nodeInfo) => ({ nodeInfo, full: fullness(nodeInfo) }))
    .sort((a, b) => b.full - a.full)
    .map(({ nodeInfo }) => nodeInfo);
}
