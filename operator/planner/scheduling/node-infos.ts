// The fleet's nodes as the scheduler will see them: open ones as they are, and booting ones as they will be.
import { labels, type Amounts } from '../../../crds/index.js';
import type { Cluster } from '../../snapshot/cluster.js';
import { daemonsFor } from '../../snapshot/daemon.js';
import type { NodeRecord } from '../../snapshot/node.js';
import { addAmounts } from '../../snapshot/pod-requests.js';
import type { PodRecord } from '../../snapshot/pod.js';
import { missingFeaturesOf, staticPodKey } from '../fleet/differences.js';
import { expectedShape, lastingTaintsOn, predictionFor } from '../fleet/expected.js';
import type { Fleet } from '../fleet/index.js';
import type { ManagedNode } from '../fleet/nodes.js';
import { asLaunched } from '../../cloud/planning/index.js';
import { revisionOf } from '../fleet/roles.js';
import { devicesOn, expectedDevices } from './devices/device-set.js';
import { SchedulingState } from './index.js';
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
    if (!names.has(node.name))
      nodeInfos.push(
        openNodeInfo(cluster, node, fleet.declaresFeatures ? missingFeaturesOf(fleet, node) : undefined),
      );
  return nodeInfos.map((nodeInfo) => withTrueLimits(fleet, nodeInfo));
}

/** A driver reports its limit before pods have brought the interfaces that take some of the slots. */
function withTrueLimits(fleet: Fleet, nodeInfo: NodeInfo): NodeInfo {
  const managed = fleet.node(nodeInfo.name);
  const pool = managed && fleet.pools.get(managed.pool);
  const template = pool && revisionOf(managed, pool)?.blueprint.template;
  if (!template || !managed.type) return nodeInfo;
  const { volumeLimits: listed } = managed.type;
  const { volumeLimits: left } = asLaunched(managed.type, template);
  if (left === listed) return nodeInfo;
  const lowered = Object.entries(nodeInfo.volumeLimits).map(
    ([driver, limit]) => [driver, Math.min(limit, left[driver] ?? limit)] as const,
  );
  return { ...nodeInfo, volumeLimits: Object.fromEntries(lowered) };
}

/** The Nodes as they stand, which is all that the scheduler itself sees. Every kubelet is taken to have every feature. */
export function stateOfNodes(cluster: Cluster): SchedulingState {
  return new SchedulingState(
    cluster,
    [...cluster.nodes.values()].map((node) => openNodeInfo(cluster, node)),
    [],
  );
}

function openNodeInfo(cluster: Cluster, node: NodeRecord, missingFeatures?: readonly string[]): NodeInfo {
  const load = cluster.pods.load(node.name);
  return {
    name: node.name,
    hostname: node.labels[labels.hostname],
    labels: node.labels,
    taints: node.taints,
    missingFeatures,
    volumeLimits: cluster.csiNodes.get(node.name)?.limits ?? noLimits,
    devices: devicesOn(cluster, node),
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
  const { name, node } = managed;
  const shape = expectedShape(fleet, managed);
  const prediction = predictionFor(fleet, managed);
  if (!node && !prediction) return undefined;
  const nodeLabels = { ...prediction?.labels, ...node?.labels };
  const nodeTaints = node ? lastingTaintsOn(fleet, managed) : prediction!.taints;
  const free: Record<string, number> = { cpu: 0, memory: 0, pods: 0, ...shape?.allocatable };
  for (const [resource, amount] of Object.entries(node?.allocatable ?? {}))
    if (amount > 0) free[resource] = amount;

  const load = cluster.pods.load(name);
  const keyOf = (pod: PodRecord): string | undefined =>
    pod.role === 'static' ? staticPodKey(pod) : pod.owner;
  const arrived = new Set([...cluster.pods.on(name)].map(keyOf));
  const awaited = new Set([
    ...daemonsFor(fleet.daemons, nodeLabels, nodeTaints, name),
    ...(prediction?.learnedDaemons ?? []),
  ]);
  const daemons = [...[...awaited].map(({ pod }) => pod), ...(prediction?.staticPods ?? [])].filter(
    (pod) => !arrived.has(keyOf(pod)),
  );
  for (const { requests } of [load, ...daemons]) addAmounts(free, requests, -1);
  return {
    name,
    hostname: node?.labels[labels.hostname] ?? name,
    labels: nodeLabels,
    taints: nodeTaints,
    missingFeatures: node?.ready ? missingFeaturesOf(fleet, node) : prediction?.missingFeatures,
    volumeLimits: { ...shape?.volumeLimits, ...cluster.csiNodes.get(name)?.limits },
    devices: devicesOn(cluster, node, expectedDevices(shape?.devices)),
    kind: 'booting',
    daemons,
    free,
    ports: [...load.ports, ...daemons.flatMap((pod) => pod.constraints.ports)],
    presence: 'full',
    placed: [],
  };
}
