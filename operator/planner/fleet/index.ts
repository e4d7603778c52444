// The fleet is our pools and nodes as one pass reads them. Each pool has its template, revisions and overrides
// resolved, each NodeClaim is joined to its Node, and real nodes correct what is expected of new ones.
// Nothing here decides anything, and nothing here changes once it is read.
import { policyName, type Catalog, type Verdict } from '../../../crds/index.js';
import type { Snapshot } from '../../snapshot/cluster.js';
import { groupBy } from '../../snapshot/collections.js';
import { daemonsOf } from '../../snapshot/daemon.js';
import type { PodRecord } from '../../snapshot/pod.js';
import type { PolicyRecord } from '../../snapshot/policy.js';
import type { Clock } from '../pass/clock.js';
import type { DecisionsSoFar } from '../pass/index.js';
import type { Mode } from '../pass/mode.js';
import { foreignNodesOf, type ForeignNodes } from './foreign-nodes.js';
import { bookingsOf, type Booking } from './gangs.js';
import { managedNodesOf, type ManagedNode } from './nodes.js';
import type { Surroundings } from './differences.js';
import { LearnedFacts } from './learned.js';
import { ObservedCapacity } from './observed-capacity.js';
import { poolsOf, type Pool } from './pools.js';
import { Prices } from './prices.js';
import { scheduledAt } from './schedules.js';

export interface Fleet extends Surroundings {
  readonly mode: Mode;
  readonly now: number;
  readonly catalog: Catalog;
  readonly policy?: PolicyRecord;
  readonly prices: Prices;
  /** Since when the cluster has been watched, or zero. Nothing is known of the pods that left a node before. */
  readonly watchedSince: number;
  readonly searchesFrom: Snapshot['searchesFrom'];
  readonly newlyUsed: Snapshot['newlyUsed'];
  /** By name, and in order of name. */
  readonly pools: ReadonlyMap<string, Pool>;
  /** Our own, in order of name. */
  readonly nodes: readonly ManagedNode[];
  readonly foreign: ForeignNodes;
  /** All that poolwright may drain: our own nodes, and the foreign ones that pools replace. */
  readonly disruptable: readonly ManagedNode[];
  readonly observedCapacity: ObservedCapacity;
  readonly learned: LearnedFacts;
  /** Zones that a zonal shift has moved traffic away from. A forecast takes the shift to be over. */
  readonly shiftedZones: readonly string[];
  readonly bookings: readonly Booking[];
  /** Those of the pods that the node was launched for which are still wanted. */
  plannedPodsOf(managed: ManagedNode): PodRecord[];
  /** One of `disruptable`. */
  node(name: string): ManagedNode | undefined;
  nodesOf(pool: Pool): readonly ManagedNode[];
  disruptableOf(pool: Pool): readonly ManagedNode[];
}

/** What any rule may read. The folders above add to it. */
export interface FleetView {
  readonly fleet: Fleet;
  readonly clock: Clock;
  readonly decisions: DecisionsSoFar;
}

export function readFleet(snapshot: Snapshot, mode: Mode): Fleet {
  const { cluster, catalog, watchedSince = 0, searchesFrom, newlyUsed } = snapshot;
  const { now } = snapshot;
  const pools = scheduledPoolsOf({ cluster, mode, now });
  const nodes = managedNodesOf(snapshot);
  const foreign = foreignNodesOf(cluster, pools);
  const disruptable = [...nodes, ...foreign.toReplace];
  const byName = new Map(disruptable.map((managed) => [managed.name, managed]));
  const nodesByPool = groupBy(nodes, ({ pool }) => pool);
  const disruptableByPool = groupBy(disruptable, ({ pool }) => pool);
  const nodesOf = (pool: Pool): readonly ManagedNode[] => nodesByPool.get(pool.name) ?? [];
  const observedCapacity = new ObservedCapacity(snapshot, pools, nodes);
  const bookings = bookingsOf(cluster);
  const booked = new Map(bookings.flatMap(({ gang }) => gang.members.map((pod) => [pod.name, pod] as const)));
  const around: Surroundings = {
    cluster,
    daemons: daemonsOf(cluster),
    zoneKeys: observedCapacity.zoneKeys,
    declaresFeatures: [...cluster.nodes.values()].some(({ declaredFeatures }) => declaredFeatures?.length),
  };
  return {
    ...around,
    mode,
    now,
    catalog,
    policy: cluster.policies.get(policyName),
    prices: new Prices(snapshot),
    watchedSince,
    searchesFrom,
    newlyUsed,
    pools,
    nodes,
    foreign,
    disruptable,
    observedCapacity,
    learned: new LearnedFacts(around, now, pools.values(), nodesOf),
    shiftedZones: mode === 'forecast' ? [] : shiftedZonesOf(pools),
    bookings,
    plannedPodsOf: ({ nodeClaim }) =>
      (nodeClaim?.spec.pods ?? []).flatMap((name) => cluster.pods.get(name) ?? booked.get(name) ?? []),
    node: (name) => byName.get(name),
    nodesOf,
    disruptableOf: (pool) => disruptableByPool.get(pool.name) ?? [],
  };
}

/** In a freeze no node could go, so a sleep would only keep pods from theirs. */
function scheduledPoolsOf(
  { cluster, mode, now }: Pick<Fleet, 'cluster' | 'mode' | 'now'>,
  verdicts?: ReadonlyMap<string, Verdict>,
): Map<string, Pool> {
  const pools = poolsOf(cluster, mode, verdicts);
  for (const pool of pools.values()) {
    const maySleep = !pool.problem && !pool.deleting && (mode === 'forecast' || !cluster.freeze);
    if (pool.spec.schedules) pools.set(pool.name, { ...pool, ...scheduledAt(pool, now, maySleep) });
  }
  return pools;
}

const shiftedZonesOf = (pools: ReadonlyMap<string, Pool>): string[] =>
  [...new Set([...pools.values()].flatMap(({ supply }) => supply.shiftedZones ?? []))].sort();

/** The same fleet, with each pool as it will be once these verdicts, by pool, are stored. */
export const withVerdicts = (fleet: Fleet, verdicts: ReadonlyMap<string, Verdict>): Fleet =>
  verdicts.size === 0 ? fleet : { ...fleet, pools: scheduledPoolsOf(fleet, verdicts) };

/** Whether the pool has foreign nodes left to replace. */
export const isMigrating = (fleet: Fleet, pool: Pool): boolean =>
  fleet.disruptableOf(pool).length > fleet.nodesOf(pool).length;

/** Whether the node holds no workload pod. */
export const isEmpty = ({ cluster }: Fleet, { name }: ManagedNode): boolean =>
  cluster.pods.load(name).workloads === 0;

/** When the node last gained or lost a workload pod, as far as is known. */
export const podsChangedAt = ({ cluster, watchedSince }: Fleet, node: string): number =>
  Math.max(cluster.pods.load(node).lastArrival, cluster.lastPodLeftAt.get(node) ?? 0, watchedSince);
