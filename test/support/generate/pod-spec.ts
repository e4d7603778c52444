// All of a pod's spec but its volumes.
import { labels } from '../../../crds/index.js';
import type { Dice } from './dice.js';
import { cpuLabel, gpu, priorities, sandboxOverhead, taints, zones } from './fixtures.js';

/** How often a cluster's workloads use each kind of constraint. */
export interface Mix {
  readonly size: number;
  readonly nodes: number;
  readonly ports: number;
  readonly spread: number;
  readonly affinity: number;
  readonly volumes: number;
}

export function generatePodSpec(dice: Dice, mix: Mix, app: string, apps: string[]) {
  const priorityClassName = dice.maybe(0.3, () => dice.pick(Object.keys(priorities)));
  const spec = {
    ...size(dice, mix.size),
    priorityClassName,
    priority: priorities[priorityClassName],
    nodeSelector: dice.maybe(mix.nodes / 2, () =>
      dice.pick([
        { team: 'red' },
        { [labels.zone]: dice.pick(zones) },
        { [labels.capacityType]: 'spot' },
        { [labels.os]: 'linux' },
      ]),
    ),
    tolerations: dice.maybe(0.5, () => dice.times(1, 2, () => toleration(dice))),
    affinity: {
      nodeAffinity: dice.maybe(mix.nodes, () => nodeAffinity(dice)),
      podAffinity: dice.maybe(mix.affinity * 0.7, () => podAffinity(dice, app, apps)),
      podAntiAffinity: dice.maybe(mix.affinity, () => podAffinity(dice, app, apps)),
    },
    topologySpreadConstraints: dice.maybe(mix.spread, () =>
      [...new Set(dice.times(1, 2, () => topologyKey(dice)))].map((key) => spread(dice, key, app, apps)),
    ),
    resourceClaims: dice.maybe(0.01, () => [{ name: 'device', resourceClaimName: 'device' }]),
  };
  if (dice.chance(mix.ports)) {
    const port = dice.pick([8000, 8001, 9000]);
    spec.hostNetwork = dice.chance(0.2);
    dice.pick([...spec.containers, ...(spec.initContainers ?? [])]).ports = [
      {
        containerPort: port,
        hostPort: spec.hostNetwork ? undefined : port,
        protocol: dice.pick([undefined, 'TCP', 'UDP']),
        hostIP: dice.pick([undefined, '0.0.0.0', '127.0.0.1', '127.0.0.2']),
      },
    ];
  }
  return spec;
}

function size(dice: Dice, unusual: number) {
  const amounts = () => ({
    cpu: dice.maybe(0.9, () => dice.pick(['100m', '250m', '0.5', '900m', '1', dice.pick(['1500m', '3'])])),
    memory: dice.maybe(0.8, () => dice.pick(['128Mi', '500M', '1Gi', dice.pick(['1.5Gi', '5Gi'])])),
  });
  const container = (name: string) => ({
    name,
    image: 'app',
    resources: dice.chance(unusual / 2) ? { limits: amounts() } : { requests: amounts() },
  });
  const spec = {
    containers: [container('main'), ...(dice.chance(unusual / 2) ? [container('second')] : [])],
    initContainers: dice.maybe(unusual, () =>
      dice.times(1, 3, (index) => ({
        ...container(`init${index}`),
        restartPolicy: dice.maybe(0.4, () => 'Always'),
      })),
    ),
    ...dice.maybe(unusual / 3, () => ({ runtimeClassName: 'sandboxed', overhead: sandboxOverhead })),
  };
  const [main] = spec.containers;
  if (dice.chance(unusual / 3)) {
    // The API server wants the pod's figures to cover its containers'.
    for (const each of [...spec.containers, ...(spec.initContainers ?? [])])
      each.resources = dice.pick([{}, { requests: { cpu: '100m' } }]);
    spec.resources = {
      [dice.pick(['requests', 'limits'])]: {
        cpu: dice.pick(['500m', '2']),
        memory: dice.pick(['1Gi', '3Gi']),
      },
    };
  } else if (dice.chance(unusual)) {
    const extra = dice.pick([
      { [gpu]: '1' },
      { 'hugepages-2Mi': '128Mi' },
      { 'ephemeral-storage': dice.pick(['6Gi', '12Gi', '30Gi']) },
    ]);
    main.resources = { requests: { cpu: '250m' }, limits: extra };
  }
  return spec;
}

function toleration(dice: Dice) {
  const { key, value, effect } = dice.pick(taints);
  return dice.pick([
    { key, value, effect },
    { key, operator: 'Equal', value },
    { key, operator: 'Exists' },
    { operator: 'Exists', effect },
    { operator: 'Exists' },
  ]);
}

function nodeAffinity(dice: Dice) {
  const among = (key: string, values: string[]) => ({
    key,
    operator: dice.pick(['In', 'NotIn']),
    values: dice.some(1, values.length - 1, values),
  });
  const requirement = () =>
    dice.pick([
      () => among(dice.pick([labels.zone, labels.zone, labels.legacyZone]), zones),
      () => among('team', ['red', 'blue']),
      () => among(labels.capacityType, ['spot', 'on-demand']),
      () => among(labels.arch, ['amd64', 'arm64']),
      () => among(labels.instanceType, ['size1', 'size2', 'size4', 'size8']),
      () => among(labels.hostname, ['node0', 'node1', 'node2']),
      () => ({
        key: dice.pick(['team', 'rack', labels.pool, labels.hostname]),
        operator: dice.pick(['Exists', 'DoesNotExist']),
      }),
      () => ({
        key: dice.pick([cpuLabel, cpuLabel, 'rack', 'team']),
        operator: dice.pick(['Gt', 'Lt']),
        values: ['2'],
      }),
    ])();
  const term = () => {
    if (dice.chance(0.04)) return {};
    const matchFields = dice.maybe(0.15, () => [among('metadata.name', ['node0', 'node1'])]);
    return {
      matchFields,
      matchExpressions: dice.times(matchFields ? 0 : 1, dice.pick([1, 1, 2]), requirement),
    };
  };
  return {
    requiredDuringSchedulingIgnoredDuringExecution: dice.maybe(0.85, () => ({
      nodeSelectorTerms: dice.times(1, 2, term),
    })),
    preferredDuringSchedulingIgnoredDuringExecution: dice.maybe(0.3, () => [
      { weight: 50, preference: { matchExpressions: [requirement()] } },
    ]),
  };
}

const topologyKey = (dice: Dice): string =>
  dice.pick([
    labels.zone,
    labels.zone,
    labels.zone,
    labels.hostname,
    labels.hostname,
    labels.hostname,
    labels.capacityType,
    'rack',
  ]);

function selector(dice: Dice, app: string, apps: string[], ofItself = 0.6) {
  if (dice.chance(ofItself)) return { matchLabels: { app } };
  if (dice.chance(0.1)) return dice.pick([{}, undefined]);
  return dice.pick([
    { matchLabels: { app: dice.pick(apps) } },
    { matchLabels: { tier: dice.pick(['front', 'back']) } },
    { matchExpressions: [{ key: 'app', operator: 'In', values: dice.some(1, 2, apps) }] },
    {
      matchExpressions: [
        { key: 'app', operator: 'NotIn', values: [app] },
        { key: 'tier', operator: 'Exists' },
      ],
    },
  ]);
}

function spread(dice: Dice, key: string, app: string, apps: string[]) {
  const hard = dice.chance(0.85);
  const labelSelector = selector(dice, app, apps);
  return {
    topologyKey: key,
    maxSkew: dice.pick([1, 1, 1, 2]),
    whenUnsatisfiable: hard ? 'DoNotSchedule' : 'ScheduleAnyway',
    labelSelector,
    minDomains: dice.maybe(hard ? 0.25 : 0, () => dice.between(2, 4)),
    matchLabelKeys: dice.maybe(labelSelector ? 0.25 : 0, () => [dice.pick(['version', 'version', 'absent'])]),
    nodeAffinityPolicy: dice.pick([undefined, undefined, 'Honor', 'Ignore']),
    nodeTaintsPolicy: dice.pick([undefined, 'Honor', 'Ignore']),
  };
}

function podAffinity(dice: Dice, app: string, apps: string[]) {
  const term = () => {
    const labelSelector = selector(dice, app, apps, 0.4);
    return {
      topologyKey: topologyKey(dice),
      labelSelector,
      namespaces: dice.maybe(0.15, () => dice.some(1, 2, ['shop', 'lab'])),
      namespaceSelector: dice.maybe(0.2, () =>
        dice.pick([
          {},
          { matchLabels: { stage: 'live' } },
          { matchLabels: { 'kubernetes.io/metadata.name': 'lab' } },
        ]),
      ),
      ...dice.maybe(labelSelector ? 0.15 : 0, () => ({
        [dice.pick(['matchLabelKeys', 'mismatchLabelKeys'])]: ['version'],
      })),
    };
  };
  return dice.chance(0.85)
    ? { requiredDuringSchedulingIgnoredDuringExecution: dice.times(1, dice.pick([1, 1, 2]), term) }
    : { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 50, podAffinityTerm: term() }] };
}
