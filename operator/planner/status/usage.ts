// Each node with its use, price and state, and each pending pod, as `poolwright top` shows them.
import { labels, type Amounts } from '../../../crds/index.js';
import type { Snapshot } from '../../snapshot/cluster.js';
import { sum } from '../../snapshot/collections.js';
import { byName, compareText } from '../../snapshot/metadata.js';
import type { NodeRecord } from '../../snapshot/node.js';
import { isPending } from '../../snapshot/pod.js';
import { managedNodesOf, type ManagedNode } from '../fleet/nodes.js';
import { Prices } from '../fleet/prices.js';
import type { NodeUsage, Usage } from '../types.js';

function stateOf(node: NodeRecord | undefined, managed?: ManagedNode): NodeUsage['state'] {
  if (managed?.phase === 'draining') return 'Draining';
  if (!node) return 'Launching';
  if (managed?.phase === 'booting') return 'Booting';
  return !node.ready ? 'NotReady' : node.cordoned ? 'Cordoned' : 'Ready';
}

export function usageIn(snapshot: Snapshot): Usage {
  const { cluster, now } = snapshot;
  const prices = new Prices(snapshot);
  const ours = new Map(managedNodesOf(snapshot).map((managed) => [managed.name, managed]));
  const usageOf = (name: string): NodeUsage => {
    const [node, managed] = [cluster.nodes.get(name), ours.get(name)];
    const { requests, workloads } = cluster.pods.load(name);
    const allocatable: Amounts = node?.allocatable ?? {};
    const shareOf = (resource: string): number =>
      (requests[resource] ?? 0) / (allocatable[resource] || Infinity);
    const price = managed && prices.of(managed.pool, managed.offering).net;
    return {
      name,
      pool: managed?.pool,
      instanceType: managed?.offering.instanceType ?? node?.labels[labels.instanceType],
      zone: managed?.offering.zone ?? node?.labels[labels.zone],
      capacityType: managed?.offering.capacityType,
      price: price || undefined,
      state: stateOf(node, managed),
      reason: node?.draining?.reason,
      cpu: shareOf('cpu'),
      memory: shareOf('memory'),
      pods: workloads,
      ageMs: now - (managed?.createdAt ?? node!.createdAt),
    };
  };
  const nodes = [...new Set([...ours.keys(), ...cluster.nodes.keys()])].map(usageOf);
  const isReady = ({ state }: NodeUsage): number => Number(state === 'Ready');
  const plannedFor = new Map(
    [...ours.values()].flatMap(({ name, phase, nodeClaim }) =>
      phase === 'booting' ? (nodeClaim?.spec.pods ?? []).map((pod) => [pod, name] as const) : [],
    ),
  );
  return {
    // What is changing comes first, as a screen may hold only a few nodes.
    nodes: nodes.sort(
      (a, b) => isReady(a) - isReady(b) || compareText(a.pool ?? '~', b.pool ?? '~') || byName(a, b),
    ),
    hourlyCost: sum(nodes, ({ price = 0 }) => price),
    pending: [...cluster.pods.unbound()]
      .filter(isPending)
      .sort((a, b) => a.createdAt - b.createdAt || byName(a, b))
      .map(({ name, requests, createdAt }) => ({
        name,
        requests,
        ageMs: now - createdAt,
        node: plannedFor.get(name),
      })),
  };
}
