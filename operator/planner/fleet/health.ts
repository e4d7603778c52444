// Which nodes are unhealthy, and when so many are that replacing them would do harm.
import { parseDuration, unhealthyConditionsOf } from '../../../crds/index.js';
import { memo } from '../../snapshot/collections.js';
import type { Fleet } from './index.js';
import type { ManagedNode } from './nodes.js';
import type { Pool } from './pools.js';
import { isUnproven } from './roles.js';

/** Above this share of a pool, unhealthy nodes are taken for a fault of the network, the control plane or a monitor. */
const mostUnhealthy = 0.2;

/** One of the pool's `unhealthyConditions` that holds on a node. */
export interface Ailment {
  /** As Type=Status. */
  readonly condition: string;
  readonly since: number;
  /** How long it must last for the node to be replaced. */
  readonly after: number;
}

export const isDown = ({ phase, node }: ManagedNode): boolean => phase === 'open' && !node!.ready;

const ailments = new WeakMap<Fleet, Map<ManagedNode, Ailment>>();

/** Of several, the one that is due first. The time that a node took to open does not count. */
export const ailmentOf = (fleet: Fleet, managed: ManagedNode): Ailment | undefined =>
  memo(ailments, fleet, () => ailmentsOf(fleet)).get(managed);

function ailmentsOf(fleet: Fleet): Map<ManagedNode, Ailment> {
  const found = new Map<ManagedNode, Ailment>();
  for (const managed of fleet.nodes) {
    const ailment = firstAilment(fleet, managed);
    if (ailment) found.set(managed, ailment);
  }
  return found;
}

function firstAilment(fleet: Fleet, { pool, node, openedAt }: ManagedNode): Ailment | undefined {
  const disruption = fleet.pools.get(pool)?.spec.disruption;
  if (!node?.conditions || !disruption || openedAt === undefined) return undefined;
  let first: Ailment | undefined;
  for (const { type, status, after: wait } of unhealthyConditionsOf(disruption)) {
    const held = node.conditions.find((it) => it.type === type && it.status === status);
    if (!held) continue;
    const [since, after] = [Math.max(held.since, openedAt), parseDuration(wait)];
    if (!first || since + after < first.since + first.after)
      first = { condition: `${type}=${status}`, since, after };
  }
  return first;
}

/** It is open, and is not Ready or has an unhealthy condition, for however short a time. */
export const isUnhealthy = (fleet: Fleet, managed: ManagedNode): boolean =>
  isDown(managed) || (managed.phase === 'open' && ailmentOf(fleet, managed) !== undefined);

/** Nodes of an unproven revision are left out, as it may be the cause. */
function areTooMany(fleet: Fleet, pool: Pool, isAffected: (managed: ManagedNode) => boolean): boolean {
  const nodes = fleet.nodesOf(pool);
  if (!nodes.some(isAffected)) return false;
  const proven = nodes.filter((managed) => managed.openedAt !== undefined && !isUnproven(managed, pool));
  return proven.filter(isAffected).length > Math.ceil(proven.length * mostUnhealthy);
}

/** So many nodes are unhealthy that the fault is not theirs, and none is repaired. */
export const tooManyUnhealthy = (fleet: Fleet, pool: Pool): boolean =>
  areTooMany(fleet, pool, (managed) => isUnhealthy(fleet, managed));

/** So many are not Ready that no trial can be judged. Conditions do not count here, as a new revision may be their cure. */
export const tooManyDown = (fleet: Fleet, pool: Pool): boolean => areTooMany(fleet, pool, isDown);

/** In words, what is wrong with a pool that has too many unhealthy nodes, or no healthy one. */
export function describeUnhealthy(fleet: Fleet, pool: Pool): string {
  const opened = fleet.nodesOf(pool).filter(({ openedAt }) => openedAt !== undefined);
  const unhealthy = opened.filter((managed) => isUnhealthy(fleet, managed));
  const conditions = new Set(unhealthy.flatMap((it) => (isDown(it) ? [] : ailmentOf(fleet, it)!.condition)));
  const states = [
    ...(unhealthy.some(isDown) ? ['are not Ready'] : []),
    ...(conditions.size > 0 ? [`have ${[...conditions].sort().join(' or ')}`] : []),
  ];
  const outcome = tooManyUnhealthy(fleet, pool) ? ', so none is replaced' : '';
  const next =
    conditions.size > 0
      ? 'commit a template that cures it, or take the condition out of disruption.unhealthyConditions'
      : 'check the network and the control plane';
  return `${unhealthy.length} of ${opened.length} nodes ${states.join(' or ')}${outcome}; ${next}`;
}
