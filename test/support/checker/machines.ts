// What a pool may launch, and the objects that a machine becomes.
import {
  amountsOf,
  blueprintOf,
  type Catalog,
  formatAmounts,
  labels,
  NodePool,
  NodeTemplate,
  type Offering,
  templateHash,
} from '../../../crds/index.js';
import { machineShape, offeringLabels } from '../../../operator/cloud/planning/index.js';
import type { CSINode, Node } from '../../../crds/kubernetes.js';
import { ebs, ebsZone, inTreeEbs } from './claims.js';
import { admitted, daemonPodsFor } from './daemons.js';
import { meets } from './matching.js';
import { nodeObjections } from './node-rules.js';
import { running } from './scheduler.js';
import { sum } from './size.js';
import type { World } from './world.js';

export interface Machine {
  readonly node: Node;
  readonly csiNode: CSINode;
}

export function readPool(world: World, name: string) {
  const spec = NodePool.spec.parse(world.get('NodePool', name).spec);
  const template = NodeTemplate.spec.parse(world.get('NodeTemplate', spec.templateRef.name).spec ?? {});
  return { name, spec, template, hash: templateHash(blueprintOf(spec, template)) };
}
export type Pool = ReturnType<typeof readPool>;

export const offeringsOf = (catalog: Catalog): Offering[] =>
  catalog.instanceTypes.flatMap((type) =>
    type.offerings.map((offering) => ({ ...offering, instanceType: type.name })),
  );

export function machineOf(catalog: Catalog, pool: Pool, offering: Offering, name: string): Machine {
  const type = catalog.instanceTypes.find((each) => each.name === offering.instanceType);
  const { capacity, allocatable, volumeLimits } = machineShape(type, pool.template);
  return describeMachine({
    name,
    labels: {
      ...offeringLabels(type, offering),
      ...pool.spec.labels,
      [ebsZone]: offering.zone,
      [labels.pool]: pool.name,
      [labels.templateHash]: pool.hash,
    },
    taints: pool.spec.taints,
    capacity: formatAmounts(capacity),
    allocatable: formatAmounts(allocatable),
    volumeLimits,
  });
}

export function describeMachine({ name, labels: own, taints, capacity, allocatable, volumeLimits }): Machine {
  const since = '2026-01-01T00:00:00Z';
  const drivers = Object.entries(volumeLimits).map(([driver, count]) => ({
    name: driver,
    nodeID: name,
    topologyKeys: driver === ebs && ebsZone in own ? [ebsZone] : [],
    allocatable: { count },
  }));
  return {
    node: {
      apiVersion: 'v1',
      kind: 'Node',
      metadata: { name, labels: { ...own, [labels.hostname]: name }, creationTimestamp: since },
      spec: { taints },
      status: {
        capacity,
        allocatable,
        conditions: [{ type: 'Ready', status: 'True', lastTransitionTime: since }],
      },
    },
    csiNode: {
      apiVersion: 'storage.k8s.io/v1',
      kind: 'CSINode',
      metadata: { name, annotations: { 'storage.alpha.kubernetes.io/migrated-plugins': inTreeEbs } },
      spec: { drivers },
    },
  };
}

/** Adds the machine and its daemons, and gives the rules that would keep any of those off it. */
export function boot(world: World, { node, csiNode }: Machine): string[] {
  world.put(node, csiNode);
  return daemonPodsFor(world, node).flatMap((submitted) => {
    const pod = admitted(world, submitted);
    const broken = [...nodeObjections(world, pod, node)];
    world.put(running(pod, node));
    return broken;
  });
}

export function meetsRequirements({ spec: { requirements } }: Pool, node: Node): boolean {
  const unlessNamed = (key: string, value: string) =>
    requirements.some((requirement) => requirement.key === key)
      ? []
      : [{ key, operator: 'In', values: [value] }];
  return [
    ...requirements,
    ...unlessNamed(labels.capacityType, 'on-demand'),
    ...unlessNamed(labels.arch, 'amd64'),
  ].every((requirement) => meets(requirement, node.metadata.labels));
}

/** The resources of which the pool's nodes have more than it allows. */
export function exceededLimits(world: World, pool: Pool): string[] {
  const nodes = world.all('Node').filter(({ metadata }) => metadata.labels[labels.pool] === pool.name);
  const total = sum(...nodes.map(({ status }) => amountsOf(status.capacity)), { nodes: nodes.length });
  return Object.entries(amountsOf(pool.spec.limits))
    .filter(([resource, limit]) => total[resource] > limit)
    .map(([resource]) => resource);
}

/** Each machine that some pool could still launch, on its own. */
export function allowedMachines(world: World, catalog: Catalog): Machine[] {
  return world.all('NodePool').flatMap(({ metadata }) => {
    const pool = readPool(world, metadata.name);
    return offeringsOf(catalog)
      .map((o) =>
        machineOf(catalog, pool, o, `further-${pool.name}-${o.instanceType}-${o.zone}-${o.capacityType}`),
      )
      .filter((machine) => {
        if (!meetsRequirements(pool, machine.node)) return false;
        const trial = world.copy();
        return boot(trial, machine).length === 0 && exceededLimits(trial, pool).length === 0;
      });
  });
}
