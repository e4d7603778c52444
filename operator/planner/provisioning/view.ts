// What provisioning, and everything above it, works with.
import type { Amounts } from '../../../crds/index.js';
import { groupBy, memo } from '../../snapshot/collections.js';
import { byName } from '../../snapshot/metadata.js';
import { addAmounts } from '../../snapshot/pod-requests.js';
import { capacityOf } from '../fleet/expected.js';
import { isEmpty, type FleetView } from '../fleet/index.js';
import type { ManagedNode } from '../fleet/nodes.js';
import type { Pool } from '../fleet/pools.js';
import { buildLaunchOptions } from '../options/build.js';
import type { LaunchOptions } from '../options/index.js';
import type { OptionSet } from '../options/option-set.js';
import type { SchedulingTask } from '../packing/attempt.js';
import { SchedulingState } from '../scheduling/index.js';
import type { NodeInfo } from '../scheduling/node-info.js';
import { nodeInfosOf } from '../scheduling/node-infos.js';
import { byUrgency, type PodInfo } from '../scheduling/pod-info.js';
import type { Problem } from '../scheduling/problem.js';
import type { LaunchReason } from '../types.js';
import { scopesOf, type Scope } from './limits.js';
import { mixesOf } from './staying.js';
import { Supply } from './supply.js';

/** Which nodes are going, and which take their place. `disruption/` works this out, and provisioning allows for it. */
export interface Turnover {
  /** It has to go, though perhaps not yet. */
  isCandidate(managed: ManagedNode): boolean;
  /** It has to go, and may get no further pod meanwhile. */
  refusesPods(managed: ManagedNode): boolean;
  /** Its replacement or its drain has begun, perhaps in this pass. */
  isLeaving(managed: ManagedNode): boolean;
  /** Its pods are leaving, whether or not there is room for them. */
  isDraining(managed: ManagedNode): boolean;
  /** It was launched to replace a node that still runs. */
  isReplacement(managed: ManagedNode): boolean;
  hasReplacement(managed: ManagedNode): boolean;
  /** How many opened nodes the pool has, replacements aside. Percentages are of this. */
  sizeOf(pool: Pool): number;
}

/** A workload that may not launch now. */
export interface WorkloadHold {
  readonly workload: string;
  readonly until: number;
  /** Where its machines came from. */
  readonly pools: readonly string[];
  /** Follows on from the workload's name. */
  readonly message: string;
}

/** Why a planned node is launched. */
export interface Purpose {
  readonly reason: LaunchReason;
  readonly replaces: readonly string[];
  /** The option sets that its pods were held to. */
  readonly allowed: ReadonlySet<OptionSet>;
  /** Caps the price of its fallbacks, as a multiple of its own. */
  readonly premium?: number;
  /** It tests what was learned, so it is not among the launch options, and has no fallbacks. */
  readonly isProbe?: boolean;
}

export interface SchedulingView extends FleetView {
  readonly turnover: Turnover;
  /** The booting nodes that this pass gives up. */
  readonly abandoned: ReadonlySet<ManagedNode>;
  readonly launchOptions: LaunchOptions;
  readonly supply: Supply;
  /** The pools that have limits, and the cluster if it has. */
  readonly scopes: readonly Scope[];
  /** Where pods stand and which nodes are planned. A question may try things on it, and then undoes them. */
  readonly state: SchedulingState;
  /** For each of `state.planned`. The entry of a node that was undone is never read. */
  readonly purposes: Map<NodeInfo, Purpose>;
  /** The pods whose workloads back off. Provisioning fills it in. */
  readonly workloadHolds: Map<PodInfo, WorkloadHold>;
  /** Why the pods of a gang get no node, though each alone might. Provisioning fills it in. */
  readonly gangRefusals: Map<PodInfo, Problem>;
  /** The nodes and claims that may take pods, in the order in which to fill them. */
  readonly nodeInfos: readonly NodeInfo[];
  /** By pod, the new node that an earlier pass launched for it. */
  readonly plannedFor: ReadonlyMap<string, NodeInfo>;
  /** What the node counts for against limits. */
  capacityOf(managed: ManagedNode): Amounts;
}

/** How long after a node opens its planned pods are still expected on it. */
const plannedPodsWaitMs = 120_000;

export function schedulingView(
  view: FleetView,
  turnover: Turnover,
  abandoned: ReadonlySet<ManagedNode>,
): SchedulingView {
  const { fleet, clock } = view;
  const nodeInfos = nodeInfosOf(fleet, abandoned).sort(byName);
  const state = new SchedulingState(fleet.cluster, nodeInfos, fleet.daemons);
  // The scheduler evicts them for any pod that we place.
  for (const pod of fleet.cluster.pods.expendable()) {
    const nodeInfo = state.nodeInfoOf(pod);
    if (nodeInfo) addAmounts((nodeInfo.yielding ??= {}), pod.requests);
    state.lift(pod);
  }
  const plannedFor = new Map<string, NodeInfo>();
  for (const managed of fleet.nodes) {
    const expectsPods =
      managed.phase === 'booting' ||
      turnover.isReplacement(managed) ||
      clock.now - (managed.openedAt ?? 0) < plannedPodsWaitMs;
    const nodeInfo = expectsPods && state.nodeInfo(managed.name);
    if (nodeInfo) for (const pod of managed.nodeClaim?.spec.pods ?? []) plannedFor.set(pod, nodeInfo);
  }
  const capacities = new Map<ManagedNode, Amounts>();
  const launchOptions = buildLaunchOptions(fleet);
  return {
    ...view,
    turnover,
    abandoned,
    launchOptions,
    supply: new Supply(view, launchOptions),
    scopes: scopesOf(fleet),
    state,
    purposes: new Map(),
    workloadHolds: new Map(),
    gangRefusals: new Map(),
    nodeInfos: inFillOrder(view, turnover, nodeInfos),
    plannedFor,
    capacityOf: (managed) => memo(capacities, managed, () => capacityOf(fleet, managed)),
  };
}

/** Busy nodes come first, so that empty ones and candidates stay easy to remove. Booting nodes come last. */
function inFillOrder({ fleet }: FleetView, turnover: Turnover, nodeInfos: readonly NodeInfo[]): NodeInfo[] {
  const ranks = groupBy(nodeInfos, ({ name, kind }) => {
    const managed = fleet.node(name);
    // A foreign node that was vacated is no longer managed, and its taints do not keep every pod off.
    if (!managed) return fleet.cluster.nodes.get(name)?.draining ? 'closed' : 'busy';
    if (managed.phase === 'draining' || turnover.refusesPods(managed)) return 'closed';
    if (kind === 'booting') return 'booting';
    if (turnover.isCandidate(managed)) return 'candidate';
    return isEmpty(fleet, managed) ? 'empty' : 'busy';
  });
  return (['busy', 'empty', 'candidate', 'booting'] as const).flatMap((rank) => ranks.get(rank) ?? []);
}

export function taskOf(
  view: SchedulingView,
  podInfos: readonly PodInfo[],
  where: Pick<SchedulingTask, 'nodeInfos' | 'tiers' | 'limits' | 'premiumsFor'> & {
    readonly effort?: number;
  },
  going: readonly ManagedNode[] = [],
): SchedulingTask {
  return {
    launchOptions: view.launchOptions,
    plannedFor: view.plannedFor,
    nodesPerZone: () => nodesPerZone(view),
    mixes: () => mixesOf(view, going),
    effort: 1,
    ...where,
    podInfos: podInfos.toSorted(byUrgency),
  };
}

function nodesPerZone({ fleet, state }: SchedulingView): Map<string, number> {
  const staying = fleet.nodes.filter(({ name }) => state.nodeInfo(name)?.presence === 'full');
  const planned = state.planned.map(({ option }) => ({
    pool: option!.poolRevision.pool,
    offering: option!.offering,
  }));
  const byZone = groupBy([...staying, ...planned], ({ pool, offering }) => `${pool} ${offering.zone}`);
  return new Map([...byZone].map(([key, alike]) => [key, alike.length]));
}
