import assert from 'node:assert/strict';
import { labels } from '../../../crds/index.js';
import { forecast, plan } from '../../../operator/planner/index.js';
import { trim } from '../../../operator/snapshot/kinds/index.js';
import { snapshotOf } from '../../support/objects/holding.js';
import * as w from '../../support/world/index.js';

const zone = 'topology.kubernetes.io/zone';
const inOneZone = { schedulingConstraints: { topology: [{ key: zone }] } };
const { kubernetes, coscheduling, volcano } = w.gangs;
/** Each takes a node of `smallPool`. */
const size = { cpu: '1500m' };

const snapshotWith = (...objects) =>
  snapshotOf([w.template(), ...objects.flat()].map((it) => trim(it) ?? it));
const stepOf = (...objects) => plan(snapshotWith(...objects));
const limitedTo = (nodes) => w.smallPool('general', { limits: { nodes } });
const reasons = ({ unschedulable }) => [...new Set(unschedulable.map(({ reason }) => reason))];
const members = (name, count, { annotations, ...options }, rest = {}) =>
  w
    .pendingPods(name, count, { ...size, ...options, ...rest })
    .map((pod) => ({ ...pod, metadata: { ...pod.metadata, annotations } }));
const served = ({ placements }) =>
  [...new Set(placements.map(({ pod }) => pod.replace(/^default\/|-\d+$/g, '')))].sort();

describe('a gang', () => {
  for (const [project, { group, member }] of Object.entries(w.gangs)) {
    it(`of ${project} gets nodes for all of its minimum, or for none of it`, () => {
      const gang = [group('train', 8), ...members('train', 8, member('train'))];
      assert.equal(stepOf(limitedTo(8), gang).launch.length, 8);
      const short = stepOf(limitedTo(7), gang);
      assert.deepEqual([short.launch.length, short.unschedulable.length], [0, 8]);
      assert.match(short.unschedulable[0].message, /default\/train .* 8 pods at once, and only 7 .*limit/);
    });
  }

  it('gets what there is beyond its minimum', () => {
    const step = stepOf(
      limitedTo(6),
      volcano.group('train', 4),
      members('train', 8, volcano.member('train')),
    );
    assert.deepEqual([step.launch.length, step.unschedulable.length], [6, 2]);
  });

  it('gets nothing until enough of its pods exist', () => {
    const step = stepOf(
      w.smallPool(),
      coscheduling.group('train', 8),
      members('train', 7, coscheduling.member('train')),
    );
    assert.deepEqual([step.launch, reasons(step)], [[], ['GangIncomplete']]);
  });

  it("gets nothing if one of Volcano's tasks cannot have its minimum", () => {
    const gang = (cpu) => [
      volcano.group('train', 3, { minTaskMember: { master: 1, worker: 2 } }),
      ...members('master', 1, volcano.member('train', 'master'), { cpu }),
      ...members('worker', 4, volcano.member('train', 'worker')),
    ];
    assert.deepEqual(
      ['1', '64'].map((cpu) => stepOf(w.smallPool(), gang(cpu)).launch.length),
      [5, 0],
    );
  });

  it('gets nothing if its group does not exist, unless no group of that project can be seen', () => {
    const stepWith = ({ member }, ...groups) =>
      stepOf(w.smallPool(), groups, members('train', 2, member('train')));
    assert.deepEqual(
      [kubernetes, coscheduling].map((it) => stepWith(it).launch.length),
      [0, 2],
    );
    const { launch, unschedulable } = stepWith(coscheduling, coscheduling.group('trian', 2));
    assert.deepEqual(launch, []);
    assert.match(unschedulable[0].message, /default\/train .* does not exist/);
  });

  it('says what is wrong with the one member that cannot run', () => {
    const broken = members('broken', 1, kubernetes.member('train'), w.mounts('gone'));
    const step = stepOf(
      w.smallPool(),
      kubernetes.group('train', 3),
      members('train', 2, kubernetes.member('train')),
      broken,
    );
    assert.deepEqual(
      step.unschedulable.map(({ message }) => message.includes('default/gone')),
      [true, true, true],
    );
  });

  it('gets a warning if Volcano creates no pods for it until it has room', () => {
    const group = (phase) => ({ ...volcano.group('train', 2), status: { phase } });
    const warned = (...objects) => stepOf(w.smallPool(), ...objects).warnings.map(({ reason }) => reason);
    assert.deepEqual(
      [
        warned(group('Pending')),
        warned(group('Completed')),
        warned(group('Pending'), members('train', 2, volcano.member('train'))),
      ],
      [['GangHasNoPods'], [], []],
    );
  });

  it('is refused by name where it asks for what is not modelled', () => {
    const group = volcano.group('train', 2, { networkTopology: { mode: 'hard' } });
    const step = stepOf(w.smallPool(), group, members('train', 2, volcano.member('train')));
    assert.deepEqual([step.launch, reasons(step)], [[], ['Unmodelled']]);
    assert.match(step.unschedulable[0].message, /networkTopology/);
  });

  it('gets all of its nodes in one zone if it asks for that, with no fallback to another', () => {
    const step = stepOf(
      w.smallPool(),
      kubernetes.group('train', 6, inOneZone),
      members('train', 6, kubernetes.member('train')),
    );
    const zones = step.launch.flatMap(({ offerings }) => offerings.map((it) => it.zone));
    assert.deepEqual([step.launch.length, new Set(zones).size], [6, 1]);
  });

  it('does so too where its pods have affinity to each other', () => {
    const pods = members('train', 6, volcano.member('train'), w.seeks('train', zone));
    const { launch } = stepOf(w.smallPool(), volcano.group('train', 6), pods);
    assert.deepEqual(
      [launch.length, new Set(launch.flatMap(({ offerings }) => offerings.map((it) => it.zone))).size],
      [6, 1],
    );
  });

  it('leaves a limit that it cannot use to others, and does not share one with another gang', () => {
    const gang = (name, count, options?) => [
      coscheduling.group(name, count),
      ...members(name, count, coscheduling.member(name), options),
    ];
    assert.deepEqual(served(stepOf(limitedTo(4), gang('big', 5), w.pendingPods('web', 2, size))), ['web']);
    assert.deepEqual(served(stepOf(limitedTo(6), gang('a', 4), gang('b', 4, { priority: 10 }))), ['b']);
    assert.deepEqual(
      served(stepOf(limitedTo(5), gang('a', 4), w.pendingPods('web', 2, { ...size, priority: 10 }))),
      ['web'],
    );
  });

  it('shows in a plan as it does in the operator', () => {
    const gang = [volcano.group('train', 8), ...members('train', 8, volcano.member('train'))];
    assert.deepEqual(
      [8, 7].map((nodes) => forecast(snapshotWith(limitedTo(nodes), gang)).launch.length),
      [8, 0],
    );
  });
});

describe("a gang's nodes", () => {
  const training = (world, count = 8, spec = {}) =>
    world.apply(
      w.template(),
      w.smallPool(),
      kubernetes.group('train', count, spec),
      w.deployment('train', count, { ...size, ...kubernetes.member('train') }),
    );

  it('open together, however slow one of them is', () => {
    let launched = 0;
    const world = training(new w.World({ bootSeconds: () => (++launched === 3 ? 240 : 40) }), 4);
    world.runUntil(() => world.ready('train') === 4);
    assert.deepEqual([world.launched.length, new Set(world.all('open').map(({ at }) => at)).size], [4, 1]);
  });

  it('are given back when the cloud runs out after five, and are tried for again less and less often', () => {
    const world = new w.World();
    world.cloud.isSoldOut = () => world.cloud.running.length >= 5;
    training(world).run('2m');
    assert.deepEqual([world.launched.length, world.cloud.running.length, world.all('open')], [5, 0, []]);
    world.run('6h');
    assert.ok(world.launched.length <= 5 * 9, `${world.launched.length} launches`);
    assert.equal(world.all('open').length, 0);

    world.cloud.isSoldOut = () => false;
    world.runUntil(() => world.ready('train') === 8);
    assert.equal(world.run('10m').nodes().length, 8);
  });

  it('move to another zone together when theirs runs out', () => {
    const world = new w.World();
    const inZone = (name) => world.cloud.running.filter(({ offering }) => offering.zone === name);
    world.cloud.isSoldOut = (it) =>
      it.zone === world.launched[0]?.offering.zone && inZone(it.zone).length >= 5;
    training(world, 8, inOneZone).runUntil(() => world.ready('train') === 8, '15m');
    world.run('2m');
    assert.deepEqual(
      [world.nodes().length, new Set(world.nodes().map((it) => it.labels[zone])).size],
      [8, 1],
    );
  });

  it('do so too where its pods ask for one zone by affinity', () => {
    const world = new w.World();
    const pods = w.deployment('train', 8, { ...size, ...volcano.member('train'), ...w.seeks('train', zone) });
    world.cloud.isSoldOut = (it) =>
      it.zone === 'local-a' &&
      world.cloud.running.filter(({ offering }) => offering.zone === it.zone).length >= 5;
    world
      .apply(w.template(), w.smallPool(), volcano.group('train', 8), pods)
      .runUntil(() => world.ready('train') === 8, '15m');
    assert.deepEqual(
      [world.run('2m').nodes().length, new Set(world.nodes().map((it) => it.labels[zone])).size],
      [8, 1],
    );
  });

  it('are made up with another when one never joins', () => {
    const world = new w.World();
    world.cloud.faultFor = () => (world.launched.length === 2 ? 'NeverJoins' : undefined);
    training(world, 4).runUntil(() => world.ready('train') === 4, '30m');
    assert.equal(world.run('10m').cloud.running.length, 4);
  });

  it('open for a pod outside the gang, whatever the others wait for', () => {
    const world = new w.World();
    world.cloud.faultFor = () => (world.launched.length === 3 ? 'NeverJoins' : undefined);
    training(world, 4).apply(w.deployment('web', 1, { cpu: '100m' }));
    world.runUntil(() => world.ready('web') === 1, '2m');
  });

  it('go if its scheduler keeps refusing it there, as under a quota', () => {
    const world = new w.World();
    world.scheduler.refuses = () => true;
    training(world, 4).run('6h');
    let nodeHours = 0;
    world.timeline.forEach(
      ({ at, nodes }, index, all) =>
        (nodeHours += (nodes * ((all[index + 1]?.at ?? world.now) - at)) / 3.6e6),
    );
    assert.ok(
      nodeHours < 4 && world.launched.length <= 4 * 9,
      `${nodeHours} hours, ${world.launched.length} launches`,
    );
    world.scheduler.refuses = () => false;
    world.runUntil(() => world.ready('train') === 4);
  });

  it('are rolled within their zone where the pods may move one by one', () => {
    const world = training(new w.World(), 3, { ...inOneZone, schedulingPolicy: { basic: {} } })
      .run('10m')
      .forget();
    world.apply(w.disk('50Gi')).runUntil(w.rolledOut, '1h');
    assert.deepEqual([world.launched.length, world.evictions.length], [3, 3]);
  });

  it('are not rolled if the group may only be disrupted whole', () => {
    const world = training(new w.World(), 3, {
      schedulingPolicy: { basic: {} },
      disruptionMode: { all: {} },
    });
    assert.deepEqual(world.run('10m').apply(w.disk('50Gi')).run('1h').evictions, []);
  });

  it('are neither consolidated nor rolled while it runs, and the pool says why', () => {
    const world = training(new w.World(), 3).run('10m');
    world
      .apply(w.pool('general', { requirements: [w.only(labels.capacityType, 'on-demand', 'spot')] }))
      .run('3h');
    world.apply(w.disk('50Gi')).run('3h');
    assert.deepEqual([world.evictions, world.ready('train')], [[], 3]);
    assert.match(JSON.stringify(world.report()), /pod group default\/train/);

    world.scale('train', 0).runUntil(() => world.nodes().length === 0, '1h');
  });
});
