// What each pool would launch first, as the planner itself chooses it.
import {
  apiVersion,
  type Catalog,
  isForType,
  labels,
  type NodePool,
  type NodeTemplate,
  taints,
} from '../../../../crds/index.js';
import type { Images, Network } from '../../../cloud/cloud.js';
import type { ExaminedPool } from '../../../cloud/provider.js';
import { allowsCapacityType, plan } from '../../../planner/index.js';
import { Cluster } from '../../../snapshot/cluster.js';
import { readPool, readTemplate } from '../../../snapshot/pool.js';

export interface ResolvedTemplate {
  readonly object: NodeTemplate;
  readonly images: Images;
  readonly network?: Network;
}

/** Its pools. A template that has none is tried with one that asks for nothing. */
export function examinedPools(
  { object, images, network }: ResolvedTemplate,
  all: readonly NodePool[],
  catalog: Catalog,
  now: number,
): ExaminedPool[] {
  const record = readTemplate({ ...object, status: network });
  const { name: own, spec: template } = record;
  if (!template) return [];
  const users = all.filter(({ spec }) => spec.templateRef.name === own);
  const standIn = {
    apiVersion,
    kind: 'NodePool',
    metadata: { name: own },
    spec: { templateRef: { name: own } },
  };
  // Only architectures that have an image are launched.
  const values = Object.keys(images).some(isForType) ? ['amd64', 'arm64'] : Object.keys(images);
  const hasImage = { key: labels.arch, operator: 'In' as const, values };
  return (users.length > 0 ? users : [standIn]).map(readPool).map((pool) => {
    const { name, spec } = pool;
    const cluster = new Cluster();
    cluster.templates.set(own, record);
    const asked =
      users.length === 0 || spec.requirements.some(({ key }) => key === labels.arch) ? [hasImage] : [];
    cluster.pools.set(name, {
      ...pool,
      spec: {
        ...spec,
        minNodes: 1,
        limits: {},
        headroom: [],
        requirements: [...spec.requirements, ...asked],
      },
    });
    const [first] = plan({ cluster, catalog, now }).launch;
    const request = first && {
      ...{ claim: 'dry-run', token: '', offerings: first.offerings, template, images },
      labels: { ...spec.labels, [labels.pool]: name, [labels.templateHash]: first.templateHash },
      taints: [...spec.taints, ...spec.startupTaints, { key: taints.unregistered, effect: 'NoSchedule' }],
    };
    return { name, allowsSpot: allowsCapacityType(spec, 'spot'), request };
  });
}
