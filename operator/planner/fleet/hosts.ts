import {
  amountsOf,
  labels,
  taints,
  type Amounts,
  type MachineShape,
  type Taint,
} from '../../../crds/index.js';
import type { Cluster } from '../../snapshot/cluster.js';
import { daemonsFor } from '../../snapshot/daemon.js';
import type { NodeRecord } from '../../snapshot/node.js';
import { addAmounts } from '../../snapshot/pod-requests.js';
import type { PodRecord } from '../../snapshot/pod.js';
import type { Host } from '../fit/host.js';
import type { Fleet } from './fleet.js';
import { revisionOf, type Member } from './members.js';
import { plannedLabels } from './node-labels.js';

const passingTaints =
  /^(node\.kubernetes\.io\/(not-ready|unreachable|network-unavailable)|node\.cloudprovider\.kubernetes\.io\/uninitialized|readiness\.k8s\.io\/.*)$/;
const noDaemons: readonly PodRecord[] = [];
const noLimits: Amounts = {};

/** The taints that something else is expected to lift from a new node. */
export function startupTaintsOn(fleet: Fleet, member: Member): Taint[] {
  const pool = fleet.pools.get(member.pool);
  const declared = (pool && (revisionOf(member, pool)?.blueprint ?? pool.spec).startupTaints) ?? [];
  return (member.node?.taints ?? []).filter(
    ({ key }) => passingTaints.test(key) || declared.some((taint) => taint.key === key),
  );
}

/** The taints that a booting node will have once it is open. */
export function lastingTaintsOn(fleet: Fleet, member: Member): Taint[] {
  const passing = startupTaintsOn(fleet, member);
  return (member.node?.taints ?? []).filter(
    (taint) => !passing.includes(taint) && taint.key !== taints.unregistered && taint.key !== taints.cordon,
  );
}

export function expectedShape(fleet: Fleet, member: Member): MachineShape | undefined {
  const pool = fleet.pools.get(member.pool);
  const revision = pool && revisionOf(member, pool);
  return revision && member.type && fleet.lessons.shape(pool, revision, member.type);
}

/** What the member counts for against its pool's limits. */
export function capacityOf(fleet: Fleet, member: Member): Amounts {
  const expected =
    member.phase === 'open'
      ? undefined
      : (expectedShape(fleet, member)?.capacity ?? amountsOf(member.type?.capacity));
  const capacity = { ...expected, nodes: 1 } as Record<string, number>;
  const reported = member.node?.capacity;
  for (const name in reported) capacity[name] = reported[name] || (capacity[name] ?? 0);
  return capacity;
}

/** Every node, and every claim that is expected to become one. */
export function hostsOf(fleet: Fleet, givenUp: ReadonlySet<Member>): Host[] {
  const { cluster } = fleet.snapshot;
  const booting = fleet.members.filter((member) => member.phase === 'booting');
  const names = new Set(booting.map(({ name }) => name));
  const hosts = booting.flatMap((member) => (givenUp.has(member) ? [] : (bootingHost(fleet, member) ?? [])));
  for (const node of cluster.nodes.values()) if (!names.has(node.name)) hosts.push(openHost(cluster, node));
  return hosts;
}

function openHost(cluster: Cluster, node: NodeRecord): Host {
  const load = cluster.pods.load(node.name);
  return {
    name: node.name,
    hostname: node.labels[labels.hostname],
    labels: node.labels,
    taints: node.taints,
    volumeLimits: cluster.csiNodes.get(node.name)?.limits ?? noLimits,
    kind: 'open',
    daemons: noDaemons,
    free: addAmounts({ cpu: 0, memory: 0, pods: 0, ...node.allocatable }, load.requests, -1),
    ports: load.ports,
    presence: 'full',
    placed: [],
  };
}

/** As it will be once it is open: what it reports already, over what is expected of it. */
function bootingHost(fleet: Fleet, member: Member): Host | undefined {
  const { cluster } = fleet.snapshot;
  const { name, node, type, offering } = member;
  const pool = fleet.pools.get(member.pool);
  const revision = pool && revisionOf(member, pool);
  const shape = expectedShape(fleet, member);
  if (!node && !shape) return undefined;

  const expectedLabels =
    revision && type ? plannedLabels(type, offering, revision, fleet.lessons.zoneKeys) : {};
  const nodeLabels = { ...expectedLabels, ...node?.labels };
  const nodeTaints = node ? lastingTaintsOn(fleet, member) : revision!.blueprint.taints;
  const free: Record<string, number> = { cpu: 0, memory: 0, pods: 0, ...shape?.allocatable };
  for (const [resource, amount] of Object.entries(node?.allocatable ?? {}))
    if (amount > 0) free[resource] = amount;

  const load = cluster.pods.load(name);
  const arrived = new Set([...cluster.pods.on(name)].map((pod) => pod.owner));
  const daemons = daemonsFor(fleet.daemons, nodeLabels, nodeTaints, name)
    .map(({ pod }) => pod)
    .filter((pod) => !arrived.has(pod.owner));
  for (const { requests } of [load, ...daemons]) addAmounts(free, requests, -1);
  return {
    name,
    hostname: node?.labels[labels.hostname] ?? name,
    labels: nodeLabels,
    taints: nodeTaints,
    volumeLimits: { ...shape?.volumeLimits, ...cluster.csiNodes.get(name)?.limits },
    kind: 'booting',
    daemons,
    free,
    ports: [...load.ports, ...daemons.flatMap((pod) => pod.constraints.ports)],
    presence: 'full',
    placed: [],
  };
}
