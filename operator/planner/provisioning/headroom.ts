// Nodes for no pod in particular: a pool's headroom and its minNodes.
import { amountsOf, hasAccelerators, labels, parseDuration, type PoolSpec } from '../../../crds/index.js';
import { readConstraints, type Constraints } from '../../snapshot/constraints.js';
import type { PodRecord } from '../../snapshot/pod.js';
import type { Revision } from '../../snapshot/pool.js';
import type { Labels } from '../../snapshot/selectors.js';
import { isEmpty } from '../fleet/index.js';
import type { ManagedNode } from '../fleet/nodes.js';
import { restartedAt, type Pool } from '../fleet/pools.js';
import { cheapest, schedule } from '../packing/index.js';
import type { Limits } from '../packing/limits.js';
import type { Deciding } from '../pass/index.js';
import { filterByLabels } from '../scheduling/filters/index.js';
import { shortage } from '../scheduling/filters/node-resources-fit.js';
import { firstFit } from '../scheduling/first-fit.js';
import { memberOf, type LaunchOption } from '../scheduling/launch-option.js';
import type { PodInfo } from '../scheduling/pod-info.js';
import { plannedNodeInfo, type NodeInfo } from '../scheduling/node-info.js';
import { limitsOf } from './limits.js';
import { mismatchOf } from './mismatch.js';
import { mixOf } from './staying.js';
import { isReserved, tiersOf } from './tiers.js';
import { taskOf, type Purpose, type SchedulingView } from './view.js';

/** Headroom is scheduled as pods of the lowest priority that exist only in this pass. */
export function keepHeadroom(
  pass: Deciding<SchedulingView>,
  pool: Pool,
  nodeInfos: readonly NodeInfo[],
): void {
  if (pool.spec.headroom.length === 0) return;
  const { fleet, state, purposes, decisions } = pass;
  const tiers = tiersOf(pass, (each) => (each === pool ? [pool.serving] : []));
  const inUse = fleet.nodesOf(pool).filter((it) => it.phase === 'open' && !isEmpty(fleet, it));
  const zones = [...new Set(inUse.map(({ offering }) => offering.zone))].sort();
  const placesOver = (some: readonly string[]): PodInfo[] =>
    headroomPods(pool.name, pool.spec, some).map((pod) => state.podInfos.of(pod));
  const anywhere = placesOver([]);
  const isDealt = pool.spec.headroom.some(({ count }) => placesPerZone(count, zones) > 0);
  let podInfos = isDealt ? placesOver(zones) : anywhere;
  const where = { nodeInfos: [...nodeInfos, ...state.planned], tiers, limits: limitsOf(pass) };
  const mark = state.mark();
  let { launches, left } = schedule(state, taskOf(pass, podInfos, where), cheapest);
  if (left.length > 0 && isDealt) {
    state.undo(mark);
    podInfos = anywhere;
    ({ launches, left } = schedule(state, taskOf(pass, podInfos, where), cheapest));
  }
  if (launches.size > 0 && backsOff(pass, pool, podInfos.at(-1)!)) {
    state.undo(mark);
    podInfos = anywhere;
    ({ launches, left } = schedule(state, taskOf(pass, podInfos, { ...where, tiers: [] }), cheapest));
  }
  // Room in another zone is kept until the node that takes its place is open, as that may be sold out.
  const standIns = anywhere.filter((it, index) => {
    const { class: own, movedTo } = podInfos[index]!;
    return own !== it.class && movedTo?.kind !== 'open';
  });
  firstFit(
    state,
    standIns,
    nodeInfos.filter(({ kind }) => kind === 'open'),
  );
  for (const [nodeInfo, allowed] of launches)
    purposes.set(nodeInfo, { reason: 'Headroom', replaces: [], allowed });
  if (left.length > 0 && tiers.length > 0 && !decisions.backoffs.active('headroom', pool.name))
    decisions.warn(
      `NodePool ${pool.name}`,
      'HeadroomUnmet',
      `${left.length} of ${podInfos.length} spare places cannot be had; check the pool's limits and their size`,
    );
}

const day = 86_400_000;

/** A node that was launched for headroom and can hold none would be followed by another, for ever. */
function backsOff(pass: Deciding<SchedulingView>, pool: Pool, sample: PodInfo): boolean {
  const { fleet, clock, state } = pass;
  const { backoffs } = pass.decisions;
  if (fleet.mode === 'forecast') return false;
  backoffs.keep(
    'headroom',
    (name, { at, until }) => name !== pool.name || (at >= restartedAt(pool) && clock.now < until + day),
  );
  for (const managed of fleet.nodesOf(pool)) {
    const { name, node, nodeClaim, phase, createdAt } = managed;
    const nodeInfo = node && phase !== 'draining' && isEmpty(fleet, managed) && state.nodeInfo(name);
    const isUnused =
      nodeInfo &&
      nodeInfo.placed.length === 0 &&
      (filterByLabels(sample.class, nodeInfo) ??
        shortage(amountsOf(nodeClaim?.spec.requests), nodeInfo.free)) !== undefined;
    const isRecent =
      createdAt >= restartedAt(pool) && clock.now < createdAt + 2 * parseDuration(pool.spec.startup.timeout);
    if (nodeClaim?.spec.reason === 'Headroom' && isUnused && isRecent)
      backoffs.fail('headroom', pool.name, createdAt, mismatchOf(pass, managed));
  }
  return backoffs.active('headroom', pool.name) !== undefined;
}

/** Up to half of each entry is dealt over the zones, as room in one is of no use to a pod whose spread or volume needs another. */
const placesPerZone = (count: number, zones: readonly string[]): number =>
  zones.length > 0 ? Math.floor(count / 2 / zones.length) : 0;

function headroomPods(pool: string, { headroom, taints }: PoolSpec, zones: readonly string[]): PodRecord[] {
  const within = (selector: Labels): Constraints =>
    readConstraints(
      { containers: [], nodeSelector: { [labels.pool]: pool, ...selector }, tolerations: taints },
      '',
      {},
    );
  const anywhere = within({});
  const inZones = zones.map((zone) => within({ [labels.zone]: zone }));
  const constraintsOf = (count: number, index: number): Constraints =>
    index < placesPerZone(count, zones) * zones.length
      ? inZones[Math.floor(index / placesPerZone(count, zones))]!
      : anywhere;
  return headroom.flatMap(({ count, requests }, entry) =>
    Array.from({ length: count }, (_, index): PodRecord => ({
      name: `headroom ${pool} ${entry}-${index}`,
      namespace: '',
      uid: '',
      labels: {},
      role: 'headroom',
      gated: false,
      terminating: false,
      running: false,
      crashing: false,
      priority: -Infinity,
      createdAt: 0,
      boundAt: 0,
      requests: { cpu: 0, memory: 0, pods: 1, ...amountsOf(requests) },
      constraints: constraintsOf(count, index),
      volumes: [],
    })),
  );
}

export function keepMinNodes(pass: Deciding<SchedulingView>, pool: Pool): void {
  const count = shortOfMinimum(pass, pool);
  if (count <= 0) return;
  const purpose = { reason: 'MinNodes', replaces: [] } as const;
  planEmptyNodes(pass, pool, { count, purpose, revision: pool.serving, limits: limitsOf(pass) });
  if (pool.serving && pass.launchOptions.ofPool(pool.name).share === 0)
    pass.decisions.warn(
      `NodePool ${pool.name}`,
      'NoOfferings',
      'minNodes cannot be kept, as no type of the catalog suits both the pool and its template; widen one of them',
    );
}

/** How many nodes the pool lacks of its minNodes, counting those that are planned and not those that go. */
export function shortOfMinimum(
  { fleet, turnover, abandoned, state }: SchedulingView,
  pool: Pool,
  alsoGoing: readonly ManagedNode[] = [],
): number {
  if (pool.spec.minNodes === 0) return 0;
  const { length } = fleet
    .nodesOf(pool)
    .filter((it) => !turnover.isLeaving(it) && !abandoned.has(it) && !alsoGoing.includes(it));
  const planned = state.planned.filter(({ option }) => option!.poolRevision.pool === pool.name);
  return pool.spec.minNodes - length - planned.length;
}

/** How many of the pool's nodes minNodes lets go. */
export const beyondMinimum = (view: SchedulingView, pool: Pool): number =>
  pool.spec.minNodes === 0 ? Infinity : -shortOfMinimum(view, pool);

interface EmptyNodes {
  readonly count: number;
  readonly purpose: Omit<Purpose, 'allowed'>;
  readonly revision: Revision | undefined;
  readonly limits: Limits;
  readonly going?: readonly ManagedNode[];
}

/** Plans the pool's cheapest nodes that suit its `capacity`, those that are paid for first. Returns whether all could be had. */
export function planEmptyNodes(
  view: SchedulingView,
  pool: Pool,
  { count, purpose, revision, limits, going }: EmptyNodes,
): boolean {
  const { state, launchOptions, purposes } = view;
  const tiers = tiersOf(view, (each) => (each === pool ? [revision] : []));
  const firstPaid = tiers.findIndex((it) => !isReserved(launchOptions, it));
  const options = (firstPaid < 0 ? tiers : tiers.slice(0, firstPaid + 1)).flatMap((it) =>
    launchOptions.list(it),
  );
  const mix = mixOf(view, pool, going);
  const isPaidFor = (it: LaunchOption): boolean =>
    it.reservation !== undefined || (limits.isCovered(it) && !hasAccelerators(it.labels));
  const preferences = [isPaidFor, (it: LaunchOption) => mix?.admits(memberOf(it)) ?? true, () => true];
  for (let each = 0; each < count; each++) {
    const option = preferences.reduce<LaunchOption | undefined>(
      (found, suits) => found ?? options.find((it) => suits(it) && limits.exceededBy(it) === undefined),
      undefined,
    );
    if (!option) return false;
    mix?.add(memberOf(option));
    const nodeInfo = plannedNodeInfo(option, `new ${state.planned.length}`);
    limits.take(option);
    state.add(nodeInfo);
    purposes.set(nodeInfo, { ...purpose, allowed: new Set() });
  }
  return true;
}
