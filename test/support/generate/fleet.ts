// The catalog, the pools, the DaemonSets and the nodes that exist.
import { apiVersion, type Catalog, catalogSchema, labels } from '../../../crds/index.js';
import { ebs, ebsZone } from '../checker/claims.js';
import {
  boot,
  describeMachine,
  type Machine,
  machineOf,
  meetsRequirements,
  offeringsOf,
  readPool,
} from '../checker/machines.js';
import { cordon } from '../checker/node-rules.js';
import type { World } from '../checker/world.js';
import type { Dice } from './dice.js';
import { cpuLabel, gpu, object, taints, tracked, zones } from './fixtures.js';

export function generateCatalog(dice: Dice): Catalog {
  const sold = dice.some(dice.pick([2, 3]), 3, zones);
  const instanceTypes = dice.some(2, 3, [1, 2, 4, 8]).map((cpu, index) => {
    const price = cpu * dice.between(30, 60);
    return {
      name: `size${cpu}`,
      labels: { [cpuLabel]: String(cpu), [labels.arch]: index > 0 && dice.chance(0.25) ? 'arm64' : 'amd64' },
      capacity: {
        cpu,
        memory: `${cpu * dice.pick([2, 4])}Gi`,
        pods: dice.pick([4, 6, 20]),
        [gpu]: dice.maybe(0.3, () => dice.between(1, 2)),
      },
      overhead: { cpu: dice.pick(['0', '100m']), memory: '256Mi' },
      volumeLimits: { [ebs]: dice.between(1, 4), [tracked]: 2 },
      offerings: dice
        .some(2, 3, sold)
        .flatMap((zone) => [
          { zone, capacityType: 'on-demand', price: price / 1000 },
          ...(dice.chance(0.5)
            ? [{ zone, capacityType: 'spot', price: (price - dice.between(5, 25)) / 1000 }]
            : []),
        ]),
    };
  });
  return catalogSchema.parse(plain({ apiVersion, kind: 'Catalog', instanceTypes }));
}

/** Without its undefined fields. */
export const plain = <T>(value: T): T => JSON.parse(JSON.stringify(value));

const ownLabels = (dice: Dice) => ({
  team: dice.maybe(0.6, () => dice.pick(['red', 'blue'])),
  rack: dice.maybe(0.6, () => dice.pick(['1', '2', '3'])),
});

export function generatePool(dice: Dice, name: string) {
  const requirements = [
    dice.maybe(0.5, () => ({
      key: labels.capacityType,
      operator: 'In',
      values: dice.pick([['spot'], ['spot', 'on-demand'], ['spot', 'on-demand']]),
    })),
    dice.maybe(0.3, () => ({ key: labels.arch, operator: 'Exists' })),
    dice.maybe(0.25, () => ({
      key: labels.zone,
      operator: dice.pick(['In', 'NotIn']),
      values: dice.some(1, 2, zones),
    })),
    dice.maybe(0.2, () => ({
      key: cpuLabel,
      operator: dice.pick(['Gt', 'Lt', 'Gte', 'Lte']),
      values: [dice.pick(['2', '4'])],
    })),
  ];
  const template = {
    // Templates with one hash make one machine, whatever their `planning` says.
    image: { version: name },
    disks: dice.maybe(0.3, () => [{ size: dice.pick(['10Gi', '50Gi']) }]),
    kubelet: {
      maxPods: dice.maybe(0.15, () => dice.between(3, 5)),
      kubeReserved: dice.maybe(0.2, () => ({ cpu: '250m', memory: '512Mi' })),
      systemReserved: dice.maybe(0.1, () => ({ cpu: '100m' })),
    },
    planning: {
      resources: dice.maybe(0.3, () => ({ 'hugepages-2Mi': '256Mi' })),
      volumeLimits: dice.maybe(0.15, () => ({ [ebs]: 2 })),
    },
  };
  const spec = {
    templateRef: { name },
    labels: ownLabels(dice),
    taints: dice.maybe(0.3, () => [dice.pick(taints)]),
    startupTaints: dice.maybe(0.15, () => [{ key: 'example.com/starting', effect: 'NoSchedule' }]),
    requirements: requirements.filter(Boolean),
    weight: dice.pick([0, 0, 10, 50]),
    limits: dice.maybe(0.25, () =>
      dice.pick([{ nodes: dice.between(1, 4) }, { cpu: dice.between(4, 16) }, { memory: '24Gi' }]),
    ),
    consolidation: { policy: 'Never' },
    rollout: { settle: '0s', canary: 0 },
    disruption: { budgets: [{ nodes: '100%' }] },
  };
  return plain([
    object(apiVersion, 'NodeTemplate', { name }, { spec: template }),
    object(apiVersion, 'NodePool', { name }, { spec }),
  ]);
}

export function generateDaemonSet(dice: Dice, index: number) {
  const name = `agent${index}`;
  const amounts = { cpu: dice.pick(['50m', '200m', '600m']), memory: dice.pick(['64Mi', '512Mi']) };
  const hostNetwork = dice.chance(0.2);
  const port = 8000 + index;
  const matchExpressions = [
    dice.pick([
      { key: cpuLabel, operator: 'Gt', values: ['2'] },
      { key: labels.zone, operator: 'NotIn', values: [dice.pick(zones)] },
      { key: labels.capacityType, operator: 'In', values: ['spot'] },
    ]),
  ];
  const container = {
    name: 'main',
    image: 'agent',
    resources: dice.pick([{ requests: amounts }, { requests: amounts }, { limits: amounts }, {}]),
    ports: dice.maybe(0.4, () => [{ containerPort: port, hostPort: hostNetwork ? undefined : port }]),
  };
  const spec = {
    containers: [container],
    hostNetwork,
    runtimeClassName: dice.maybe(0.15, () => 'sandboxed'),
    nodeSelector: dice.maybe(0.2, () => dice.pick([{ team: 'red' }, { [labels.arch]: 'amd64' }])),
    tolerations: dice.maybe(0.6, () => [
      dice.pick([{ operator: 'Exists' }, { key: 'dedicated', operator: 'Exists' }]),
    ]),
    affinity: dice.maybe(0.3, () => ({
      nodeAffinity: {
        requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [{ matchExpressions }] },
      },
    })),
  };
  return plain(
    object(
      'apps/v1',
      'DaemonSet',
      { name, namespace: dice.pick(['agents', 'limited']), uid: name },
      {
        spec: {
          selector: { matchLabels: { app: name } },
          template: { metadata: { labels: { app: name } }, spec },
        },
      },
    ),
  );
}

/** Adds a node of ours or of someone else's, unless its daemons would not fit. */
export function addNode(dice: Dice, world: World, catalog: Catalog, name: string, outdated: boolean): void {
  const ours = dice.chance(outdated ? 0.85 : 0.55);
  const machine = plain(
    ours
      ? (ourMachine(dice, world, catalog, name) ?? foreignMachine(dice, name))
      : foreignMachine(dice, name),
  );
  const { metadata, spec } = machine.node;
  if (outdated && labels.pool in metadata.labels && dice.chance(0.7))
    metadata.labels[labels.templateHash] = `earlier-${metadata.labels[labels.pool]}`;
  else if (dice.chance(0.12)) Object.assign(spec, { unschedulable: true, taints: [...spec.taints, cordon] });
  if (boot(world.copy(), machine).length === 0) boot(world, machine);
}

function ourMachine(dice: Dice, world: World, catalog: Catalog, name: string): Machine | undefined {
  const pool = readPool(world, dice.pick(world.all('NodePool')).metadata.name);
  const machines = offeringsOf(catalog).map((offering) => machineOf(catalog, pool, offering, name));
  return dice.pick(machines.filter(({ node }) => meetsRequirements(pool, node)));
}

function foreignMachine(dice: Dice, name: string): Machine {
  const zone = dice.maybe(0.85, () => dice.pick(zones));
  const capacity = {
    cpu: dice.pick(['1', '2', '4']),
    memory: dice.pick(['2Gi', '8Gi']),
    pods: dice.pick(['4', '20']),
    'ephemeral-storage': '20Gi',
    [gpu]: dice.maybe(0.2, () => '1'),
  };
  return describeMachine({
    name,
    labels: plain({
      ...ownLabels(dice),
      [labels.arch]: 'amd64',
      [labels.os]: 'linux',
      [labels.zone]: zone,
      [ebsZone]: zone,
      [labels.legacyZone]: dice.maybe(0.5, () => zone),
    }),
    taints: dice.chance(0.25) ? [dice.pick(taints)] : [],
    capacity,
    allocatable: capacity,
    volumeLimits: dice.chance(0.8) ? { [ebs]: dice.between(1, 3) } : {},
  });
}
