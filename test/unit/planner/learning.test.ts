// Real nodes correct the plan for the next ones.
import assert from 'node:assert/strict';
import { labels } from '../../../crds/index.js';
import { explainPool, forecast, plan } from '../../../operator/planner/index.js';
import * as w from '../../support/world/index.js';
import { deployment, disk, only, rolledOut } from '../../support/world/index.js';

const gpu = 'nvidia.com/gpu';
const zoneId = 'topology.k8s.aws/zone-id';
const compute = { requirements: [only('poolwright.dev/instance-family', 'compute')] };
const start = (difference, spec = compute, ...more) =>
  new w.World()
    .differ(difference)
    .apply(w.template(), w.pool('general', { consolidation: { policy: 'WhenEmpty' }, ...spec }), ...more);
const typesOf = (world) => world.launched.map(({ offering }) => offering.instanceType);
const big = (replicas = 1, options = {}) => deployment('big', replicas, { cpu: '1500m', ...options });
const stray = { taints: [{ key: 'example.com/stray', effect: 'NoSchedule' }] };
const lateLabel = { labels: { 'example.com/net': 'ready' } };
const netDaemon = w.daemonSet('net', { cpu: '1', nodeSelector: lateLabel.labels });
const textOf = ({ details }) =>
  details.map(({ topic, message, fix = '' }) => `${topic}: ${message} ${fix}`).join('\n');

describe('what one wrong node teaches', () => {
  for (const [what, difference, more] of [
    ['a static pod', { staticPod: { cpu: '600m' } }, []],
    ['a DaemonSet that selects a late label', lateLabel, [netDaemon]],
  ])
    it(`is ${what}, which is remembered at zero nodes and carried into the next revision`, () => {
      const world = start(difference, compute, big(), ...more).run('30m');
      assert.deepEqual([typesOf(world), world.ready('big')], [['compute.small', 'compute.medium'], 1]);
      world.scale('big', 0).run('30m').restart().forget().scale('big', 1).run('30m');
      assert.deepEqual(typesOf(world), ['compute.medium']);
      world.forget().apply(disk('30Gi')).run('1s').runUntil(rolledOut);
      assert.deepEqual(typesOf(world), ['compute.medium']);
    });

  it('reaches a plan as it reaches the operator', () => {
    const world = start({ staticPod: { cpu: '600m' } }, compute, big())
      .run('30m')
      .scale('big', 0)
      .run('30m');
    assert.equal(
      forecast(world.apply(w.pod('next', { cpu: '1500m' })).snapshot).launch[0].instanceType,
      'compute.medium',
    );
  });

  it('is dropped once the nodes of a new revision say otherwise', () => {
    const world = start({ staticPod: { cpu: '600m' } }, compute, big()).run('30m');
    world.differ(undefined).apply(disk('30Gi')).run('1s').runUntil(rolledOut).scale('big', 0).run('30m');
    assert.deepEqual(typesOf(world.forget().scale('big', 1).run('5m')), ['compute.small']);
  });

  it('does not go from a canary to the revision that it is judged against', () => {
    const world = start(undefined, compute, big(2)).run('30m');
    world.differ(({ revision }) =>
      revision === world.revisions()[0].name ? undefined : { staticPod: { cpu: '300m' } },
    );
    world.apply(disk('30Gi')).runUntil(w.hasEvicted).forget();
    assert.deepEqual(typesOf(world.apply(w.pod('full', { cpu: '1900m' })).run('10s')), ['compute.small']);
  });

  it('is listed with its nodes, and forgotten on a retry', () => {
    const world = start({ staticPod: { cpu: '600m' } }, compute, big()).run('30m');
    assert.match(
      textOf(explainPool(world.snapshot, 'general')),
      /learned: new nodes will have the static pod default\/proxy, which takes 600m of cpu; seen on general-002[^]*rollout retry general/,
    );
    world.scale('big', 0).run('30m').differ(undefined).retry().run('1s');
    assert.deepEqual(typesOf(world.forget().scale('big', 1).run('5m')), ['compute.small']);
  });
});

describe('a label', () => {
  const selecting = (nodeSelector) => deployment('picky', 1, { cpu: '1500m', nodeSelector });
  const withNodes = (count, difference) =>
    start(difference, compute, big(count, { apartBy: labels.hostname }))
      .run('30m')
      .forget();

  it('is learned from all nodes of a pool, and the gate waits for it', () => {
    const world = withNodes(2, { ...lateLabel, after: 60 })
      .apply(selecting(lateLabel.labels))
      .run('30m');
    assert.deepEqual([world.ready('picky'), world.launched.length], [1, 1]);
  });

  it('is not learned from one node, from some of them, or if it differs on each', () => {
    const differences = [
      [1, lateLabel],
      [3, ({ node }) => (node === 'general-001' ? undefined : lateLabel)],
      [
        4,
        ({ node }) => ({ labels: { 'example.com/net': node === 'general-001' ? 'ready' : node.slice(-3) } }),
      ],
    ];
    for (const [count, difference] of differences)
      assert.deepEqual(
        withNodes(count, difference).apply(selecting(lateLabel.labels)).run('1h').launched,
        [],
      );
  });

  it('that follows the zone is learned for each zone, to select and to spread on', () => {
    const world = withNodes(3, ({ offering }) => ({ labels: { [zoneId]: `id-${offering.zone.at(-1)}` } }));
    world.apply(selecting({ [zoneId]: 'id-b' })).run('5m');
    assert.deepEqual(
      world.launched.map(({ offering }) => offering.zone),
      ['local-b'],
    );
    world.apply(deployment('spread', 3, { cpu: '1500m', spreadOver: zoneId })).run('5m');
    assert.deepEqual([world.ready('spread'), world.launched.length], [3, 4]);
  });

  it('can be declared in planning.labels, for a pool at zero', () => {
    const world = start({ ...lateLabel, after: 60 }, compute, selecting(lateLabel.labels));
    world.apply(w.template('default', { planning: { labels: lateLabel.labels } })).run('30m');
    assert.deepEqual([world.ready('picky'), world.launched.length], [1, 1]);
  });
});

describe('a stray taint', () => {
  it('sends pods to another pool after two nodes', () => {
    const world = start(
      ({ pool }) => (pool === 'general' ? stray : undefined),
      { ...compute, weight: 9 },
      w.pool('spare'),
      big(),
    );
    assert.deepEqual(
      [world.run('10m').ready('big'), world.launched.map(({ pool }) => pool)],
      [1, ['general', 'general', 'spare']],
    );
  });

  it('that forbids every launch is tested again with one node after each pause, until it has gone', () => {
    const world = start(stray, compute, big()).run('6h');
    const gaps = world.launched
      .slice(2)
      .map(({ at }, index) => Math.floor((at - world.launched[index + 1].at) / (5 * w.minute)));
    assert.deepEqual(gaps, [1, 2, 4, 8, 16, 32]);
    assert.match(world.step.unschedulable[0].message, /example.com\/stray.*learned.*tested again/);
    assert.equal(world.differ(undefined).run('4h').scale('big', 3).run('5m').ready('big'), 3);
  });

  it("never forbids a new revision's first node", () => {
    const world = start(stray, compute, big()).run('3h').differ(undefined);
    assert.equal(world.apply(disk('30Gi')).run('2m').ready('big'), 1);
  });

  it('is not learned from the taints of a lifecycle', () => {
    const taints = [{ key: 'node.kubernetes.io/memory-pressure', effect: 'NoSchedule' }];
    const world = start({ taints, after: 120 }, compute, big(2, { apartBy: labels.hostname })).run('30m');
    assert.equal(world.forget().scale('big', 3).run('1m').launched.length, 1);
  });
});

describe('what nodes report', () => {
  const gpus = (app, count) => deployment(app, count, { cpu: '100m', requests: { [gpu]: 1 } });
  const sliced = { reports: { [gpu]: (planned) => 4 * planned } };

  it('carries over a roll, and counts against limits', () => {
    const world = start(sliced, { limits: { [gpu]: 8 } }, gpus('infer', 1))
      .run('10m')
      .scale('infer', 4)
      .run('10m');
    assert.equal(world.forget().apply(disk('30Gi')).run('1s').runUntil(rolledOut).launched.length, 1);
    assert.deepEqual([world.scale('infer', 20).run('1h').ready('infer'), world.nodes().length], [8, 2]);
  });

  it('includes zeros: a pool of MIG slices has no whole GPU', () => {
    const mig = { reports: { [gpu]: '0', 'nvidia.com/mig-1g.10gb': '7' } };
    const types = { requirements: [only(labels.instanceType, 'gpu.large')] };
    const world = start(
      ({ pool }) => (pool === 'general' ? mig : undefined),
      { ...types, weight: 9 },
      w.pool('whole', types),
      gpus('train', 1),
    );
    assert.deepEqual(
      [world.run('10m').ready('train'), world.launched.map(({ pool }) => pool)],
      [1, ['general', 'whole']],
    );
  });

  it('holds for every type once two fall short by the same amount', () => {
    const short = { reports: { 'ephemeral-storage': (planned) => planned - 2 ** 24 } };
    const pod = w.pod('build', { requests: { 'ephemeral-storage': '17Gi' } });
    const world = start(
      short,
      { weight: 9 },
      w.template('roomy', { disks: [{ size: '50Gi' }] }),
      w.pool('roomy', { templateRef: { name: 'roomy' } }),
      pod,
    );
    assert.deepEqual(
      world.run('10m').launched.map(({ pool }) => pool),
      ['general', 'general', 'roomy'],
    );
  });

  it('caps the attachments of other types only on good evidence', () => {
    const ebs = 'ebs.csi.aws.com';
    const limitOfLarge = (reported, ...types) => {
      const catalog = structuredClone(new w.World().catalog);
      for (const type of catalog.instanceTypes)
        type.volumeLimits = { [ebs]: { 'compute.small': 27, 'general.small': 32 }[type.name] ?? 127 };
      const world = new w.World({ catalog }).apply(w.template(), w.pool());
      const spec = { drivers: [{ name: ebs, allocatable: { count: reported } }] };
      for (const type of types)
        world.apply({
          apiVersion: 'storage.k8s.io/v1',
          kind: 'CSINode',
          metadata: { name: world.launch(type) },
          spec,
        });
      return plan(world.run('2m').apply(w.pod('huge', { cpu: '7' })).snapshot).launch[0].volumeLimits[ebs];
    };
    assert.deepEqual(
      [
        limitOfLarge(25, 'compute.small'),
        limitOfLarge(25, 'compute.small', 'general.small'),
        limitOfLarge(5, 'compute.small'),
      ],
      [127, 25, 5],
    );
  });
});

describe('local storage', () => {
  const storage = (kind, name, rest) => ({
    apiVersion: 'storage.k8s.io/v1',
    kind,
    metadata: { name, namespace: 'default' },
    ...rest,
  });
  const spec = {
    storageClassName: 'lvm',
    accessModes: ['ReadWriteOnce'],
    resources: { requests: { storage: '40Gi' } },
  };
  const volumes = [{ name: 'scratch', ephemeral: { volumeClaimTemplate: { spec } } }];

  it("is expected of new nodes as the pool's nodes publish it, and adds up", () => {
    const world = start(undefined, { ...compute, minNodes: 1 }).run('5m');
    const here = { nodeSelectorTerms: [{ matchExpressions: [only(labels.hostname, 'general-001')] }] };
    world.apply(
      {
        ...storage('StorageClass', 'lvm', {
          provisioner: 'lvm.example',
          volumeBindingMode: 'WaitForFirstConsumer',
        }),
      },
      storage('CSIDriver', 'lvm.example', { spec: { storageCapacity: true } }),
      storage('CSIStorageCapacity', 'free', {
        storageClassName: 'lvm',
        capacity: '20Gi',
        nodeTopology: { matchLabels: { [labels.hostname]: 'general-001' } },
      }),
      {
        apiVersion: 'v1',
        kind: 'PersistentVolume',
        metadata: { name: 'used' },
        spec: { storageClassName: 'lvm', capacity: { storage: '80Gi' }, nodeAffinity: { required: here } },
        status: { phase: 'Bound' },
      },
      ...[1, 2, 3, 4, 5].map((index) => w.pod(`build-${index}`, { cpu: '100m', volumes })),
    );
    const { launch, unschedulable } = forecast(world.snapshot);
    assert.deepEqual([launch.map(({ pods }) => pods.length).sort(), unschedulable], [[1, 2, 2], []]);
    assert.doesNotMatch(JSON.stringify(launch), /lvm/);
  });

  it('that is promised to a node which has gone says so, and how to free the claim', () => {
    const metadata = {
      name: 'data',
      namespace: 'default',
      annotations: { 'volume.kubernetes.io/selected-node': 'gone' },
    };
    const world = start(
      undefined,
      compute,
      { apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata, spec },
      w.pod('db', w.mounts('data')),
    );
    world.apply(
      storage('StorageClass', 'lvm', {
        provisioner: 'lvm.example',
        volumeBindingMode: 'WaitForFirstConsumer',
      }),
    );
    assert.match(
      plan(world.snapshot).unschedulable[0].message,
      /gone, which no longer exists; .*kubectl annotate .*selected-node-/,
    );
  });
});

describe('a declared feature', () => {
  const feature = 'RestartAllContainersOnContainerExits';
  const declaring = (name, declaredFeatures) => {
    const node = w.node(name);
    return { ...node, status: { ...node.status, declaredFeatures } };
  };
  const restartPolicyRules = [{ action: 'RestartAllContainers' }];
  const pod = w.pod('a', {
    containers: [{ name: 'main', restartPolicyRules, resources: { requests: { cpu: '1' } } }],
  });
  const placesOf = (...objects) =>
    plan(new w.World().apply(...objects).snapshot).placements.map(({ node }) => node);

  it('keeps a pod off the nodes that lack it, once any node declares features', () => {
    assert.deepEqual(placesOf(w.node('a'), declaring('b', ['Other']), declaring('c', [feature]), pod), ['c']);
    assert.deepEqual(placesOf(w.node('a'), pod), ['a']);
  });

  it('is learned from a pool, so that the pod goes to another', () => {
    const world = new w.World().apply(
      w.template(),
      w.smallPool('old', { weight: 9, minNodes: 1, labels: { old: 'true' } }),
      w.smallPool('new'),
    );
    world.differ(({ pool }) => ({ status: { declaredFeatures: pool === 'old' ? ['Other'] : [feature] } }));
    world.scheduler.refuses = (_, node) => node.labels[labels.pool] === 'old';
    world.run('5m').forget().apply(pod).run('5m');
    assert.deepEqual(
      world.launched.map(({ pool }) => pool),
      ['new'],
    );
  });
});
