import assert from 'node:assert/strict';
import fc from 'fast-check';
import { annotations, labels, vacatedLabel } from '../../../crds/index.js';
import { explainNode, forecast } from '../../../operator/planner/index.js';
import * as w from '../../support/world/index.js';

const theirs = { 'karpenter.sh/nodepool': 'default' };
const replaces = { matchLabels: theirs };

/** Karpenter's nodes `k-0` and on, each with two `web` pods. */
function underKarpenter(count, options = {}) {
  const world = new w.World();
  for (let index = 0; index < count; index++) {
    const zone = `local-${'abc'[index % 3]}`;
    world.apply(w.node(`k-${index}`, { cpu: '2', labels: { ...theirs, [labels.zone]: zone } }));
  }
  return world.apply(w.web(2 * count, options), w.pdb('web')).run('10m');
}

const migrate = (world, spec = {}, template = w.template()) =>
  world.apply(template, w.smallPool('general', { replaces, ...spec }));
const foreign = (world) => world.store.list('Node').filter(({ metadata }) => metadata.name.startsWith('k-'));
const vacated = (world) =>
  foreign(world).flatMap(({ metadata }) => (metadata.labels[vacatedLabel] ? [metadata.name] : []));
const onForeign = (world) => world.pods().filter(({ node }) => node?.startsWith('k-')).length;
const isMigrated = (world) => world.report()?.rolledOut.done && onForeign(world) === 0;

function assertUnmarked(world) {
  for (const { metadata, spec } of foreign(world)) {
    const ours = Object.keys({ ...metadata.labels, ...metadata.annotations }).filter((key) =>
      /poolwright|load-balancers/.test(key),
    );
    assert.deepEqual([ours, spec.unschedulable, spec.taints], [[], undefined, []], metadata.name);
  }
}

describe('a pool that replaces foreign nodes', () => {
  it('moves each pod once, under its budget, and leaves the machines', () => {
    const world = migrate(underKarpenter(8).forget(), { disruption: { budgets: [{ nodes: 2 }] } });
    let most = 0;
    world.onStep = (step) => {
      const going = foreign(world).filter(({ spec }) => spec.unschedulable).length - vacated(world).length;
      most = Math.max(most, going + step.drain.length);
    };
    world.runUntil(isMigrated).run('10m');
    assert.deepEqual([world.mostMoves(), world.fewestReady('web'), most], [1, 15, 2]);
    assert.deepEqual([vacated(world).length, world.nodes().length, world.ready('web')], [8, 8, 16]);
    assert.ok(
      foreign(world).every(({ spec, metadata }) => spec.unschedulable && !metadata.deletionTimestamp),
    );
  });

  it('soaks one canary before the rest follow', () => {
    const world = migrate(underKarpenter(4), { disruption: { budgets: [{ nodes: '100%' }] } });
    world.runUntil(w.hasVerdict);
    assert.deepEqual(
      [world.all('verdicts')[0].verdict.reason, vacated(world).length, onForeign(world)],
      ['Soaked', 1, 6],
    );
    world.runUntil(isMigrated);
  });

  it('soaks a canary too when the pool already has a node that proves nothing', () => {
    const spec = { minNodes: 1, disruption: { budgets: [{ nodes: '100%' }] } };
    const world = underKarpenter(4)
      .apply(w.faultyTemplate('default', 'PodsFail'), w.smallPool('general', spec))
      .run('10m');
    migrate(world.forget(), spec, w.faultyTemplate('default', 'PodsFail')).run('2h');
    assert.deepEqual([world.evictions.length, world.report().reason], [2, 'CanaryFailed']);
    assert.deepEqual([world.ready('web'), world.nodes()], [8, []]);
  });

  it('goes on in a pool that already has a node, once that has held pods for the soak', () => {
    const spec = { minNodes: 1, disruption: { budgets: [{ nodes: '100%' }] } };
    const world = underKarpenter(4).apply(w.template(), w.smallPool('general', spec)).run('10m');
    migrate(world.forget(), spec).runUntil(isMigrated);
    const [first, second] = world.all('drain');
    assert.ok(second.at - first.at >= 5 * w.minute);
  });

  for (const fault of ['NeverJoins', 'PodsFail', 'FailsLater']) {
    it(`halts at a canary with the fault ${fault}, and gives every node back`, () => {
      const world = migrate(underKarpenter(4), {}, w.faultyTemplate('default', fault))
        .runUntil(w.halted)
        .run('1h');
      assert.deepEqual(
        [world.ready('web'), onForeign(world), world.launched.length],
        [8, 8, fault === 'NeverJoins' ? 2 : 1],
      );
      assertUnmarked(world);
    });
  }

  for (const [how, stop] of [
    ['replaces is removed', (world) => world.apply(w.smallPool())],
    ['the pool is deleted', (world) => world.delete('NodePool', 'general')],
  ]) {
    it(`gives the nodes back when ${how}`, () => {
      const world = migrate(underKarpenter(4));
      world.runUntil(() => vacated(world).length === 1 && world.evictions.length === 3);
      stop(world).run('1h');
      assertUnmarked(world);
      assert.equal(world.ready('web'), 8);
    });
  }

  it('starts over on a node that someone uncordons', () => {
    const world = migrate(underKarpenter(2)).runUntil(isMigrated);
    world.patch('Node', 'k-0', { spec: { unschedulable: null, taints: [] } }).run('5m');
    assert.deepEqual([vacated(world).length, world.store.get('Node', 'k-0').spec.unschedulable], [2, true]);
  });

  it('keeps to its limits, pauses and freezes', () => {
    const limited = migrate(underKarpenter(4), { limits: { nodes: 2 } }).run('50m');
    assert.deepEqual([limited.nodes().length, vacated(limited).length], [2, 2]);
    assert.match(limited.report().status.blocked[0].message, /limit/);
    assert.deepEqual(migrate(underKarpenter(2), { rollout: { paused: true } }).run('1h').launched, []);
    assert.deepEqual(migrate(underKarpenter(2).freeze()).run('1h').launched, []);
  });

  it('leaves a node whose pod is protected, has no controller, or needs Karpenter', () => {
    const world = underKarpenter(4);
    const on = (node) => ({ cpu: '100m', nodeSelector: { [labels.hostname]: node } });
    const safe = { 'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false' };
    world.apply(w.deployment('kept', 1, { ...on('k-0'), annotations: safe }), w.pod('bare', on('k-1')));
    world.apply(w.deployment('loyal', 1, { cpu: '350m', nodeSelector: theirs })).run('1m');
    const [loyal] = world.pods('loyal');
    migrate(world).run('50m');
    const blocked = Object.fromEntries(world.step.blocked.map((it) => [it.node, it.blockedBy[0].message]));
    assert.match(blocked['k-0'], /safe-to-evict: "false"/);
    assert.match(blocked['k-1'], /no controller/);
    assert.match(blocked[loyal.node], /karpenter.sh\/nodepool/);
    assert.equal(vacated(world).length, 1);
  });

  it('leaves alone the nodes that do not match, are down, or that their owner is removing', () => {
    const world = underKarpenter(3).apply(w.node('k-other', { labels: { 'karpenter.sh/nodepool': 'gpu' } }));
    world.patch('Node', 'k-0', {
      spec: { taints: [{ key: 'karpenter.sh/disrupted', effect: 'NoSchedule' }] },
    });
    world.patch('Node', 'k-1', { status: { conditions: [{ type: 'Ready', status: 'False' }] } });
    const others = () => foreign(world).filter(({ metadata }) => metadata.name !== 'k-2');
    const before = others();
    migrate(world).run('1h');
    assert.deepEqual([others(), vacated(world)], [before, ['k-2']]);
  });

  it('is forecast as it then happens, with the foreign nodes out of the cost', () => {
    const world = underKarpenter(5);
    const proposal = { templates: [w.template()], pools: [w.smallPool('general', { replaces })] };
    const plan = forecast(world.snapshot, proposal);
    assert.deepEqual(
      plan.remove.map(({ reason, foreign, blockedBy }) => [reason, foreign, blockedBy]),
      Array(5).fill(['Drifted', true, undefined]),
    );
    migrate(world).runUntil(isMigrated);
    assert.deepEqual([plan.launch.length, plan.cost.before], [world.launched.length, 0]);
    assert.equal(plan.cost.after, Number(world.cost.toFixed(6)));
    assert.deepEqual(forecast(world.snapshot, proposal).remove, []);
  });

  for (const rule of [
    { spreadOver: labels.zone },
    { spreadOver: labels.hostname },
    { apartBy: labels.hostname },
  ]) {
    for (const ownerRemoves of [true, false]) {
      it(`moves pods with ${JSON.stringify(rule)}, ${ownerRemoves ? 'as' : 'though none of'} the old nodes go`, () => {
        const world = underKarpenter(6)
          .scale('web', 4)
          .apply(w.deployment('api', 6, { cpu: '300m', ...rule }));
        migrate(world.run('5m').forget(), { disruption: { budgets: [{ nodes: 2 }] } });
        for (let minutes = 0; minutes < 60; minutes++) {
          for (const name of ownerRemoves ? vacated(world) : [])
            world.store.delete(world.store.get('Node', name));
          world.run('1m');
        }
        assert.ok(isMigrated(world), world.story());
        assert.deepEqual([world.ready('api'), world.ready('web'), world.mostMoves()], [6, 4, 1]);
      });
    }
  }

  it('explains each node', () => {
    const world = migrate(underKarpenter(3));
    world.runUntil(() => vacated(world).length === 1 && world.ready('web') === 6);
    assert.match(explainNode(world.snapshot, vacated(world)[0]).summary, /left for its owner/);
    const { summary, details } = explainNode(world.snapshot, 'k-2');
    assert.match(summary, /the pool general replaces it/);
    assert.equal(details.at(-1).message, 'for the canary to pass');
  });
});

describe('without replaces', () => {
  const foreignNode = fc.record({
    labels: fc.constantFrom({}, theirs, { [labels.templateHash]: 'v1-0' }, { [labels.zone]: 'local-a' }),
    cpu: fc.constantFrom('1', '2', '16'),
    state: fc.constantFrom(
      {},
      { spec: { unschedulable: true } },
      { status: { conditions: [{ type: 'Ready', status: 'Unknown' }] } },
      { metadata: { annotations: { [annotations.gated]: 'true' } } },
      { spec: { providerID: 'world://elsewhere' } },
    ),
  });
  const events = {
    commit: (world) => world.apply(w.disk('50Gi')),
    fail: (world) => world.apply(w.faultyTemplate('default', 'PodsFail')),
    grow: (world) => world.scale('web', 30),
    shrink: (world) => world.scale('web', 1),
    remove: (world) => world.store.get('NodePool', 'general') && world.delete('NodePool', 'general'),
    restart: (world) => world.restart(),
  };

  it('no foreign node is ever touched, nor any pod on one', () => {
    const stories = fc.array(fc.constantFrom(...Object.keys(events)), { minLength: 2, maxLength: 4 });
    let drains = 0;
    const property = fc.property(
      fc.array(foreignNode, { minLength: 1, maxLength: 4 }),
      stories,
      (nodes, story) => {
        const world = new w.World();
        for (const [index, { state, ...options }] of nodes.entries())
          world.apply(w.node(`k-${index}`, options)).patch('Node', `k-${index}`, state);
        const before = foreign(world);
        world
          .apply(w.template(), w.pool('general', { expireAfter: '40m', minNodes: 1 }), w.web(12))
          .run('3m');
        for (const event of story) {
          events[event](world);
          world.run('20m');
        }
        assert.deepEqual(foreign(world), before);
        const named = ['drain', 'replace', 'blocked', 'cancelDrain', 'outdatedTaints', 'open'].flatMap(
          (part) => world.all(part),
        );
        assert.deepEqual(
          [...named, ...world.evictions].filter(({ node }) => node.startsWith('k-')),
          [],
        );
        drains += world.all('drain').length;
      },
    );
    fc.assert(property, { seed: 1, numRuns: 25 });
    assert.ok(drains > 25, 'the stories disrupt too little to show anything');
  });
});
