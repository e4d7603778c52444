import type { Catalog } from '../../crds/index.js';
import type { Manifests } from '../../gitops/load/index.js';
import {
  LoadedSnapshot,
  applyManifests,
  checkSkew,
  snapshotOf,
  addWorkloads,
  type WorkloadFile,
} from '../input/index.js';
import { forecast, type Plan, type Proposal, type PlanWarning } from '../planner/index.js';
import { noClusterReason } from '../report/summary.js';
import type { Cluster, Snapshot } from '../snapshot/cluster.js';
import { allAnyway, attribute } from './attribution.js';
import { compare, priceForeignRemovals } from './comparison.js';
import { removalPolicies } from './deletion-policy.js';
import { editsOf } from './edits.js';
import { estimateOf } from './estimate.js';
import { missingKinds } from './missing-kinds.js';
import { leaveOthersAlone } from './other-pools.js';
import { keepGuarded } from './prune-guard.js';

export interface Change {
  readonly proposal: Manifests;
  /** Default: the cluster's own templates and pools. With a base, pools that neither side holds are left alone. */
  readonly base?: Manifests;
  /** Workloads that come with the change. */
  readonly workloads?: readonly WorkloadFile[];
  /** Absent when there is no cluster to read. The base and the workloads are added to it, so with either it serves one preview only. */
  readonly loaded?: LoadedSnapshot;
  readonly catalog?: Catalog;
  readonly now: number;
}

const objectsOf = ({ templates, pools, policies }: Manifests): Required<Proposal> => ({
  templates: templates.map(({ object }) => object),
  pools: pools.map(({ object }) => object),
  policies: policies.map(({ object }) => object),
});

/** The forecast for a change. What the inputs cannot show, such as cost without a cluster, is left out with a warning. */
export function preview(change: Change): Plan {
  const { workloads = [], loaded = new LoadedSnapshot() } = change;
  const base = change.base && objectsOf(change.base);
  const { proposal, warnings: guards } = keepGuarded(loaded.cluster, objectsOf(change.proposal), base);
  const fileWarnings = [
    ...guards,
    ...checkSkew(change.proposal, loaded.kubernetesVersion),
    ...(change.base ? applyBase(loaded.cluster, change.base, proposal) : []),
  ];
  const snapshot = snapshotOf(loaded, change.now, change.catalog, change.proposal);
  const { cluster } = snapshot;
  const knowsPools = base !== undefined || loaded.isComplete || cluster.pools.size > 0;
  const edits = knowsPools ? editsOf(cluster, proposal, base) : undefined;

  const names = [...proposal.pools, ...(base?.pools ?? [])].map(({ metadata }) => metadata.name);
  const others = base && leaveOthersAlone(snapshot, new Set(names));
  const inScope = (all: Cluster): Snapshot => ({ ...snapshot, cluster: others?.hide(all) ?? all });
  const settle = (start: Snapshot, pools: Proposal | undefined): Plan => {
    const plan = forecast(start, pools && (others?.keep(pools) ?? pools));
    return others?.restoreCost(plan) ?? plan;
  };
  const untouched = inScope(workloads.length > 0 ? cluster.clone() : cluster);
  if (workloads.length > 0) addWorkloads(loaded, workloads);
  const withWorkloads = workloads.length > 0 ? inScope(cluster) : untouched;
  const whole = settle(withWorkloads, proposal);
  const pools = whole.pools.map((pool) =>
    !knowsPools && pool.change === 'Added' ? { ...pool, change: undefined } : pool,
  );
  if (!change.loaded && workloads.length === 0)
    return {
      ...whole,
      pools,
      edits,
      launch: [],
      bill: undefined,
      cost: { before: 0, after: 0 },
      warnings: [...fileWarnings, noCluster(knowsPools)],
    };

  // A second forecast, without the change, shows what would happen anyway. That includes a saving which the change forgoes.
  const isEdited = Boolean(edits?.length) || pools.some((pool) => pool.change === 'Removed');
  let plan = whole;
  if (isEdited ? knowsPools : workloads.length > 0)
    plan = attribute(whole, settle(withoutEndingPods(untouched, whole), isEdited ? undefined : proposal));
  else if (knowsPools && !isEdited) plan = allAnyway(whole);

  const settled = others?.keep(proposal) ?? proposal;
  // Without its pods, a dump would show a saving of everything.
  const knowsPods = loaded.isComplete || untouched.cluster.pods.all().next().done !== true;
  const { comparison, warnings } = knowsPods ? compare(untouched, settled) : { warnings: [] };
  plan = { ...priceForeignRemovals(plan, withWorkloads), ...(comparison && { comparison }) };

  const { origin } = loaded;
  const gaps = change.loaded ? missingKinds(loaded, plan) : [emptyCluster];
  return {
    ...plan,
    pools,
    edits,
    estimate: estimateOf(plan, withWorkloads.cluster, settled),
    warnings: [...fileWarnings, ...loaded.warnings, ...gaps, ...warnings, ...plan.warnings],
    cluster: origin?.cluster,
    snapshotTime: origin && new Date(origin.time).toISOString(),
  };
}

/** The plan lets Jobs and terminating pods end on the nodes that go. Were they to run on without the change, it would be credited with their end. */
function withoutEndingPods(snapshot: Snapshot, { remove }: Plan): Snapshot {
  const cluster = snapshot.cluster.clone();
  for (const { node, pods: evicted } of remove)
    for (const { name, role } of snapshot.cluster.pods.on(node))
      if (role === 'workload' && evicted && !evicted.includes(name)) cluster.setPod(name, undefined);
  return { ...snapshot, cluster };
}

/** Puts the base into the cluster, but for the deletionPolicy of the live pools that the proposal removes. */
function applyBase(cluster: Cluster, base: Manifests, proposal: Proposal): readonly PlanWarning[] {
  const { live, warnings } = removalPolicies(cluster.pools, proposal, objectsOf(base));
  applyManifests(cluster, base);
  for (const [name, pool] of cluster.pools) {
    const deletionPolicy = live.get(name);
    if (deletionPolicy) cluster.pools.set(name, { ...pool, spec: { ...pool.spec, deletionPolicy } });
  }
  return warnings;
}

function noCluster(knowsPools: boolean): PlanWarning {
  const compare = knowsPools ? '' : ' Give --base or --base-path to see which pools would roll.';
  const message = `None is configured. Give --snapshot or --kubeconfig to see nodes and cost.${compare}`;
  return { object: 'Cluster', reason: noClusterReason, message };
}

const emptyCluster: PlanWarning = {
  object: 'Cluster',
  reason: 'EmptyCluster',
  message:
    'None is configured, so the workloads are planned for an empty one. Give --snapshot or --kubeconfig.',
};
