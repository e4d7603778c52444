import type { Catalog } from '../../crds/index.js';
import type { Manifests } from '../../gitops/load/index.js';
import { forecast, type Plan, type Proposal, type Warning } from '../planner/index.js';
import { allAnyway, attribute } from '../preview/attribution.js';
import { compare, priceForeignRemovals } from '../preview/comparison.js';
import { removalPolicies } from '../preview/deletion-policy.js';
import { editsOf } from '../preview/edits.js';
import { estimateOf } from '../preview/estimate.js';
import { leaveOthersAlone } from '../preview/other-pools.js';
import { noClusterReason } from '../report/summary.js';
import type { Cluster } from '../snapshot/cluster.js';
import { missingKinds } from './input/gaps.js';
import { Reading } from './input/reading.js';
import { applyManifests, snapshotOf } from './input/snapshot.js';
import { addReleases, type Release } from './input/workloads.js';

export interface Change {
  readonly proposal: Manifests;
  /** Default: the cluster's own templates and pools. With a base, pools that neither side holds are left alone. */
  readonly base?: Manifests;
  /** Workloads that come with the change. */
  readonly releases?: readonly Release[];
  /** Absent when there is no cluster to read. It is used up. */
  readonly reading?: Reading;
  readonly catalog?: Catalog;
  readonly now: number;
}

const objectsOf = ({ templates, pools }: Manifests): Proposal => ({
  templates: templates.map(({ object }) => object),
  pools: pools.map(({ object }) => object),
});

/** The forecast for a change, claiming no more than its inputs can show. */
export function preview(change: Change): Plan {
  const { releases = [], reading = new Reading() } = change;
  const [proposal, base] = [objectsOf(change.proposal), change.base && objectsOf(change.base)];
  const policyWarnings = change.base ? applyBase(reading.cluster, change.base, proposal) : [];
  const snapshot = snapshotOf(reading, change.now, change.catalog);
  const { cluster } = snapshot;
  const knowsPools = base !== undefined || reading.isComplete || cluster.pools.size > 0;
  const edits = knowsPools ? editsOf(cluster, proposal, base) : undefined;

  const names = [...proposal.pools, ...(base?.pools ?? [])].map(({ metadata }) => metadata.name);
  const others = base && leaveOthersAlone(snapshot, new Set(names));
  const settle = (start: Cluster, pools: Proposal | undefined): Plan => {
    const plan = forecast({ ...snapshot, cluster: start }, pools && (others?.keep(pools) ?? pools));
    return others?.restoreCost(plan) ?? plan;
  };
  const untouched = releases.length > 0 ? cluster.clone() : cluster;
  if (releases.length > 0) addReleases(reading, releases);
  const whole = settle(cluster, proposal);
  const pools = whole.pools.map((pool) =>
    !knowsPools && pool.change === 'Added' ? { ...pool, change: undefined } : pool,
  );
  if (!change.reading && releases.length === 0)
    return {
      ...whole,
      pools,
      edits,
      launch: [],
      cost: { before: 0, after: 0 },
      warnings: [...policyWarnings, noCluster(knowsPools)],
    };

  // A forecast is costly, so the second is made only if it can tell something apart.
  const isQuiet = whole.launch.length + whole.remove.length + whole.unschedulable.length === 0;
  const isEdited = Boolean(edits?.length) || pools.some((pool) => pool.change === 'Removed');
  let plan = whole;
  if (!isQuiet && (isEdited ? knowsPools : releases.length > 0))
    plan = attribute(whole, settle(untouched, isEdited ? undefined : proposal));
  else if (knowsPools && !isEdited) plan = allAnyway(whole);

  const settled = others?.keep(proposal) ?? proposal;
  // Without its pods, a dump would show a saving of everything.
  const knowsPods = reading.isComplete || untouched.pods.all().next().done !== true;
  const { comparison, warnings } = knowsPods
    ? compare({ ...snapshot, cluster: untouched }, settled)
    : { warnings: [] };
  plan = { ...priceForeignRemovals(plan, snapshot), ...(comparison && { comparison }) };

  const { origin } = reading;
  const gaps = change.reading ? missingKinds(reading, plan) : [emptyCluster];
  return {
    ...plan,
    pools,
    edits,
    estimate: estimateOf(plan, cluster, settled),
    warnings: [...policyWarnings, ...reading.warnings, ...gaps, ...warnings, ...plan.warnings],
    cluster: origin?.cluster,
    snapshotTime: origin && new Date(origin.time).toISOString(),
  };
}

/** Puts the base into the cluster, but for the deletionPolicy of the live pools that the proposal removes. */
function applyBase(cluster: Cluster, base: Manifests, proposal: Proposal): readonly Warning[] {
  const { live, warnings } = removalPolicies(cluster.pools, proposal, objectsOf(base));
  applyManifests(cluster, base);
  for (const [name, pool] of cluster.pools) {
    const deletionPolicy = live.get(name);
    if (deletionPolicy) cluster.pools.set(name, { ...pool, spec: { ...pool.spec, deletionPolicy } });
  }
  return warnings;
}

function noCluster(knowsPools: boolean): Warning {
  const compare = knowsPools ? '' : ' Give --base or --base-path to see which pools would roll.';
  const message = `None is configured. Give --snapshot or --kubeconfig to see nodes and cost.${compare}`;
  return { object: 'Cluster', reason: noClusterReason, message };
}

const emptyCluster: Warning = {
  object: 'Cluster',
  reason: 'EmptyCluster',
  message:
    'None is configured, so the workloads are planned for an empty one. Give --snapshot or --kubeconfig.',
};
