// What pods that may come back to a draining node mean for its replacement and its drain.
import { comesBack, exhausted, ignoresDrain, workloadOf } from '../../snapshot/returns.js';
import type { Fleet } from '../fleet/fleet.js';
import type { Member } from '../fleet/members.js';
import { restartedAt, type Pool } from '../fleet/pools.js';
import type { Pass } from '../pass.js';
import type { Blocker } from '../types.js';
import type { MoveTerms } from './move.js';

/** The scheduler breaks a tie between two empty nodes by chance, so one drain proves little. */
const mostDrains = 3;

/** The successors of some of its pods will come back unless another node is emptier. A broken node waits for none. */
export function needsEmptyNode({ fleet, standing }: Pass, member: Member): boolean {
  return (
    member.node!.ready &&
    !standing.due.get(member)!.isFailed &&
    [...fleet.snapshot.cluster.pods.on(member.name)].some((pod) => !pod.terminating && ignoresDrain(pod))
  );
}

/**
 * The terms to try first for a node that needs an empty replacement, though other nodes may have room. Its own zone
 * comes first, as the scheduler's default spread favours the zone that has just lost a replica.
 */
export function ontoEmptyNodes(pass: Pass, member: Member, terms: MoveTerms): MoveTerms[] {
  if (!needsEmptyNode(pass, member)) return [];
  const { market } = pass;
  const { zone } = member.offering;
  const inZone = market.where(`in the zone ${zone}`, ({ offering }) => offering.zone === zone);
  // Only the first tier, so that the zone never outranks a pool's weight.
  const nearby = terms.tiers.slice(0, 1).map((tier) => market.both(tier, inZone));
  return [nearby.filter(({ share }) => share > 0), terms.tiers]
    .filter((tiers) => tiers.length > 0)
    .map((tiers) => ({ ...terms, tiers, startsAfresh: true }));
}

/**
 * The workloads that the node's latest drain gave up on. Once that drain is called off, they block the node until
 * their pods leave or the roll is restarted. With `mayRetry`, the backoff alone delays the next drain, for the first
 * few and for as long as each leaves fewer pods.
 */
export function returningWorkloads(
  { snapshot, backoffs }: Fleet,
  { name, node }: Member,
  pool: Pool,
  mayRetry: boolean,
): Blocker[] {
  const hasTriesLeft = (backoffs.get('drain', name)?.failures ?? 0) < mostDrains;
  return exhausted(node?.returns).flatMap(({ workload, found, at }) => {
    const [first, ...others] = [...snapshot.cluster.pods.on(name)]
      .filter((pod) => workloadOf(pod) === workload && (!pod.terminating || pod.releasedAt !== undefined))
      .map((pod) => pod.name)
      .sort();
    const isLifted = at < restartedAt(pool) || (mayRetry && (hasTriesLeft || others.length + 1 < found));
    return first === undefined || (isLifted && !node?.draining)
      ? []
      : [{ kind: 'Pod', name: first, message: comesBack(workload) }];
  });
}
