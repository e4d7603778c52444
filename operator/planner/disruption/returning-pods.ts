// The successor of a pod that tolerates every taint can come back to the node that is being drained. This file says
// what that means for the node's replacement and its drain.
import { comesBack, exhausted, ignoresDrain, workloadOf } from '../../snapshot/returns.js';
import type { FleetView } from '../fleet/index.js';
import type { ManagedNode } from '../fleet/nodes.js';
import { restartedAt, type Pool } from '../fleet/pools.js';
import type { SchedulingView } from '../provisioning/view.js';
import type { Blocker } from '../types.js';
import type { MoveOptions } from './move.js';
import type { Policy } from './policy.js';

/** The scheduler breaks a tie between two empty nodes by chance, so one drain proves little. */
const mostDrains = 3;

/** The successors of some of its pods will come back unless another node is emptier. A broken node waits for none. */
export function needsEmptyNode({ fleet }: FleetView, { name, node }: ManagedNode, policy: Policy): boolean {
  return (
    node!.ready &&
    !policy.isRollback &&
    [...fleet.cluster.pods.on(name)].some((pod) => !pod.terminating && ignoresDrain(pod))
  );
}

/**
 * The moves to try first for a node that needs an empty replacement, though other nodes may have room. Its own zone
 * comes first, as the scheduler's default spread favours the zone that has just lost a replica.
 */
export function ontoEmptyNodes(
  view: SchedulingView,
  managed: ManagedNode,
  options: MoveOptions,
): MoveOptions[] {
  if (!needsEmptyNode(view, managed, options.policy)) return [];
  const { launchOptions } = view;
  const { zone } = managed.offering;
  const inZone = launchOptions.where(`in the zone ${zone}`, ({ offering }) => offering.zone === zone);
  // Only the first tier, so that the zone never outranks a pool's weight.
  const nearby = options.tiers.slice(0, 1).map((tier) => launchOptions.both(tier, inZone));
  return [nearby.filter(({ share }) => share > 0), options.tiers]
    .filter((tiers) => tiers.length > 0)
    .map((tiers) => ({ ...options, tiers, newNodesOnly: true }));
}

/**
 * The workloads that the node's latest drain gave up on. Once that drain is cancelled, they block the node until
 * their pods leave or the roll is restarted. With `mayRetry`, the backoff alone delays the next drain, for the first
 * few and for as long as each leaves fewer pods.
 */
export function returningWorkloads(
  { fleet, decisions }: FleetView,
  { name, node }: ManagedNode,
  pool: Pool,
  mayRetry: boolean,
): Blocker[] {
  const hasTriesLeft = (decisions.backoffs.get('drain', name)?.failures ?? 0) < mostDrains;
  return exhausted(node?.returns).flatMap(({ workload, found, at }) => {
    const [first, ...others] = [...fleet.cluster.pods.on(name)]
      .filter((pod) => workloadOf(pod) === workload && (!pod.terminating || pod.detachedAt !== undefined))
      .map((pod) => pod.name)
      .sort();
    const isLifted = at < restartedAt(pool) || (mayRetry && (hasTriesLeft || others.length + 1 < found));
    return first === undefined || (isLifted && !node?.draining)
      ? []
      : [{ kind: 'Pod', name: first, message: comesBack(workload) }];
  });
}
