// Clusters that have stood for long, for tests of what a plan does to running nodes.
import { labels } from '../../../crds/index.js';
import { localCatalog } from '../../../operator/cloud/local/catalog.js';
import { plan } from '../../../operator/planner/index.js';
import { Cluster } from '../../../operator/snapshot/cluster.js';
import { bound, nodeOf, now, only, pendingPod, pool, template } from './index.js';

export const snapshotOf = (objects, catalog = localCatalog) => ({
  cluster: Cluster.of(objects),
  catalog,
  now,
});

/** A long-open node of the type, with its pods. */
export function holding(name, type, pods, zone = 'local-a', { of = 'general', catalog = localCatalog } = {}) {
  const requirements = [only(labels.instanceType, type), only(labels.zone, zone)];
  const sample = pendingPod('sample', { cpu: '1m', memory: '1Mi' });
  const [launch] = plan(snapshotOf([template(), pool(of, { requirements }), sample], catalog)).launch;
  return [
    nodeOf({ ...launch, name, labels: { ...launch.labels, [labels.hostname]: name } }),
    ...pods.map((each) => bound(each, name)),
  ];
}
