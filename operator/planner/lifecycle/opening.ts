// Which of the nodes that lack nothing open now. The first to open gets every pending pod that fits on it, whatever
// we planned, so nodes that share a workload wait a little for each other.
import { amountsOf } from '../../../crds/index.js';
import { groupBy } from '../../snapshot/collections.js';
import { termId } from '../../snapshot/constraints.js';
import { addAmounts } from '../../snapshot/pod-requests.js';
import { isPending } from '../../snapshot/pod.js';
import type { FleetView } from '../fleet/index.js';
import type { ManagedNode } from '../fleet/nodes.js';
import { shortage } from '../scheduling/filters/node-resources-fit.js';
import { isReplica } from '../scheduling/replicas.js';
import { optionalWaitEnds, type Gates } from './gate.js';

/** Machines that were launched together are Ready within about this time. Replicas are not worth a longer wait. */
const togetherMs = 15_000;
/** The claims of one step are created within this time. */
const sameStepMs = 2000;

export function nodesToOpen({ fleet, clock }: FleetView, gates: Gates): ManagedNode[] {
  const ready = [...gates].filter(([, missing]) => missing.length === 0).map(([managed]) => managed);
  if (ready.length === 0 || ready.length === gates.size) return ready;
  const unready = [...gates].filter(([, missing]) => missing.length > 0).map(([managed]) => managed);

  const spreadsOf = (managed: ManagedNode): string[] =>
    [...new Set(fleet.plannedPodsOf(managed).map(({ constraints }) => constraints))].flatMap(({ spreads }) =>
      spreads.map((spread) => termId(spread)),
    );
  const awaited = new Set(unready.flatMap(spreadsOf));
  const elsewhere = groupBy(
    unready.flatMap((node) =>
      fleet.plannedPodsOf(node).flatMap((pod) => (isPending(pod) && isReplica(pod) ? { node, pod } : [])),
    ),
    ({ pod }) => pod.owner,
  );
  const wouldTakeReplica = (managed: ManagedNode): boolean => {
    const spare = { ...managed.node!.allocatable };
    for (const taken of [
      fleet.cluster.pods.load(managed.name).requests,
      amountsOf(managed.nodeClaim?.spec.requests),
    ])
      addAmounts(spare, taken, -1);
    return [...new Set(fleet.plannedPodsOf(managed).map(({ owner }) => owner))].some((owner) =>
      elsewhere
        .get(owner)
        ?.some(
          ({ node, pod }) =>
            Math.abs(node.createdAt - managed.createdAt) <= sameStepMs && !shortage(pod.requests, spare),
        ),
    );
  };
  return ready.filter((managed) => {
    const pool = fleet.pools.get(managed.pool)!;
    if (spreadsOf(managed).some((id) => awaited.has(id)))
      return clock.reached(optionalWaitEnds(managed, pool));
    return !wouldTakeReplica(managed) || clock.reached(optionalWaitEnds(managed, pool, togetherMs));
  });
}
