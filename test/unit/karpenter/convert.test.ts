import assert from 'node:assert/strict';
import { alphaTemplate, attempt, converted, nodeClass, pool, provider, provisioner } from './objects.js';

const is = (key: string, operator: string, ...values: string[]) => ({
  key,
  operator,
  ...(values.length > 0 && { values }),
});
const [capacityType, arch] = ['poolwright.dev/capacity-type', 'kubernetes.io/arch'];
const pinned = [is('karpenter.sh/capacity-type', 'In', 'on-demand'), is(arch, 'In', 'amd64')];
const requiring = (...requirements: object[]) => converted(pool({}, { requirements }), nodeClass());
const beta = { version: 'v1beta1' };

describe('an imported pool', () => {
  it("writes out v1's defaults", () => {
    assert.deepEqual(converted(pool(), nodeClass({ amiSelectorTerms: [{ alias: 'al2023@latest' }] })).pool, {
      templateRef: { name: 'base' },
      requirements: [
        is(capacityType, 'In', 'on-demand', 'spot', 'reserved'),
        is(arch, 'In', 'amd64', 'arm64'),
      ],
      expireAfter: '30d',
      consolidation: { after: '0s' },
      disruption: {
        budgets: [{ nodes: '100%', reasons: ['Expired', 'Unhealthy'] }],
        unhealthyAfter: 'Never',
      },
      rollout: { followImage: true },
    });
  });

  it("writes out alpha's defaults, under which nodes never go", () => {
    assert.deepEqual(converted(provisioner()).pool, {
      templateRef: { name: 'web' },
      requirements: [
        is('poolwright.dev/instance-category', 'In', 'c', 'm', 'r'),
        is('poolwright.dev/instance-generation', 'Gt', '2'),
      ],
      consolidation: { policy: 'Never' },
      disruption: { unhealthyAfter: 'Never' },
    });
  });

  it("reads alpha's seconds and limits, and adds no category once a type is named", () => {
    const requirements = [is('node.kubernetes.io/instance-type', 'In', 't3.large')];
    const spec = {
      requirements,
      ttlSecondsAfterEmpty: 90,
      ttlSecondsUntilExpired: 90_061,
      limits: { resources: { cpu: '1k' } },
    };
    const ours = converted(provisioner(spec)).pool;
    assert.deepEqual(
      [ours.requirements, ours.consolidation, ours.expireAfter, ours.limits],
      [requirements, { policy: 'WhenEmpty', after: '1m30s' }, '1d1h1m1s', { cpu: '1k' }],
    );
  });

  it("finds v1beta1's fields in their old places", () => {
    const disruption = { consolidationPolicy: 'WhenUnderutilized', expireAfter: '168h0m0s' };
    const {
      pool: ours,
      template,
      notes,
    } = converted(
      pool({ disruption }, { kubelet: { maxPods: 58 } }, beta),
      nodeClass({ amiFamily: 'Bottlerocket', amiSelectorTerms: null }, 'v1beta1'),
    );
    assert.deepEqual([ours.expireAfter, ours.consolidation, notes], ['7d', { after: '0s' }, '']);
    assert.deepEqual(template, {
      image: { family: 'bottlerocket' },
      kubelet: { maxPods: 58 },
      aws: {
        instanceProfile: 'nodes',
        subnets: [{ id: 'subnet-1' }],
        securityGroups: [{ id: 'sg-1' }],
        metadataOptions: { httpPutResponseHopLimit: 2 },
      },
    });
  });

  it('holds a static pool at its replicas', () => {
    const { pool: ours, notes } = converted(pool({ replicas: 3, limits: { nodes: 5 } }), nodeClass());
    assert.deepEqual(
      [ours.minNodes, ours.limits, ours.consolidation],
      [3, { nodes: 3 }, { policy: 'Never' }],
    );
    assert.match(notes, /^spec.replicas: becomes both/m);
  });

  it('replaces the nodes of its namesake only when asked, and by the old name', () => {
    const objects = [pool(), nodeClass(), provisioner()];
    const replaces = (options: object) =>
      attempt(objects, options).manifests.flatMap(({ manifest }) => manifest.spec.replaces ?? []);
    assert.deepEqual(replaces({}), []);
    assert.deepEqual(replaces({ replace: true }), [
      { matchLabels: { 'karpenter.sh/nodepool': 'web' } },
      { matchLabels: { 'karpenter.sh/provisioner-name': 'web' } },
    ]);
  });
});

describe('imported requirements', () => {
  it('take our keys, and are left out where they are our default', () => {
    const { pool: ours } = requiring(
      ...pinned,
      is('beta.kubernetes.io/os', 'In', 'linux'),
      is('karpenter.k8s.aws/instance-memory', 'Gt', '8191'),
      is('failure-domain.beta.kubernetes.io/zone', 'NotIn', 'us-east-1e'),
      is('karpenter.k8s.aws/instance-gpu-manufacturer', 'In', 'nvidia'),
    );
    assert.deepEqual(ours.requirements, [
      is('poolwright.dev/instance-memory', 'Gt', '8191'),
      is('topology.kubernetes.io/zone', 'NotIn', 'us-east-1e'),
      is('poolwright.dev/instance-gpu-manufacturer', 'In', 'nvidia'),
    ]);
  });

  it('keep our default where leaving it out would widen the pool', () => {
    const both = [is(arch, 'In', 'amd64'), is(arch, 'Exists')];
    assert.deepEqual(requiring(pinned[0]!, ...both).pool.requirements, both);
  });

  it('become labels where the key is custom, and name what one value cannot do', () => {
    const { pool: ours, notes } = requiring(
      ...pinned,
      is('team', 'In', 'a'),
      is('tier', 'In', 'x', 'y', 'z'),
      is('tier', 'NotIn', 'x'),
      is('job', 'Exists'),
      is('size', 'In', 's', 'l'),
    );
    assert.deepEqual([ours.labels, ours.requirements], [{ team: 'a', tier: 'y', size: 's' }, undefined]);
    assert.match(notes, /every node gets tier=y; copy the pool for pods that select z/);
    assert.match(notes, /requirements.5: job Exists is dropped/);
  });

  it('give a pool for each value of one custom label, with the limits shared', () => {
    const requirements = [is('spread', 'In', '2', 'Big_One', '4')];
    const { manifests, notes } = attempt(
      [pool({ limits: { cpu: 100, memory: '3Gi' } }, { requirements }), nodeClass()],
      { replace: true },
    );
    const [, ...pools] = manifests.map(({ manifest }) => manifest);
    assert.deepEqual(
      pools.map(({ metadata }) => metadata.name),
      ['web-2', 'web-big-one', 'web-4'],
    );
    const { labels, limits, replaces } = pools[1].spec;
    assert.deepEqual([labels, limits], [{ spread: 'Big_One' }, { cpu: '34', memory: '1Gi' }]);
    assert.deepEqual(replaces.matchLabels, { 'karpenter.sh/nodepool': 'web', spread: 'Big_One' });
    assert.ok(!notes.some(({ isTask }) => isTask));
  });

  it('name a limit that cannot be shared without raising it', () => {
    const requirements = [is('spread', 'In', 'a', 'b', 'c', 'd')];
    const { notes } = attempt([pool({ limits: { 'nvidia.com/gpu': 1 } }, { requirements }), nodeClass()]);
    assert.match(notes.find(({ isTask }) => isTask).text, /4 nvidia.com\/gpu in all/);
  });

  it('keep reserved, minValues and the zone id, and make a template dedicated', () => {
    const { pool: ours, template } = requiring(
      is('karpenter.sh/capacity-type', 'In', 'reserved', 'spot'),
      pinned[1]!,
      { key: 'karpenter.k8s.aws/instance-family', operator: 'Exists', minValues: 5 },
      is('topology.k8s.aws/zone-id', 'In', 'use1-az1'),
      is('karpenter.k8s.aws/instance-tenancy', 'In', 'dedicated'),
    );
    assert.deepEqual(ours.requirements, [
      is(capacityType, 'In', 'reserved', 'spot'),
      { key: 'poolwright.dev/instance-family', operator: 'Exists', minValues: 5 },
      is('topology.k8s.aws/zone-id', 'In', 'use1-az1'),
      is('poolwright.dev/instance-tenancy', 'In', 'dedicated'),
    ]);
    assert.equal(template.aws.tenancy, 'dedicated');
  });

  it('include labels that describe the machine', () => {
    const template = { metadata: { labels: { 'karpenter.sh/capacity-type': 'spot', [arch]: 'amd64' } } };
    const ours = converted(pool({ template }), nodeClass()).pool;
    assert.deepEqual([ours.labels, ours.requirements], [undefined, [is(capacityType, 'In', 'spot')]]);
  });

  it('name what no node could match', () => {
    assert.match(
      requiring(is('karpenter.k8s.aws/capacity-reservation-id', 'In', 'cr-1')).notes,
      /In \[cr-1\] is dropped.*wider/,
    );
    assert.match(requiring(is('kubernetes.io/os', 'In', 'windows')).notes, /no machine can match/);
  });
});

describe('an imported template', () => {
  it('is split where its pools differ in kubelet settings', () => {
    const user = (name: string, maxPods: number) => pool({}, { kubelet: { maxPods } }, { ...beta, name });
    const { pools, templates, notes } = converted(user('a', 20), user('b', 30), user('c', 20), nodeClass());
    assert.deepEqual(
      templates.map(({ metadata, spec }) => [metadata.name, spec.kubelet]),
      [
        ['base', { maxPods: 20 }],
        ['base-b', { maxPods: 30 }],
      ],
    );
    assert.deepEqual(
      pools.map(({ spec }) => spec.templateRef),
      [{ name: 'base' }, { name: 'base-b' }, { name: 'base' }],
    );
    assert.match(notes, /gets the template base-b/);
  });

  it('gets a free name where kinds share one, and keeps its pools', () => {
    const { pools, templates, notes } = converted(
      nodeClass(),
      alphaTemplate(),
      pool(),
      provisioner({ provider: null, providerRef: { name: 'base' } }),
      provisioner({}, 'base-2'),
    );
    assert.deepEqual(
      templates.map(({ metadata }) => metadata.name),
      ['base', 'base-3', 'base-2'],
    );
    assert.deepEqual(
      pools.map(({ metadata, spec }) => [metadata.name, spec.templateRef]),
      [
        ['web', { name: 'base' }],
        ['web-2', { name: 'base-3' }],
        ['base-2', { name: 'base-2' }],
      ],
    );
    assert.match(notes, /named base-3, as base is taken[^]*becomes web-2, as web is taken/);
  });

  it("keeps a pool's kubelet settings when its class is missing", () => {
    const { template, notes } = converted(pool({}, { kubelet: { maxPods: 20 } }, beta));
    assert.deepEqual(template, { kubelet: { maxPods: 20 } });
    assert.match(notes, /EC2NodeClass base is not in the input/);
  });

  it("expands alpha's comma lists", () => {
    const selectors = {
      subnetSelector: { Name: 'a, b', tier: '' },
      securityGroupSelector: { 'aws::ids': 'sg-1, sg-2' },
    };
    assert.deepEqual(converted(alphaTemplate(selectors)).template.aws, {
      instanceProfile: 'nodes',
      subnets: [{ tags: { Name: 'a', tier: '*' } }, { tags: { Name: 'b', tier: '*' } }],
      securityGroups: [{ id: 'sg-1' }, { id: 'sg-2' }],
      metadataOptions: { httpPutResponseHopLimit: 2 },
    });
  });

  it('searches for the images that the class does, and follows them unless they are named by id', () => {
    const importing = (...amiSelectorTerms) =>
      converted(nodeClass({ amiFamily: 'AL2023', amiSelectorTerms }), pool());
    const terms = [
      { name: 'hardened-*', owner: '111122223333' },
      { tags: { team: 'a' } },
      { ssmParameter: '/base' },
    ];
    assert.deepEqual(
      [importing(...terms).template.image, importing(...terms).pool.rollout],
      [{ selector: terms }, { followImage: true }],
    );
    assert.equal(importing({ id: 'ami-1' }, { id: 'ami-2' }).pool.rollout, undefined);
    const amiSelector = { 'aws::name': 'base-*', 'aws::owners': 'self, amazon' };
    assert.deepEqual(converted(alphaTemplate({ amiSelector })).template.image.selector, [
      { name: 'base-*', owner: 'self' },
      { name: 'base-*', owner: 'amazon' },
    ]);
  });

  it('has all that a class says of the account, with nothing left to do', () => {
    const same = {
      networkInterfaces: [{ networkCardIndex: 0, deviceIndex: 0, interfaceType: 'interface' }],
      ...{ ipPrefixCount: 1, associatePublicIPAddress: false, detailedMonitoring: true },
      connectionTracking: { udpTimeout: 30 },
    };
    const capacityReservations = [
      { id: 'cr-1' },
      { tags: { a: 'b' }, ownerID: '111122223333', instanceMatchCriteria: 'open' },
    ];
    const ebs = {
      volumeSize: '50Gi',
      volumeType: 'gp3',
      encrypted: true,
      snapshotID: 'snap-1',
      volumeInitializationRate: 200,
    };
    const { manifests, notes } = attempt([
      nodeClass({
        ...{
          ...same,
          instanceProfile: null,
          role: 'path/nodes',
          securityGroupSelectorTerms: [{ name: 'nodes' }],
        },
        ...{ cpuOptions: { nestedVirtualization: 'enabled' }, placementGroupSelector: { name: 'near' } },
        capacityReservationSelectorTerms: capacityReservations,
        blockDeviceMappings: [{ deviceName: '/dev/xvda', ebs }],
      }),
    ]);
    const { aws, disks } = manifests[0].manifest.spec;
    assert.deepEqual(aws, {
      ...{ ...same, role: 'nodes', subnets: [{ id: 'subnet-1' }], securityGroups: [{ name: 'nodes' }] },
      ...{ nestedVirtualization: true, placementGroup: { name: 'near' }, capacityReservations },
    });
    assert.deepEqual(
      [disks, notes.filter(({ isTask }) => isTask)],
      [[{ size: '50Gi', snapshotID: 'snap-1', volumeInitializationRate: 200 }], []],
    );
  });

  it('has every kubelet setting, and names an expression', () => {
    const own = {
      podsPerCore: 4,
      evictionSoft: { 'memory.available': '5%' },
      imageGCHighThresholdPercent: 90,
      cpuCFSQuota: false,
    };
    const kubelet = {
      ...own,
      evictionSoftGracePeriod: { 'memory.available': '1m0s' },
      serializeImagePulls: false,
      maxPods: 'min(110, vcpus * 8)',
    };
    const { template, notes } = converted(nodeClass({ kubelet }));
    assert.deepEqual(template.kubelet, {
      ...own,
      evictionSoftGracePeriod: { 'memory.available': '1m' },
      extraConfig: { serializeImagePulls: false },
    });
    assert.match(notes, /kubelet.maxPods: dropped, as a template takes no expression/);
  });

  it('drops podsPerCore on Bottlerocket, where Karpenter ignores it', () => {
    const amiSelectorTerms = [{ alias: 'bottlerocket@v1.40.0' }];
    const { template, notes } = converted(nodeClass({ amiSelectorTerms, kubelet: { podsPerCore: 2 } }));
    assert.equal(template.kubelet, undefined);
    assert.match(notes, /podsPerCore.*Karpenter ignores/);
  });

  it('repeats the reservations of its user data, which stays as it is', () => {
    const userData =
      '[settings.kubernetes]\nkube-reserved = { cpu = "1" } # ours\neviction-hard."memory.available" = "20%"\n';
    const { template } = converted(
      nodeClass({
        amiSelectorTerms: [{ alias: 'bottlerocket@latest' }],
        userData,
        kubelet: { kubeReserved: { memory: '1Gi' } },
      }),
    );
    assert.deepEqual(
      [template.userData, template.kubelet],
      [userData, { kubeReserved: { cpu: '1', memory: '1Gi' }, evictionHard: { 'memory.available': '20%' } }],
    );
  });

  it('moves AL2 to al2023 without its version, and leaves Windows out with its pools', () => {
    const old = converted(nodeClass({ amiSelectorTerms: [{ alias: 'al2@v20240807' }] }));
    assert.equal(old.template.image, undefined);
    assert.match(old.notes, /AL2 is not supported/);
    const windows = converted(pool(), nodeClass({ amiSelectorTerms: [{ alias: 'windows2022@latest' }] }));
    assert.deepEqual([windows.pools, windows.templates], [[], []]);
    assert.match(windows.notes, /Windows is not supported[^]*its nodes run Windows/);
  });

  it('keeps pods on the disk that they used', () => {
    const disk = (deviceName: string, volumeSize: string, rootVolume?: boolean) => ({
      deviceName,
      rootVolume,
      ebs: { volumeSize },
    });
    const disks = (alias: string, ...blockDeviceMappings: object[]) =>
      converted(nodeClass({ amiSelectorTerms: [{ alias }], blockDeviceMappings })).template.disks;
    assert.deepEqual(disks('bottlerocket@latest', disk('/dev/xvda', '8Gi')), [
      { size: '8Gi' },
      { device: '/dev/xvdb', ephemeral: true },
    ]);
    assert.deepEqual(disks('al2023@latest', disk('/dev/xvdb', '90Gi')), [
      { device: '/dev/xvdb', size: '90Gi' },
      { ephemeral: true },
    ]);
    assert.deepEqual(disks('al2023@latest', disk('/dev/xvda', '30Gi'), disk('/dev/xvdb', '90Gi', true)), [
      { size: '30Gi' },
      { device: '/dev/xvdb', size: '90Gi', ephemeral: true },
    ]);
  });
});

describe('the account of what was read', () => {
  const full = () => [
    pool(
      {
        template: { metadata: { labels: { team: 'a' }, annotations: { owner: 'b' } } },
        weight: 5,
        limits: { cpu: 10 },
        disruption: {
          consolidationPolicy: 'Balanced',
          consolidateAfter: '1m',
          budgets: [{ nodes: '1', reasons: ['Empty'], schedule: '@daily', duration: '1h' }],
        },
      },
      {
        requirements: [{ ...is(arch, 'In', 'arm64'), minValues: 1 }],
        taints: [{ key: 'a', value: 'b', effect: 'NoSchedule' }],
        expireAfter: '1h',
        terminationGracePeriod: '1h',
      },
    ),
    nodeClass({
      kubelet: {
        maxPods: 9,
        clusterDNS: ['10.0.0.1'],
        kubeReserved: { cpu: '1' },
        evictionHard: { 'memory.available': '5%' },
      },
      blockDeviceMappings: [
        { deviceName: '/dev/xvda', ebs: { volumeSize: '9Gi', iops: 3000, encrypted: false } },
      ],
      metadataOptions: { httpTokens: 'optional' },
      instanceStorePolicy: 'RAID0',
      userData: '#!/bin/sh',
      tags: { a: 'b' },
    }),
    provisioner(
      { provider: { ...provider }, consolidation: { enabled: true }, limits: { resources: { cpu: 1 } } },
      'old',
    ),
  ];
  type Tree = Record<string, unknown>;
  const pathsOf = (value: unknown, path: string[] = []): string[][] =>
    typeof value === 'object' && value !== null
      ? Object.entries(value).flatMap(([key, child]) => [[...path, key], ...pathsOf(child, [...path, key])])
      : [];
  const valueAt = (tree: unknown, path: string[]) =>
    path.reduce((parent, key) => (parent as Tree)[key], tree);
  const paths = pathsOf(full()).filter((path) => path.length > 1 && path.at(-1) !== 'kind');
  const withValue = (path: string[], value: unknown) => {
    const objects = structuredClone(full());
    (valueAt(objects, path.slice(0, -1)) as Tree)[path.at(-1)!] = value;
    return attempt(objects);
  };

  it('carries over or names a further field, wherever it stands', () => {
    for (const path of paths.filter((path) => valueAt(full(), path)?.constructor === Object)) {
      const { manifests, notes, faults } = withValue([...path, 'surprise'], '7');
      const isNamed = notes.some((note) => note.path.join() === [...path.slice(1), 'surprise'].join());
      assert.deepEqual(faults, []);
      assert.ok(
        isNamed || JSON.stringify(manifests.map((each) => each.manifest)).includes('surprise'),
        path.join('.'),
      );
    }
  });

  it('refuses or names a value of the wrong type, wherever it stands', () => {
    for (const path of paths) {
      const wrongs = typeof valueAt(full(), path) === 'object' ? ['text', 7] : [{ a: 1 }, [[1]]];
      for (const wrong of wrongs) {
        const { notes, faults } = withValue(path, wrong);
        const named = [
          ...faults.map(({ issue }) => issue.path),
          ...notes.filter(({ text }) => text.startsWith('dropped')).map((note) => note.path),
        ];
        assert.ok(
          named.some((each) => each.join() === path.slice(1).join()),
          path.join('.'),
        );
      }
    }
  });
});
