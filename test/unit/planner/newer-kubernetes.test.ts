// What Kubernetes 1.35 to 1.37 add to scheduling. No such server has run here; the rules are read from their source.
import assert from 'node:assert/strict';
import { plan } from '../../../operator/planner/index.js';
import { Cluster } from '../../../operator/snapshot/cluster.js';
import { trim } from '../../../operator/snapshot/kinds/index.js';
import { readPod } from '../../../operator/snapshot/pod.js';
import { tolerates } from '../../../operator/snapshot/selectors.js';
import * as w from '../../support/world/index.js';

const gpu = 'nvidia.com/gpu';
/** As the operator and a snapshot see them. */
function stepFor(...objects) {
  const { snapshot } = new w.World().apply(...objects.map((object) => trim(object) ?? object));
  return plan(snapshot);
}
const placesOf = (step) => step.placements.map(({ node }) => node);

describe('an extended resource that DRA serves', () => {
  const deviceClass = (name, driver, metadata = {}) => ({
    apiVersion: 'resource.k8s.io/v1',
    kind: 'DeviceClass',
    metadata: { name, ...metadata },
    spec: { extendedResourceName: gpu, selectors: [{ cel: { expression: `device.driver == '${driver}'` } }] },
  });
  const slice = (node, count, { generation = 1, driver = 'gpu.nvidia.com' } = {}) => ({
    apiVersion: 'resource.k8s.io/v1',
    kind: 'ResourceSlice',
    metadata: { name: `${node}-${driver}-${generation}` },
    spec: {
      ...{ driver, nodeName: node, pool: { name: node, generation, resourceSliceCount: 1 } },
      devices: Array.from({ length: count }, (_, index) => ({ name: `gpu-${index}` })),
    },
  });
  const pods = (count, resource = gpu) =>
    Array.from({ length: count }, (_, index) =>
      w.pod(`train-${index}`, { cpu: '100m', requests: { [resource]: 1 } }),
    );
  const nvidia = deviceClass('gpu', 'gpu.nvidia.com');

  it('opens the node once its devices are published, and buys no other', () => {
    const world = new w.World().apply(
      w.template(),
      w.pool(),
      nvidia,
      w.deployment('train', 1, { requests: { [gpu]: 1 } }),
    );
    world.cloud.faultFor = () => 'NoGpu';
    world.run('2m').apply(slice('general-001', 1)).run('1h');
    assert.deepEqual([world.ready('train'), world.launched.length], [1, 1]);
  });

  it("counts the newest generation of the newest class's driver", () => {
    const older = deviceClass('old', 'other.example', { creationTimestamp: '2020-01-01T00:00:00Z' });
    const slices = [
      slice('n', 4),
      slice('n', 2, { generation: 2 }),
      slice('n', 8, { driver: 'other.example' }),
    ];
    assert.deepEqual(placesOf(stepFor(...slices, w.node('n'), nvidia, older, ...pods(3))), ['n', 'n']);
  });

  const gpusOf = (cluster) => cluster.nodes.get('n').allocatable[gpu];
  const clusterOf = (...objects) => Cluster.of(objects.map(trim));

  it('follows deletions in a clone, and leaves the original alone', () => {
    const original = clusterOf(slice('n', 2), nvidia, w.node('n'));
    const copies = [slice('n', 2), nvidia].map((object) => {
      const copy = original.clone();
      copy.delete(object);
      return copy;
    });
    original.set(w.node('n'));
    assert.deepEqual([original, ...copies].map(gpusOf), [2, undefined, undefined]);
    assert.deepEqual(copies[0].nodes.get('n'), clusterOf(w.node('n')).nodes.get('n'));
  });

  it('gives way to a device plugin, unless that reports none', () => {
    const reporting = (count) => {
      const node = w.node('n');
      return {
        ...node,
        status: { ...node.status, allocatable: { ...node.status.allocatable, [gpu]: count } },
      };
    };
    assert.deepEqual(
      ['1', '0'].map((count) => gpusOf(clusterOf(reporting(count), nvidia, slice('n', 2)))),
      [1, 2],
    );
  });

  it('leaves out partitions, tainted devices and a pool that is not whole', () => {
    const expression =
      "device.driver == 'gpu.nvidia.com' && device.attributes['gpu.nvidia.com'].type == 'gpu'";
    const typed = { ...nvidia, spec: { ...nvidia.spec, selectors: [{ cel: { expression } }] } };
    const device = (type, more) => ({
      attributes: { type: { string: type } },
      ...more,
    });
    const mixed = slice('n', 0);
    mixed.spec.devices = [
      device('gpu'),
      device('mig'),
      device('gpu', { taints: [{ effect: 'NoSchedule' }] }),
    ];
    assert.equal(gpusOf(clusterOf(w.node('n'), typed, mixed)), 1);
    mixed.spec.pool.resourceSliceCount = 2;
    assert.equal(gpusOf(clusterOf(w.node('n'), typed, mixed)), undefined);
  });

  it("answers to the class's own name too", () => {
    const step = stepFor(
      w.node('n'),
      nvidia,
      slice('n', 1),
      ...pods(2, 'deviceclass.resource.kubernetes.io/gpu'),
    );
    assert.deepEqual(placesOf(step), ['n']);
  });
});

describe('a pod that is being resized', () => {
  const cpuOf = (pod) => readPod(trim(pod)).requests.cpu;
  const podLevel = (spec, actual, conditions = []) =>
    w.pod('a', {
      resources: { requests: { cpu: spec } },
      status: { resources: { requests: { cpu: actual } }, allocatedResources: { cpu: actual }, conditions },
    });

  it('holds the larger of its pod-level sizes, unless the new one is refused', () => {
    const refused = [{ type: 'PodResizePending', status: 'True', reason: 'Infeasible' }];
    assert.deepEqual(
      [podLevel('1', '4'), podLevel('64', '1'), podLevel('64', '1', refused)].map(cpuOf),
      [4000, 64_000, 1000],
    );
  });

  it('has its containers added up first, where the cluster reports their sum', () => {
    const sized = (...cpus) =>
      cpus.map((cpu, index) => ({ name: `c${index}`, resources: { requests: { cpu } } }));
    const swapping = (more) =>
      w.pod('a', { containers: sized('3', '1'), status: { containerStatuses: sized('1', '3'), ...more } });
    assert.deepEqual([swapping({}), swapping({ allocatedResources: { cpu: '4' } })].map(cpuOf), [6000, 4000]);
  });
});

describe('a declared feature', () => {
  it('is implied by a rule that restarts all containers', () => {
    const containers = [{ name: 'main', restartPolicyRules: [{ action: 'RestartAllContainers' }] }];
    assert.deepEqual(readPod(trim(w.pod('a', { containers }))).constraints.features, [
      'RestartAllContainersOnContainerExits',
    ]);
  });

  it('is implied by a user namespace on the host network, and by mount options', () => {
    const mounting = [
      { name: 'main', volumeMounts: [{ name: 'v', mountPath: '/secret', bindMountOptions: ['noexec'] }] },
    ];
    const needs = [{ hostNetwork: true, hostUsers: false }, { containers: mounting }].map((spec) =>
      trim(w.pod('a', spec)),
    );
    assert.deepEqual(
      needs.map((it) => readPod(it).constraints.features),
      [['UserNamespacesHostNetworkSupport'], ['VolumeBindMountOptions']],
    );
    assert.doesNotMatch(JSON.stringify(needs), /secret/);
  });
});

describe('a pod of a gang', () => {
  for (const spec of [
    { workloadRef: { name: 'w', podGroup: 'g' } },
    { schedulingGroup: { podGroupName: 'g' } },
  ])
    it(`with ${Object.keys(spec)[0]} is Unmodelled, and buys no node`, () => {
      const { launch, unschedulable } = stepFor(w.template(), w.pool(), w.pod('a', spec));
      assert.deepEqual([launch, unschedulable[0].reason], [[], 'Unmodelled']);
    });
});

describe('a toleration', () => {
  it('compares whole numbers with Gt and Lt, and matches nothing with an operator that is unknown', () => {
    const matches = (operator, value) =>
      tolerates([{ key: 'sla', operator, value: '900' }], { key: 'sla', value, effect: 'NoSchedule' });
    assert.deepEqual(
      [
        matches('Gt', '950'),
        matches('Gt', '900'),
        matches('Lt', '800'),
        matches('Gt', 'high'),
        matches('Near', '900'),
      ],
      [true, false, true, false, false],
    );
  });
});

describe('a CSI driver that must be on the node', () => {
  it('keeps its pods off a node that lacks it', () => {
    const storage = (kind, name, rest) => ({
      apiVersion: 'storage.k8s.io/v1',
      kind,
      metadata: { name },
      ...rest,
    });
    const claim = {
      apiVersion: 'v1',
      kind: 'PersistentVolumeClaim',
      metadata: { name: 'data', namespace: 'default' },
      spec: { storageClassName: 'fast' },
    };
    const places = (preventPodSchedulingIfMissing) =>
      placesOf(
        stepFor(
          ...[w.node('a'), w.node('b'), claim, w.pod('db', w.mounts('data'))],
          storage('CSINode', 'b', { spec: { drivers: [{ name: 'csi.example' }] } }),
          storage('CSIDriver', 'csi.example', { spec: { preventPodSchedulingIfMissing } }),
          storage('StorageClass', 'fast', {
            provisioner: 'csi.example',
            volumeBindingMode: 'WaitForFirstConsumer',
          }),
        ),
      );
    assert.deepEqual([places(false), places(true)], [['a'], ['b']]);
  });
});
