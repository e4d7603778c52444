// Pending pods for which the scheduler has already chosen a node.
import { byUrgency, type Demand } from './fit/demand.js';
import { feasible } from './fit/feasible.js';
import type { Host } from './fit/host.js';
import type { Pass } from './pass.js';

/**
 * The node that the scheduler is binding the pod to. It waits for the pod's volume, and sees it up to a second late.
 * A bound claim keeps its selected node for good, so that tells only of the pod that owns the claim.
 */
function bindingTo({ fleet: { snapshot } }: Pass, { pod }: Demand): string | undefined {
  if (snapshot.watchedSince === undefined) return undefined;
  const claims = pod.volumes.flatMap(({ claim }) => snapshot.cluster.volumeClaims.get(claim ?? '') ?? []);
  return claims.find(
    ({ volumeName, selectedNode, ownerUid }) => selectedNode && (!volumeName || ownerUid === pod.uid),
  )?.selectedNode;
}

/** A nominated pod holds its node's room already, and may be waiting for its victims to end. Returns the other pods. */
export function keepNominations(pass: Pass, demands: Demand[], hosts: readonly Host[]): Demand[] {
  const { state } = pass;
  const nominated = demands
    .flatMap((demand) => {
      const binding = bindingTo(pass, demand);
      const node = binding ?? demand.pod.nominatedNode;
      return node === undefined ? [] : { demand, node, isBinding: Boolean(binding) };
    })
    // The scheduler has given a binding pod its room, whoever else is nominated for it.
    .sort((a, b) => Number(b.isBinding) - Number(a.isBinding) || byUrgency(a.demand, b.demand));
  const usable = new Set(nominated.length > 0 ? hosts : []);
  for (const { demand, node, isBinding } of nominated) {
    const host = state.host(node);
    if (!host || !usable.has(host)) continue;
    const victims = state.podsOn(host).filter((pod) => pod.terminating && pod.priority < demand.pod.priority);
    // A launch could overtake its spread, which only schedule() allows for.
    if (victims.length === 0 && demand.class.constraints.spreads.length > 0 && !isBinding) continue;
    const mark = state.mark();
    for (const victim of victims) state.lift(victim);
    const fits = feasible(state, demand, host);
    state.undo(mark);
    if (fits) state.place(demand, host);
  }
  return demands.filter(({ pod }) => !state.hostOf(pod));
}
