// Whatever moves running pods, they go onto an unproved revision or architecture only as its canary.
import assert from 'node:assert/strict';
import { annotations, labels } from '../../../crds/index.js';
import { explainNode, forecast, plan } from '../../../operator/planner/index.js';
import * as w from '../../support/world/index.js';
import {
  disk,
  faultyTemplate,
  halted,
  only,
  rolledOut,
  serving,
  smallPool,
} from '../../support/world/index.js';

const anyBudget = { disruption: { budgets: [{ nodes: '100%' }] } };
const verdictOf = (world, pool) => world.revisions(pool).at(-1).verdict;
/** The nodes that pods were evicted from, of those that were there at the start. */
const emptied = (world, before) =>
  before.filter(({ name }) => world.evictions.some(({ node }) => node === name));

function rename(world, fault) {
  const next = fault ? faultyTemplate('next', fault) : w.template('next');
  return world
    .apply(next, smallPool('renamed', { ...anyBudget, templateRef: { name: 'next' } }))
    .delete('NodePool', 'general');
}

const archPool = (architectures, spec = {}) =>
  w.pool('general', {
    requirements: [
      only(labels.instanceType, 'general.small', 'arm.small'),
      only(labels.arch, ...architectures),
    ],
    ...anyBudget,
    ...spec,
  });
function withArmImage() {
  const world = new w.World();
  world.cloud.images = { amd64: 'image-1', arm64: 'image-1' };
  return world;
}
const onAmd64 = (options, spec) =>
  withArmImage()
    .apply(w.template(), archPool(['amd64'], spec), w.web(8, options))
    .run('1h')
    .forget();
const architectures = (world) => [...new Set(world.nodes().map((node) => node.labels[labels.arch]))].sort();
const amd64Only = { behaviour: { amd64Only: true } };

describe('a renamed pool', () => {
  for (const budget of [null, { maxUnavailable: 1 }])
    for (const fault of ['PodsFail', 'CrashLoop', 'DiskFills', 'NeverJoins'])
      it(`costs one node for ${fault}, ${budget ? 'with' : 'without'} a budget, and the pods come back`, () => {
        const world = serving(4, anyBudget, { budget });
        const before = world.nodes();
        rename(world, fault).run('4h');
        assert.ok(emptied(world, before).length <= 1, world.story());
        // Pods that a kubelet evicts are pending, and get a node of the new pool while its verdict is in doubt.
        // A machine that never joins is tried in a second zone.
        assert.equal(
          world.launched.filter((it) => it.fault).length,
          ['DiskFills', 'NeverJoins'].includes(fault) ? 2 : 1,
        );
        assert.deepEqual([world.ready('web'), world.nodes('renamed')], [8, []]);
        assert.equal(world.report('renamed').reason, 'CanaryFailed');
        assert.deepEqual([world.report().health, world.report().reason], ['stalled', 'RemovalBlocked']);
        assert.match(world.report().message, /poolwright restore pool\/general/);
      });

  it('takes the rest of the pods once its canary has passed', () => {
    const world = rename(serving(4, anyBudget, { budget: null })).run('5m');
    assert.equal(world.launched.length, 1);
    assert.equal(world.report('renamed').rolledOut.done, false);
    assert.match(explainNode(world.snapshot, 'general-004').details.at(-1).message, /trial of renamed-/);
    assert.ok(world.steps.every(({ pools }) => pools.every(({ health }) => health !== 'stalled')));
    world.run('10m');
    assert.deepEqual([world.nodes('general').length, world.ready('web'), world.mostMoves()], [0, 8, 1]);
  });

  it('needs no proof with `canary: 0`', () => {
    const world = serving(4, anyBudget, { budget: null });
    world.apply(smallPool('renamed', { rollout: { canary: 0 } })).delete('NodePool', 'general');
    assert.equal(world.run('3m').nodes('general').length, 0);
  });

  it('is planned with its canary as the first wave', () => {
    const { snapshot } = serving(4, anyBudget, { budget: null });
    const { remove } = forecast(snapshot, { templates: [w.template()], pools: [smallPool('renamed')] });
    assert.deepEqual(
      remove.map(({ wave }) => wave),
      [1, 2, 2, 2],
    );
  });
});

describe('a deleted pool whose pods fit nowhere else', () => {
  it('replaces a node that it loses, and grows no further', () => {
    const world = serving(2).delete('NodePool', 'general').run('10m');
    assert.equal(world.interrupt('general-001').run('10m').ready('web'), 4, world.story());
    world.cloud.setFault('general-002', 'NotReady');
    assert.equal(world.run('30m').ready('web'), 4, world.story());
    assert.deepEqual([world.scale('web', 8).run('10m').nodes().length, world.launched.length], [2, 2]);
  });
});

describe('a cheaper pool', () => {
  const withCheaper = (template) =>
    onAmd64().apply(
      template,
      w.pool('cheap', { templateRef: { name: 'next' }, requirements: [only(labels.capacityType, 'spot')] }),
    );

  it('gets the pods of one node, if they fail there', () => {
    const world = withCheaper(faultyTemplate('next', 'PodsFail'));
    const before = world.nodes();
    world.run('6h');
    assert.deepEqual([emptied(world, before).length, world.ready('web')], [1, 8], world.story());
    assert.equal(verdictOf(world, 'cheap').result, 'Failed');
  });

  it('gets them all once it is proved', () => {
    const world = withCheaper(w.template('next')).run('6h');
    assert.deepEqual([world.nodes('general'), world.ready('web')], [[], 8]);
  });

  it('gets no further pods from the scheduler, as no other node drains while its canary has room', () => {
    const world = serving(4, anyBudget, { budget: null });
    const before = world.nodes();
    const large = {
      templateRef: { name: 'next' },
      minNodes: 1,
      requirements: [only(labels.instanceType, 'general.large')],
    };
    world.apply(faultyTemplate('next', 'PodsFail'), w.pool('large', large)).run('2m');
    world.apply(smallPool('general', { ...anyBudget, expireAfter: '11m' })).run('4m');
    assert.equal(emptied(world, before).length, 1, world.story());
  });
});

describe('a newly allowed architecture', () => {
  it('gets a canary, whose failure leaves the other architecture in service', () => {
    const world = onAmd64(amd64Only);
    const before = world.nodes();
    world.apply(archPool(['amd64', 'arm64'])).run('6h');
    assert.deepEqual([emptied(world, before).length, world.ready('web')], [1, 8], world.story());
    assert.ok(halted(world));
    assert.match(world.report().message, /arm64/);
    const { result, architectures: results } = verdictOf(world);
    assert.deepEqual([result, results.amd64.result, results.arm64.result], ['Good', 'Good', 'Failed']);
    assert.deepEqual([world.scale('web', 12).run('5m').ready('web'), architectures(world)], [12, ['amd64']]);
    assert.equal(
      world
        .apply(archPool(['amd64']))
        .run('1m')
        .report().health,
      'ready',
    );
  });

  it('gets a canary when it takes the place of the old one', () => {
    const world = onAmd64(amd64Only).apply(w.pdb('web'));
    const before = world.nodes();
    world.apply(archPool(['arm64'])).run('6h');
    assert.deepEqual([emptied(world, before).length, world.ready('web'), halted(world)], [1, 8, true]);
  });

  it('takes all of the pods once it is proved, or once a retry passes', () => {
    const world = onAmd64();
    world.cloud.faultFor = () => 'ArmFails';
    world
      .apply(archPool(['amd64', 'arm64']))
      .runUntil(halted)
      .run('30m');
    world.cloud.faultFor = () => undefined;
    assert.deepEqual([architectures(world.retry().run('6h')), world.ready('web')], [['arm64'], 8]);
  });

  it('keeps the last good revision for its pods, when a new one fails on it alone', () => {
    const on = (arch) => w.deployment(arch, 4, { cpu: '800m', nodeSelector: { [labels.arch]: arch } });
    const world = withArmImage().apply(w.template(), archPool(['amd64', 'arm64']), on('amd64'), on('arm64'));
    world.run('1h').forget().apply(faultyTemplate('default', 'ArmFails')).run('3h');
    assert.ok(halted(world));
    assert.ok(world.fewestReady('arm64') >= 2, world.story());
    assert.equal(world.scale('arm64', 6).run('5m').ready('arm64'), 6);
  });
});

describe('a revision that the last release judged Good', () => {
  function takenOver(options) {
    const world = onAmd64(options);
    const verdict = { result: 'Good', at: world.now, reason: 'Opened', message: 'general-001 opened' };
    world.annotate(
      'ControllerRevision',
      world.revisions()[0].name,
      annotations.verdict,
      JSON.stringify(verdict),
    );
    return world.restart().forget();
  }

  it('is proved, and has no trial', () => {
    const world = takenOver().run('1s');
    assert.deepEqual([world.report().status.proved, world.step.memory.trials], [['amd64'], {}]);
    assert.deepEqual([verdictOf(world).result, verdictOf(world).reason], ['Good', 'Opened']);
  });

  it('is not proved on an architecture that is allowed later', () => {
    const world = takenOver(amd64Only)
      .run('1m')
      .apply(archPool(['amd64', 'arm64']))
      .run('3h');
    assert.deepEqual([halted(world), world.ready('web')], [true, 8]);
  });
});

describe('a roll', () => {
  it('starts with the node that has the most kinds of workload', () => {
    const world = serving(3);
    world.scheduler.refuses = (pod, node) => pod.labels.app === 'api' && node.name < 'general-003';
    world
      .apply(w.deployment('api', 1, { cpu: '100m' }))
      .run('1m')
      .apply(disk('30Gi'))
      .runUntil(w.hasEvicted);
    assert.equal(world.evictions[0].node, 'general-003');
  });

  it('replaces an overtaken canary before a node whose pods its taint would not repel', () => {
    const world = new w.World()
      .apply(w.template(), smallPool(), w.deployment('big', 1, { cpu: '1500m' }))
      .run('10m');
    world
      .apply(w.deployment('pair', 2, { cpu: '500m' }))
      .run('10m')
      .forget();
    world.apply(disk('30Gi')).runUntil(w.hasEvicted).run('1m');
    const [{ node: overtaken }] = world.launched;
    world
      .apply(w.deployment('tolerant', 1, { cpu: '100m', tolerations: [{ operator: 'Exists' }] }))
      .run('10s');
    assert.notEqual(world.pods('tolerant')[0].node, overtaken);
    world.forget().apply(disk('40Gi')).runUntil(w.hasEvicted);
    assert.equal(world.evictions[0].node, overtaken);
    assert.equal(world.runUntil(rolledOut).run('1m').ready('tolerant'), 1);
  });

  it("gives the budget to an overtaken canary whose pod holds up its source's drain", () => {
    const world = serving(3).apply(faultyTemplate('default', 'PodsFail')).runUntil(w.hasEvicted).run('1m');
    world.apply(
      w.template(),
      smallPool('general', { requirements: [only(labels.instanceType, 'general.small')] }),
    );
    assert.equal(world.run('1s').runUntil(rolledOut).run('1m').ready('web'), 6);
  });

  it('is not failed by a Node whose claim was given up before it joined', () => {
    const world = serving(2);
    world.cloud.faultFor = () => 'NotReady';
    world.apply(disk('30Gi')).runUntil(() => world.nodes().length === 3);
    world.cloud.faultFor = () => undefined;
    world.store.delete(world.store.get('NodeClaim', 'general-003-claim'));
    const { catalog, cluster } = world.snapshot;
    assert.deepEqual(plan({ catalog, cluster, now: world.now + 20 * w.minute }, 'operate').verdicts, []);
  });

  it('of a pool with one node is not done before its verdict', () => {
    const world = serving(1, {}, { budget: null }).apply(disk('30Gi')).run('1s').runUntil(rolledOut);
    assert.equal(verdictOf(world)?.reason, 'Soaked');
  });

  it('of an idle pool proves nothing, so pods that come later have a canary', () => {
    const world = serving(0, { minNodes: 2 }).apply(disk('30Gi')).runUntil(rolledOut);
    assert.deepEqual([verdictOf(world).reason, world.report().status.proved], ['Opened', undefined]);
    assert.deepEqual(world.scale('web', 2).run('6m').report().status.proved, ['amd64']);
  });

  it('does not pass on a canary whose pods went elsewhere, and says why it stalls', () => {
    const world = serving(1, {}, { budget: null }).apply(disk('30Gi')).runUntil(w.hasLaunched);
    world.apply(w.node('other', { cpu: '64' })).run('3h');
    assert.deepEqual([verdictOf(world), world.report().reason], [undefined, 'ProgressDeadlineExceeded']);
    assert.match(world.report().message, /no workload pod/);
  });
});

describe('moved pods that do not become Ready', () => {
  /** The app cannot start any more, though its running pods serve. */
  const cannotStart = (world, crashes = true) =>
    world.patch('ReplicaSet', 'web', { spec: { template: { behaviour: { crashes } } } });
  const expiring = () =>
    cannotStart(serving(4, {}, { budget: null })).apply(smallPool('general', { expireAfter: '10m' }));

  it('stop their pool for that cause, and no timer lifts that', () => {
    const world = expiring();
    const before = world.nodes();
    world.run('24h');
    assert.deepEqual([emptied(world, before).length, world.ready('web')], [1, 6]);
    assert.deepEqual([world.report().health, world.report().reason], ['stalled', 'MovedPodsNotReady']);
    assert.match(world.report().message, /default\/web-.*rollout retry general/);
  });

  it('stop it no longer once a person retries', () => {
    const world = expiring().run('1h').forget();
    assert.ok(world.retry().run('5m').evictions.length > 0);
  });

  it('delay no repair', () => {
    const world = cannotStart(expiring().run('1h'), false).forget();
    world.cloud.setFault('general-004', 'NotReady');
    assert.deepEqual(w.names(world.run('20m').all('drain')), ['general-004']);
  });
});
