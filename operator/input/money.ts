// Prices, shares and schedules that their schemas allow, and that cannot do what they say.
import { amountOf, labels, NodePool, type Catalog, type PoolSpec } from '../../crds/index.js';
import type { Manifests, Problem } from '../../gitops/load/index.js';
import { allowsCapacityType, unmatchedRules } from '../planner/index.js';
import { Cluster } from '../snapshot/cluster.js';
import { applyManifests } from './snapshot.js';

type Fault = readonly [path: PropertyKey[], cause: string, fix: string];

function mixFaults(spec: PoolSpec): Fault[] {
  const { onDemandBase = 0, spotPercent, maxPerOffering } = spec.capacity ?? {};
  const hasSpot = allowsCapacityType(spec, 'spot');
  const hasOther = ['on-demand', 'reserved'].some((it) => allowsCapacityType(spec, it));
  const needs = (field: string, capacityType: string): Fault => [
    ['capacity', field],
    `spec.capacity.${field} is for a pool with ${capacityType} nodes, and the requirements allow none`,
    `add ${capacityType} to a requirement on ${labels.capacityType}, or remove the field`,
  ];
  return [
    ...(onDemandBase > 0 && !hasOther ? [needs('onDemandBase', 'on-demand')] : []),
    ...((spotPercent ?? 100) < 100 && !hasOther ? [needs('spotPercent', 'on-demand')] : []),
    ...(spotPercent && !hasSpot ? [needs('spotPercent', 'spot')] : []),
    ...(maxPerOffering && !spotPercent && !hasSpot ? [needs('maxPerOffering', 'spot')] : []),
  ];
}

const scheduleFaults = ({ schedules = [], limits: usual }: PoolSpec): Fault[] =>
  schedules.flatMap(({ minNodes = 0, limits }, index): Fault[] => {
    const most = limits?.nodes ?? usual.nodes;
    if (most === undefined || minNodes <= amountOf('nodes', most)) return [];
    const cause = `this schedule asks for ${minNodes} nodes, and the limit is ${most}`;
    return [
      [['schedules', index, 'minNodes'], cause, 'lower it, or give the schedule a higher limits.nodes'],
    ];
  });

export const capacityProblems = ({ pools }: Manifests): Problem[] =>
  pools.flatMap((pool) => {
    const spec = NodePool.spec.safeParse(pool.object.spec).data;
    const faults = spec ? [...mixFaults(spec), ...scheduleFaults(spec)] : [];
    return faults.map(([path, cause, fix]) => ({ ...pool.placeOf(['spec', ...path]), cause, fix }));
  });

/** The policy's rules that can never apply. Only a catalog can tell. */
export function policyDoubts(manifests: Manifests, catalog: Catalog | undefined): Problem[] {
  const [policy] = manifests.policies;
  if (!policy || !catalog) return [];
  const cluster = new Cluster();
  applyManifests(cluster, manifests);
  return unmatchedRules({ cluster, catalog }).map(({ path, cause, fix }) => ({
    ...policy.placeOf(['spec', ...path]),
    cause,
    fix,
  }));
}
