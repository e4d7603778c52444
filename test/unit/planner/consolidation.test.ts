import assert from 'node:assert/strict';
import { localCatalog } from '../../../operator/cloud/local/catalog.js';
import { explainNode, forecast, plan } from '../../../operator/planner/index.js';
import { holding, snapshotOf } from '../../support/objects/holding.js';
import {
  afterPlan,
  now,
  only,
  pendingPod,
  pendingPods,
  pool,
  spreads,
  template,
} from '../../support/objects/index.js';
import { random } from '../../support/workloads/random.js';
import * as w from '../../support/world/index.js';

function moves(spec, ...nodes) {
  const { remove, launch } = forecast(snapshotOf([template(), pool('general', spec), ...nodes.flat()]));
  return {
    removes: remove.map(({ node }) => node).sort(),
    launches: launch.map(({ instanceType }) => instanceType).sort(),
  };
}

const nothing = { removes: [], launches: [] };
const oversized = (spec = {}) =>
  holding('big', 'general.xlarge', pendingPods('web', 2, { cpu: '500m', ...spec }));
const spreadOver = (topologyKey) => ({ owner: 'web', ...spreads('web', topologyKey) });

describe('consolidation', () => {
  it('deletes a node whose pods fit on another', () => {
    const nodes = [
      holding('a', 'compute.small', [pendingPod('one', { cpu: '1000m' })]),
      holding('b', 'compute.small', [pendingPod('two', { cpu: '500m' })]),
    ];
    assert.deepEqual(moves({}, ...nodes), { removes: ['b'], launches: [] });
  });

  it('replaces a node with a cheaper one', () => {
    assert.deepEqual(moves({}, oversized()), { removes: ['big'], launches: ['compute.small'] });
  });

  it('turns one node into several', () => {
    assert.deepEqual(moves({}, holding('big', 'general.xlarge', pendingPods('web', 6, { cpu: '1500m' }))), {
      removes: ['big'],
      launches: ['compute.large', 'compute.small'],
    });
  });

  it('turns several nodes into fewer, where no single one could go', () => {
    const nodes = ['a', 'b', 'c'].map((name) =>
      holding(name, 'compute.medium', [pendingPod(`web${name}`, { cpu: '2500m' })]),
    );
    assert.deepEqual(moves({}, ...nodes), {
      removes: ['a', 'b', 'c'],
      launches: ['compute.large'],
    });
  });

  it('shrinks a node of a lighter pool, though a heavier and dearer one has room', () => {
    const heavier = pool('prepaid', {
      weight: 50,
      requirements: [only('node.kubernetes.io/instance-type', 'memory.large')],
    });
    const half = holding('a', 'general.large', [pendingPod('web', { cpu: '3' })]);
    assert.deepEqual(moves({}, [heavier], half), { removes: ['a'], launches: ['compute.medium'] });
  });

  it('moves pods onto an empty node that has to stay', () => {
    const [spare] = holding('spare', 'compute.small', []);
    const kept = {
      ...spare,
      metadata: { ...spare.metadata, annotations: { 'poolwright.dev/do-not-disrupt': 'true' } },
    };
    const busy = holding('busy', 'compute.small', [pendingPod('web')]);
    const noEmpty = { disruption: { budgets: [{ nodes: 0, reasons: ['Empty'] }] } };
    assert.deepEqual(
      [moves({}, [kept], busy).removes, moves(noEmpty, [spare], busy).removes],
      [['busy'], ['busy']],
    );
  });

  it('names minNodes where that keeps a node', () => {
    const nodes = ['a', 'b'].flatMap((name) =>
      holding(name, 'compute.small', [pendingPod(name, { cpu: '100m' })]),
    );
    const { details } = explainNode(
      snapshotOf([template(), pool('general', { minNodes: 2 }), ...nodes]),
      'a',
    );
    assert.match(details.map(({ message }) => message).join('; '), /would save 0.08 an hour.*minNodes/);
  });

  it('moves no pod off a node while another there has yet to shut down', () => {
    const ending = (hours) => {
      const [node, first, second] = oversized();
      const deletionTimestamp = new Date(now + hours * 3_600_000).toISOString();
      return moves({}, [node, first, { ...second, metadata: { ...second.metadata, deletionTimestamp } }])
        .removes;
    };
    assert.deepEqual([ending(3), ending(-1)], [[], ['big']]);
  });

  it('makes no move that saves too little for the pods that it moves', () => {
    const withPods = (count) =>
      moves(
        {},
        holding('a', 'general.large', pendingPods('web', count, { cpu: `${6000 / count}m`, memory: '10Mi' })),
      );
    const catalog = {
      ...localCatalog,
      instanceTypes: localCatalog.instanceTypes.map((type) => ({
        ...type,
        offerings: type.offerings.map((each) => ({ ...each, price: each.price / 10 })),
      })),
    };
    const crowded = forecast({
      ...snapshotOf([
        template(),
        pool(),
        ...holding('a', 'general.large', pendingPods('web', 100, { cpu: '60m', memory: '10Mi' })),
      ]),
      catalog,
    });
    assert.deepEqual([withPods(100).removes, crowded.remove], [['a'], []]);
  });

  for (const [title, spec] of Object.entries({
    'under the policy WhenEmpty': { consolidation: { policy: 'WhenEmpty' } },
    'under a budget of none': { disruption: { budgets: [{ nodes: 0, reasons: ['Underutilized'] }] } },
  })) {
    it(`leaves a node alone ${title}`, () => assert.deepEqual(moves(spec, oversized()), nothing));
  }

  for (const [title, spec, wait] of [
    [
      'before the node has the minimum age',
      { consolidation: { minNodeAge: '40d' } },
      'WaitsForConsolidation',
    ],
    [
      'while its pods have lately changed',
      { consolidation: { after: '40d', minNodeAge: '1s' } },
      'WaitsForConsolidation',
    ],
    [
      'outside its window',
      { disruption: { windows: [{ schedule: '0 3 * * *', duration: '1h' }] } },
      'WaitsForWindow',
    ],
  ])
    it(`leaves a node alone ${title}, while a forecast shows the move and its wait`, () => {
      const snapshot = snapshotOf([template(), pool('general', spec), ...oversized()]);
      const { launch, replace, drain } = plan(snapshot);
      assert.deepEqual([...launch, ...replace, ...drain], []);
      const { remove, warnings } = forecast(snapshot);
      assert.deepEqual([remove[0].node, warnings.map(({ reason }) => reason)], ['big', [wait]]);
    });

  it('leaves a pod that no controller would recreate', () => {
    const [node, first, second] = oversized();
    assert.deepEqual(
      moves({}, [node, first, { ...second, metadata: { ...second.metadata, ownerReferences: [] } }]),
      nothing,
    );
  });

  it('never saves money by undoing a spread', () => {
    const byZone = ['a', 'b'].map((name) =>
      holding(
        name,
        'compute.small',
        [pendingPod(`web-${name}`, { cpu: '100m', ...spreadOver('topology.kubernetes.io/zone') })],
        `local-${name}`,
      ),
    );
    const byHost = ['a', 'b'].map((name) =>
      holding(name, 'compute.small', [
        pendingPod(`web-${name}`, { cpu: '100m', ...spreadOver('kubernetes.io/hostname') }),
      ]),
    );
    assert.deepEqual([moves({}, ...byZone), moves({}, ...byHost)], [nothing, nothing]);
  });

  it('gives no launch the name of a node that an earlier wave removed', () => {
    const objects = [
      template(),
      pool(),
      ...[1, 2, 3].flatMap((n) =>
        holding(`general-${n}`, 'general.xlarge', [
          pendingPod(`web${n}`, { cpu: '7500m', nodeSelector: { 'kubernetes.io/os': 'linux' } }),
        ]),
      ),
    ];
    const result = forecast(snapshotOf(objects));
    assert.deepEqual(
      result.launch.filter(({ name }) => /-[123]$/.test(name)),
      [],
    );
    assert.equal(afterPlan(objects, result).filter(({ kind }) => kind === 'Pod').length, 3);
  });
});

describe('consolidation over time', () => {
  function shrunk() {
    const world = new w.World()
      .apply(
        w.template(),
        w.pool('general', { consolidation: { after: '1m' } }),
        w.deployment('web', 7, { cpu: '1000m' }),
      )
      .run('2m');
    world.scale('web', 1);
    return world.forget();
  }

  it('merges small, full nodes, and drains them one at a time under the default budget', () => {
    const small = w.smallPool('general');
    const world = new w.World().apply(w.template(), small, w.daemonSet('agent', { cpu: '900m' }));
    world
      .apply(...['a', 'b', 'c', 'd'].map((app) => w.deployment(app, 1, { cpu: '700m' })))
      .run('3h')
      .forget();
    world.apply(w.pool('general')).run('1h');
    assert.deepEqual(
      [world.launched.length, world.nodes().length, world.evictions.length, world.mostDraining()],
      [1, 1, 4, 1],
    );
  });

  it('removes the empty nodes after a scale-down, and leaves the last replica alone', () => {
    const pool = w.smallPool('general', { consolidation: { after: '5m' } });
    const world = new w.World()
      .apply(w.template(), pool, w.web(3, { cpu: '1500m' }))
      .run('3h')
      .forget();
    world.scale('web', 1).run('1h');
    assert.deepEqual([world.evictions.length, world.nodes().length], [0, 1]);
  });

  it('opens the replacement before it drains', () => {
    const world = shrunk().run('1h');
    const [[opened], [drained]] = [world.all('open'), world.all('drain')];
    assert.deepEqual(
      [drained.reason, opened.at <= drained.at, world.nodes().length, world.ready('web')],
      ['Underutilized', true, 1, 1],
    );
  });

  it('decides again before the drain, and calls the move off if the pods no longer fit', () => {
    const world = shrunk().runUntil(w.hasLaunched);
    const [{ replaces }] = world.all('launch');
    world.scale('web', 7);
    world.run('1h');
    assert.deepEqual(
      [
        world.all('drain').filter(({ node }) => replaces.includes(node)),
        world.ready('web'),
        world.nodes().length,
      ],
      [[], 7, 1],
    );
  });

  it('reaches a fixed point for an unchanged workload, each move lowering the cost', () => {
    let movesSeen = 0;
    for (let seed = 1; seed <= 25; seed++) {
      const { int, pick } = random(seed);
      const apps = Array.from({ length: int(2, 5) }, (_, index) => `app${index}`);
      const world = new w.World().apply(
        w.template(),
        w.daemonSet('agent'),
        w.pool('general', {
          consolidation: { after: '1m' },
          disruption: { budgets: [{ nodes: pick([1, 3, '50%']) }] },
        }),
        ...apps.map((app) =>
          w.deployment(app, int(4, 14), {
            cpu: `${pick([200, 500, 900, 1500, 2500])}m`,
            memory: `${pick([256, 1024, 4096])}Mi`,
          }),
        ),
      );
      world.run('2m');
      for (const app of apps) world.scale(app, int(1, 5));
      const cents = () => Math.round(world.cost * 100);
      world.run('1s').forget();
      const costs = [cents()];
      const isMoving = () =>
        world.step.replace.length + world.step.drain.length + world.step.launch.length > 0 ||
        world.report().status.nodes !== world.report().status.desiredNodes ||
        world.report().status.updatedNodes !== world.nodes().length;
      for (let minute = 0; minute < 150; minute++)
        if (!isMoving(world.run('1m')) && cents() !== costs.at(-1)) costs.push(cents());
      assert.ok(
        world.launched.every(({ reason }) => reason === 'Underutilized'),
        `seed ${seed}\n${world.story()}`,
      );
      assert.deepEqual(
        costs,
        costs.toSorted((a, b) => b - a),
        `seed ${seed}\n${world.story()}`,
      );
      movesSeen += costs.length - 1;
      world.forget().run('72h');
      assert.equal(world.launched.length + world.evictions.length, 0, `seed ${seed}\n${world.story()}`);
    }
    assert.ok(movesSeen > 25, `${movesSeen} moves`);
  });
});

describe('a pod that needs a launch just after a move', () => {
  /** Two nodes with one pod of `web` each, which fit on one. It runs until the first eviction. */
  function moving(change = () => {}) {
    const apart = (name) => w.deployment(name, 1, { cpu: '1100m' });
    const world = new w.World().apply(
      ...[w.template(), w.smallPool('general', { consolidation: { after: '1m' } })],
      ...[apart('a'), apart('b'), w.web(2)],
    );
    world.run('2m').scale('a', 0).scale('b', 0);
    change(world);
    return world.runUntil(w.hasEvicted);
  }
  const holdsOf = (world) => (world.run('1m').report().status.holds ?? []).map(({ reason }) => reason);

  it('holds consolidation back if it is the successor of a moved pod', () => {
    const larger = (world) => world.apply(w.web(2, { cpu: '1500m' }));
    assert.deepEqual(holdsOf(moving(larger)), ['ConsolidationBackingOff']);
  });

  it('names that workload, and goes on moving the pods of others', () => {
    const world = moving((it) => it.apply(w.web(2, { cpu: '1500m' }))).run('1m');
    assert.match(world.report().status.holds[0].message, /^no pod of .*default\/web is moved to save money/);
    const apart = w.avoids('web', 'kubernetes.io/hostname');
    for (const name of ['c', 'd'])
      world
        .apply(
          w.deployment(name, 1, { cpu: '1100m', ...apart }),
          w.deployment(`${name}2`, 1, { cpu: '800m', ...apart }),
        )
        .run('1m');
    world.scale('c', 0).scale('d', 0).forget().run('8m');
    assert.deepEqual(
      [holdsOf(world), world.evictions.length],
      [['ConsolidationBackingOff'], 1],
      world.story(),
    );
  });

  it('holds nothing back if other pods came meanwhile, and needed new nodes too', () => {
    const world = moving((it) => {
      it.onStep = ({ drain }) => drain.length > 0 && it.scale('a', 2);
    });
    assert.deepEqual(holdsOf(world), []);
    assert.ok(
      world
        .all('launch')
        .some(({ at, pods }) => at >= world.evictions[0].at && pods.some((pod) => pod.includes('web'))),
    );
  });

  for (const delay of ['0s', '3s', '8s'])
    it(`holds nothing back if its workload was scaled up ${delay} after the eviction`, () => {
      const world = moving().run(delay).forget().scale('web', 6);
      assert.deepEqual([holdsOf(world), world.launched.length], [[], 2]);
    });
});
