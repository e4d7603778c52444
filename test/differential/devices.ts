// Generated clusters with device claims, held to the real scheduler both ways.
import { setTimeout as sleep } from 'node:timers/promises';
import { labels } from '../../crds/index.js';
import { ResourceClaim } from '../../crds/kubernetes.js';
import { localCatalog } from '../../operator/cloud/local/catalog.js';
import { sliceSpecsOf } from '../../operator/cloud/planning/index.js';
import { Dice } from '../support/generate/dice.js';
import * as o from '../support/objects/index.js';
import type { Result } from './compare.js';
import { planner } from './seeds.js';
import type { Stage } from './stage.js';
import { submit } from './submit.js';

const nicDriver = 'nic.example.com';
const root = 'resource.kubernetes.io/pcieRoot';
const own = `device.attributes['${o.gpuDriver}']`;
/** It lets its claims ask for `adminAccess`. */
const namespace = 'devices';

/** No claim has `distinctAttribute`, as the scheduler of 1.34 takes equal values for distinct ones. Later ones do not. */
const gates = { 'feature-gates': 'DRADeviceTaints=true' };
export const deviceFlags = {
  'kube-apiserver': { ...gates, 'runtime-config': 'resource.k8s.io/v1alpha3=true' },
  'kube-scheduler': gates,
};

const gpuOf = (dice: Dice) =>
  o.gpu(dice.pick(['16Gi', '24Gi', '80Gi']), {
    model: { string: dice.pick(['Tesla T4', 'NVIDIA A100']) },
    cuda: { version: dice.pick(['7.5.0', '8.0.0', '10.0.0']) },
    [root]: { string: dice.pick(['pci0', 'pci1']) },
    ...(dice.chance(0.4) && { slot: { int: dice.between(0, 2) } }),
  });
const nicOf = (dice: Dice) => ({ attributes: { [root]: { string: dice.pick(['pci0', 'pci1']) } } });

const selectorOf = (dice: Dice): string =>
  dice.pick([
    o.atLeast(dice.pick(['16Gi', '20G', '24576Mi', '80Gi'])),
    `device.capacity['${o.gpuDriver}'].memory.isLessThan(quantity('40Gi'))`,
    `${own}.model.matches('(?i)a1\\\\d+$')`,
    `${own}.model.lowerAscii().startsWith('tesla') || ${own}.cuda.major() > 8`,
    `${own}.cuda.isGreaterThan(semver('7.5.0'))`,
    `has(${own}.slot) && ${own}.slot < 2`,
    `${own}.?slot.orValue(1) == 1`,
    `cel.bind(it, ${own}, !('slot' in it) || it.slot in [0, 2])`,
    "!has(device.attributes['other.example.com'].slot)",
  ]);

function bodyOf(dice: Dice, isFirst = true) {
  if (dice.chance(0.2)) return { ...o.wants(1), deviceClassName: 'nic' };
  return {
    ...o.wants(
      dice.pick([1, 1, 1, 2, 2, 3, isFirst ? 'All' : 1]),
      ...dice.times(0, dice.pick([1, 1, 2]), () => selectorOf(dice)),
    ),
    tolerations: dice.maybe(0.2, () => [{ key: 'example.com/hot', operator: 'Exists' }]),
  };
}

function claimOf(dice: Dice, name: string) {
  if (dice.chance(0.04)) return o.deviceClaim(name, [o.wants(1, `${own}.missing == 1`)]);
  if (dice.chance(0.06))
    return o.deviceClaim(name, [{ ...o.wants(dice.pick([1, 'All'])), adminAccess: true }]);
  const requests = dice.times(1, dice.pick([1, 2]), () =>
    dice.chance(0.25) ? dice.times(2, 3, (at) => bodyOf(dice, at === 0)) : bodyOf(dice),
  );
  const constraint = () => ({
    matchAttribute: dice.pick([root, root, `${o.gpuDriver}/model`, `${o.gpuDriver}/slot`]),
    requests: dice.maybe(0.3, () => [Array.isArray(requests[0]) ? dice.pick(['r0', 'r0/a1']) : 'r0']),
  });
  // A constraint that `All` breaks is an error in the scheduler, which then tries no further alternative.
  const hasAll = requests.flat().some(({ allocationMode }) => allocationMode === 'All');
  return o.deviceClaim(
    name,
    requests,
    dice.maybe(hasAll ? 0 : 0.35, () => [constraint()]),
  );
}

const podOf = (name, { cpu = '100m', ...options }) =>
  o.pod(name, {
    containers: [{ name: 'main', image: 'app', resources: { requests: { cpu, memory: '64Mi' } } }],
    ...options,
  });

function nodeOf(dice: Dice, name: string) {
  const taints = () => dice.maybe(0.12, () => [{ key: 'example.com/hot', effect: 'NoSchedule' }]);
  const gpus = dice.times(1, 5, () => ({ ...gpuOf(dice), taints: taints() }));
  const held = o.allocated(o.deviceClaim(`${name}-held`), name, [dice.between(0, gpus.length - 1)]);
  return [
    o.node(name, { cpu: dice.pick(['1', '8']) }),
    o.slice(name, gpus, { generation: 2 }),
    ...(dice.chance(0.2) ? [o.slice(name, [o.gpu('80Gi'), o.gpu('80Gi')])] : []),
    ...(dice.chance(0.5)
      ? [
          o.slice(
            name,
            dice.times(1, 2, () => nicOf(dice)),
            { driver: nicDriver },
          ),
        ]
      : []),
    ...(dice.chance(0.5)
      ? [held, podOf(`${name}-holder`, { ...o.claiming(held.metadata.name), nodeName: name })]
      : []),
  ];
}

export function deviceScenario(seed: number) {
  const dice = new Dice(seed);
  const base = localCatalog.instanceTypes.find(({ name }) => name === 'general.medium');
  const instanceTypes = dice.times(1, 3, (index) => ({
    ...base,
    name: `type-${index}`,
    devices: [
      ...dice.times(1, 2, () => ({ driver: o.gpuDriver, count: dice.between(1, 3), ...gpuOf(dice) })),
      ...dice.times(0, 1, () => ({ driver: nicDriver, count: dice.between(1, 2), ...nicOf(dice) })),
    ],
    offerings: [{ zone: 'local-a', capacityType: 'on-demand', price: dice.between(1, 9) }],
  }));
  const nodes = dice.times(0, 3, (index) => nodeOf(dice, `s${seed}-n${index}`)).flat();
  const claims = dice.times(2, 7, (index) => claimOf(dice, `s${seed}-c${index}`));
  const names = [...claims, ...nodes.filter(({ kind }) => kind === 'ResourceClaim')].map(
    ({ metadata }) => metadata.name,
  );
  const pods = [
    ...claims.map(({ metadata }) => [metadata.name]),
    ...dice.times(0, 2, () => dice.some(1, 2, names)),
  ].map((own, index) =>
    podOf(`p${index}`, { ...o.claiming(...own), cpu: dice.pick(['100m', '100m', '600m']) }),
  );
  const objects = [
    ...[o.template(), ...(dice.chance(0.75) ? [o.pool()] : [])],
    ...[o.deviceClass(), o.deviceClass('nic', nicDriver), ...nodes, ...claims, ...pods],
  ].map((it) => (it.metadata.namespace ? { ...it, metadata: { ...it.metadata, namespace } } : it));
  return { objects, catalog: { ...localCatalog, instanceTypes }, now: o.now };
}

const machineOf = (name, type, allocatable) => [
  ...sliceSpecsOf(name, type.devices).map((spec, index) => ({
    ...o.slice(name, []),
    metadata: { name: `${name}-${index}` },
    spec,
  })),
  {
    ...o.node(name, { labels: { [labels.hostname]: name } }),
    status: { capacity: allocatable, allocatable },
  },
];

async function compareOnce(stage: Stage, scenario, step, pause: number): Promise<Result> {
  const { objects, catalog } = scenario;
  const isPending = ({ kind, spec }) => kind === 'Pod' && !spec.nodeName;
  const podNamed = (name) =>
    objects.find((it) => it.kind === 'Pod' && `${namespace}/${it.metadata.name}` === name);
  const createAll = (some) => Promise.all(some.map((it) => stage.create(it)));
  const disagreements = [];
  const expect = async (name, planned) => {
    await sleep(pause);
    const { node, refusal } = await (await submit(stage, podNamed(name), planned)).verdict;
    if (node !== planned)
      disagreements.push(
        `${name} ${planned ? `is planned for ${planned}` : 'is refused'}, but the scheduler ${node ? `bound it to ${node}` : `says: ${refusal}`}`,
      );
  };
  try {
    await createAll(objects.filter((it) => !it.apiVersion.startsWith('poolwright') && !isPending(it)));
    // The scheduler frees a claim that no pod has reserved.
    for (const pod of stage.live.all('Pod')) {
      const { name, uid } = pod.metadata;
      const claim = objects.find((it) => it.metadata.name === pod.spec.resourceClaims[0].name);
      await stage.client.patchStatus(ResourceClaim, claim, {
        ...claim.status,
        reservedFor: [{ resource: 'pods', name, uid }],
      });
    }
    const typeNamed = (wanted) => catalog.instanceTypes.find(({ name }) => name === wanted);
    await createAll(
      step.launch.flatMap(({ name, instanceType, allocatable }) =>
        machineOf(name, typeNamed(instanceType), allocatable),
      ),
    );
    for (const { pod, node } of step.placements) await expect(pod, node);
    const offered =
      step.unschedulable.length > 0 && objects.some(({ kind }) => kind === 'NodePool')
        ? catalog.instanceTypes
        : [];
    await createAll(
      offered.flatMap((type) =>
        machineOf(`offered-${type.name}`, type, { cpu: '3900m', memory: '8Gi', pods: '60' }),
      ),
    );
    for (const { pod } of step.unschedulable) await expect(pod, undefined);
    const counts = {
      placed: step.placements.length,
      refused: step.unschedulable.length,
      excused: 0,
      launched: step.launch.length,
      offered: offered.length,
    };
    return { disagreements, counts };
  } finally {
    await stage.clear();
  }
}

/** As in compare.ts, a disagreement counts only if it comes again with a pause before each pod. */
export async function compareDevices(stage: Stage, scenario, step = planner(scenario)) {
  const first = await compareOnce(stage, scenario, step, 0);
  if (first.disagreements.length === 0) return { ...first, repeated: false };
  return { ...(await compareOnce(stage, scenario, step, 150)), repeated: true };
}
