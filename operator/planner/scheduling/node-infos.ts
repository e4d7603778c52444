// The fleet's nodes as the scheduler will see them: open ones as they are, and booting ones as they will be.
import { labels, type Amounts } from '../../../crds/index.js';
import type { Cluster } from '../../snapshot/cluster.js';
import { daemonsFor } from '../../snapshot/daemon.js';
import type { NodeRecord } from '../../snapshot/node.js';
import { addAmounts } from '../../snapshot/pod-requests.js';
import type { PodRecord } from '../../snapshot/pod.js';
import { expectedShape, lastingTaintsOn } from '../fleet/expected.js';
import type { Fleet } from '../fleet/index.js';
import { plannedLabels } from '../fleet/node-labels.js';
import type { ManagedNode } from '../fleet/nodes.js';
import { revisionOf } from '../fleet/roles.js';
import type { NodeInfo } from './node-info.js';

const noDaemons: readonly PodRecord[] = [];
const noLimits: Amounts = {};

/** Every node, and every claim that is expected to become one. */
export function nodeInfosOf(fleet: Fleet, abandoned: ReadonlySet<ManagedNode>): NodeInfo[] {
  const { cluster } = fleet;
  const booting = fleet.nodes.filter((managed) => managed.phase === 'booting');
  const names = new Set(booting.map(({ name }) => name));
  const nodeInfos = booting.flatMap((managed) =>
    abandoned.has(managed) ? [] : (bootingNodeInfo(fleet, managed) ?? []),
  );
  for (const node of cluster.nodes.values())
    if (!names.has(node.name)) nodeInfos.push(openNodeInfo(cluster, node));
  return nodeInfos;
}

function openNodeInfo(cluster: Cluster, node: NodeRecord): NodeInfo {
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

/** As it will be once it is open. What it reports already replaces what is expected of it. */
function bootingNodeInfo(fleet: Fleet, managed: ManagedNode): NodeInfo | undefined {
  const { cluster } = fleet;
  const { name, node, type, offering } = managed;
  const pool = fleet.pools.get(managed.pool);
  const revision = pool && revisionOf(managed, pool);
  const shape = expectedShape(fleet, managed);
  if (!node && !shape) return undefined;

  const expectedLabels =
    revision && type ? plannedLabels(type, offering, revision, fleet.observedCapacity.zoneKeys) : {};
  const nodeLabels = { ...expectedLabels, ...node?.labels };
  const nodeTaints = node ? lastingTaintsOn(fleet, managed) : revision!.blueprint.taints;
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
