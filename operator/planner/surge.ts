// How far a pool may run beyond its limits: by `maxSurge` replacements, and by nothing else.
import { amountOf, type Amounts } from '../../crds/index.js';
import type { Host } from './fit/host.js';
import type { Member } from './fleet/members.js';
import type { Pool } from './fleet/pools.js';
import type { Limits } from './pack/limits.js';
import type { Pass } from './pass.js';

/**
 * By pool, how many nodes stay on beyond its limits. A replacement becomes one when its move is called off or a commit
 * overtakes it. It keeps its share of the surge until the pool has shrunk again, or each such move would add a node
 * for good. What a pool had when a limit was lowered is no surge, and is remembered so that the two are told apart.
 */
export function countStranded(pass: Pass): Map<string, number> {
  const { fleet, standing } = pass;
  const stranded = new Map<string, number>();
  for (const pool of fleet.pools.values()) {
    const limits = Object.entries(pool.spec.limits);
    if (limits.length === 0) continue;
    const stays = (member: Member): boolean => !standing.isLeaving(member);
    const usage = pass.usage(pool, stays);
    const staying = capacitiesOf(pass, pool, stays);
    const known = fleet.snapshot.cluster.memory.ceilings[pool.name];
    let most = 0;
    const ceilings = limits.map(([resource, quantity]) => {
      const limit = amountOf(resource, quantity);
      const used = usage[resource] ?? 0;
      const last = known?.[resource]?.limit === limit ? known[resource].ceiling : Infinity;
      const ceiling = Math.max(limit, Math.min(last, used));
      most = Math.max(most, fewestToCover(used - ceiling, resource, staying));
      return [resource, { limit, ceiling }] as const;
    });
    fleet.memory.ceilings[pool.name] = Object.fromEntries(ceilings);
    stranded.set(pool.name, most);
  }
  return stranded;
}

function capacitiesOf(pass: Pass, pool: Pool, counts: (member: Member) => boolean): Amounts[] {
  return pass.fleet
    .membersOf(pool)
    .filter(counts)
    .map((member) => pass.capacityOf(member));
}

/** Takes the largest of each group first, and the groups in turn. */
function fewestToCover(excess: number, resource: string, ...groups: (readonly Amounts[])[]): number {
  if (excess <= 0) return 0;
  let left = excess;
  const sizes = groups.flatMap((nodes) => nodes.map((node) => node[resource] ?? 0).sort((a, b) => b - a));
  return sizes.findIndex((size) => (left -= size) <= 0) + 1;
}

/** Stranded nodes hold all of the surge, so waiting frees none of it. */
export function isSurgeSpent({ stranded, standing }: Pass, pool: Pool): boolean {
  const count = stranded.get(pool.name) ?? 0;
  return count > 0 && count >= standing.maxSurge(pool);
}

/** A node that drains with no replacement gives up its share of the limits, or its drain could wait for ever for room. */
export function limitsWithSurge(pass: Pass): Limits {
  const { standing } = pass;
  return pass.limits((pool) => {
    const room = Math.max(0, standing.maxSurge(pool) - standing.successorsIn(pool));
    const yielding = standing.unreplaced(pool).slice(0, room);
    return pass.unused(pool, (member) => !yielding.includes(member));
  });
}

/** Once the leaving nodes are gone, a pool must be within its limits, or no further over them than it is now. */
export function limitsAfter(pass: Pass, members: readonly Member[]): Limits {
  const { standing } = pass;
  return pass.limits((pool) => {
    if (isSurgeSpent(pass, pool)) return pass.unused(pool);
    const before = pass.usage(pool, (member) => !standing.isLeaving(member) || members.includes(member));
    const after = pass.usage(pool, (member) => !standing.isLeaving(member) && !members.includes(member));
    return (resource, limit) => Math.max(limit, before[resource] ?? 0) - (after[resource] ?? 0);
  });
}

/** Until then, the pool may be beyond its ceiling by `maxSurge` nodes. Those that come or go are counted first. */
export function surgeObjection(pass: Pass, launches: readonly Host[]): string | undefined {
  const { fleet, standing, state } = pass;
  for (const name of new Set(launches.map(({ option }) => option!.recipe.pool))) {
    const ceilings = fleet.memory.ceilings[name];
    if (!ceilings) continue;
    const pool = fleet.pools.get(name)!;
    const usage = pass.usage(pool);
    const isChanging = (member: Member): boolean =>
      standing.successors.has(member) || standing.isLeaving(member);
    const planned = state.planned.flatMap(({ option }) =>
      option!.recipe.pool === name ? [option!.capacity] : [],
    );
    const groups = [
      [...planned, ...capacitiesOf(pass, pool, isChanging)],
      capacitiesOf(pass, pool, (member) => !isChanging(member)),
    ];
    const surge = standing.maxSurge(pool);
    for (const [resource, { ceiling }] of Object.entries(ceilings))
      if (fewestToCover((usage[resource] ?? 0) - ceiling, resource, ...groups) > surge)
        return `its replacement would exceed the ${resource} limit of the pool ${name}, and maxSurge allows ${surge} such nodes`;
  }
  return undefined;
}
