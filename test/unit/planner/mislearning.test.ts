// Everyday mishaps and hand edits must teach nothing that makes later launches dearer or slower.
import assert from 'node:assert/strict';
import { labels } from '../../../crds/index.js';
import { localCatalog } from '../../../operator/cloud/local/catalog.js';
import { explainPool } from '../../../operator/planner/index.js';
import * as w from '../../support/world/index.js';
import { deployment, only } from '../../support/world/index.js';

const gpu = 'nvidia.com/gpu';
const whenEmpty = { consolidation: { policy: 'WhenEmpty' } };
const compute = { requirements: [only('poolwright.dev/instance-family', 'compute')] };
const big = (replicas = 1, options = {}) => deployment('big', replicas, { cpu: '1500m', ...options });
const got = (world) => world.launched.map(({ pool, offering: o }) => `${pool} ${o.instanceType} ${o.zone}`);
const told = (world) =>
  `${world.story(25)}\n${explainPool(world.snapshot, 'general')
    .details.map((it) => `${it.topic}: ${it.message}`)
    .join('\n')}`;
const one = localCatalog.instanceTypes.find(({ name }) => name === 'gpu.large');
const eight = {
  ...one,
  name: 'gpu.huge',
  capacity: { ...one.capacity, cpu: 64, memory: '256Gi', [gpu]: 8 },
  offerings: one.offerings.map((it) => ({ ...it, price: it.price * 10 })),
};
const gpuCatalog = () => ({ ...localCatalog, instanceTypes: [one, eight] });
const gpus = (name, replicas, count) => deployment(name, replicas, { requests: { [gpu]: String(count) } });
const gpuWorld = () =>
  new w.World({ catalog: gpuCatalog() }).apply(w.template(), w.pool('general', whenEmpty));
const taint = (world, name, more) =>
  world.patch('Node', name, { spec: { taints: [...world.store.get('Node', name).spec.taints, more] } });

describe('in a pool whose template is sound', () => {
  it('one failed GPU of eight does not take the GPU from one-GPU types', () => {
    const world = gpuWorld()
      .apply(gpus('train', 1, 7))
      .run('30m')
      .forget();
    world.patch('Node', 'general-001', { status: { allocatable: { [gpu]: '7' } } }).run('1m');
    world.apply(gpus('infer', 1, 1)).run('3m');
    assert.deepEqual(
      world.launched.map((it) => it.offering.instanceType),
      ['gpu.large'],
      told(world),
    );
  });

  it('a failed GPU is not remembered once its node has gone', () => {
    const world = gpuWorld()
      .apply(gpus('train', 1, 7))
      .run('30m');
    world.patch('Node', 'general-001', { status: { allocatable: { [gpu]: '7' } } }).run('1m');
    world
      .scale('train', 0)
      .run('24h')
      .forget()
      .apply(gpus('infer', 1, 1))
      .run('3m');
    assert.deepEqual(
      world.launched.map((it) => it.offering.instanceType),
      ['gpu.large'],
      told(world),
    );
  });

  it('a maintenance taint on nodes that have served does not stop the pool', () => {
    const world = new w.World().apply(w.template(), w.smallPool(), big(4)).run('3h').forget();
    for (const { name } of world.nodes())
      taint(world, name, { key: 'example.com/maintenance', effect: 'NoExecute' });
    for (const pod of world.pods('big')) world.workloads.evict(pod.name.split('/')[1]);
    world.run('2m');
    const early = world.ready('big');
    world.run('20m');
    assert.equal(early, 4, told(world));
  });

  it('two nodes set aside for a team do not stop the pool', () => {
    const key = 'dedicated';
    const tolerations = [{ key, operator: 'Exists' }];
    const world = new w.World().apply(w.template(), w.smallPool(), big(6)).run('1h');
    world
      .apply(deployment('team', 2, { cpu: '1500m', tolerations }))
      .run('3h')
      .forget();
    for (const { node } of world.pods('team'))
      taint(world, node, { key, value: 'team', effect: 'NoSchedule' });
    world.run('1h').scale('big', 10).run('2m');
    const early = world.ready('big');
    const then = told(world);
    assert.equal(early, 10, `${then}\n---\n${told(world.run('20m'))}`);
  });

  it('one machine that never joins, among many that do, makes nothing dearer', () => {
    const world = gpuWorld();
    world.cloud.faultFor = () => (world.launched.length === 0 ? 'NeverJoins' : undefined);
    world.apply(gpus('infer', 7, 1)).run('25m');
    world.apply(gpus('more', 1, 1)).run('2m');
    assert.ok(
      world.launched.every((it) => it.offering.instanceType === 'gpu.large'),
      told(world),
    );
  });

  it('one wasted round in two zones does not send a workload to the lighter pool', () => {
    const world = new w.World().differ({ staticPod: { cpu: '600m' } });
    const dear = { requirements: [only(labels.instanceType, 'gpu.large')] };
    world.apply(
      w.template(),
      w.pool('general', { ...whenEmpty, ...compute, weight: 50 }),
      w.pool('fallback', { ...whenEmpty, ...dear }),
    );
    world.apply(big(3, { apartBy: labels.hostname })).run('30m');
    assert.deepEqual(
      got(world).filter((it) => it.startsWith('fallback')),
      [],
      told(world),
    );
  });

  it('pods that give up after three minutes still get a probe', () => {
    const world = new w.World().differ({ taints: [{ key: 'example.com/stray', effect: 'NoSchedule' }] });
    world.apply(w.template(), w.pool('general', whenEmpty), big()).run('4m').scale('big', 0).run('1h');
    world.differ(undefined).forget();
    for (let run = 0; run < 48; run++) {
      world.apply(w.pod(`ci-${run}`)).run('3m');
      world.delete('Pod', `ci-${run}`).run('27m');
    }
    assert.ok(world.launched.length > 0, told(world));
  });

  it('a DaemonSet on one node labelled by hand does not enlarge or delay the next', () => {
    const world = new w.World().apply(w.template(), w.pool('general', { ...whenEmpty, ...compute }));
    for (const n of [1, 2, 3, 4]) world.apply(big(n, { cpu: '1200m' })).run('10m');
    world.apply(w.daemonSet('debug', { cpu: '700m', nodeSelector: { debug: 'true' } }));
    world
      .patch('Node', 'general-004', { metadata: { labels: { debug: 'true' } } })
      .run('1h')
      .forget();
    world.apply(deployment('next', 6, { cpu: '1500m', apartBy: labels.hostname })).run('90s');
    const early = world.ready('next');
    assert.deepEqual(
      [early, [...new Set(world.launched.map((it) => it.offering.instanceType))]],
      [6, ['compute.small']],
      told(world.run('5m')),
    );
  });

  it('a batch pod whose nodes go to more urgent pods is not backed off', () => {
    const world = new w.World().apply(w.template(), w.smallPool(), big(1));
    world.run('1s');
    for (let n = 0; n < 6; n++)
      world
        .run('41s')
        .apply(deployment(`urgent${n}`, 1, { cpu: '1500m', priority: 1000 }))
        .run('1s');
    assert.deepEqual(
      world.steps.flatMap((it) => it.unschedulable.map(({ reason }) => reason)),
      [],
      told(world),
    );
  });

  it('an idle GPU node whose plugin is down does not stop GPU launches', () => {
    const world = new w.World({ catalog: gpuCatalog() })
      .apply(w.template(), w.pool('general', { ...whenEmpty, minNodes: 1 }))
      .run('1h')
      .forget();
    world
      .patch('Node', 'general-001', { status: { allocatable: { [gpu]: '0' }, capacity: { [gpu]: '0' } } })
      .run('1m');
    world.apply(gpus('infer', 3, 1)).run('2m');
    const early = world.ready('infer');
    assert.equal(early, 3, told(world.run('20m')));
  });

  it('a fact whose cause has gone is forgotten', () => {
    const world = new w.World().differ({ staticPod: { cpu: '600m' } });
    world
      .apply(w.template(), w.pool('general', { ...whenEmpty, ...compute }), big(1, { cpu: '1' }))
      .run('30m');
    world.scale('big', 0).run('30m').differ(undefined);
    for (let day = 0; day < 5; day++)
      world
        .forget()
        .apply(big(3, { apartBy: labels.hostname }))
        .run('1h')
        .scale('big', 0)
        .run('23h');
    assert.deepEqual(
      [...new Set(world.launched.map((it) => it.offering.instanceType))],
      ['compute.small'],
      told(world),
    );
  });

  it('headroom of two sizes is refilled after pods leave and come', () => {
    const headroom = [{ count: 1, requests: { cpu: '1500m' } }];
    const world = new w.World().apply(w.template(), w.smallPool('general', { headroom })).run('10m');
    world.apply(big(1)).run('3m').scale('big', 0).run('30s').forget();
    world
      .apply(
        w.pool('general', {
          ...whenEmpty,
          ...compute,
          headroom: [...headroom, { count: 1, requests: { cpu: '6' } }],
        }),
      )
      .run('1m');
    assert.equal(world.launched.length, 1, told(world));
  });
});
