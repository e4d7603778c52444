// Tells what a change causes from what the cluster would have done anyway.
import { groupBy } from '../snapshot/collections.js';
import type { Launch, Plan, Removal } from '../planner/index.js';

const mark = <T>(item: T, isAnyway = true): T => (isAnyway ? { ...item, anyway: true } : item);

/** The plan of a change that changes nothing. */
export function allAnyway(plan: Plan): Plan {
  return {
    ...plan,
    launch: plan.launch.map((each) => mark(each)),
    remove: plan.remove.map((each) => mark(each)),
    unschedulable: plan.unschedulable.map((each) => mark(each)),
    cost: { ...plan.cost, withoutChange: plan.cost.after },
  };
}

/** Marks the entries of `plan` that have a counterpart in `baseline`, the forecast without the change. */
export function attribute(plan: Plan, baseline: Plan): Plan {
  const fate = ({ node, reason, blockedBy }: Removal): string =>
    [node, reason, Boolean(blockedBy?.length)].join(' ');
  const fates = new Set(baseline.remove.map(fate));
  const remove = plan.remove.map((each) => mark(each, fates.has(fate(each))));
  const goingAnyway = new Set(remove.filter(({ anyway }) => anyway).map(({ node }) => node));

  // Names and zones of new nodes shift with any other launch, so launches are paired by what they buy and why.
  const purchase = ({ pool, reason, instanceType, capacityType }: Launch): string =>
    [pool, reason, instanceType, capacityType].join(' ');
  const unpaired = groupBy(baseline.launch, purchase);
  const isPaired = (launch: Launch): boolean =>
    launch.replaces.every((node) => goingAnyway.has(node)) &&
    unpaired.get(purchase(launch))?.pop() !== undefined;

  const stuck = new Set(baseline.unschedulable.map(({ pod }) => pod));
  return {
    ...plan,
    launch: plan.launch.map((each) => mark(each, isPaired(each))),
    remove,
    unschedulable: plan.unschedulable.map((each) => mark(each, stuck.has(each.pod))),
    cost: { ...plan.cost, withoutChange: baseline.cost.after },
  };
}
