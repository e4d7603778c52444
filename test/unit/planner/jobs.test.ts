// Pods that run to completion are let finish.
import assert from 'node:assert/strict';
import { forecast } from '../../../operator/planner/index.js';
import * as w from '../../support/world/index.js';
import {
  disk,
  faultyTemplate,
  job,
  names,
  rolledOut,
  serving,
  smallPool,
} from '../../support/world/index.js';

const hour = 3600;
const lost = (world) => world.evictions.filter(({ pod }) => pod.startsWith('batch'));
const verdictOf = (world) => world.revisions().at(-1).verdict;
/** A small Job on one of three nodes of `web`. */
const beside = (seconds, spec = {}, options = {}) =>
  serving(3, spec)
    .apply(job('batch', 1, { cpu: '100m', seconds, ...options }))
    .run('1m');
const onlyJobs = (seconds) =>
  new w.World()
    .apply(w.template(), smallPool(), job('batch-first', 6, { cpu: '800m', seconds }))
    .run('10m')
    .forget();

/** A short Job every two minutes. */
function keepSubmitting(world, rounds) {
  for (let round = 0; round < rounds; round++)
    world.apply(job(`batch-${round}`, 1, { cpu: '800m', seconds: 60 })).run('2m');
  return world;
}

describe('a Job', () => {
  it('keeps its node through a roll, which goes on without it and does not stall', () => {
    const world = beside(30 * hour);
    const { node } = world.pods('batch')[0];
    world.apply(disk('30Gi')).run('5h');
    assert.deepEqual([lost(world), world.ready('web'), world.report().health], [[], 6, 'ready']);
    assert.deepEqual(names(world.nodes().filter(({ cordoned }) => cordoned)), [node]);
    assert.deepEqual(
      [world.report().status.updatedNodes, world.report().status.disruptionsAllowed.Drifted],
      [3, 1],
    );
    assert.match(world.report().rolledOut.message, /default\/batch-0 to finish/);
    assert.deepEqual(w.warningsOf(world), []);
    assert.deepEqual(w.warningsOf(world.run('20h')), ['WaitsForJobs']);
    assert.deepEqual([world.runUntil(rolledOut, '6h').nodes().length, lost(world)], [3, []]);
  });

  it('keeps its node from being consolidated', () => {
    const world = new w.World().apply(
      w.template(),
      w.pool(),
      w.web(8),
      job('batch', 1, { cpu: '100m', seconds: 3 * hour }),
    );
    world.run('10m').scale('web', 0).run('2h');
    assert.deepEqual([lost(world), world.nodes().map(({ cordoned }) => cordoned)], [[], [false]]);
    assert.deepEqual(world.run('2h').nodes(), []);
  });

  it('is waited for until drainTimeout', () => {
    const world = beside(30 * hour, { disruption: { drainTimeout: '1h' } })
      .apply(disk('30Gi'))
      .run('55m');
    assert.equal(world.pods('batch').length, 1);
    assert.equal(world.runUntil(rolledOut, '1h').pods('batch').length, 0);
  });

  const ignoring = {
    podFailurePolicy: { rules: [{ action: 'Ignore', onPodConditions: [{ type: 'DisruptionTarget' }] }] },
  };
  for (const [what, spec, options] of [
    ['its pool has `jobs: Evict`', { disruption: { jobs: 'Evict' } }, {}],
    [
      'it is safe to evict',
      {},
      { annotations: { 'cluster-autoscaler.kubernetes.io/safe-to-evict': 'true' } },
    ],
    ['its policy ignores DisruptionTarget', {}, { spec: ignoring }],
  ])
    it(`is evicted if ${what}`, () => {
      assert.equal(
        lost(
          beside(30 * hour, spec, options)
            .apply(disk('30Gi'))
            .runUntil(rolledOut),
        ).length,
        1,
      );
    });

  it('does not hold an interrupted node', () => {
    const world = beside(30 * hour);
    assert.equal(lost(world.interrupt(world.pods('batch')[0].node).run('1m')).length, 1);
  });

  it('is not planned to move, and the plan says that its node waits', () => {
    const plan = forecast(beside(hour).snapshot, { templates: [disk('30Gi')], pools: [smallPool()] });
    const moved = [...plan.launch.flatMap(({ pods }) => pods), ...plan.fits.map(({ pod }) => pod)];
    assert.deepEqual([moved.length, plan.remove.length, plan.unschedulable], [6, 3, []]);
    assert.deepEqual(
      plan.warnings.map(({ reason }) => reason),
      ['WaitsForJobs'],
    );
  });
});

describe('a roll of a pool that runs only Jobs', () => {
  it('fails none, and takes new ones as its evidence', () => {
    const world = onlyJobs(2 * hour)
      .apply(disk('30Gi'))
      .run('100m');
    assert.deepEqual(
      [verdictOf(world), world.launched.length, world.report().health],
      [undefined, 1, 'ready'],
    );
    assert.equal(verdictOf(world.run('30m')), undefined);
    keepSubmitting(world, 5).runUntil(rolledOut);
    assert.deepEqual([verdictOf(world).reason, lost(world)], ['Soaked', []]);
  });

  it('halts when new Jobs fail on the canary alone', () => {
    const world = keepSubmitting(
      onlyJobs(2 * hour)
        .apply(faultyTemplate('default', 'PodsFail'))
        .run('5m'),
      6,
    );
    assert.deepEqual([verdictOf(world)?.reason, lost(world)], ['PodsFail', []]);
  });

  it('is planned to its end', () => {
    const plan = forecast(onlyJobs(hour).snapshot, { templates: [disk('30Gi')], pools: [smallPool()] });
    assert.deepEqual(
      [plan.launch.length, plan.remove.filter(({ wave, reason }) => wave && reason === 'Drifted').length],
      [1, 3],
    );
  });
});
