// What besides its own canary a roll can wait for: another pool, and Prometheus.
import assert from 'node:assert/strict';
import { labels } from '../../../crds/index.js';
import { render } from '../../../operator/report/lines.js';
import { planLines } from '../../../operator/report/plan-text.js';
import { merge, previewOf, warningsCausedBy } from '../../support/previews.js';
import * as w from '../../support/world/index.js';
import { disk, halted, names, serving, smallPool, template, World } from '../../support/world/index.js';

describe('rollout.after', () => {
  const pools = (rollout = {}, staging = {}) => [
    smallPool('staging', staging),
    smallPool('general', { rollout: { after: ['staging'], ...rollout } }),
  ];
  const appIn = (pool, replicas) =>
    w.deployment(pool, replicas, { cpu: '800m', nodeSelector: { [labels.pool]: pool } });
  const running = (rollout, stagingPods = 2) =>
    new World()
      .apply(template(), ...pools(rollout), appIn('staging', stagingPods), appIn('general', 6))
      .run('10m')
      .forget();
  const launchesIn = (world, pool) => world.launched.filter((it) => it.pool === pool);

  for (const canary of [1, 0])
    it(`with canary: ${canary}, launches nothing of a template until the other pool has proved it`, () => {
      const world = running({ canary }).apply(disk('30Gi')).run('2m');
      const [good] = world.revisions();
      assert.match(world.report().rolledOut.message, /^0 of 3 .* only once the pool staging has proved it$/);
      assert.deepEqual([world.report().status.phase, world.report().health], ['Waiting', 'ready']);
      world.scale('general', 8).run('2m');
      assert.deepEqual(
        launchesIn(world, 'general').map(({ revision }) => revision),
        [good.name],
      );
      world.runUntil(w.rolledOut);
      const provedAt = world.revisions('staging')[1].verdict.at;
      assert.ok(
        launchesIn(world, 'general')
          .slice(1)
          .every(({ at }) => at >= provedAt),
      );
      assert.deepEqual(
        [...new Set(world.nodes('general').map(({ revision }) => revision))],
        [world.revisions()[1].name],
      );
    });

  it('costs the pool nothing for a bad commit, and stalls it until the revert', () => {
    const world = running().apply(w.faultyTemplate('default', 'PodsFail')).run('2h');
    assert.deepEqual(launchesIn(world, 'general'), []);
    assert.equal(world.report().reason, 'NotProvedElsewhere');
    assert.match(world.report().message, /it failed there/);
    world.apply(template()).run('10m');
    assert.deepEqual([world.report().health, world.report().status.phase], ['ready', 'Current']);
  });

  it('takes no proof from a pool with no pods, or from one that was undone', () => {
    assert.equal(running({}, 0).apply(disk('30Gi')).run('3h').report().status.phase, 'Waiting');
    const world = running().pause().apply(disk('30Gi')).run('30m');
    world.undo(world.revisions('staging')[0].name, { pool: 'staging' }).pause(false).run('1h');
    assert.deepEqual(launchesIn(world, 'general'), []);
    assert.match(world.report().message, /that was undone there/);
  });

  it('holds neither a change to the pool alone, nor repairs, nor the way back', () => {
    const world = running({}, 0);
    const labelled = smallPool('general', { labels: { team: 'a' }, rollout: { after: ['staging'] } });
    world.apply(labelled).run('1m').runUntil(w.rolledOut).apply(disk('30Gi')).run('1m').forget();
    world.cloud.setFault(world.nodes('general')[0].name, 'NotReady');
    world.run('1h');
    assert.deepEqual(
      [world.ready('general'), world.launched.map(({ revision }) => revision)],
      [6, [world.revisions()[1].name]],
    );
    assert.equal(world.apply(template()).run('1m').report().status.phase, 'Current');
  });

  for (const [title, objects, says] of [
    ['a pool that is missing', [smallPool('general', { rollout: { after: ['typo'] } })], /no such pool/],
    ['a cycle', pools({}, { rollout: { after: ['general'] } }), /general after staging after general/],
    [
      'another template',
      [template('other'), ...pools({}, { templateRef: { name: 'other' } })],
      /differs in template\.disks/,
    ],
  ])
    it(`stalls for ${title}, and the plan says so`, () => {
      const world = running()
        .apply(...objects)
        .run('1m');
      const all = [disk('30Gi'), ...objects, ...(objects.length === 1 ? [smallPool('staging')] : [])];
      const blocked = previewOf(world, all).remove.filter(({ pool }) => pool === 'general');
      assert.deepEqual(
        blocked.map(({ blockedBy }) => says.test(blockedBy[0].message)),
        [true, true, true],
      );
      assert.match(merge(world, all).run('1h').report().message, says);
      assert.deepEqual([world.report().health, launchesIn(world, 'general')], ['stalled', []]);
    });

  it('holds a pool that has never had a node on its first revision', () => {
    const world = new World().apply(template(), ...pools(), appIn('staging', 2)).run('10m');
    world.apply(w.faultyTemplate('default', 'PodsFail')).run('1h').apply(appIn('general', 4)).run('10m');
    assert.equal(world.ready('general'), 4);
  });

  it('moves no running pod to a new pool before the proof, and the plan says so', () => {
    const anywhere = w.deployment('web', 4, { cpu: '800m', nodeSelector: { tier: 'web' } });
    const named = (name) => smallPool(name, { labels: { tier: 'web' }, rollout: { after: ['staging'] } });
    const world = new World().apply(
      template(),
      smallPool('staging'),
      named('general'),
      appIn('staging', 2),
      anywhere,
    );
    const broken = w.faultyTemplate('default', 'PodsFail');
    world.run('10m').apply(broken).run('1h');
    const renamed = [broken, smallPool('staging'), named('next')];
    const blocked = previewOf(world, renamed).remove.filter(({ pool }) => pool === 'general');
    assert.match(blocked[0].blockedBy[0].message, /it failed there/);
    assert.deepEqual(merge(world, renamed).run('1h').evictions, []);
    assert.deepEqual(names(world.apply(template()).run('2h').nodes('general')), []);
  });

  it('is not taken out without a warning and the fields that then roll', () => {
    const broken = w.faultyTemplate('default', 'PodsFail');
    const plan = previewOf(running().apply(broken).run('1h'), [broken, smallPool('staging'), smallPool()]);
    assert.deepEqual(warningsCausedBy(plan), ['NotProved']);
    assert.match(
      render(planLines(plan), { colour: false }),
      /general gets new nodes.*\n +template\.userData: changed/,
    );
  });

  it('takes a template that was undone for unproved when it is committed again', () => {
    const world = running().pause().apply(disk('30Gi')).run('30m');
    world.undo(world.revisions('staging')[0].name, { pool: 'staging' }).run('10m');
    world.apply(template()).pause(false).run('10m');
    assert.ok(warningsCausedBy(previewOf(world, [disk('30Gi'), ...pools()])).includes('FailedChangeReturns'));
    world.forget().apply(disk('30Gi')).run('4m');
    assert.deepEqual(
      [world.report('staging').status.phase, world.report().health, launchesIn(world, 'general')],
      ['Canary', 'ready', []],
    );
    world.runUntil(w.rolledOut);
  });

  it('says what to do if only the images differ', () => {
    const world = running({ followImage: true });
    world.cloud.images = { amd64: 'image-2' };
    assert.match(world.run('5m').report().message, /it keeps other images; set rollout\.followImage there/);
  });

  it('is planned to its end, one pool after the other', () => {
    const plan = previewOf(running(), [disk('30Gi'), ...pools()]);
    assert.deepEqual(
      plan.remove.map(({ pool }) => pool),
      ['staging', 'general', 'general', 'general'],
    );
    assert.deepEqual(warningsCausedBy(plan), ['WaitsForPool']);
    assert.ok(plan.estimate.seconds > 2 * 300 + 4 * 60);
  });
});

describe('rollout.analysis', () => {
  const analysis = [{ name: 'errors', query: 'errors{node=~"$nodes"}', max: 0.1 }];
  const rolling = (rollout = {}) => {
    const world = serving(3).apply(smallPool('general', { rollout: { analysis, ...rollout } }));
    return world.apply(disk('30Gi')).runUntil(({ step }) => step.queries.length > 0);
  };
  /** Answers each query as often as it asks to be, for so many minutes. */
  function answer(world, minutes, of) {
    for (let seconds = 0; seconds < minutes * 60; seconds += 30) {
      world.store.cluster.measurements = world.step.queries.map(({ id }) => ({
        id,
        at: world.now,
        values: [],
        ...of(seconds),
      }));
      world.store.version++;
      world.run('30s');
    }
    return world;
  }
  const [good, bad] = [{ values: [0, 0.1] }, { values: [0, 0.5] }];

  it('asks about the canary once it holds pods, and passes the revision after the soak', () => {
    const world = rolling();
    assert.equal(world.step.queries[0].text, 'errors{node=~"(general-004)"}');
    assert.equal(answer(world, 4, () => good).report().status.phase, 'Canary');
    assert.equal(answer(world, 15, () => good).report().status.phase, 'Current');
    assert.deepEqual(world.step.queries, []);
  });

  it('fails the revision once any series has been out of bounds for the soak, at the cost of one node', () => {
    const world = answer(rolling(), 20, () => bad);
    assert.ok(halted(world));
    assert.match(
      world.report().message,
      /^AnalysisFailed: the analysis errors gave 0.5, above its max of 0.1/,
    );
    assert.equal(world.all('drain').filter(({ node }) => node <= 'general-003').length, 1);
  });

  it('takes one breach for one more soak, and three for a failure, across restarts', () => {
    const once = answer(rolling(), 8, (seconds) => (seconds === 240 ? bad : good));
    assert.match(once.report().rolledOut.message, /must stay within them for a soak/);
    assert.equal(answer(once, 15, () => good).report().status.phase, 'Current');
    const thrice = rolling();
    for (let round = 0; round < 3; round++)
      answer(thrice.restart(), 1, (seconds) => (seconds === 0 ? bad : good));
    assert.ok(halted(thrice));
  });

  for (const [title, measurement, says] of [
    ['no data', {}, /gave no data/],
    ['NaN', { values: [0, NaN] }, /gave NaN/],
    ['no answer', { error: 'connection refused' }, /has no answer: connection refused/],
    ['a partial answer', { values: [0], error: 'a store is down' }, /a store is down/],
  ])
    it(`takes ${title} for neither a pass nor a failure, though it passed at first`, () => {
      const world = answer(rolling({ progressDeadline: '10m' }), 25, (seconds) =>
        seconds < 120 ? good : measurement,
      );
      assert.deepEqual([world.report().reason, world.all('verdicts')], ['ProgressDeadlineExceeded', []]);
      assert.match(world.report().message, says);
      assert.equal(answer(world, 15, () => good).report().status.phase, 'Current');
    });

  it('does not count a time with no answer towards the soak after a breach', () => {
    const world = answer(rolling(), 8, (seconds) =>
      seconds === 0 ? bad : seconds < 420 ? { error: 'timeout' } : good,
    );
    assert.deepEqual(world.all('verdicts'), []);
  });

  it('never passes on an answer from before the end of the soak', () => {
    const world = answer(rolling(), 4, () => good).run('1h');
    assert.deepEqual([world.all('verdicts'), names(world.nodes()).length], [[], 3]);
  });
});
