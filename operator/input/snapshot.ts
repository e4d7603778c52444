import type { Catalog } from '../../crds/index.js';
import type { Manifests } from '../../gitops/load/index.js';
import { localCatalog } from '../cloud/local/catalog.js';
import { applyTemplate, type PlanWarning } from '../planner/index.js';
import type { Cluster, Snapshot } from '../snapshot/cluster.js';
import { readPool } from '../snapshot/pool.js';
import type { LoadedSnapshot } from './loaded-snapshot.js';

export const defaultCatalogWarning: PlanWarning = {
  object: 'Catalog',
  reason: 'DefaultCatalog',
  message:
    "None was found, so instance types and prices are the local cloud's invented ones. Give --catalog.",
};

/** The planner's input. Without a catalog it takes the local cloud's, and adds a warning to `loaded`. */
export function snapshotOf(loaded: LoadedSnapshot, now: number, given?: Catalog): Snapshot {
  const catalog = given ?? loaded.catalog();
  if (!catalog) loaded.warnings.push(defaultCatalogWarning);
  return { cluster: loaded.cluster, catalog: catalog ?? localCatalog, now: loaded.replayAt ?? now };
}

/** Puts manifests into a cluster. A pool keeps what Git does not own, such as a pause. */
export function applyManifests(cluster: Cluster, { templates, pools }: Manifests): void {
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
