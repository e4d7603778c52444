import { amountsOf } from '../../../crds/index.js';
import type { Node, Pod } from '../../../crds/kubernetes.js';
import { tolerates, toleratesNode, wantsNode } from './matching.js';
import { isSidecar, sizeOf, sum } from './size.js';
import type { World } from './world.js';

export const cordon = { key: 'node.kubernetes.io/unschedulable', effect: 'NoSchedule' };

/** The rules that look at one node alone. */
export function* nodeObjections(world: World, pod: Pod, node: Node): Generator<string> {
  if (node.spec?.unschedulable && !tolerates(pod, cordon)) yield 'cordon';
  if (!toleratesNode(pod, node)) yield 'taint';
  if (!wantsNode(pod, node)) yield 'node affinity';

  const neighbours = world.podsOn(node);
  const taken = neighbours.flatMap(hostPorts);
  if (hostPorts(pod).some((port) => taken.some((other) => collide(port, other)))) yield 'host port';

  const allocatable = amountsOf(node.status.allocatable);
  const used = sum(...neighbours.map(sizeOf));
  for (const [resource, amount] of Object.entries(sizeOf(pod))) {
    if (amount > 0 && amount + (used[resource] ?? 0) > (allocatable[resource] ?? 0))
      yield `room for ${resource}`;
  }
}

const anyAddress = '0.0.0.0';

function hostPorts({ spec }: Pod) {
  return [...spec.containers, ...(spec.initContainers ?? []).filter(isSidecar)]
    .flatMap((container) => container.ports ?? [])
    .map(({ hostPort, containerPort, protocol, hostIP }) => ({
      number: hostPort || (spec.hostNetwork ? containerPort : 0),
      protocol: protocol || 'TCP',
      address: hostIP || anyAddress,
    }))
    .filter(({ number }) => number > 0);
}

const collide = (a, b): boolean =>
  a.number === b.number &&
  a.protocol === b.protocol &&
  (a.address === b.address || a.address === anyAddress || b.address === anyAddress);
