// Launches that do not help are blamed on the narrowest thing, and are bounded whatever their cause.
import assert from 'node:assert/strict';
import { annotations, labels } from '../../../crds/index.js';
import { explainPod, explainPool } from '../../../operator/planner/index.js';
import { binding } from '../../support/world/workloads.js';
import * as w from '../../support/world/index.js';
import { deployment, disk, minute, rolledOut } from '../../support/world/index.js';

const start = (...more) =>
  new w.World().apply(w.template(), w.pool('general', { consolidation: { policy: 'WhenEmpty' } }), ...more);
const big = (replicas = 1, options = {}) => deployment('big', replicas, { cpu: '1500m', ...options });
const failing = (world, isBad) => {
  world.cloud.faultFor = ({ spec }) => (isBad(spec.offerings[0]) ? 'NeverJoins' : undefined);
  return world;
};
const textOf = ({ summary, details }) =>
  [summary, ...details.map(({ topic, message, fix = '' }) => `${topic}: ${message} ${fix}`)].join('\n');

describe('machines that never join', () => {
  for (const [where, isBad] of [
    ['in one zone', ({ zone }) => zone === 'local-a'],
    ['of one type', ({ instanceType }) => instanceType === 'compute.small'],
  ]) {
    it(`${where} are tried once, and the pool does not back off`, () => {
      const world = failing(start(big()), isBad).run('20m');
      assert.deepEqual([world.ready('big'), world.launched.length], [1, 2]);
      assert.ok(world.all('pools').every(({ health }) => health === 'ready'));
      const [hold] = world.report().status.holds;
      assert.deepEqual([hold.reason, Date.parse(hold.until) > world.now], ['LaunchFailed', true]);
      assert.match(textOf(explainPool(world.snapshot, 'general')), /compute.small in local-a .*until 2026/);
    });

    it(`${where} do not fail a good revision`, () => {
      const world = start(big()).run('30m');
      world.cloud.isSoldOut = ({ zone }) => zone !== 'local-a' && world.launched.length === 0;
      world.forget();
      world.cloud.faultFor = ({ spec }) =>
        world.launched.length === 0 || isBad(spec.offerings[0]) ? 'NeverJoins' : undefined;
      assert.equal(
        world.apply(disk('30Gi')).run('1s').runUntil(rolledOut).revisions().at(-1).verdict.result,
        'Good',
      );
    });
  }

  it('anywhere are blamed on the pool after two unrelated offerings, and pods go to the next', () => {
    const world = start(w.template('good'), w.pool('spare', { templateRef: { name: 'good' } }), big());
    world.apply(w.pool('general', { weight: 9 }), w.faultyTemplate('default', 'NeverJoins')).run('35m');
    const [first, second, third] = world.launched;
    assert.deepEqual([world.ready('big'), third.pool], [1, 'spare']);
    assert.ok(
      first.offering.zone !== second.offering.zone &&
        first.offering.instanceType !== second.offering.instanceType,
    );
  });

  it('where a workload is pinned hold up no other', () => {
    const world = failing(
      start(big(1, { nodeSelector: { [labels.zone]: 'local-a' } })),
      ({ zone }) => zone === 'local-a',
    ).run('3h');
    assert.ok(world.all('pools').every(({ health }) => health === 'ready'));
    assert.equal(world.apply(deployment('other', 1)).run('2m').ready('other'), 1);
  });
});

describe('a workload whose pods never run, for a cause that cannot be seen', () => {
  function refused(replicas = 1) {
    const world = start(big(replicas));
    // Each node is taken at once by a pod that is made for it, and so never has room.
    world.onStep = ({ open }) =>
      open.forEach(
        ({ node }) =>
          !world.isCured &&
          world.apply(
            w.pod(`squatter-${node}`, {
              cpu: `${world.store.cluster.nodes.get(node).allocatable.cpu - 100}m`,
              nodeName: node,
              status: binding(node, world.now).status,
            }),
          ),
      );
    world.scheduler.refuses = (pod) => pod.labels.app === 'big' && !world.isCured;
    return world;
  }
  const roundsOf = (world) => [...new Set(world.launched.map(({ at }) => at))];

  it('draws three rounds, and then one after each pause, from 5 minutes to 4 hours', () => {
    const rounds = roundsOf(refused(4).run('14h'));
    const gaps = rounds.slice(1).map((at, index) => Math.floor((at - rounds[index]) / (5 * minute)));
    assert.deepEqual(gaps, [0, 0, 1, 2, 4, 8, 16, 32, 48, 48]);
  });

  it('backs off alone, says why and until when, and recovers with no help', () => {
    const world = refused().run('1h');
    assert.deepEqual([world.step.unschedulable[0].reason, world.report().health], ['BackingOff', 'ready']);
    assert.match(
      textOf(explainPod(world.snapshot, world.pods('big')[0].name)),
      /rounds of nodes.*before 2026-.*general-0\d+ /,
    );
    assert.equal(world.report().status.holds[0].reason, 'WorkloadBackingOff');
    world.isCured = true;
    world.scheduler.refuses = (pod, node) =>
      pod.labels.app === 'big' && node.createdAt < world.now - 2 * minute;
    assert.equal(
      world
        .apply(deployment('other', 1, { cpu: '3' }))
        .run('2m')
        .ready('other'),
      1,
    );
    assert.equal(world.run('1h').ready('big'), 1);
  });

  it('tries another offering each time', () => {
    const offerings = refused()
      .run('4m')
      .launched.map(({ offering }) => offering);
    assert.equal(new Set(offerings.map(({ zone }) => zone)).size, 3);
    assert.equal(new Set(offerings.map(({ instanceType }) => instanceType)).size, 3);
  });

  it('counts machines that still boot, and no launch that was sold out', () => {
    const world = start(big());
    world.cloud.isSoldOut = () => true;
    world.run('30m').cloud.isSoldOut = () => false;
    world.cloud.bootSeconds = () => 240;
    world.runUntil(w.hasLaunched, '4m');
    for (const replicas of [2, 3, 4, 5]) world.run('20s').scale('big', replicas).run('1s');
    assert.equal(world.launched.length, 3);
    assert.equal(world.run('8m').ready('big'), 5);
  });

  it('is not one that keeps growing while its pods run', () => {
    const world = start(big()).run('10m').forget();
    for (const replicas of [2, 3, 4, 5, 6, 7]) world.scale('big', replicas).run('5s');
    assert.equal(world.launched.length, 6);
  });
});

describe('nodes that take no pod, each for a reason of its own', () => {
  const ownTaint = ({ node }) => ({ taints: [{ key: `example.com/${node}`, effect: 'NoSchedule' }] });

  it('are not launched for headroom for ever', () => {
    const headroom = [{ count: 1, requests: { cpu: '1' } }];
    const world = new w.World()
      .differ(ownTaint)
      .apply(w.template(), w.pool('general', { headroom }))
      .run('1h');
    assert.ok(world.launched.length <= 4, `${world.launched.length} launches`);
    assert.equal(world.report().status.holds[0].reason, 'HeadroomBackingOff');
  });

  it('are not launched as replacements for ever', () => {
    const world = start(big()).run('30m').forget().differ(ownTaint);
    world.annotate('Node', 'general-001', annotations.replace, 'true').run('2h');
    assert.ok(world.launched.length <= 11, `${world.launched.length} launches`);
    assert.deepEqual([world.evictions, world.report().status.holds[0].reason], [[], 'DrainBackingOff']);
  });
});

describe('a pod that keeps a nomination which the scheduler will not honour', () => {
  it('gets another node', () => {
    const world = start(w.node('idle'), w.pod('a', { cpu: '1', status: { nominatedNodeName: 'idle' } }));
    world.scheduler.refuses = (_, { name }) => name === 'idle';
    world.run('1s').patch('Pod', 'a', { status: { nominatedNodeName: 'idle' } });
    assert.equal(world.run('10m').launched.length, 1);
  });
});
