// Running pods move only onto what is proved, or else as its canary. Every voluntary move asks here, whatever its cause.
//
// We do not choose where evicted pods land. So a move counts for each unproved node that the scheduler could put one
// of its pods on, and not only for those that the planner would.
import { taints } from '../../../crds/index.js';
import { addAmounts } from '../../snapshot/pod-requests.js';
import type { Revision } from '../../snapshot/pool.js';
import { ignoresDrain } from '../../snapshot/returns.js';
import { tolerates } from '../../snapshot/selectors.js';
import { variantOf, type ManagedNode } from '../fleet/nodes.js';
import { isReady, movablePodsOn, workloadsOn } from '../fleet/pods.js';
import { isHalted, poolRevisionId, skipsCanary, type Pool } from '../fleet/pools.js';
import { conclusionOn, hasFailedOn, isProved, trialId } from '../fleet/proof.js';
import { isOvertaken } from '../fleet/roles.js';
import type { Fleet } from '../fleet/index.js';
import type { OptionSet } from '../options/option-set.js';
import { isUnderTrial } from '../rollout/evidence.js';
import { describeTrial, type Trial } from '../rollout/trial.js';
import { filterByLabels } from '../scheduling/filters/index.js';
import { shortage } from '../scheduling/filters/node-resources-fit.js';
import type { LaunchOption } from '../scheduling/launch-option.js';
import type { NodeInfo } from '../scheduling/node-info.js';
import type { PodInfo } from '../scheduling/pod-info.js';
import type { DisruptionView } from './index.js';

/** A pool's target on one architecture, which some of a move's pods may land on. */
interface Destination {
  readonly pool: Pool;
  readonly architecture: string;
  /** Absent until it has a node. */
  readonly trial?: Trial;
  /** The move would launch a node of it. */
  readonly isLaunched: boolean;
}

export interface Proof {
  /** By node, the trials that its move is a canary of. */
  readonly trials: ReadonlyMap<string, readonly string[]>;
  /** Set if the move has to wait: what for. */
  readonly wait?: string;
}

function isUnprovedOption({ pools }: Fleet, { poolRevision, labels }: LaunchOption): boolean {
  const pool = pools.get(poolRevision.pool)!;
  return (
    pool.target !== undefined &&
    poolRevision.id === poolRevisionId(pool.target) &&
    !skipsCanary(pool) &&
    !conclusionOn(pool, pool.target, variantOf(labels))
  );
}

/**
 * What another pool may launch for running pods, best first. The target is tried for pods that nothing proved can serve.
 * A fallback that has only opened has no trial, and is left out.
 */
export function revisionsForMoves(pool: Pool): readonly Revision[] {
  if (pool.deleting) return [];
  return pool.launchable.filter((it) => it === pool.target || isProved(it) || skipsCanary(pool));
}

/** The same tiers without the options that need a canary. Those that the nodes are built from need none. */
export function provedTiers(view: DisruptionView, tiers: readonly OptionSet[], pool: Pool): OptionSet[] {
  const { fleet, launchOptions } = view;
  const running = new Set(fleet.nodesOf(pool).map(({ architecture }) => architecture));
  const isOwn = ({ poolRevision, labels }: LaunchOption): boolean =>
    poolRevision.pool === pool.name && running.size === 1 && running.has(variantOf(labels));
  const proofs = [...fleet.pools.values()].map((it) => [
    trialId(it, ''),
    skipsCanary(it),
    it.verdict?.result,
    it.verdict?.architectures && Object.keys(it.verdict.architectures),
  ]);
  const proved = launchOptions.where(
    `proved ${JSON.stringify([pool.name, [...running], proofs])}`,
    (option) => isOwn(option) || !isUnprovedOption(fleet, option),
  );
  return tiers.map((tier) => launchOptions.both(tier, proved)).filter(({ share }) => share > 0);
}

/**
 * Only a target has trials. So an earlier revision that was never proved can have no canary, and takes running pods only
 * on the architecture that they run on.
 */
export function tiersForPodsOf(
  { fleet, launchOptions }: DisruptionView,
  sources: readonly ManagedNode[],
  tiers: readonly OptionSet[],
): readonly OptionSet[] {
  const untried = [...fleet.pools.values()].flatMap((pool) =>
    pool.launchable
      .filter((it) => it !== pool.target && !isProved(it) && !skipsCanary(pool))
      .map(poolRevisionId),
  );
  if (untried.length === 0) return tiers;
  const running = [...new Set(sources.map(({ architecture }) => architecture))];
  const safe = launchOptions.where(
    `for pods on ${running.join()} without ${untried.join()}`,
    ({ poolRevision, labels }) =>
      !untried.includes(poolRevision.id) || running.every((it) => it === variantOf(labels)),
  );
  return tiers.map((tier) => launchOptions.both(tier, safe)).filter(({ share }) => share > 0);
}

/** Whether the scheduler might put the pod there. What this pass has only planned for the node takes none of its room. */
function mayLand({ state }: DisruptionView, podInfos: readonly PodInfo[], managed: ManagedNode): boolean {
  const nodeInfo = state.nodeInfo(managed.name);
  if (!nodeInfo || managed.phase === 'draining') return false;
  const free = nodeInfo.placed.reduce((room, pod) => addAmounts(room, pod.requests), { ...nodeInfo.free });
  return podInfos.some(
    (podInfo) =>
      !filterByLabels(podInfo.class, nodeInfo) && shortage(podInfo.pod.requests, free) === undefined,
  );
}

/** A node's drain makes room, and does not keep off a pod that tolerates its taints. */
function mayLandInDrain(
  { state }: DisruptionView,
  podInfos: readonly PodInfo[],
  { name }: ManagedNode,
): boolean {
  const nodeInfo = state.nodeInfo(name);
  return (
    nodeInfo !== undefined &&
    podInfos.some((podInfo) => ignoresDrain(podInfo.pod) && !filterByLabels(podInfo.class, nodeInfo))
  );
}

function destinationsOf(
  view: DisruptionView,
  source: ManagedNode,
  launches: readonly NodeInfo[],
): Destination[] {
  const { fleet, state, rollouts } = view;
  const found = new Map<string, Destination>();
  const add = (pool: Pool, architecture: string, isLaunched: boolean): void => {
    const id = trialId(pool, architecture);
    const trial = rollouts.get(pool.name)!.trials.find((it) => it.id === id);
    if (!found.has(id)) found.set(id, { pool, architecture, trial, isLaunched });
  };
  // Pods that crash where they are have nothing to lose, and neither have those that run on the same thing already.
  const isAtStake = (pool: Pool, architecture: string): boolean =>
    !skipsCanary(pool) && !isUnderTrial(source, pool, architecture);
  const unproved = launches.flatMap(({ option }) => (isUnprovedOption(fleet, option!) ? option! : []));
  const trials = [...rollouts].flatMap(([name, { trials }]) => {
    const pool = fleet.pools.get(name)!;
    return trials
      .filter(({ kind, findings }) => kind !== 'laterWaves' || findings.some(({ isStarting }) => !isStarting))
      .flatMap(({ architecture }) => (isAtStake(pool, architecture) ? { pool, architecture } : []));
  });
  if (unproved.length + trials.length === 0) return [];
  const podInfos = movablePodsOn(view, source).flatMap((pod) => (pod.crashing ? [] : state.podInfos.of(pod)));
  if (podInfos.length === 0) return [];

  for (const { poolRevision, labels } of unproved) {
    const pool = fleet.pools.get(poolRevision.pool)!;
    if (isAtStake(pool, variantOf(labels))) add(pool, variantOf(labels), true);
  }
  for (const { pool, architecture } of trials)
    if (fleet.nodesOf(pool).some((it) => isUnderTrial(it, pool, architecture) && mayLand(view, podInfos, it)))
      add(pool, architecture, false);
  return [...found.values()];
}

/** How many more of these nodes may have their pods moved onto the destination. */
function canariesLeft(
  view: DisruptionView,
  destination: Destination,
  sources: readonly ManagedNode[],
): number {
  const { fleet, candidates, decisions } = view;
  const { pool, architecture, trial, isLaunched } = destination;
  if (trial?.findings.some(({ isStarting }) => !isStarting)) return 0;
  const id = trialId(pool, architecture);
  const isOwn = (it: ManagedNode): boolean => isUnderTrial(it, pool, architecture);
  const draining = decisions.memory.moves.flatMap(({ node, trials }) => (trials?.includes(id) ? node : []));
  // A node that only waits for its replacement has moved nothing yet, so it keeps out further launches and no drain.
  const replaced = [...(isLaunched ? candidates.replacements : [])].flatMap(([old, replacements]) =>
    replacements.some(isOwn) && !isOwn(old) && !sources.includes(old) ? old.name : [],
  );
  const underway = new Set([...draining, ...replaced, ...decisions.canariesOf(id)]);
  // Pending pods may have landed on a node's own replacement, which does not make that another canary.
  const ownReplacements = sources.flatMap((source) => candidates.replacements.get(source) ?? []);
  const isTaken = (it: ManagedNode): boolean =>
    !ownReplacements.includes(it) ||
    workloadsOn(fleet, it).some(({ owner = '' }) => owner in trial!.record.before);
  const isCounted = ({ nodeClaim }: ManagedNode): boolean =>
    nodeClaim?.spec.replaces?.some((name) => underway.has(name)) ?? false;
  const holding = trial?.holding.filter((it) => isTaken(it) && !isCounted(it)) ?? [];
  return pool.spec.rollout.canary - holding.length - underway.size;
}

/**
 * A node that no trial watches and that the pods must not land on. Our taint keeps most pods off a failed one, and only
 * repels them from an overtaken canary. The pool's own roll does not wait for the latter, as it is what removes it.
 */
function badNodeInReach(view: DisruptionView, sources: readonly ManagedNode[]): ManagedNode | undefined {
  const { fleet, candidates } = view;
  const isRolling = (pool: string): boolean =>
    sources.every((it) => it.pool === pool && candidates.isDrifted(it));
  // A halted pool keeps its older nodes, as it may have nothing else.
  const kept = [...fleet.pools.values()].flatMap((pool) => (isHalted(pool) ? fleet.nodesOf(pool) : []));
  const bad = [
    ...new Set([...candidates.all.keys(), ...kept.filter(({ phase }) => phase === 'open')]),
  ].filter((managed) => {
    const isDoubtful =
      isOvertaken(managed, fleet.pools.get(managed.pool)!) &&
      !isRolling(managed.pool) &&
      !workloadsOn(fleet, managed).some(isReady);
    return candidates.get(managed)?.policy.isRollback === true || isDoubtful;
  });
  if (bad.length === 0) return undefined;
  // Pods that are on such a node already have nothing to lose, and two of those must not wait for each other.
  const pods = sources
    .flatMap((source) => (bad.includes(source) ? [] : movablePodsOn(view, source)))
    .filter(({ crashing }) => !crashing);
  const podInfos = pods.map((pod) => view.state.podInfos.of(pod));
  return bad.find(
    (it) => !sources.includes(it) && (mayLand(view, podInfos, it) || mayLandInDrain(view, podInfos, it)),
  );
}

/**
 * An overtaken canary, however it fares, that a pod which tolerates our taint could land on. It is to be replaced first.
 * A node that has its replacement already does not wait, as it holds the budget which that one needs.
 */
function unrepellingNodeInReach(
  view: DisruptionView,
  sources: readonly ManagedNode[],
): ManagedNode | undefined {
  const { fleet, candidates, state } = view;
  const isDoubtful = (it: ManagedNode): boolean => isOvertaken(it, fleet.pools.get(it.pool)!);
  const podInfos = sources
    .flatMap((it) => (candidates.hasReplacement(it) || isDoubtful(it) ? [] : movablePodsOn(view, it)))
    .filter(({ crashing, constraints }) => !crashing && tolerates(constraints.tolerations, outdatedTaint))
    .map((pod) => state.podInfos.of(pod));
  if (podInfos.length === 0) return undefined;
  return [...candidates.all.keys()].find(
    (it) => !sources.includes(it) && isDoubtful(it) && mayLand(view, podInfos, it),
  );
}

const outdatedTaint = { key: taints.outdated, effect: 'PreferNoSchedule' } as const;

/** Ask it while the move stands on the scheduling state. */
export function proofFor(
  view: DisruptionView,
  nodes: readonly ManagedNode[],
  launches: readonly NodeInfo[],
): Proof {
  const trials = new Map<string, string[]>();
  const bad = badNodeInReach(view, nodes) ?? unrepellingNodeInReach(view, nodes);
  if (bad)
    return {
      trials,
      wait: `its pods could land on ${bad.name}, whose revision has not passed, so it waits until that has gone`,
    };
  const sources = new Map<string, { destination: Destination; nodes: ManagedNode[] }>();
  for (const source of nodes)
    for (const destination of destinationsOf(view, source, launches)) {
      const id = trialId(destination.pool, destination.architecture);
      trials.set(source.name, [...(trials.get(source.name) ?? []), id]);
      sources.set(id, { destination, nodes: [...(sources.get(id)?.nodes ?? []), source] });
    }
  for (const { destination, nodes } of sources.values()) {
    const { pool, architecture, trial } = destination;
    if (pool.awaitedForMoves)
      return {
        trials,
        wait: `its pods could land in the pool ${pool.name}, and ${pool.awaitedForMoves.message}`,
      };
    if (nodes.length <= canariesLeft(view, destination, nodes)) continue;
    const state = trial ? describeTrial(view, pool, trial) : 'its canary has yet to open';
    const wait = `its pods could land on ${architecture} nodes of the pool ${pool.name}, so it waits for the trial of ${pool.target!.name ?? pool.name}: ${state}`;
    return { trials, wait };
  }
  return { trials };
}

/** Whether the node's pods are being moved as the canary of something that has since failed. */
export function hasFailedCanary({ fleet, decisions }: DisruptionView, { name }: ManagedNode): boolean {
  const { trials = [] } = decisions.memory.moves.find(({ node }) => node === name) ?? {};
  return trials.some((id) => {
    const [poolName = '', , architecture = ''] = id.split('/');
    const pool = fleet.pools.get(poolName);
    return (
      pool !== undefined && id === trialId(pool, architecture) && hasFailedOn(pool, pool.target, architecture)
    );
  });
}

/**
 * The best source of a canary comes first: the node with the most kinds of workload that can come back, and then
 * with the fewest pods.
 */
export function byCanaryWorth(view: DisruptionView, nodes: readonly ManagedNode[]): ManagedNode[] {
  return nodes
    .map((managed) => {
      const pods = movablePodsOn(view, managed).filter(isReady);
      const kinds = new Set(pods.flatMap(({ owner }) => owner ?? [])).size;
      return {
        managed,
        kinds,
        pods: pods.length,
        isRisky: pods.some((pod) => view.blockers.keepsIfUnready(pod)),
      };
    })
    .sort((a, b) => Number(a.isRisky) - Number(b.isRisky) || b.kinds - a.kinds || a.pods - b.pods)
    .map(({ managed }) => managed);
}
