import assert from 'node:assert/strict';
import { labels } from '../../../crds/index.js';
import { localCatalog } from '../../../operator/cloud/local/catalog.js';
import { forecast, plan } from '../../../operator/planner/index.js';
import { trim } from '../../../operator/snapshot/kinds/index.js';
import { snapshotOf } from '../../support/objects/holding.js';
import * as w from '../../support/world/index.js';

const base = localCatalog.instanceTypes.find(({ name }) => name === 'gpu.large');
const typeOf = (name, count, memory, times) => ({
  ...base,
  name,
  capacity: { ...base.capacity, 'nvidia.com/gpu': count },
  devices: [{ driver: w.gpuDriver, count, ...w.gpu(memory) }],
  offerings: base.offerings.map((it) => ({ ...it, price: it.price * times })),
});
const catalog = {
  ...localCatalog,
  instanceTypes: [
    ...localCatalog.instanceTypes,
    typeOf('gpu.four', 4, '24Gi', 3.5),
    typeOf('gpu.big', 1, '80Gi', 3),
  ],
};
const snapshotWith = (...objects) =>
  snapshotOf(
    [w.deviceClass(), ...objects.flat()].map((it) => trim(it) ?? it),
    catalog,
  );
const stepOf = (...objects) => plan(snapshotWith(...objects));
const fromZero = (...objects) => stepOf(w.template(), w.pool(), ...objects);
const bought = ({ launch }) => launch.map(({ instanceType }) => instanceType).sort();
const places = ({ placements }) =>
  Object.fromEntries(placements.map(({ pod, node }) => [pod.slice(8), node]));
const reasons = ({ unschedulable }) => unschedulable.map(({ reason }) => reason);
const pod = (name, options) => w.pendingPod(name, { cpu: '100m', ...options });
const trainers = (count, requests?, constraints?) => [
  w.claimTemplate('t', requests, constraints),
  ...w.pendingPods('train', count, { cpu: '100m', ...w.claimingFrom('t') }),
];

describe('a device claim on nodes that exist', () => {
  const fits = (devices, requests, constraints?) =>
    stepOf(w.node('n'), w.slice('n', devices), trainers(1, requests, constraints)).placements.length === 1;
  const on = (root) => w.gpu('24Gi', { root: { int: root } });
  const sameRoot = [{ matchAttribute: `${w.gpuDriver}/root` }];

  it('takes only devices that are free', () => {
    const busy = w.allocated(w.deviceClaim('busy'), 'n', [0]);
    const step = stepOf(w.node('n'), w.slice('n', [w.gpu(), w.gpu(), w.gpu()]), busy, trainers(3));
    assert.deepEqual([step.placements.length, step.unschedulable.length], [2, 1]);
  });

  it('goes back on a choice to meet a later request, or a constraint', () => {
    assert.ok(fits([w.gpu('80Gi'), w.gpu()], [w.wants(1), w.wants(1, w.atLeast('80Gi'))]));
    assert.deepEqual(
      [
        [0, 1, 1],
        [0, 1, 2],
      ].map((roots) => fits(roots.map(on), [w.wants(2)], sameRoot)),
      [true, false],
    );
    const distinct = [{ distinctAttribute: `${w.gpuDriver}/root` }];
    assert.deepEqual(
      [
        [0, 0, 1],
        [0, 0],
      ].map((roots) => fits(roots.map(on), [w.wants(2)], distinct)),
      [true, false],
    );
  });

  it('fits a pod once others have had its shared claims allocated', () => {
    const claims = [
      w.deviceClaim('watch', [{ ...w.wants('All'), adminAccess: true }]),
      w.deviceClaim('work'),
    ];
    const pods = [
      pod('both', { cpu: '200m', ...w.claiming('watch', 'work') }),
      pod('a', w.claiming('work')),
      pod('b', w.claiming('watch')),
    ];
    assert.equal(stepOf(w.node('n'), w.slice('n', [w.gpu()]), claims, pods).placements.length, 3);
  });

  it('takes a later alternative, and needs a toleration for a taint', () => {
    assert.ok(fits([w.gpu(), w.gpu()], [[w.wants(1, w.atLeast('80Gi')), w.wants(2)]]));
    const tainted = [{ ...w.gpu(), taints: [{ key: 'hot', effect: 'NoSchedule' }] }];
    const tolerant = { ...w.wants(), tolerations: [{ key: 'hot', operator: 'Exists' }] };
    assert.deepEqual(
      [w.wants(), tolerant].map((it) => fits(tainted, [it])),
      [false, true],
    );
  });

  it('gives up a search that has no end in sight', () => {
    const devices = Array.from({ length: 64 }, (_, index) => on(index % 31));
    assert.equal(fits(devices, [w.wants(32)], [{ distinctAttribute: `${w.gpuDriver}/root` }]), false);
  });

  it('keeps the pods of a shared claim where its devices are, and launches nothing for them', () => {
    const shared = w.allocated(w.deviceClaim('shared'), 'n', [0]);
    const first = w.bound(pod('a', w.claiming('shared')), 'n');
    const others = [pod('b', w.claiming('shared')), pod('c', { ...w.claiming('shared'), cpu: '3' })];
    const step = fromZero(w.node('n', { cpu: '2' }), w.slice('n', [w.gpu()]), shared, first, others);
    assert.deepEqual([places(step), reasons(step), step.launch], [{ b: 'n' }, ['DeviceClaimInUse'], []]);
  });

  it('draws on the same devices as an extended resource that DRA serves', () => {
    const serving = w.deviceClass('gpu', w.gpuDriver, { extendedResourceName: 'nvidia.com/gpu' });
    const plain = w.pod('plain', { cpu: '100m', requests: { 'nvidia.com/gpu': 1 } });
    assert.equal(
      stepOf(serving, w.node('n'), w.slice('n', [w.gpu(), w.gpu()]), plain, trainers(2)).placements.length,
      2,
    );
  });
});

describe('a device claim on a pool at zero', () => {
  it('gets the cheapest type whose devices it selects, and fallbacks that have them too', () => {
    assert.deepEqual(bought(fromZero(trainers(1))), ['gpu.large']);
    const { launch } = fromZero(trainers(1, [w.wants(1, w.atLeast('40Gi'))]));
    assert.deepEqual(
      [...new Set(launch.flatMap(({ offerings }) => offerings.map((it) => it.instanceType)))],
      ['gpu.big'],
    );
  });

  it('is packed by its count', () => {
    assert.deepEqual(bought(fromZero(trainers(9))), ['gpu.four', 'gpu.four', 'gpu.large']);
    assert.deepEqual(bought(fromZero(trainers(2, [w.wants(3)]))), ['gpu.four', 'gpu.four']);
  });

  it('puts the pods of each shared claim on one node, and counts its device once', () => {
    const pods = ['x', 'y'].flatMap((name) => w.pendingPods(name, 3, { cpu: '2', ...w.claiming(name) }));
    const step = fromZero(w.deviceClaim('x'), w.deviceClaim('y'), pods);
    const apps = step.launch.map(({ pods }) => pods.map((it) => it[8]).join('')).sort();
    assert.deepEqual(
      [bought(step), apps],
      [
        ['gpu.large', 'gpu.large'],
        ['xxx', 'yyy'],
      ],
    );
  });

  it('goes by planning.devices, for the types that those name', () => {
    const devices = [{ driver: 'fpga.example', count: 2, requirements: [w.only(labels.family, 'memory')] }];
    const fpga = [w.deviceClass('fpga', 'fpga.example'), trainers(2, [{ deviceClassName: 'fpga' }])].flat();
    assert.deepEqual(bought(stepOf(w.template('default', { planning: { devices } }), w.pool(), fpga)), [
      'memory.small',
    ]);
  });

  it('says what no type has', () => {
    const [{ reason, message }] = fromZero(trainers(1, [w.wants(5)])).unschedulable;
    assert.equal(reason, 'Devices');
    assert.match(message, /claims 5 of the DeviceClass gpu.*selects is 4.*planning.devices/);
  });

  it('harms no other pod with a selector that fails or is too costly', () => {
    const list = `[${Array.from({ length: 40 }, (_, index) => index).join()}]`;
    const bad = {
      fails: `device.attributes['${w.gpuDriver}'].none == 1`,
      costly: `${list}.all(a, ${list}.all(b, ${list}.all(c, true)))`,
    };
    const objects = Object.entries(bad).flatMap(([name, it]) => [
      w.deviceClaim(name, [w.wants(1, it)]),
      pod(name, w.claiming(name)),
    ]);
    const step = fromZero(objects, trainers(1));
    assert.deepEqual([bought(step), reasons(step)], [['gpu.large'], ['Unmodelled', 'Devices']]);
    assert.match(
      step.unschedulable.map(({ message }) => message).join(),
      /too costly.*a selector fails.*none/,
    );
  });

  const unmodelled = [
    [/consumesCounters/, w.slice('n', [{ consumesCounters: [{ counterSet: 'gpu-0' }] }])],
    [/allowMultipleAllocations/, w.slice('n', [{ allowMultipleAllocations: true }])],
    [/bindingConditions/, w.slice('n', [{ bindingConditions: ['Attached'] }])],
    [/no one node/, w.slice('n', [{}], { nodeName: undefined, allNodes: true })],
    [/allocationMode All/, w.claimTemplate('t', [[w.wants(2), w.wants('All')]])],
    [
      /share of a device's capacity/,
      w.claimTemplate('t', [{ ...w.wants(), capacity: { requests: { memory: '1Gi' } } }]),
    ],
  ];
  for (const [name, object] of unmodelled)
    it(`is refused by name where it needs ${name.source}`, () => {
      const step = fromZero(trainers(1), object);
      assert.deepEqual([reasons(step), step.launch], [['Unmodelled'], []]);
      assert.match(step.unschedulable[0].message, name);
    });

  it('names a missing claim, and is Unmodelled where no claim can be seen', () => {
    assert.deepEqual(reasons(fromZero(w.deviceClaim('other'), pod('a', w.claiming('gone')))), [
      'DeviceClaimMissing',
    ]);
    assert.deepEqual(reasons(fromZero(pod('a', w.claiming('gone')))), ['Unmodelled']);
  });

  it("keeps no driver's configuration", () => {
    const claim = w.deviceClaim('c');
    claim.spec.devices.config = [{ opaque: { driver: 'd', parameters: { token: 'secret' } } }];
    assert.doesNotMatch(JSON.stringify(trim(claim)), /secret/);
  });
});

describe('pods with device claims, over time', () => {
  const train = (replicas) => w.deployment('train', replicas, { cpu: '100m', ...w.claimingFrom('t') });
  const worldOf = (requests?, spec = {}) =>
    new w.World({ catalog }).apply(
      w.template(),
      w.pool('general', spec),
      w.deviceClass(),
      w.claimTemplate('t', requests),
    );
  const types = (world) => world.launched.map(({ offering }) => offering.instanceType);

  it('keep their node closed until its devices are published', () => {
    const world = worldOf().apply(train(1));
    world.cloud.faultFor = () => 'NoDevices';
    assert.match(
      Object.values(world.run('5m').step.gates).join(),
      /the devices of gpu.nvidia.com to be published/,
    );
    world.cloud.setFault('general-001', undefined);
    assert.deepEqual([world.run('5m').ready('train'), types(world)], [1, ['gpu.large']]);
  });

  it('get another type once a real node has less than the catalog says', () => {
    const world = worldOf([w.wants(1, w.atLeast('24Gi'))], {
      requirements: [w.only(labels.instanceType, 'gpu.large', 'gpu.big')],
    });
    world.cloud.devicesFor = ({ offering }) =>
      offering.instanceType === 'gpu.large'
        ? [{ driver: w.gpuDriver, count: 1, ...w.gpu('22Gi') }]
        : undefined;
    assert.equal(world.apply(train(1)).run('1h').ready('train'), 1);
    world.scale('train', 0).run('1h').restart().scale('train', 1).run('10m');
    assert.deepEqual(types(world), ['gpu.large', 'gpu.big', 'gpu.big']);
  });

  it('are launched for by a learned model, and never by a learned serial number', () => {
    const world = worldOf();
    const attributes = { model: { string: 'A10G' }, uuid: { string: 'GPU-1' } };
    world.cloud.devicesFor = () => [{ driver: w.gpuDriver, count: 1, ...w.gpu('24Gi', attributes) }];
    world.apply(train(1)).run('10m').forget();
    for (const [name, value] of [
      ['model', 'A10G'],
      ['uuid', 'GPU-1'],
    ]) {
      const selector = `device.attributes['${w.gpuDriver}'].${name} == '${value}'`;
      world.apply(w.claimTemplate(name, [w.wants(1, selector)]), w.deployment(name, 1, w.claimingFrom(name)));
    }
    world.run('1h');
    assert.deepEqual([world.ready('model'), world.ready('uuid'), world.launched.length], [1, 0, 1]);
    assert.doesNotMatch(JSON.stringify(world.step.memory), /GPU-1/);
  });

  it('count against a limit on GPUs that their nodes do not report', () => {
    for (const resource of ['nvidia.com/gpu', 'deviceclass.resource.kubernetes.io/gpu']) {
      const world = worldOf(undefined, { limits: { [resource]: 2 } })
        .apply(train(1))
        .run('10m');
      for (const { name } of world.nodes())
        world.patch('Node', name, {
          status: { capacity: { 'nvidia.com/gpu': null }, allocatable: { 'nvidia.com/gpu': null } },
        });
      assert.deepEqual(
        [world.scale('train', 4).run('30m').ready('train'), reasons(world.step)],
        [2, ['LimitReached', 'LimitReached']],
      );
    }
  });

  it('are rolled one by one, as the plan says', () => {
    const world = worldOf([w.wants(1, w.atLeast('80Gi'))])
      .apply(train(3), w.pdb('train'))
      .run('20m')
      .forget();
    const planned = forecast(world.snapshot, { pools: [w.pool()], templates: [w.disk('50Gi')] });
    assert.deepEqual([bought(planned), planned.unschedulable], [['gpu.big', 'gpu.big', 'gpu.big'], []]);
    world.apply(w.disk('50Gi')).run('3h');
    assert.deepEqual(
      [types(world), world.ready('train'), world.fewestReady('train')],
      [bought(planned), 3, 2],
    );
  });

  it('are consolidated onto nodes that have their devices', () => {
    const world = worldOf().apply(train(4)).run('20m').scale('train', 1).run('6h');
    assert.deepEqual(
      [world.nodes().map((it) => it.labels[labels.instanceType]), world.ready('train')],
      [['gpu.large'], 1],
    );
  });

  it('that share a claim move together, unless their budget forbids it', () => {
    const world = worldOf()
      .apply(w.deviceClaim('s'), w.deployment('pair', 2, w.claiming('s')), w.pdb('pair'))
      .run('20m');
    assert.match(
      world.apply(w.disk('50Gi')).run('1h').step.blocked[0].blockedBy[0].message,
      /can only move together/,
    );
    world.delete('PodDisruptionBudget', 'pair').run('2h');
    assert.deepEqual([world.ready('pair'), w.rolledOut(world), world.launched.length], [2, true, 2]);
  });
});
