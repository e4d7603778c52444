import type { Plan } from '../planner/types.js';

/** A plan in numbers of nodes. Each is counted once, and one that comes and goes again is not counted. */
export interface Summary {
  readonly replaced: number;
  /** The launches that take the place of those. */
  readonly replacements: number;
  readonly added: number;
  readonly removed: number;
  /** Other owners' nodes, which are emptied and not removed. The launches for them count as added. */
  readonly drained: number;
  readonly blocked: number;
}

/** Without the nodes that one wave launches and a later one removes. */
export function lasting({ launch, remove }: Plan): Pick<Plan, 'launch' | 'remove'> {
  const launched = new Set(launch.map(({ name }) => name));
  const removed = new Set(remove.flatMap(({ node, blockedBy }) => (blockedBy?.length ? [] : node)));
  return {
    launch: launch.filter(({ name }) => !removed.has(name)),
    remove: remove.filter(({ node }) => !launched.has(node)),
  };
}

export function summarise(plan: Plan): Summary {
  const { launch, remove } = lasting(plan);
  const going = remove.filter(({ blockedBy }) => !blockedBy?.length);
  const foreign = new Set(going.filter((each) => each.foreign).map(({ node }) => node));
  const succeeded = new Set(
    plan.launch.flatMap(({ replaces }) => replaces).filter((node) => !foreign.has(node)),
  );
  const replaced = going.filter(({ node }) => succeeded.has(node)).length;
  const replacements = launch.filter(({ replaces }) => replaces.some((node) => succeeded.has(node))).length;
  return {
    replaced,
    replacements,
    added: launch.length - replacements,
    removed: going.length - replaced - foreign.size,
    drained: foreign.size,
    blocked: remove.length - going.length,
  };
}

export const deletedPools = ({ pools }: Plan): number =>
  pools.filter(({ change }) => change === 'Removed').length;

/** What the drained nodes of other owners cost for an hour, and how many of them that leaves out. */
export function drainedCost({ remove }: Pick<Plan, 'remove'>): { cost: number; unpriced: number } {
  const drained = remove.filter(({ foreign, blockedBy }) => foreign && !blockedBy?.length);
  return {
    cost: drained.reduce((sum, { price = 0 }) => sum + price, 0),
    unpriced: drained.filter(({ price }) => price === undefined).length,
  };
}

/** Whether a node comes or is due to go, or a pool or a template is added, deleted or changed. */
export function changesSomething({ launch, remove, pools, edits = [] }: Plan): boolean {
  return (
    launch.length + remove.length + edits.length > 0 ||
    pools.some((pool) => pool.change ?? pool.changes?.length)
  );
}

function partOf(plan: Plan, isAnyway: boolean): Plan {
  const part = <T extends { anyway?: true }>(items: readonly T[]): T[] =>
    items.filter(({ anyway = false }) => anyway === isAnyway);
  const share = ({ before, after, withoutChange = before }: Plan['cost']): Plan['cost'] =>
    isAnyway ? { before, after: withoutChange } : { before: withoutChange, after };
  return {
    ...plan,
    workloads: part(plan.workloads),
    launch: part(plan.launch),
    remove: part(plan.remove),
    unschedulable: part(plan.unschedulable),
    warnings: part(plan.warnings),
    cost: share(plan.cost),
    bill: plan.bill && share(plan.bill),
  };
}

/** What the change does. Its cost starts from where the cluster would have settled. */
export const caused = (plan: Plan): Plan => partOf(plan, false);

/** What would happen without the change too. */
export const uncaused = (plan: Plan): Plan => partOf(plan, true);

/** The warning of a plan that knows only the pools, and no nodes or pods. */
export const noClusterReason = 'NoClusterRead';

export const isNoCluster = ({ warnings }: Plan): boolean =>
  warnings.some(({ reason }) => reason === noClusterReason);
