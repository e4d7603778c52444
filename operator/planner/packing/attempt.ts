import { isSteerable, type PodInfo } from '../scheduling/pod-info.js';
import { feasible } from '../scheduling/filters/index.js';
import { dependsOnOthers, firstFit, inRounds } from '../scheduling/first-fit.js';
import { plannedNodeInfo, type NodeInfo } from '../scheduling/node-info.js';
import type { Placed, SchedulingState } from '../scheduling/index.js';
import type { SpreadRule } from '../scheduling/topology.js';
import { groupBy, memo } from '../../snapshot/collections.js';
import { diversify, type Mixes, type Purchase } from './diversify.js';
import { evenOutZones } from './fallbacks.js';
import type { Limits } from './limits.js';
import type { LaunchOptions } from '../options/index.js';
import type { LaunchOption } from '../scheduling/launch-option.js';
import type { OptionSet } from '../options/option-set.js';
import { dealOverZones, staysApart } from './apart.js';
import { pack } from './pack.js';
import { assignDomains } from './assign-domains.js';
import { preferredOptions } from './preferred.js';
import type { Bin } from './bin.js';
import type { Goal } from './context.js';

/** Pods to place, and where they may go. */
export interface SchedulingTask {
  /** Most urgent first. */
  readonly podInfos: readonly PodInfo[];
  /** The nodes and claims that may take them, in the order in which to fill them. */
  readonly nodeInfos: readonly NodeInfo[];
  readonly plannedFor?: ReadonlyMap<string, NodeInfo>;
  readonly launchOptions: LaunchOptions;
  readonly tiers: readonly OptionSet[];
  readonly limits: Limits;
  /** How many nodes stand in each `pool zone`. */
  nodesPerZone(): Map<string, number>;
  /** As they stand, with the nodes that have been planned so far. */
  mixes(): Mixes;
  /** Given the cheapest outcome. Without it, nothing else is tried. */
  readonly premiumsFor?: (outcome: Outcome) => Premiums;
  /** Scales the search. Moves use less than 1, as a pass may try many. */
  readonly effort: number;
}

/** What new nodes may cost for an hour beyond the cheapest, for each good in `premiums.ts`. */
export interface Premiums {
  readonly apart: number;
  readonly growth: number;
  readonly unsteered: number;
}

/** One way to go about a task. */
export interface Approach {
  readonly goal: Goal;
  readonly slack: number;
  readonly byPriority: boolean;
  /** Which preferences to meet: of nodes, also of zones, or also of which pods share a node. */
  readonly preferences: 'none' | 'nodes' | 'zones' | 'all';
  /** Set to let a hostname spread put up to this many pods on a new node, where the other nodes hold as many. */
  readonly mostAlikePerNode?: number;
  /** Set to keep replicas apart: on different nodes, and in up to this many zones. */
  readonly apartZones?: number;
  /** Set to give the pods that cannot be steered new nodes of their own, packed in this way. */
  readonly unsteered?: Pick<Approach, 'goal' | 'slack'>;
  /** Set to leave each new node in the zone that the packer chose, as one in a further zone can break a spread. */
  readonly keepsZones?: boolean;
  /** Set where filling commitments first would use up a limit that cheaper nodes could share. */
  readonly ignoresCommitments?: boolean;
  /** Set to let a pod have the booting node that was launched for one of a lower priority. */
  readonly ignoresEarlierPlans?: boolean;
  /** Nodes that an earlier try added. Their domains count from the start. */
  readonly anticipated: readonly LaunchOption[];
}

export interface Outcome {
  /** The new nodes, with the option sets that their pods were held to. */
  readonly launches: ReadonlyMap<NodeInfo, ReadonlySet<OptionSet>>;
  readonly placements: readonly Placed[];
  readonly left: readonly PodInfo[];
  /** For an hour, as `Limits.costOf` counts it. */
  readonly cost: number;
  /** A later node, as an empty spread domain, broke an earlier placement. */
  readonly brokeSpread: boolean;
  /** A hostname spread was held to maxSkew pods on each new node, where the scheduler might allow more. */
  readonly couldCrowd: boolean;
}

/** One round of packing can make another worthwhile: it uses up a pool's limit, or places a pod that others have affinity for. */
const mostRounds = 4;

/** Tries the task once, on the state. Whatever the heuristics proposed, the result has passed `feasible()` with all new nodes present. */
export function attempt(state: SchedulingState, task: SchedulingTask, approach: Approach): Outcome {
  const mark = state.mark();
  const from = state.placements.length;
  const launches = new Map<NodeInfo, ReadonlySet<OptionSet>>();
  const limits = task.limits.copy();
  const hasSpreads = task.podInfos.some((podInfo) => podInfo.class.constraints.spreads.length > 0);
  const crowding = { wanted: false };
  let brokeSpread = false;
  let mayBreakSpread = approach.anticipated.length > 0;

  const anticipatedNodes = approach.anticipated.map((option) =>
    plannedNodeInfo(option, `anticipated ${option.index}`, 'placeholder'),
  );
  for (const anticipatedNode of anticipatedNodes)
    state.add(Object.assign(anticipatedNode, { presence: 'full' }));
  const prefers = approach.apartZones === undefined ? undefined : staysApart(state, approach.apartZones);
  const unfitted = firstFit(
    state,
    task.podInfos,
    task.nodeInfos,
    approach.ignoresEarlierPlans ? undefined : task.plannedFor,
    prefers,
  );
  for (const anticipatedNode of anticipatedNodes) state.retire(anticipatedNode, 'zonal');

  let left: PodInfo[] = [];
  for (const band of approach.byPriority
    ? groupBy(unfitted, ({ pod }) => pod.priority).values()
    : [unfitted]) {
    let waiting = firstFit(state, band, [...launches.keys()]);
    for (let round = 0; round < mostRounds && waiting.length > 0 && task.tiers.length > 0; round++) {
      const placedBefore = state.placements.length;
      const proposal = propose(state, { ...task, podInfos: waiting, limits }, approach, crowding);
      if (proposal.nodeInfos.size === 0) break;
      for (const [nodeInfo, allowed] of proposal.nodeInfos) {
        state.add(nodeInfo);
        launches.set(nodeInfo, allowed);
      }
      mayBreakSpread ||= hasSpreads && placedBefore > from;
      const refused = replay(state, proposal.placements);
      mayBreakSpread ||= refused.length > 0;
      waiting = firstFit(
        state,
        waiting.filter(({ movedTo }) => !movedTo),
        [...task.nodeInfos, ...launches.keys()],
      );
      brokeSpread ||= hasSpreads && refused.length > 0;
      if (state.placements.length === placedBefore) break;
    }
    left = left.concat(waiting);
  }

  // Checks every placement again with all new nodes present, and drops the nodes that end up empty.
  while (mayBreakSpread) {
    const placements = state.placements.slice(from);
    const used = new Set(placements.map(({ nodeInfo }) => nodeInfo));
    state.undo(mark);
    for (const nodeInfo of launches.keys()) if (used.has(nodeInfo)) state.add(nodeInfo);
    for (const nodeInfo of launches.keys()) if (!used.has(nodeInfo)) launches.delete(nodeInfo);
    brokeSpread = replay(state, placements).length > 0 || brokeSpread;
    left = firstFit(
      state,
      task.podInfos.filter(({ movedTo }) => !movedTo),
      [...task.nodeInfos, ...launches.keys()],
    );
    mayBreakSpread = [...launches.keys()].some((nodeInfo) => nodeInfo.placed.length === 0);
  }
  const cost = task.limits.costOf([...launches.keys()].map(({ option }) => option!));
  return {
    launches,
    placements: state.placements.slice(from),
    left,
    cost,
    brokeSpread,
    couldCrowd: crowding.wanted,
  };
}

/** Makes the placements that the scheduler would accept, and returns the others. */
export function replay(state: SchedulingState, placements: readonly Placed[]): Placed[] {
  const accept = ({ podInfo, nodeInfo }: Placed): boolean => {
    if (!feasible(state, podInfo, nodeInfo)) return false;
    state.place(podInfo, nodeInfo);
    return true;
  };
  return inRounds(placements, accept, ({ podInfo }) => dependsOnOthers(state, podInfo));
}

function propose(
  state: SchedulingState,
  task: SchedulingTask,
  approach: Approach,
  crowding: { wanted: boolean },
): { nodeInfos: Map<NodeInfo, ReadonlySet<OptionSet>>; placements: Placed[] } {
  const { launchOptions, tiers, limits } = task;
  const { preferences } = approach;
  const allowed = (podInfo: PodInfo): OptionSet =>
    preferences === 'none'
      ? launchOptions.admitting(podInfo.class)
      : preferredOptions(launchOptions, tiers, podInfo);
  const assigned = assignDomains(state, task.podInfos, {
    launchOptions,
    tiers,
    limits,
    allowed,
    honoursPreferences: preferences === 'zones' || preferences === 'all',
  });

  const caps = new Map<SpreadRule['counter'], number>();
  const spreadCap = ({ counter, maxSkew }: SpreadRule): number => {
    if (counter.lowest() === 0) return maxSkew;
    crowding.wanted = true;
    if (approach.mostAlikePerNode === undefined) return maxSkew;
    return memo(caps, counter, () => {
      // The last new node gets the remainder, which must be within the skew of the others.
      const pods = task.podInfos.filter(({ pod }) => counter.selects(pod)).length;
      let cap = Math.min(pods, approach.mostAlikePerNode!, counter.lowest() + maxSkew);
      while (cap > maxSkew && pods % cap !== 0 && pods % cap < cap - maxSkew) cap--;
      return Math.max(cap, maxSkew);
    });
  };
  const { apartZones } = approach;
  const parts = apartZones === undefined ? [assigned] : dealOverZones(state, task, assigned, apartZones);
  const settings = { ...task, ...approach, spreadCap, honoursPreferences: preferences === 'all' };
  const bins = parts.flatMap((part) =>
    [...groupBy(part, ([{ pod }]) => (isSteerable(pod) ? undefined : approach.unsteered))].flatMap(
      ([way, pods]) => pack(state, new Map(pods), { ...settings, ...way }),
    ),
  );

  const purchasesOf = (some: readonly Bin[], among: readonly OptionSet[]): Purchase[] => {
    const options = approach.keepsZones
      ? some.map(({ binType }) => binType.option)
      : evenOutZones(launchOptions, some, launchOptions.union(among), () => task.nodesPerZone());
    return some.map((bin, index) => ({ bin, option: options[index]! }));
  };
  const repack = (some: readonly Bin[], among: readonly OptionSet[]): Purchase[] => {
    const pods = new Map(some.flatMap(({ items }) => items.map((it) => [it.podInfo, it.allowed] as const)));
    return purchasesOf(pack(state, pods, { ...settings, tiers: among }), among);
  };
  const packed = purchasesOf(bins, tiers);
  const mixes = bins.length > 0 ? task.mixes() : undefined;
  const purchases = mixes?.size ? diversify(packed, mixes, { ...task, repack }) : packed;
  const nodeInfos = new Map<NodeInfo, ReadonlySet<OptionSet>>();
  const nodeInfoOf = new Map<PodInfo, NodeInfo>();
  for (const { bin, option } of purchases) {
    const nodeInfo = plannedNodeInfo(option, state.freshName());
    // A zone that a pod was only dealt is no rule, so a fallback may lie in another.
    nodeInfos.set(nodeInfo, new Set(bin.items.map(({ podInfo }) => assigned.get(podInfo)!)));
    for (const { podInfo } of bin.items) nodeInfoOf.set(podInfo, nodeInfo);
  }
  const placements: Placed[] = [];
  for (const podInfo of assigned.keys()) {
    const nodeInfo = nodeInfoOf.get(podInfo);
    if (nodeInfo) placements.push({ podInfo, nodeInfo });
  }
  return { nodeInfos, placements };
}
