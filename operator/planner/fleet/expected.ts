// What a node that still boots is expected to be like once it is open.
import { amountsOf, hourlyCost, taints, type Amounts, type Taint } from '../../../crds/index.js';
import { resourcesOnRequest, type MachineShape } from '../../cloud/planning/index.js';
import type { Fleet } from './index.js';
import type { ManagedNode } from './nodes.js';
import { plannedLabels } from './node-labels.js';
import { predict, type Prediction } from './prediction.js';
import { revisionOf } from './roles.js';

const lifecycleTaints =
  /^(node\.kubernetes\.io\/(not-ready|unreachable|network-unavailable)|node\.(cloudprovider\.kubernetes|cluster\.x-k8s)\.io\/uninitialized|readiness\.k8s\.io\/.*)$/;

/** The taints that something else is expected to lift from a new node. */
export function startupTaintsOn(fleet: Fleet, managed: ManagedNode): Taint[] {
  const pool = fleet.pools.get(managed.pool);
  const declared = (pool && (revisionOf(managed, pool)?.blueprint ?? pool.spec).startupTaints) ?? [];
  return (managed.node?.taints ?? []).filter(
    ({ key }) => lifecycleTaints.test(key) || declared.some((taint) => taint.key === key),
  );
}

/** The taints that a booting node will have once it is open. */
export function lastingTaintsOn(fleet: Fleet, managed: ManagedNode): Taint[] {
  const startup = startupTaintsOn(fleet, managed);
  return (managed.node?.taints ?? []).filter(
    (taint) => !startup.includes(taint) && taint.key !== taints.unregistered && taint.key !== taints.cordon,
  );
}

export function expectedShape(fleet: Fleet, managed: ManagedNode): MachineShape | undefined {
  const pool = fleet.pools.get(managed.pool);
  const revision = pool && revisionOf(managed, pool);
  const shape = revision && managed.type && fleet.observedCapacity.shape(pool, revision, managed.type);
  if (!shape) return undefined;
  const isExpected = ([name]: [string, number]): boolean =>
    !resourcesOnRequest.includes(name) || managed.nodeClaim?.spec.requests?.[name] !== undefined;
  return { ...shape, allocatable: Object.fromEntries(Object.entries(shape.allocatable).filter(isExpected)) };
}

/** What the node counts for against limits. */
export function capacityOf(fleet: Fleet, managed: ManagedNode): Amounts {
  const { pool, offering, node, nodeClaim } = managed;
  // Until the cloud has answered, any of a claim's offerings may be the one.
  const possible = node || nodeClaim?.status.instanceType ? [] : (nodeClaim?.spec.offerings ?? []);
  const price = Math.max(...[offering, ...possible].map((it) => fleet.prices.of(pool, it).net));
  // A node whose GPUs are DRA's does not report them, and they count all the same.
  const expected =
    managed.phase === 'open' && !fleet.cluster.deviceSlices.has(managed.name)
      ? undefined
      : (expectedShape(fleet, managed)?.capacity ?? amountsOf(managed.type?.capacity));
  const capacity = { ...expected, nodes: 1, [hourlyCost]: Math.round(price * 1e6) } as Record<string, number>;
  const reported = node?.capacity;
  for (const name in reported) capacity[name] = reported[name] || (capacity[name] ?? 0);
  return capacity;
}

/** Nothing, if its revision or its instance type is not known. */
export function predictionFor(fleet: Fleet, managed: ManagedNode): Prediction | undefined {
  const { type, offering } = managed;
  const pool = fleet.pools.get(managed.pool);
  const revision = pool && revisionOf(managed, pool);
  if (!revision || !type) return undefined;
  return predict(
    { pool, revision, facts: fleet.learned.of(revision), daemons: fleet.daemons },
    offering,
    plannedLabels(type, offering, revision, fleet.zoneKeys),
    fleet.observedCapacity.shape(pool, revision, type).allocatable,
  );
}
