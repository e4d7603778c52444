import type { Plan } from '../planner/types.js';

/** A plan in numbers of nodes. Each launch and each removal is counted once. */
export interface Summary {
  readonly replaced: number;
  /** The launches that take the place of those. */
  readonly replacements: number;
  readonly added: number;
  readonly removed: number;
  readonly blocked: number;
}

export function summarise({ launch, remove }: Plan): Summary {
  const going = remove.filter(({ blockedBy }) => !blockedBy?.length);
  const succeeded = new Set(launch.flatMap(({ replaces }) => replaces));
  const replaced = going.filter(({ node }) => succeeded.has(node)).length;
  const replacements = launch.filter(({ replaces }) => replaces.length > 0).length;
  return {
    replaced,
    replacements,
    added: launch.length - replacements,
    removed: going.length - replaced,
    blocked: remove.length - going.length,
  };
}

/** Whether a node comes or is due to go, or a pool or a template is added, deleted or changed. */
export function changesSomething({ launch, remove, pools, edits = [] }: Plan): boolean {
  return (
    launch.length + remove.length + edits.length > 0 ||
    pools.some((pool) => pool.change ?? pool.changes?.length)
  );
}

/** The plan without what would happen anyway. */
export function caused(plan: Plan): Plan {
  const own = <T extends { anyway?: true }>(items: readonly T[]): T[] =>
    items.filter(({ anyway }) => !anyway);
  return {
    ...plan,
    launch: own(plan.launch),
    remove: own(plan.remove),
    unschedulable: own(plan.unschedulable),
  };
}

/** The warning of a plan that knows only the pools, and no nodes or pods. */
export const noClusterReason = 'NoClusterRead';

export const isNoCluster = ({ warnings }: Plan): boolean =>
  warnings.some(({ reason }) => reason === noClusterReason);
