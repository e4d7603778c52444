// Tells what a change causes from what the cluster would have done anyway.
import {
  byConcern,
  type Launch,
  type Plan,
  type Removal,
  type Warning,
  type Workload,
} from '../planner/index.js';
import { groupBy } from '../snapshot/collections.js';

const mark = <T>(item: T, isAnyway = true): T => (isAnyway ? { ...item, anyway: true } : item);

/** The plan of a change that changes nothing. */
export function allAnyway(plan: Plan): Plan {
  return {
    ...plan,
    workloads: plan.workloads.map((each) => mark(each)),
    launch: plan.launch.map((each) => mark(each)),
    remove: plan.remove.map((each) => mark(each)),
    unschedulable: plan.unschedulable.map((each) => mark(each)),
    warnings: plan.warnings.map((each) => mark(each)),
    cost: { ...plan.cost, withoutChange: plan.cost.after },
    bill: plan.bill && { ...plan.bill, withoutChange: plan.bill.after },
  };
}

/** Marks the entries of `plan` that have a counterpart in `baseline`, the forecast without the change. */
export function attribute(plan: Plan, baseline: Plan): Plan {
  const { launch, remove } = attributeNodes(plan, baseline);
  const caused = remove.filter(({ anyway }) => !anyway);
  const evicted = new Set(caused.flatMap(({ pods = [] }) => pods));
  const ownShare = (workload: Workload): Workload => {
    const pods = workload.pods.filter((pod) => evicted.has(pod));
    return pods.length > 0 ? { ...workload, restarted: pods.length, pods } : mark(workload);
  };

  const textOf = ({ object, reason, message }: Warning): string => [object, reason, message].join(' ');
  const known = new Set(baseline.warnings.map(textOf));
  // What the change's own nodes wait for is its concern, though other nodes would wait for that too.
  const affected = new Set(caused.flatMap(({ pool, node }) => [`NodePool ${pool}`, `Node ${node}`]));
  const isKnown = (warning: Warning): boolean =>
    known.has(textOf(warning)) && !(warning.reason.startsWith('WaitsFor') && affected.has(warning.object));

  const stuck = new Set(baseline.unschedulable.map(({ pod }) => pod));
  return {
    ...plan,
    workloads: plan.workloads.map(ownShare).sort(byConcern),
    launch,
    remove,
    unschedulable: plan.unschedulable.map((each) => mark(each, stuck.has(each.pod))),
    warnings: plan.warnings.map((each) => mark(each, isKnown(each))),
    cost: { ...plan.cost, withoutChange: baseline.cost.after },
    bill: plan.bill && { ...plan.bill, withoutChange: (baseline.bill ?? baseline.cost).after },
  };
}

function attributeNodes(plan: Plan, baseline: Plan): Pick<Plan, 'launch' | 'remove'> {
  const fate = ({ node, reason, blockedBy }: Removal): string =>
    [node, reason, Boolean(blockedBy?.length)].join(' ');
  const fates = new Set(baseline.remove.map(fate));
  // A node that was outdated already is now replaced by what the change makes.
  const rolling = new Set(plan.pools.flatMap(({ name, changes }) => (changes?.length ? name : [])));
  const isRolled = ({ pool, reason, blockedBy }: Removal): boolean =>
    rolling.has(pool) && reason === 'Drifted' && !blockedBy?.length;
  const goingAnyway = new Set(
    plan.remove.flatMap((it) => (fates.has(fate(it)) && !isRolled(it) ? it.node : [])),
  );

  // Names and zones of new nodes shift with any other launch, so launches are paired by what they buy and why.
  const purchase = ({ pool, reason, instanceType, capacityType }: Launch): string =>
    [pool, reason, instanceType, capacityType].join(' ');
  const unpaired = groupBy(baseline.launch, purchase);
  const gone = new Set(baseline.remove.map(({ node }) => node));
  const launch = plan.launch.map((each) => {
    const twin =
      each.replaces.every((node) => goingAnyway.has(node)) && unpaired.get(purchase(each))?.shift();
    // A later wave may remove it again.
    goingAnyway[twin && gone.has(twin.name) ? 'add' : 'delete'](each.name);
    return mark(each, Boolean(twin));
  });
  return { launch, remove: plan.remove.map((each) => mark(each, goingAnyway.has(each.node))) };
}
