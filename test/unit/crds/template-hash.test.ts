import assert from 'node:assert/strict';
import { z } from 'zod';
import {
  blueprintChanges,
  blueprintOf,
  isOtherHashVersion,
  NodePool,
  NodeTemplate,
  redact,
  templateHash,
} from '../../../crds/index.js';
import { elementOf, fieldOf, membersOf } from '../../../crds/schema-walk.js';

const blueprint = (template: object, pool: object = {}) =>
  blueprintOf(
    NodePool.spec.parse({ templateRef: { name: 't' }, ...pool }),
    NodeTemplate.spec.parse(template),
  );
const hash = (template: object, pool?: object) => templateHash(blueprint(template, pool));

const taintA = { key: 'a', value: '1', effect: 'NoSchedule' };
const taintB = { key: 'b', effect: 'NoExecute' };

describe('the template hash', () => {
  // If one of these changes, an upgrade replaces every node of every user.
  it('keeps its published values', () => {
    assert.equal(hash({}), 'v1-b8d0fa873360');
    assert.equal(hash({ disks: [{ size: '30Gi' }] }), 'v1-49dfce943306');
    const template = {
      image: { family: 'bottlerocket', version: 'v1' },
      disks: [{ size: '4Gi' }, { device: '/dev/xvdb', type: 'io2', iops: 3000, ephemeral: true }],
      kubelet: {
        maxPods: 50,
        kubeReserved: { cpu: '100m' },
        evictionHard: { 'nodefs.available': '5%', 'memory.available': '1Gi' },
      },
      userData: 'bootSeconds: 3',
    };
    assert.equal(
      hash(template, { labels: { b: '', a: '1' }, taints: [taintB, taintA], startupTaints: [taintB] }),
      'v1-dbd8267709d5',
    );
  });

  it('ignores how a value is spelled', () => {
    assert.equal(hash({ disks: [{ size: '30Gi' }] }), hash({ disks: [{ size: '30720Mi' }] }));
    assert.equal(hash({ disks: [{ size: '30Gi' }] }), hash({ disks: [{ size: 30 * 2 ** 30 }] }));
    assert.equal(
      hash({ kubelet: { kubeReserved: { cpu: 0.5 } } }),
      hash({ kubelet: { kubeReserved: { cpu: '500m' } } }),
    );
    const threshold = (value: string) => hash({ kubelet: { evictionHard: { 'memory.available': value } } });
    assert.equal(threshold('5%'), threshold('5.0%'));
    assert.notEqual(threshold('5%'), threshold('5'));
    assert.notEqual(hash({ disks: [{ size: '30Gi' }] }), hash({ disks: [{ size: '30G' }] }));
  });

  it('treats a spelled-out default as an absent field', () => {
    assert.equal(hash(NodeTemplate.spec.parse({}), { labels: {}, taints: [] }), hash({}));
    assert.equal(
      hash({ disks: [{ size: '20480Mi', type: 'gp3' }], kubelet: { kubeReserved: {} } }),
      hash({}),
    );
    assert.equal(hash({}, { taints: [{ ...taintB, value: '' }] }), hash({}, { taints: [taintB] }));
  });

  it('ignores the order of keys and taints, but not of disks or DNS servers', () => {
    assert.equal(
      hash({}, { labels: { a: '1', b: '2' }, taints: [taintA, taintB] }),
      hash({}, { taints: [taintB, taintA], labels: { b: '2', a: '1' } }),
    );
    const disks = [{ device: 'a' }, { device: 'b' }];
    assert.notEqual(hash({ disks }), hash({ disks: disks.toReversed() }));
    assert.notEqual(
      hash({ kubelet: { clusterDNS: ['a', 'b'] } }),
      hash({ kubelet: { clusterDNS: ['b', 'a'] } }),
    );
  });

  it('tells apart values that are easily confused', () => {
    const hashes = [
      hash({}),
      hash({}, { labels: { a: '' } }),
      hash({}, { labels: { constructor: '' } }),
      hash({}, { labels: { a: 'b', b: 'a' } }),
      hash({}, { labels: { a: 'a', b: 'b' } }),
      hash({}, { taints: [taintA] }),
      hash({}, { startupTaints: [taintA] }),
      hash({ kubelet: { kubeReserved: { cpu: 0 } } }),
      hash({ kubelet: { systemReserved: { cpu: 0 } } }),
      hash({ disks: [{ encrypted: false }] }),
    ];
    assert.equal(new Set(hashes).size, hashes.length);
  });

  it('is the same for redacted user data, which a diff never shows', () => {
    assert.equal(hash({ userData: redact('token: abc') }), hash({ userData: 'token: abc' }));
    const changes = blueprintChanges(
      blueprint({ userData: 'token: old' }),
      blueprint({ userData: 'token: new' }),
    );
    assert.deepEqual(
      changes.map(({ field }) => field),
      ['template.userData'],
    );
    assert.doesNotMatch(JSON.stringify(changes), /token/);
  });

  it("recognises another release's hash", () => {
    assert.deepEqual([hash({}), 'v2-0123456789ab', 'stale'].map(isOtherHashVersion), [false, true, false]);
  });
});

/** Every field is set. A new field fails the walk below until it is added here. */
const reserved = { cpu: '100m', memory: '1Gi', 'ephemeral-storage': '2Gi', pid: 1000 };
const period = { schedule: '0 9 * * *', duration: '8h', timeZone: 'UTC', reasons: ['Drifted'] };
const specimens = {
  NodeTemplate: {
    image: {
      family: 'bottlerocket',
      version: 'v1',
      kubernetesVersion: '1.34',
      minAge: '7d',
      ids: {
        amd64: 'image-1',
        arm64: 'image-2',
        'amd64-nvidia': 'image-3',
        'arm64-nvidia': 'image-4',
        'amd64-neuron': 'image-5',
      },
      selector: [{ name: 'base-*', tags: { team: 'a' }, owner: 'self' }],
    },
    disks: [
      {
        device: '/dev/xvdb',
        size: '40Gi',
        type: 'io2',
        iops: 3000,
        throughput: 125,
        encrypted: false,
        kmsKeyID: 'key',
        ephemeral: true,
        snapshotID: 'snap-1',
        volumeInitializationRate: 100,
      },
    ],
    kubelet: {
      maxPods: 50,
      clusterDNS: ['10.0.0.10'],
      kubeReserved: reserved,
      systemReserved: reserved,
      evictionHard: { 'memory.available': '5%' },
      podsPerCore: 4,
      evictionSoft: { 'memory.available': '8%' },
      evictionSoftGracePeriod: { 'memory.available': '1m' },
      evictionMaxPodGracePeriod: 60,
      imageGCHighThresholdPercent: 70,
      imageGCLowThresholdPercent: 50,
      cpuCFSQuota: false,
      extraConfig: { featureGates: { A: true, B: false } },
    },
    aws: {
      instanceProfile: 'nodes',
      subnets: [{ id: 'subnet-1', tags: { tier: 'private' } }],
      securityGroups: [{ id: 'sg-1', name: 'nodes', tags: { tier: 'private' } }],
      metadataOptions: { httpTokens: 'optional', httpPutResponseHopLimit: 2, httpProtocolIPv6: 'enabled' },
      instanceStore: 'RAID0',
      cni: { prefixDelegation: true, reservedENIs: 1 },
      networkInterfaces: [
        { networkCardIndex: 1, deviceIndex: 1, interfaceType: 'efa-only' },
        { networkCardIndex: 0, deviceIndex: 0, interfaceType: 'interface' },
      ],
      ipPrefixCount: 1,
      associatePublicIPAddress: true,
      connectionTracking: { tcpEstablishedTimeout: 600, udpStreamTimeout: 60, udpTimeout: 30 },
      detailedMonitoring: true,
      nestedVirtualization: true,
      tenancy: 'dedicated',
      placementGroup: { name: 'near', partition: 1 },
      capacityReservations: [
        { id: 'cr-1', tags: { team: 'a' }, ownerID: '111122223333', instanceMatchCriteria: 'open' },
      ],
    },
    userData: 'bootSeconds: 3',
    tags: { team: 'a' },
    planning: {
      volumeLimits: { ebs: 5 },
      resources: { 'hugepages-2Mi': '1Gi' },
      labels: { net: 'ready' },
      hourlyOverhead: 0.03,
      devices: [
        {
          ...{
            driver: 'gpu',
            count: 1,
            attributes: { model: { string: 'a' } },
            capacity: { memory: { value: '1Gi' } },
          },
          requirements: [{ key: 'a', operator: 'In', values: ['b'] }],
        },
      ],
    },
  },
  NodePool: {
    templateRef: { name: 't' },
    labels: { team: 'a' },
    taints: [taintA],
    startupTaints: [{ ...taintB, value: 'x' }],
    annotations: { note: 'a' },
    requirements: [{ key: 'size', operator: 'NotIn', values: ['1'], minValues: 1 }],
    weight: 1,
    limits: { cpu: 10 },
    minNodes: 1,
    headroom: [{ count: 1, requests: { cpu: 1 } }],
    schedules: [
      {
        name: 'peak',
        schedule: '@daily',
        duration: '1h',
        timeZone: 'Europe/Berlin',
        minNodes: 2,
        headroom: [{ count: 2, requests: { cpu: 1 } }],
        limits: { cpu: 20 },
      },
    ],
    capacity: { onDemandBase: 1, spotPercent: 70, maxPerOffering: '25%' },
    expireAfter: '30d',
    startup: { timeout: '5m', waitFor: ['kube-system/cni'] },
    consolidation: { policy: 'Never', after: '1m', minNodeAge: '1h' },
    availability: { maxPremium: '7%' },
    rollout: {
      settle: '1s',
      canary: 2,
      soak: '1m',
      maxSurge: 1,
      byZone: true,
      followImage: true,
      progressDeadline: '2h',
      paused: true,
      after: ['staging'],
      analysis: [{ name: 'errors', query: 'up', min: 0, max: 9 }],
    },
    disruption: {
      budgets: [{ nodes: 1, ...period }],
      windows: [period],
      drainTimeout: '1h',
      unhealthyAfter: '5m',
      unhealthyConditions: [{ type: 'KernelDeadlock', status: 'True', after: '5m' }],
      jobs: 'Evict',
    },
    deletionPolicy: 'Orphan',
    replaces: { matchLabels: { 'karpenter.sh/nodepool': 'default' } },
  },
};

/** With the fields that rule out one of the specimen's, in its place. */
const otherTemplate = {
  ...specimens.NodeTemplate,
  image: { selector: [{ id: 'ami-1' }] },
  aws: {
    ...specimens.NodeTemplate.aws,
    instanceProfile: undefined,
    role: 'nodes',
    placementGroup: { id: 'pg-1' },
  },
};
const thirdTemplate = {
  image: { selector: [{ ssmParameter: '/base' }] },
  clusterApi: { machineDeployments: { matchLabels: { group: 'web' } } },
  provider: { rack: 'a' },
};

interface Leaf {
  path: string[];
  schema: z.ZodType;
  value: unknown;
  hashed: boolean;
}

function leavesOf(outer: z.ZodType, value: unknown, path: string[] = [], inHash = true): Leaf[] {
  const field = fieldOf(outer);
  const hashed = inHash && field.hashed;
  const element = elementOf(field.schema);
  const children = element
    ? [[Object.keys(value ?? {})[0] ?? '0', element] as const]
    : membersOf(field.schema);
  if (children.length === 0) return [{ path, schema: field.schema, value, hashed }];
  return children.flatMap(([key, child]) =>
    leavesOf(child, (value as Record<string, unknown> | undefined)?.[key], [...path, key], hashed),
  );
}

function withValue(object: unknown, [key, ...rest]: string[], value: unknown): unknown {
  if (key === undefined) return value;
  const old = object as Record<string, unknown> | undefined;
  return Object.assign(Array.isArray(old) ? [...old] : { ...old }, {
    [key]: withValue(old?.[key], rest, value),
  });
}

describe('each leaf of the schemas', () => {
  const others = [
    true,
    false,
    7,
    'other',
    '7h',
    '9%',
    '1.33',
    '7.0.0',
    '7 7 * * *',
    'Europe/Berlin',
    'other/other',
    45,
    150,
    '999999999999',
    'Asia/Tokyo',
  ];

  for (const resource of [NodeTemplate, NodePool]) {
    const isPool = resource === NodePool;
    const sleeping = {
      ...specimens.NodePool,
      schedules: [{ name: 'night', schedule: '@daily', duration: '1h', sleep: true }],
    };
    const all = isPool
      ? [specimens.NodePool, sleeping]
      : [
          specimens.NodeTemplate,
          otherTemplate,
          thirdTemplate,
          ...[{ int: 1 }, { bool: true }, { version: '1.0.0' }].map((it) =>
            withValue(specimens.NodeTemplate, 'planning.devices.0.attributes.model'.split('.'), it),
          ),
        ];
    const blueprintWith = (spec) =>
      isPool ? blueprint(specimens.NodeTemplate, spec) : blueprint(spec, specimens.NodePool);

    it(`changes the hash of a ${resource.kind} exactly when it is not marked otherwise`, () => {
      const leavesIn = all.map((specimen) =>
        leavesOf(resource.spec, specimen).map((leaf) => ({ ...leaf, specimen })),
      );
      for (const [at, first] of leavesIn[0].entries()) {
        const { path, schema, value, hashed, specimen } =
          leavesIn.map((it) => it[at]).find((it) => it.value !== undefined) ?? first;
        const [name, before] = [path.join('.'), blueprintWith(specimen)];
        assert.notEqual(value, undefined, `add ${name} to the specimen`);
        // A sleep cannot be turned off alone, as its schedule would then change nothing.
        if (name === 'schedules.0.sleep' && !hashed) continue;
        const changed = (schema instanceof z.ZodEnum ? schema.options : others)
          .filter((other) => other !== value)
          .map((other) => withValue(specimen, path, other) as object)
          .filter((spec) => resource.spec.safeParse(spec).success);
        assert.ok(changed.length > 0, `no other valid value is known for ${name}`);
        for (const spec of changed) {
          const after = blueprintWith(spec);
          assert.equal(templateHash(after) !== templateHash(before), hashed, name);
          const fields = blueprintChanges(before, after).map(({ field }) =>
            field.replace(/\[(\d+)\]/g, '.$1'),
          );
          assert.equal(fields.length, hashed ? 1 : 0, name);
          if (hashed) assert.ok(`${isPool ? 'pool' : 'template'}.${name}`.startsWith(fields[0]!), name);
        }
      }
    });
  }

  it('counts for nothing where it says what its absence means, or only in another order', () => {
    const { instanceProfile, subnets, securityGroups } = specimens.NodeTemplate.aws;
    const hashOf = (aws, kubelet = {}) =>
      templateHash(blueprint({ aws: { instanceProfile, subnets, securityGroups, ...aws }, kubelet }));
    const assumed = {
      cni: { prefixDelegation: false, reservedENIs: 0 },
      detailedMonitoring: false,
      tenancy: 'default',
      connectionTracking: {},
    };
    assert.equal(hashOf(assumed, { podsPerCore: 0, evictionSoft: {}, extraConfig: {} }), hashOf({}));
    assert.equal(
      hashOf({}, { extraConfig: { a: { x: 1, y: 2 } } }),
      hashOf({}, { extraConfig: { a: { y: 2, x: 1 } } }),
    );
    assert.notEqual(
      hashOf({}, { extraConfig: { a: { x: 1 } } }),
      hashOf({}, { extraConfig: { a: { x: 2 } } }),
    );
  });

  it('is hashed in a template but for image.minAge, reservations, tags and planning, and in a pool only for labels and taints', () => {
    const roots = (schema: z.ZodType, hashed: boolean) => [
      ...new Set(
        leavesOf(schema, undefined)
          .filter((leaf) => leaf.hashed === hashed)
          .map(({ path }) => path[0]),
      ),
    ];
    assert.deepEqual(roots(NodeTemplate.spec, false), ['image', 'aws', 'tags', 'planning']);
    assert.deepEqual(roots(NodePool.spec, true), ['labels', 'taints', 'startupTaints']);
  });
});
