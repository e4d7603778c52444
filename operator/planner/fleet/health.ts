import type { Fleet } from './index.js';
import type { ManagedNode } from './nodes.js';
import type { Pool } from './pools.js';
import { isUnproven } from './roles.js';

/** Above this share of a pool, unhealthy nodes are taken for a fault of the network or the control plane. */
const mostUnhealthy = 0.2;

export const isDown = ({ phase, node }: ManagedNode): boolean => phase === 'open' && !node!.ready;

/** So many nodes are not Ready that the fault is not theirs. Nodes of an unproven revision are left out, as it may be the cause. */
export function tooManyUnhealthy(fleet: Fleet, pool: Pool): boolean {
  const nodes = fleet.nodesOf(pool);
  if (!nodes.some(isDown)) return false;
  const proven = nodes.filter((managed) => managed.openedAt !== undefined && !isUnproven(managed, pool));
  return proven.filter(isDown).length > Math.ceil(proven.length * mostUnhealthy);
}
