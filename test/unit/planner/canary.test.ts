import assert from 'node:assert/strict';
import { annotations } from '../../../crds/index.js';
import * as w from '../../support/world/index.js';
import {
  disk,
  faultyTemplate,
  halted,
  hasEvicted,
  hasVerdict,
  minute,
  names,
  rolledOut,
  serving,
  smallPool,
} from '../../support/world/index.js';

const verdictOf = (world) => world.revisions().at(-1).verdict;
const crashEverywhere = (world, app) => {
  const behaviour = { crashes: true };
  world.patch('ReplicaSet', app, { spec: { template: { behaviour } } });
  for (const { name } of world.pods(app)) world.patch('Pod', name.split('/')[1], { behaviour });
  return world;
};

describe('a canary', () => {
  it('holds Ready pods for the soak before any other node is touched', () => {
    const world = serving(4, { disruption: { budgets: [{ nodes: '100%' }] } }).apply(disk('30Gi'));
    world.runUntil(hasVerdict);
    assert.equal(verdictOf(world).at, world.evictions[0].at + 10_000 + 5 * minute);
    assert.equal(world.launched.filter(({ at }) => at < world.now).length, 1);
    assert.equal(world.launched.length, 4);
  });

  it('is as many nodes as the pool asks for', () => {
    const world = serving(5, { rollout: { canary: 2 } })
      .apply(disk('30Gi'))
      .runUntil(hasVerdict);
    assert.match(verdictOf(world).message, /^general-006, general-007 held Ready pods/);
  });

  it('is the whole of a pool that is smaller than that', () => {
    const world = serving(1, { rollout: { canary: 3 } })
      .apply(disk('30Gi'))
      .runUntil(hasVerdict);
    assert.deepEqual([verdictOf(world).result, world.launched.length], ['Good', 1]);
  });

  for (const [fault, reason, evictions] of [
    ['NeverJoins', 'NeverJoined', 0],
    ['NotReady', 'NeverReady', 0],
    ['Rejected', 'TemplateRejected', 0],
    ['HalfMemory', 'CapacityShort', 0],
    ['PodsFail', 'PodsFail', 2],
  ]) {
    it(`halts the roll for ${fault}: no second node is emptied, pods stay within their budget, and the pool scales up`, () => {
      const world = serving(4);
      const [good] = world.revisions();
      const nodes = names(world.nodes());
      world.apply(faultyTemplate('default', fault)).runUntil(halted, '35m').run('3h');
      // A machine that does not open is tried in a second place before its revision is blamed.
      const tries = reason.startsWith('Never') ? 2 : 1;
      assert.deepEqual([world.report().health, world.report().reason], ['stalled', 'CanaryFailed']);
      assert.match(world.report().message, new RegExp(`^${reason}: .*general-00${4 + tries}`));
      assert.equal(world.all('launch').length, tries, world.story());
      assert.deepEqual(names(world.nodes()), nodes);
      assert.deepEqual(
        world.nodes().flatMap(({ taints }) => taints),
        [],
      );
      assert.equal(world.evictions.length, evictions);
      assert.ok(world.fewestReady('web') >= 7);

      world.forget().scale('web', 10).run('2m');
      assert.deepEqual(
        [world.ready('web'), world.launched.map(({ revision }) => revision)],
        [10, [good.name]],
      );
      world.forget().apply(w.template()).run('1h');
      assert.deepEqual([world.launched, world.evictions, world.report().health], [[], [], 'ready']);
    });
  }

  for (const soak of ['5m', '30m']) {
    it(`fails when its node stops being Ready during a soak of ${soak}, and is replaced from the good revision`, () => {
      const world = serving(4, { rollout: { soak } })
        .apply(faultyTemplate('default', 'FailsLater'))
        .run('2h');
      assert.equal(verdictOf(world).reason, 'NodeNotReady');
      assert.equal(world.launched.filter(({ fault }) => fault).length, 1);
      assert.deepEqual([world.ready('web'), world.nodes().length], [8, 4]);
    });
  }

  it('passes empty when the workload that was moved is scaled down to pods outside the pool', () => {
    const world = new w.World().apply(w.node('other', { cpu: '1' }), w.template(), smallPool(), w.web(5));
    world.run('10m').apply(disk('30Gi')).runUntil(hasEvicted).scale('web', 1);
    assert.deepEqual([world.run('30m').nodes(), verdictOf(world)?.reason], [[], 'Opened']);
  });

  it('takes the pods that fail on an old node, when their budget blocks every other', () => {
    const world = serving(2, {}, { budget: { maxUnavailable: 2 } });
    world.cloud.setFault(world.nodes()[0].name, 'PodsFail');
    world.run('1m').apply(disk('30Gi')).runUntil(rolledOut);
    assert.deepEqual([verdictOf(world).reason, world.ready('web')], ['Soaked', 4]);
  });

  it('fails when its machine vanishes, and is tried again only on request', () => {
    const world = serving(4).apply(disk('30Gi')).runUntil(hasEvicted);
    const lostAt = new Date(world.now).toISOString();
    world.annotate('ControllerRevision', world.revisions().at(-1).name, annotations.nodeLostAt, lostAt);
    assert.deepEqual([verdictOf(world.run('1h')).reason, halted(world)], ['Vanished', true]);
    assert.ok(rolledOut(world.retry().run('2h')));
  });

  it('has its failed nodes replaced even when they are most of the pool', () => {
    const spec = { rollout: { canary: 3 }, disruption: { budgets: [{ nodes: 3 }] } };
    const world = serving(4, spec, { budget: null }).apply(faultyTemplate('default', 'FailsLater')).run('1h');
    assert.ok(halted(world));
    assert.ok(world.nodes().every(({ ready }) => ready));
    assert.equal(world.ready('web'), 8);
  });

  it('has its dead nodes replaced although a new commit came before the verdict', () => {
    const world = serving(3, { rollout: { canary: 2 } }, { budget: null }).apply(
      faultyTemplate('default', 'FailsLater'),
    );
    world
      .runUntil(() => world.evictions.length === 4)
      .apply(disk('30Gi'))
      .runUntil(rolledOut, '1h');
    assert.ok(world.nodes().every(({ ready }) => ready));
  });

  it('does not hold up a commit that mends it before the verdict', () => {
    const world = serving(3, {}, { cpu: '1' }).apply(faultyTemplate('default', 'PodsFail'));
    world.runUntil(w.hasEvicted).run('1m').apply(disk('30Gi')).runUntil(rolledOut, '1h');
    assert.deepEqual([world.run('1m').ready('web'), world.fewestReady('web')], [6, 5]);
  });

  it('gives up the pods that can go when it fails, though a budget holds others', () => {
    const world = serving(2, {}, { budget: null })
      .apply(faultyTemplate('default', 'PodsFail'))
      .runUntil(w.hasEvicted);
    world.apply(w.deployment('api', 1, { cpu: '100m' }), w.pdb('api', { minAvailable: 1 })).run('1m');
    assert.equal(world.pods('api')[0].node, 'general-003');
    assert.equal(world.runUntil(halted).run('5m').ready('web'), 4);
    assert.deepEqual(
      [names(world.step.blocked), world.report().status.disruptionsAllowed.Drifted],
      [['general-003'], 1],
    );
  });

  it('is replaced at once by a revert, and no other node is', () => {
    const world = serving(3, {}, { budget: null })
      .apply(faultyTemplate('default', 'PodsFail'))
      .runUntil(w.hasEvicted);
    world.run('1m').forget().apply(w.template()).runUntil(rolledOut, '5m');
    assert.deepEqual(names(world.all('drain')), ['general-004']);
  });

  it('sees pods fail although a scale-up has made up their number', () => {
    const world = serving(3).apply(faultyTemplate('default', 'PodsFail')).runUntil(w.hasEvicted);
    world.scheduler.refuses = (_, node) => node.name === 'general-004';
    world.apply(w.node('spare')).scale('web', 8).run('10m');
    assert.equal(verdictOf(world)?.reason, 'PodsFail');
  });

  it('is not failed by a stockout', () => {
    const world = serving(2);
    world.cloud.isSoldOut = () => true;
    world.apply(disk('30Gi')).run('30m');
    assert.deepEqual([verdictOf(world), world.evictions], [undefined, []]);
    world.cloud.isSoldOut = () => false;
    assert.equal(verdictOf(world.runUntil(rolledOut)).result, 'Good');
  });

  it('is not failed by an interruption', () => {
    const world = serving(2).apply(disk('30Gi')).runUntil(w.hasEvicted).run('1m');
    world.interrupt('general-003').run('1m').runUntil(rolledOut).run('6m');
    assert.equal(verdictOf(world).result, 'Good');
  });

  it('is not failed by a pod that was failing before', () => {
    const world = serving(2)
      .apply(w.deployment('broken', 2, { cpu: '100m', crashes: true }))
      .run('5m');
    world.apply(disk('30Gi')).runUntil(rolledOut);
    assert.equal(verdictOf(world).result, 'Good');
    assert.equal(world.evictions.filter(({ pod }) => pod.startsWith('broken')).length, 2);
  });

  it('is not failed by a workload that breaks on every node', () => {
    const world = serving(3).apply(disk('30Gi')).runUntil(w.hasEvicted).run('1m');
    assert.equal(verdictOf(crashEverywhere(world, 'web').run('30m')), undefined);
    assert.equal(world.launched.length, 1);
  });

  it('is not failed by an outage of the whole pool', () => {
    const world = serving(4).apply(disk('30Gi')).runUntil(w.hasEvicted).run('1m');
    const nodes = names(world.nodes());
    for (const name of nodes) world.cloud.setFault(name, 'NotReady');
    world.run('8m');
    for (const name of nodes) world.cloud.setFault(name, undefined);
    assert.equal(verdictOf(world.runUntil(hasVerdict)).result, 'Good');
  });

  it('gives a slow pod longer than the soak to start', () => {
    const world = serving(2, {}, { startSeconds: 500 }).apply(disk('30Gi')).runUntil(hasVerdict);
    assert.equal(verdictOf(world).result, 'Good');
  });

  it('proves nothing while it is empty', () => {
    const world = serving(3).apply(faultyTemplate('default', 'PodsFail')).runUntil(w.hasLaunched);
    world.scheduler.refuses = (_, node) => node.name === 'general-004';
    assert.equal(verdictOf(world.run('2h'))?.result === 'Good', false);
    assert.ok(world.fewestReady('web') >= 5);
  });

  it('may be empty in a pool with no pods', () => {
    const world = serving(0, { minNodes: 3 }).apply(disk('30Gi')).runUntil(rolledOut);
    assert.match(verdictOf(world).message, /no pods for 5m/);
    assert.equal(Math.min(...world.timeline.map(({ nodes }) => nodes)), 3);
  });

  it('leaves scale-up to the last good revision, except for pods that need the new one', () => {
    const world = serving(2)
      .apply(smallPool('general', { labels: { team: 'a' } }))
      .pause()
      .scale('web', 6)
      .run('2m');
    world.apply(w.pod('picky', { nodeSelector: { team: 'a' } })).run('2m');
    assert.deepEqual(
      world.launched.map(({ revision }) => revision),
      names(world.revisions()),
    );
  });

  it('lets a commit cure a good revision that has stopped launching', () => {
    const world = serving(1).scale('web', 0).run('10m');
    const [good] = world.revisions();
    world.cloud.faultFor = ({ spec }) => (spec.revision === good.name ? 'Rejected' : undefined);
    world.scale('web', 2).run('10m').apply(disk('30Gi')).run('2m');
    assert.equal(world.ready('web'), 2);
  });

  it('is tried again after `retry`, and not before', () => {
    const world = serving(2);
    world.cloud.faultFor = () => 'NeverJoins';
    world.apply(disk('30Gi')).runUntil(halted);
    world.cloud.faultFor = () => undefined;
    assert.equal(world.run('3h').launched.length, 2);
    assert.equal(verdictOf(world.retry().runUntil(rolledOut)).result, 'Good');
  });

  it('soaks anew after a retry, however long its pods have been Ready', () => {
    const world = serving(3, { rollout: { soak: '10m' } })
      .apply(w.disk('30Gi'))
      .run('9m')
      .forget();
    assert.deepEqual(world.retry().run('9m').all('verdicts'), []);
    assert.equal(world.run('2m').all('verdicts')[0].verdict.result, 'Good');
  });

  it('is not proved after a retry by pods that crashed on it before, and have stopped', () => {
    const world = serving(3, { limits: { nodes: 3 }, rollout: { soak: '5m' } }, { budget: null });
    world.apply(faultyTemplate('default', 'CrashesThrice')).runUntil(hasEvicted);
    world.cloud.isSoldOut = () => true;
    world.runUntil(halted).run('15m');
    world.cloud.isSoldOut = () => false;
    const results = world
      .forget()
      .retry()
      .run('1h')
      .all('verdicts')
      .map(({ verdict }) => verdict.result);
    assert.deepEqual(results, ['Failed']);
  });

  it('says so if no other pods can come to prove it then', () => {
    const world = serving(2, { limits: { nodes: 2 } }, { budget: null });
    world.apply(faultyTemplate('default', 'CrashesThrice')).runUntil(hasEvicted);
    world.cloud.isSoldOut = () => true;
    world.runUntil(halted).run('15m');
    for (const { name } of world.nodes().slice(0, -1))
      world.annotate('Node', name, annotations.doNotDisrupt, 'true');
    assert.match(JSON.stringify(world.retry().run('3h').report()), /restarted there before the retry/);
  });

  /** A new workload has taken the canary's room, and crashed there. No other canary can be launched. */
  function withNewWorkload() {
    const world = serving(3, {}, { budget: null });
    world.apply(faultyTemplate('default', 'CrashesThrice')).runUntil(w.hasLaunched);
    world.run('10s').cloud.isSoldOut = () => true;
    return world.apply(w.deployment('new', 1, { cpu: '1200m' })).run('30m');
  }

  it('is not proved the moment that another pod comes to such a canary', () => {
    const joined = withNewWorkload().apply(w.deployment('another', 1, { cpu: '400m' }));
    const replaced = withNewWorkload();
    replaced.delete('Pod', replaced.pods('new')[0].name.split('/')[1]);
    for (const world of [joined, replaced]) assert.notEqual(verdictOf(world.run('20m'))?.result, 'Good');
  });

  it('is proved by a workload that restarts as it starts, if no other pods can come', () => {
    const world = serving(0).apply(disk('30Gi')).run('10m');
    world.apply(w.deployment('new', 2, { behaviour: { exits: { after: 5, times: 3 } } })).run('30m');
    assert.equal(verdictOf(world).architectures.amd64?.reason, 'Soaked');
  });

  it('is not proved by a new workload that crashed on it, and runs nowhere else', () => {
    const world = withNewWorkload();
    assert.deepEqual([verdictOf(world), world.evictions], [undefined, []]);
    world.cloud.isSoldOut = () => false;
    assert.equal(verdictOf(world.runUntil(hasVerdict)).result, 'Failed');
  });

  it('halts again if the retry fails too', () => {
    const world = serving(2).apply(faultyTemplate('default', 'PodsFail')).runUntil(halted).run('10m');
    assert.ok(!halted(world.retry().run('1m')));
    assert.equal(world.runUntil(halted).run('1h').launched.length, 2);
  });

  it('gives way to a commit that mends the fault', () => {
    const world = serving(3).apply(faultyTemplate('default', 'PodsFail')).runUntil(halted);
    world.apply(disk('30Gi')).runUntil(rolledOut);
    assert.deepEqual([world.report().health, world.run('1m').ready('web')], ['ready', 6]);
  });

  it('is not blamed for a catalog that overstates every node', () => {
    const world = new w.World();
    world.cloud.faultFor = () => 'HalfMemory';
    world.apply(w.template(), smallPool(), w.web(4)).run('10m').apply(disk('30Gi')).runUntil(rolledOut);
    assert.equal(verdictOf(world).result, 'Good');
  });
});
