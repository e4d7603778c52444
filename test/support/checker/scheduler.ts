import type { Node, Pod } from '../../../crds/kubernetes.js';
import { bound, claimsOf, provision } from './claims.js';
import { nodeObjections } from './node-rules.js';
import { topologyObjections } from './topology-rules.js';
import { staticMatches, volumeObjections } from './volume-rules.js';
import { nameOf, type World } from './world.js';

/** The names of all the rules that keep the pod off the node. */
export function objections(world: World, pod: Pod, node: Node): string[] {
  return [
    ...(pod.spec.resourceClaims?.length ? ['device claim'] : []),
    ...nodeObjections(world, pod, node),
    ...topologyObjections(world, pod, node),
    ...volumeObjections(world, pod, node),
  ];
}

/** Starts the pod on the node, and binds its waiting claims. */
export function bind(world: World, pod: Pod, node: Node): void {
  const matches = staticMatches(world, pod, node);
  for (const claim of claimsOf(world, pod).filter(({ spec }) => !spec.volumeName))
    world.put(...bound(claim, matches.get(nameOf(claim)) ?? provision(world, claim, node)));
  world.put(running(pod, node));
}

export const running = (pod: Pod, node: Node): Pod => ({
  ...pod,
  spec: { ...pod.spec, nodeName: node.metadata.name },
  status: { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] },
});

/** The terminating pods that a nominated pod waits for. */
export function victimsOf(world: World, pod: Pod, node: Node): Pod[] {
  if (pod.status?.nominatedNodeName !== node.metadata.name) return [];
  return world
    .podsOn(node)
    .filter(
      ({ metadata, spec }) => metadata.deletionTimestamp && (spec.priority ?? 0) < (pod.spec.priority ?? 0),
    );
}
