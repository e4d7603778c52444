import { labels, type Catalog } from '../../crds/index.js';
import type { Manifests } from '../../gitops/load/index.js';
import { builtInCatalogFor } from '../cloud/planning/index.js';
import { applyTemplate, type PlanWarning } from '../planner/index.js';
import { Cluster, type Snapshot } from '../snapshot/cluster.js';
import { readPool, readTemplate } from '../snapshot/pool.js';
import type { LoadedSnapshot } from './loaded-snapshot.js';

/** The catalog for when none is given: that of the cloud which the templates are written for. */
export function defaultCatalog(
  manifests: Pick<Manifests, 'templates' | 'pools'> | undefined,
  cluster = new Cluster(),
): { catalog: Catalog; warning: PlanWarning } {
  const templates = [
    ...cluster.templates.values(),
    ...(manifests?.templates ?? []).map(({ object }) => readTemplate(object)),
  ];
  const pools = [
    ...cluster.pools.values(),
    ...(manifests?.pools ?? []).map(({ object }) => readPool(object)),
  ];
  const known = [
    ...[...cluster.nodes.values()].flatMap((node) => node.labels[labels.zone] ?? []),
    ...templates.flatMap(({ zones = [] }) => zones),
  ];
  const named = pools
    .flatMap(({ spec }) => spec.requirements)
    .flatMap(({ key, operator, values }) => (key === labels.zone && operator === 'In' ? values : []));
  const { catalog, message } = builtInCatalogFor(
    templates.flatMap(({ spec }) => spec ?? []),
    known,
    named,
  );
  return { catalog, warning: { object: 'Catalog', reason: 'DefaultCatalog', message } };
}

/** The planner's input. Without a catalog it takes `defaultCatalog`, and adds a warning to `loaded`. */
export function snapshotOf(
  loaded: LoadedSnapshot,
  now: number,
  given?: Catalog,
  proposal?: Manifests,
): Snapshot {
  const found = given ?? loaded.catalog();
  const { catalog, warning } = found ? { catalog: found } : defaultCatalog(proposal, loaded.cluster);
  if (warning) loaded.warnings.push(warning);
  return { cluster: loaded.cluster, catalog, now: loaded.replayAt ?? now };
}

/** Puts manifests into a cluster. A pool keeps what Git does not own, such as a pause. */
export function applyManifests(cluster: Cluster, { templates, pools, policies }: Manifests): void {
  for (const { object } of policies) cluster.set(object);
  for (const { object } of templates) applyTemplate(cluster, object);
  for (const { object } of pools) {
    const pool = readPool(object);
    cluster.pools.set(pool.name, {
      ...(cluster.pools.get(pool.name) ?? pool),
      spec: pool.spec,
      invalid: undefined,
      invalidDisruption: undefined,
    });
  }
}
