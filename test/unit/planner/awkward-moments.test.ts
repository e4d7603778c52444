// Commits and commands that meet a trial, a rollback or a waiting Job at an awkward moment.
import assert from 'node:assert/strict';
import { annotations, labels } from '../../../crds/index.js';
import * as w from '../../support/world/index.js';
import {
  disk,
  faultyTemplate,
  halted,
  hasEvicted,
  job,
  only,
  serving,
  smallPool,
} from '../../support/world/index.js';

const verdictOf = (world, pool) => world.revisions(pool).at(-1).verdict;
const emptied = (world, before) =>
  before.filter(({ name }) => world.evictions.some(({ node }) => node === name)).length;
const told = (world) =>
  `${JSON.stringify(world.timeline.at(-1).ready)} ${JSON.stringify(world.step.pools.map((it) => [it.name, it.health, it.reason, it.status.proved, it.status.blocked?.[0]]))}\n${world.story(24)}`;

/** The app behaves so on machines whose template has `fault: Bad`. Other pods are healthy there. */
function breaks(world, app, behaviour) {
  const act = world.workloads.act.bind(world.workloads);
  world.workloads.act = () => {
    for (const pod of world.store.list('Pod'))
      if (pod.metadata.labels.app === app && world.cloud.faultOf(pod.spec.nodeName) === 'Bad' && !pod.broken)
        world.patch('Pod', pod.metadata.name, { behaviour, broken: true });
    act();
  };
  return world;
}
const bad = (name = 'default', size = '30Gi') =>
  w.template(name, { userData: 'fault: Bad', disks: [{ device: '/dev/xvda', size }] });
const archPool = (architectures, spec = {}) =>
  w.pool('general', {
    requirements: [
      only(labels.instanceType, 'general.small', 'arm.small'),
      only(labels.arch, ...architectures),
    ],
    ...spec,
  });
const anyBudget = { disruption: { budgets: [{ nodes: '100%' }] } };

describe('while pods are being moved', () => {
  for (const [what, spec] of [
    ['default', {}],
    ['100%', anyBudget],
  ])
    it(`the last good revision needs a canary on a new architecture (${what} budget)`, () => {
      const world = new w.World();
      world.cloud.images = { amd64: 'image-1', arm64: 'image-1' };
      world
        .apply(w.template(), archPool(['amd64'], spec), w.web(8, { behaviour: { amd64Only: true } }))
        .run('1h')
        .forget();
      const before = world.nodes();
      world.apply(disk('30Gi'), archPool(['amd64', 'arm64'], spec)).run('6h');
      assert.deepEqual([emptied(world, before), world.ready('web')], [1, 8], told(world));
    });

  it('a last good revision that was never proved takes no running pods on another architecture', () => {
    const world = new w.World();
    world.cloud.images = { amd64: 'image-1', arm64: 'image-1' };
    world.apply(w.template(), archPool(['amd64'], anyBudget), w.web(8, { behaviour: { amd64Only: true } }));
    world.run('2m').apply(faultyTemplate('default', 'Rejected')).runUntil(halted);
    world.apply(archPool(['amd64', 'arm64'], anyBudget));
    world.forget().delete('Node', 'general-001').run('2h');
    assert.deepEqual(
      [world.ready('web'), w.names(world.nodes()).includes('general-001')],
      [8, false],
      told(world),
    );
  });

  it(`a second commit does not make an unproved revision a safe place`, () => {
    const fault = 'CrashLoop';
    const world = serving(6, {}, { budget: null });
    const before = world.nodes();
    const renamed = smallPool('renamed', { minNodes: 1, templateRef: { name: 'next' } });
    world.apply(faultyTemplate('next', fault), renamed).run('2m');
    world.delete('NodePool', 'general').run('1m');
    world.apply(w.template('next', { userData: `fault: ${fault}\n# try to fix` })).run('4h');
    assert.ok(emptied(world, before) <= 2, `${emptied(world, before)} nodes emptied ${told(world)}`);
  });

  it('an overtaken canary does not excuse the next one', () => {
    const world = serving(4, {}, { budget: null })
      .apply(w.deployment('side', 8, { cpu: '10m' }))
      .run('30m')
      .forget();
    breaks(world, 'web', { exits: { after: 75 } });
    world.apply(bad()).runUntil(hasEvicted).run('2m').apply(bad('default', '40Gi')).run('3h');
    assert.equal(verdictOf(world).result, 'Failed', told(world));
  });

  it('a deleted image in a later wave takes no healthy replica down', () => {
    const world = serving(8, {}, { budget: null }).apply(disk('30Gi'));
    world.runUntil(() => world.evictions.length === 6 && world.ready('web') === 16);
    world.patch('ReplicaSet', 'web', { spec: { template: { behaviour: { crashes: true } } } }).run('3h');
    assert.ok(world.ready('web') >= 12, told(world));
  });

  for (const way of ['roll', 'rename'])
    it(`a crash loop that begins in a later wave stops the ${way}`, () => {
      const world = serving(5, {}, { budget: null }).apply(
        w.deployment('a', 1, { cpu: '10m' }),
        w.deployment('b', 1, { cpu: '10m' }),
      );
      world.scheduler.refuses = ({ labels: { app } }, { name }) =>
        /^general-00[1-5]$/.test(name) &&
        (app === 'api' ? name === 'general-001' : app !== 'web' && name !== 'general-001');
      world
        .apply(w.deployment('api', 4, { cpu: '10m' }))
        .run('30m')
        .forget();
      breaks(world, 'api', { exits: { after: 75 } });
      if (way === 'roll') world.apply(bad());
      else
        world
          .apply(bad('next'), smallPool('renamed', { templateRef: { name: 'next' } }))
          .delete('NodePool', 'general');
      world.run('2h');
      const looping = world.pods('api').filter(({ restarts }) => restarts?.count > 10);
      assert.ok(looping.length <= 2, `${looping.length} of 4 crash for ever ${told(world)}`);
    });

  it('a Job that cannot start on a failed canary is moved off it', () => {
    const world = serving(3).apply(faultyTemplate('default', 'PodsFail')).runUntil(hasEvicted);
    world.apply(job('batch', 1, { cpu: '100m', seconds: 60, restartPolicy: 'OnFailure' })).run('12h');
    assert.ok(halted(world));
    assert.deepEqual(
      world.cloud.running.filter(({ fault }) => fault).map(({ node }) => node),
      [],
      told(world),
    );
  });

  it('three early restarts do not keep a new pool unproved, and other pools blocked, for ever', () => {
    const world = serving(3, {}, { budget: null });
    world.apply(
      w.pool('extra', {
        weight: 50,
        consolidation: { policy: 'WhenEmpty' },
        requirements: [only(labels.instanceType, 'general.large')],
      }),
    );
    world.scale('web', 8).runUntil(() => world.ready('web') === 8);
    const [pod] = world.pods('web').filter(({ node }) => node.startsWith('extra'));
    world.patch('Pod', pod.name.split('/')[1], {
      behaviour: { exits: { after: 5, times: 3, from: world.now } },
    });
    world
      .run('24h')
      .apply(smallPool('general', { expireAfter: '24h' }))
      .run('12h');
    assert.deepEqual(
      [world.report('extra').status.proved, world.report().status.blocked],
      [['amd64'], undefined],
      told(world),
    );
  });

  it('a pool at its limit is not cordoned as a whole to wait for Jobs', () => {
    const spec = { limits: { nodes: 3 } };
    const world = new w.World()
      .apply(w.template(), smallPool('general', spec), job('long', 3, { cpu: '1', seconds: 20 * 3600 }))
      .run('10m');
    world.apply(smallPool('general', { ...spec, expireAfter: '1h' })).run('2h');
    world.apply(w.deployment('api', 1, { cpu: '100m' })).run('6h');
    assert.equal(world.ready('api'), 1, told(world));
  });

  it('one protected pod does not keep a pool of Jobs from having a canary', () => {
    const world = new w.World()
      .apply(
        w.template(),
        smallPool(),
        job('batch-first', 6, { cpu: '800m', seconds: 1800 }),
        w.deployment('runner', 1, { cpu: '100m' }),
        w.pdb('runner', { minAvailable: 1 }),
      )
      .run('10m')
      .apply(disk('30Gi'));
    for (let round = 0; round < 30; round++)
      world.apply(job(`batch-${round}`, 2, { cpu: '800m', seconds: 900 })).run('5m');
    assert.equal(verdictOf(world)?.result, 'Good', told(world));
  });

  it('one earlier restart of an app does not let a crash loop through', () => {
    const world = serving(2, {}, { budget: null })
      .apply(w.deployment('side', 4, { cpu: '10m' }))
      .run('30m');
    world
      .patch('Pod', world.pods('web')[0].name.split('/')[1], {
        behaviour: { exits: { after: 5, times: 1, from: world.now } },
      })
      .run('10m');
    breaks(world, 'web', { exits: { after: 75 } })
      .apply(bad())
      .run('2h');
    assert.equal(verdictOf(world)?.result, 'Failed', told(world));
  });

  it('a CronJob that was failing before the commit does not fail a good template', () => {
    const world = serving(3, {}, { budget: null });
    const attempts = (run) => {
      for (const attempt of 'abcd')
        world.apply(job(`report-${run}${attempt}`, 1, { cpu: '10m', crashes: true })).run('20s');
    };
    world.scheduler.refuses = ({ labels: { app } }, { name }) =>
      (app === 'report-0' && name !== 'general-003') ||
      (app.startsWith('report-3') && name !== 'general-004');
    world.apply(job('report-0', 1, { cpu: '10m', seconds: 30 })).run('1h');
    for (const run of [1, 2]) {
      attempts(run);
      world.run('1h');
    }
    world.apply(disk('30Gi')).runUntil(hasEvicted).run('1m');
    attempts(3);
    assert.equal(verdictOf(world.run('1h')).result, 'Good', told(world));
  });

  for (const nodes of ['50%', '100%'])
    it(`a crash loop that begins in a later wave is judged, though the roll is quick (${nodes})`, () => {
      const world = serving(4, { disruption: { budgets: [{ nodes }] } }, { budget: null }).apply(
        w.deployment('a', 1, { cpu: '10m' }),
        w.deployment('b', 1, { cpu: '10m' }),
      );
      world.scheduler.refuses = ({ labels: { app } }, { name }) =>
        name <= 'general-004' &&
        (app === 'api' ? name === 'general-001' : app !== 'web' && name !== 'general-001');
      world
        .apply(w.deployment('api', 3, { cpu: '10m' }))
        .run('30m')
        .forget();
      breaks(world, 'api', { exits: { after: 75 } })
        .apply(bad())
        .run('2h');
      const looping = world.pods('api').filter(({ restarts }) => restarts?.count > 10);
      assert.ok(looping.length <= 2, `${looping.length} of 3 crash for ever ${told(world)}`);
    });

  it('a pod that tolerates every taint is not moved while it could land on a failed node', () => {
    const world = serving(2, {}, { budget: null }).apply(faultyTemplate('default', 'PodsFail'));
    world
      .runUntil(hasEvicted)
      .annotate('Node', 'general-003', annotations.doNotDisrupt, 'true')
      .runUntil(halted);
    world.scheduler.refuses = ({ labels: { app } }, { name }) => app === 'agent' && name !== 'general-002';
    world.apply(w.deployment('agent', 1, { cpu: '10m', tolerations: [{ operator: 'Exists' }] })).run('1m');
    world.forget().delete('Node', 'general-002').run('30m');
    assert.deepEqual(world.evictions, []);
    assert.match(JSON.stringify(world.step.blocked), /could land on general-003/);
  });

  for (const state of ['full', 'draining'])
    it(`such a pod also waits for a failed node that is ${state}, as a drain makes room for it`, () => {
      const world = serving(2, {}, { budget: null }).apply(faultyTemplate('default', 'PodsFail'));
      world.runUntil(hasEvicted).annotate('Node', 'general-003', annotations.doNotDisrupt, 'true');
      world.runUntil(halted);
      world.apply(w.deployment('agent', 1, { cpu: '800m', tolerations: [{ operator: 'Exists' }] })).run('5m');
      const [{ node }] = world.pods('agent');
      if (state === 'draining') {
        const evict = world.workloads.evict.bind(world.workloads);
        world.workloads.evict = (pod) => pod.metadata.labels.app !== 'web' && evict(pod);
        world.annotate('Node', 'general-003', annotations.doNotDisrupt, null);
        world.runUntil(() => world.nodes().some(({ name, draining }) => name === 'general-003' && draining));
      }
      world.forget().delete('Node', node).run('10m');
      assert.deepEqual(world.evictions, []);
      assert.match(JSON.stringify(world.step.blocked), /could land on general-003/);
    });

  it('pods are not moved onto an overtaken node that a halted pool still has', () => {
    const added = (fault) => [
      w.faultyTemplate('added', fault),
      w.smallPool('added', { templateRef: { name: 'added' }, minNodes: 1 }),
    ];
    const world = w
      .serving(2, {}, { budget: null })
      .apply(...added('PodsFail'))
      .run('1s');
    world.apply(...added('NeverJoins')).run('1h');
    assert.equal(world.report('added').status.phase, 'Halted');
    assert.equal(world.forget().apply(w.disk('30Gi')).run('1h').ready('web'), 4);
    assert.match(JSON.stringify(world.step.blocked), /could land on added-/);
  });

  /** A second commit comes before the pool's first node has opened, so its nodes are never judged. */
  const overtakenAtBirth = (fault, spec) =>
    new w.World()
      .apply(w.template(), w.smallPool('general', spec), w.web(6))
      .runUntil(w.hasLaunched)
      .apply(w.faultyTemplate('default', fault))
      .run('80m')
      .forget();

  it("an app's own bug moves no pod off the overtaken nodes of a paused pool", () => {
    const world = overtakenAtBirth('PodsFail', { rollout: { paused: true } });
    world.apply(w.deployment('buggy', 3, { cpu: '10m', apartBy: 'kubernetes.io/hostname', crashes: true }));
    assert.deepEqual([world.run('2h').ready('web'), world.evictions], [6, []]);
  });

  it('a halted pool keeps its overtaken nodes through a moment without pods', () => {
    const world = overtakenAtBirth('NeverJoins', { consolidation: { policy: 'Never' } });
    assert.equal(world.scale('web', 0).run('20s').scale('web', 6).run('1h').ready('web'), 6);
  });

  it('pods are not moved onto the empty canary of a renamed pool that a later commit overtook', () => {
    const world = serving(3, {}, { budget: null });
    const renamed = smallPool('renamed', { templateRef: { name: 'next' } });
    world.apply(faultyTemplate('next', 'PodsFail'), renamed).delete('NodePool', 'general');
    world.runUntil(w.hasLaunched).run('10s').apply(w.template('next')).run('2h');
    const first = world.launched[0].node;
    assert.deepEqual([world.evictions.filter(({ node }) => node === first), world.ready('web')], [[], 6]);
    assert.ok(world.fewestReady('web') >= 4, told(world));
  });

  for (const minNodes of [0, 2])
    it(`an empty canary that was overtaken goes though its pool's trial is held up, as other pools wait for it (minNodes ${minNodes})`, () => {
      const world = serving(1, { minNodes }, { budget: null });
      world.apply(w.template('other'), smallPool('other', { templateRef: { name: 'other' } }));
      world
        .apply(w.deployment('api', 1, { cpu: '800m', nodeSelector: { [labels.pool]: 'other' } }))
        .run('10m');
      const [other] = world.nodes('other');
      world.scheduler.refuses = ({ labels: { app } }, { name }) => app === 'side' && name !== other.name;
      world.apply(w.deployment('side', 1, { cpu: '10m' })).run('10m');
      world.scheduler.refuses = () => false;
      world.forget().apply(disk('30Gi')).runUntil(w.hasLaunched);
      const nodeSelector = { [labels.hostname]: 'general-001' };
      world.apply(w.deployment('pinned', 1, { cpu: '10m', nodeSelector })).run('2m');
      const overtaken = world.launched[0].node;
      world.apply(disk('40Gi')).annotate('Node', other.name, annotations.replace, 'true').run('30m');
      const left = w.names(world.nodes()).filter((name) => [overtaken, other.name].includes(name));
      assert.deepEqual(left, [], told(world));
    });

  it('failing pods get the canary if the healthy ones fit nowhere else', () => {
    const world = serving(2, {}, { budget: null });
    const nodeSelector = { [labels.hostname]: 'general-001' };
    world.apply(w.deployment('pinned', 1, { cpu: '10m', nodeSelector })).run('10m');
    world.cloud.setFault('general-002', 'PodsFail');
    for (const { name, node } of world.pods('web'))
      if (node === 'general-002') world.delete('Pod', name.split('/')[1]);
    assert.equal(world.run('10m').ready('web'), 2);
    assert.equal(world.apply(disk('30Gi')).run('30m').ready('web'), 4, told(world));
  });

  it('the interruption of a draining node starts no second move', () => {
    const world = serving(3, {}, { startSeconds: 100 }).apply(disk('30Gi')).runUntil(w.hasEvicted);
    const [{ node }] = world.all('drain');
    const { moves } = world.step.memory;
    world.annotate(
      'Pod',
      world
        .pods('web')
        .find((it) => it.node === node && !it.terminating)
        .name.split('/')[1],
      annotations.doNotDisrupt,
      'true',
    );
    world.interrupt(node).run('20s');
    assert.deepEqual([world.all('drain').length, world.all('cancelDrain')], [1, []]);
    assert.deepEqual(world.step.memory.moves, moves);
  });

  it('a moment without readiness does not make an overtaken canary a failed one', () => {
    const world = serving(2, { rollout: { soak: '5m' } }, { budget: null });
    world.apply(disk('30Gi')).runUntil(w.hasEvicted).run('1m').pause().apply(disk('40Gi')).run('10m');
    const canary = world.launched[0].node;
    for (const { name, node } of world.forget().pods('web'))
      if (node === canary)
        world.patch('Pod', name.split('/')[1], {
          behaviour: { flaps: { after: 1, times: 1, from: world.now } },
        });
    assert.deepEqual([world.run('10m').launched, world.evictions], [[], []]);
  });

  it('failing pods that use up their budget get a canary that stands empty', () => {
    const world = serving(2, {}, { budget: { maxUnavailable: 2 } })
      .apply(disk('30Gi'))
      .runUntil(w.hasLaunched);
    world.cloud.setFault('general-002', 'PodsFail');
    for (const { name, node } of world.pods('web'))
      if (node === 'general-002') world.delete('Pod', name.split('/')[1]);
    // This calls off the replacement, whose node stays.
    world.annotate('Node', 'general-001', annotations.doNotDisrupt, 'true').run('2m');
    assert.equal(world.ready('web'), 2);
    world.annotate('Node', 'general-001', annotations.doNotDisrupt, null);
    assert.equal(world.run('30m').ready('web'), 4, told(world));
  });

  for (const [what, remove] of [
    ['their pool', (world) => world.delete('NodePool', 'old')],
    ['their node', (world) => world.delete('Node', world.nodes()[0].name)],
  ])
    it(`pods that only the new revision can serve become its canary when ${what} is deleted`, () => {
      const world = new w.World();
      world.cloud.images = { amd64: 'image-1', arm64: 'image-1' };
      world.apply(w.template(), archPool(['amd64']), w.web(1)).run('1h');
      if (what === 'their pool')
        world
          .scale('web', 0)
          .run('1h')
          .apply(smallPool('old', { weight: 9 }))
          .scale('web', 1)
          .run('1h');
      const [{ name }] = world.nodes();
      remove(world.apply(disk('30Gi'), archPool(['arm64']))).run('1h');
      assert.deepEqual([world.ready('web'), w.names(world.nodes()).includes(name)], [1, false], told(world));
    });

  it("a workload's own crashes on other nodes still excuse the canary once those pods have gone", () => {
    const world = serving(2, { rollout: { soak: '10m' } }, { budget: null }).apply(disk('30Gi'));
    world.runUntil(() => hasEvicted(world) && world.ready('web') === 4);
    const behaviour = { exits: { after: 15, from: world.now } };
    const others = world.pods('web').filter(({ node }) => node !== 'general-003');
    for (const { name } of world.pods('web')) world.patch('Pod', name.split('/')[1], { behaviour });
    world.run('2m').scale('web', 2).run('1s');
    assert.ok(
      others.every(({ name }) => world.pods('web').every((it) => it.name !== name || it.terminating)),
    );
    assert.notEqual(verdictOf(world.run('5m'))?.result, 'Failed', told(world));
  });

  it("a lone pod's own crashes still excuse the canary when it has just been moved once before", () => {
    const world = serving(1, {}, { budget: null }).scale('web', 1).run('1m');
    const behaviour = { exits: { after: 100, from: world.now } };
    world.patch('ReplicaSet', 'web', { spec: { template: { behaviour } } });
    world.patch('Pod', world.pods('web')[0].name.split('/')[1], { behaviour }).run('6m');
    world
      .delete('Node', 'general-001')
      .runUntil(() => world.pods('web').some(({ node, readySince }) => node === 'general-002' && readySince));
    world.apply(disk('30Gi')).run('20m');
    assert.deepEqual(
      [world.evictions.length, verdictOf(world)?.result === 'Failed'],
      [2, false],
      told(world),
    );
  });

  describe('a daemon that crashes in a new pool', () => {
    const withNewPool = () =>
      serving(3, {}, { budget: null })
        .apply(w.daemonSet('agent'))
        .run('30m')
        .apply(faultyTemplate('next', 'DaemonsCrash'), smallPool('new', { templateRef: { name: 'next' } }))
        .apply(w.deployment('api', 4, { cpu: '800m', nodeSelector: { [labels.pool]: 'new' } }));

    it('keeps that pool unproved', () => {
      const world = withNewPool().run('1h');
      assert.deepEqual(
        [verdictOf(world, 'new').reason, world.report('new').status.proved],
        ['Opened', undefined],
      );
    });

    it('is no excuse for the canary of another pool', () => {
      const world = withNewPool().run('1m').apply(faultyTemplate('default', 'DaemonsCrash')).run('1h');
      assert.equal(verdictOf(world)?.reason, 'DaemonsFail', told(world));
    });
  });

  it('pods leave a failed node though the pool has nothing left to keep its minNodes with', () => {
    const world = new w.World();
    world.cloud.images = { amd64: 'image-1', arm64: 'image-1' };
    world.apply(w.template(), archPool(['amd64'], { minNodes: 1, weight: 9 }), smallPool('spare'));
    world.apply(w.web(2, { behaviour: { amd64Only: true } })).run('1h');
    world.apply(archPool(['arm64'], { minNodes: 1, weight: 9 })).run('3h');
    assert.deepEqual([world.ready('web'), world.nodes('general')], [2, []], told(world));
  });

  it('`node replace` gets a moved pod off the one node that it cannot start on', () => {
    const world = serving(3, {}, { budget: null });
    world.cloud.faultFor = () => 'PodsFail';
    world.annotate('Node', 'general-001', annotations.replace, 'true').runUntil(hasEvicted).run('30m');
    world.cloud.faultFor = () => undefined;
    world.annotate('Node', 'general-004', annotations.replace, 'true').run('6h');
    assert.equal(world.ready('web'), 6, told(world));
  });

  it('a single replica that its budget would keep on a failed canary is tried last, and the way out is named', () => {
    const db = [w.statefulSet('db', 1, { cpu: '100m' }), w.pdb('db')];
    const beside = serving(2, {}, { budget: null })
      .apply(...db)
      .run('30m');
    beside.apply(faultyTemplate('default', 'PodsFail')).run('1h');
    assert.deepEqual([halted(beside), beside.ready('db')], [true, 1]);
    assert.ok(!beside.evictions.some(({ pod }) => pod === 'db-0'));

    const alone = new w.World().apply(w.template(), smallPool(), ...db).run('30m');
    alone.apply(faultyTemplate('default', 'PodsFail')).run('1h');
    assert.match(alone.report().status.blocked[0].message, /delete the pod, or .*AlwaysAllow/);
    assert.equal(alone.delete('Pod', 'db-0').run('5m').ready('db'), 1);
  });

  it('a renamed pool of one node takes its pods back', () => {
    const world = serving(1, {}, { budget: null });
    world.apply(faultyTemplate('next', 'PodsFail'), smallPool('renamed', { templateRef: { name: 'next' } }));
    assert.equal(world.delete('NodePool', 'general').run('4h').ready('web'), 2, told(world));
  });

  it('an interrupted canary is followed by another, though its pods went to another pool', () => {
    const world = serving(1, { minNodes: 1 }, { budget: null })
      .apply(disk('30Gi'))
      .runUntil(hasEvicted)
      .run('1m');
    world
      .apply(w.node('other', { cpu: '64' }))
      .interrupt('general-002')
      .run('4h');
    assert.ok(
      world.launched.filter(({ revision }) => revision === world.revisions().at(-1).name).length > 1,
      told(world),
    );
  });

  it('a roll does not cordon a whole pool at its limit to wait for Jobs', () => {
    const spec = { limits: { nodes: 4 } };
    const world = new w.World()
      .apply(w.template(), smallPool('general', spec), job('long', 4, { cpu: '1', seconds: 20 * 3600 }))
      .run('10m');
    world
      .annotate('NodePool', 'general', annotations.replaceBefore, new Date(world.now).toISOString())
      .run('10m');
    world.apply(w.deployment('api', 1, { cpu: '100m' })).run('6h');
    assert.equal(world.ready('api'), 1, told(world));
  });
});
