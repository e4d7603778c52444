// What emptying some nodes would save, and whether that is worth what it does to their pods.
import { sum } from '../../snapshot/collections.js';
import { isEmpty } from '../fleet/index.js';
import type { ManagedNode } from '../fleet/nodes.js';
import { workloadsOn } from '../fleet/pods.js';
import type { Pool } from '../fleet/pools.js';
import { surchargeOn, trueCostOf } from '../fleet/true-cost.js';
import { isLastResort } from '../options/last-resort.js';
import type { OptionSet } from '../options/option-set.js';
import { preferencePremium } from '../packing/preferred.js';
import { beyondMinimum } from '../provisioning/headroom.js';
import { maxPremiumOf } from '../provisioning/premiums.js';
import { billOf, mixOf } from '../provisioning/staying.js';
import { tiersOf } from '../provisioning/tiers.js';
import type { NodeInfo } from '../scheduling/node-info.js';
import type { PodInfo } from '../scheduling/pod-info.js';
import { hasPreferences } from '../scheduling/preferences.js';
import { standingOf, type Standing } from '../scheduling/rehearsal.js';
import { provedTiers, revisionsForMoves } from './canary-moves.js';
import type { DisruptionView } from './index.js';
import { destinations, tryMove, type MoveOptions } from './move.js';
import { Payback } from './payback.js';
import { policies } from './policy.js';

/** Costs are true costs, for an hour. */
export interface Appraisal {
  readonly nodes: readonly ManagedNode[];
  readonly options: MoveOptions;
  readonly saving: number;
  /** What it must save for its evictions. */
  readonly leastSaving: number;
  /** What is left of the saving once its evictions and its harm are paid for. */
  readonly gain: number;
  /** Why the move is not made. `rules` are the pool's own, and `refusal` then says which. */
  readonly objection?: 'rules' | 'evictions' | 'budget' | 'strands' | 'exposes' | 'preferences';
  readonly refusal?: string;
}

/** What the search asks of a move, so that no time is spent on one that cannot be the best. */
interface Bounds {
  readonly toBeat: number;
  readonly budgetLeft: number;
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

  /** The first way to empty the nodes that has no objection, or else the first that saves anything. */
  of(nodes: readonly ManagedNode[], bounds?: Bounds): Appraisal | undefined {
    const view = this.#view;
    const pool = this.#pool;
    // A stockout of better types is no saving.
    const isPoor = nodes.every(({ type }) => type && isLastResort(type, pool.spec.requirements));
    let first: Appraisal | undefined;
    for (const all of this.#offers) {
      const offered = all.filter((tier) => isPoor || !view.launchOptions.list(tier)[0]!.isLastResort);
      // A group is more than a canary takes, so it counts only on what is proved.
      const tiers = nodes.length > 1 ? provedTiers(view, offered, pool) : offered;
      for (const way of ways) {
        const options = { pool, policy: policies.Underutilized, nodeInfos: this.#nodeInfos, tiers, ...way };
        const appraisal = this.#appraise(nodes, options, bounds);
        if (appraisal && !appraisal.objection) return appraisal;
        first ??= appraisal;
        // The later ways cost more, and only leave the scheduler less choice.
        if (!appraisal || ['rules', 'evictions', 'budget'].includes(appraisal.objection!)) break;
      }
    }
    return first;
  }

  /** Nothing, if the pods find no cheaper place. */
  #appraise(nodes: readonly ManagedNode[], options: MoveOptions, bounds?: Bounds): Appraisal | undefined {
    const view = this.#view;
    const { fleet } = view;
    const cost = trueCostOf(fleet, nodes);
    const leastSaving = this.payback.leastSavingOf(nodes);
    const toBeat = bounds?.toBeat ?? 0;
    const surcharge = surchargeOn(fleet, nodes);
    const unused = billOf(view)?.unused ?? 0;
    const move = tryMove(view, nodes, {
      ...options,
      mostPrice: bounds && cost + surcharge + unused - leastSaving - toBeat,
    });
    // A commitment is paid either way, so only what the move takes up or gives up of one changes the bill.
    const takenUp = unused - (billOf(view, nodes)?.unused ?? 0);
    const launched = move.launches.map(({ option }) => option!);
    // From one burstable node to another, the surcharge is paid either way.
    const saving =
      cost -
      sum(launched, ({ price }) => price) +
      takenUp +
      Math.min(surcharge, surchargeOn(fleet, launched));
    const figures = { nodes, options, saving, leastSaving, gain: saving - leastSaving };
    const isOverBudget = launched.length === 0 && nodes.length > (bounds?.budgetLeft ?? 1);
    const isWorthIt = move.isPossible && saving > 0 && figures.gain >= toBeat && !isOverBudget;
    const after = isWorthIt ? move.rehearse() : undefined;
    move.undo();

    if (move.left.length > 0 || saving <= 0) return undefined;
    if (!move.isPossible)
      return { ...figures, objection: 'rules', refusal: move.objection ?? move.proof.wait };
    // Nodes with replacements are drained in turn, but those without would all be drained at once.
    if (!isWorthIt) return { ...figures, objection: isOverBudget ? 'budget' : 'evictions' };
    if (!after) return { ...figures, objection: 'strands' };
    const harm = this.#harmOf(nodes, after);
    const gain = figures.gain - harm.exposes - harm.preferences;
    if (gain >= toBeat) return { ...figures, gain };
    return { ...figures, gain, objection: harm.exposes > harm.preferences ? 'exposes' : 'preferences' };
  }

  /** What the pool would pay, for an hour, for the nodes' pods not to end up standing so. */
  #harmOf(nodes: readonly ManagedNode[], after: Standing): { exposes: number; preferences: number } {
    const { fleet, state } = this.#view;
    const podInfos = nodes.flatMap((it) => workloadsOn(fleet, it)).map((pod) => state.podInfos.of(pod));
    const before = standingOf(state, podInfos);
    const premium = (): number => maxPremiumOf(this.#pool) * trueCostOf(fleet, fleet.nodesOf(this.#pool));
    return {
      exposes: after.exposure > before.exposure ? premium() : 0,
      preferences: after.unmetPreferences > before.unmetPreferences ? this.#worthOfPreferences(podInfos) : 0,
    };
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

/**
 * The fullest nodes are filled first, so that the others stay easy to empty. An empty node that is free to go is left
 * out: it is about to be saved with no eviction.
 */
function fullestFirst(view: DisruptionView): NodeInfo[] {
  const { fleet } = view;
  const { pods, nodes } = fleet.cluster;
  const fullness = ({ name }: NodeInfo): number =>
    (pods.load(name).requests.cpu ?? 0) / (nodes.get(name)!.allocatable.cpu ?? 1);
  const shrinking = new Set(
    [...fleet.pools.values()].filter(
      (pool) =>
        pool.spec.consolidation.policy !== 'Never' &&
        !view.budgets.suspension(pool, policies.Empty) &&
        beyondMinimum(view, pool) > 0,
    ),
  );
  const isAboutToGo = ({ name, placed }: NodeInfo): boolean => {
    const managed = fleet.node(name);
    const pool = managed && fleet.pools.get(managed.pool);
    if (!pool || !shrinking.has(pool) || !isEmpty(fleet, managed) || placed.length > 0) return false;
    const excessWithout = (going: ManagedNode[]): number => mixOf(view, pool, going)?.excess ?? 0;
    return (
      excessWithout([managed]) <= excessWithout([]) &&
      view.blockers.of(managed, pool, policies.Empty).length === 0
    );
  };
  return destinations(view)
    .filter((nodeInfo) => !isAboutToGo(nodeInfo))
    .map((nodeInfo) => ({ nodeInfo, full: fullness(nodeInfo) }))
    .sort((a, b) => b.full - a.full)
    .map(({ nodeInfo }) => nodeInfo);
}
