// What a pool costs over time: in money, evictions and launches.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { labels, taints } from '../../../crds/index.js';
import { explainNode } from '../../../operator/planner/index.js';
import { modelOf, replayLines } from '../../support/replay.js';
import { generatedCatalog } from '../../support/workloads/catalogs.js';
import { random } from '../../support/workloads/random.js';
import { header, hour, service, servicesTrace } from '../../support/workloads/traces.js';
import * as w from '../../support/world/index.js';

const catalog = generatedCatalog(2);
const said = (world, node) =>
  Object.fromEntries(explainNode(world.snapshot, node).details.map((it) => [it.topic, it.message]));
const marked = (world) =>
  w.names(world.nodes().filter((node) => node.taints.some(({ key }) => key === taints.surplus)));

describe('the payback of a move', () => {
  /** A general.large at 0.4 whose pods would fit on a compute.large at 0.32. */
  const slightlyDear = () =>
    new w.World()
      .apply(
        w.template(),
        w.pool('general', { requirements: [w.only(labels.instanceType, 'general.large')] }),
      )
      .apply(...['a', 'b', 'c', 'd'].map((app) => w.deployment(app, 1, { cpu: '1900m' })))
      .run('2m')
      .apply(w.pool('general'))
      .forget();

  it('keeps a small saving waiting while the pool has lately grown, and makes it once that has lasted', () => {
    const world = slightlyDear().run('1h');
    assert.equal(world.evictions.length, 0);
    assert.deepEqual([world.run('1h').evictions.length, world.cost], [4, 0.32]);
  });

  it('is what explain gives for a node that stays, as the docs show', () => {
    const world = slightlyDear().run('1h');
    const { saving, stays } = said(world, world.nodes()[0].name);
    assert.ok(
      readFileSync('docs/cost.md', 'utf8').includes(`\nsaving: ${saving}\nstays: ${stays}\n`),
      `${saving}; ${stays}`,
    );
  });

  it('counts from the last growth, though the node of that has gone', () => {
    const world = slightlyDear()
      .run('1h')
      .apply(w.deployment('brief', 1, { cpu: '1900m' }))
      .run('2m')
      .scale('brief', 0)
      .run('1h');
    assert.deepEqual([world.nodes().length, world.evictions.length], [1, 0]);
  });

  it('is harder for pods that have just started', () => {
    const world = slightlyDear().run('1h');
    const needed = () => Number(/need ([\d.]+)/.exec(said(world, world.nodes()[0].name).saving)[1]);
    const before = needed();
    for (const app of ['a', 'b', 'c', 'd']) world.scale(app, 0).run('10s').scale(app, 1).run('10s');
    assert.ok(needed() > 2 * before, `${needed()} after ${before}`);
  });

  it('leaves a day of scaling with few evictions and few exposed workloads', () => {
    const day = replayLines(servicesTrace({ services: 16, hours: 24, everyMinutes: 180 }), { catalog });
    assert.ok(
      day.evictions / day.meanPods < 2 && day.exposedShare < 0.05,
      JSON.stringify({ ...day, series: 0, workloads: 0 }),
    );
  });
});

describe('a node that its pool could do without', () => {
  const requirements = [w.only(labels.instanceType, 'compute.small'), w.only(labels.zone, 'local-a')];
  const poolWith = (spec) => w.pool('general', { requirements, ...spec });

  /** Three nodes in one zone, each with one Job of 800m and room for another. */
  function halfEmpty() {
    const world = new w.World().apply(w.template(), poolWith({}));
    for (const name of ['a', 'b', 'c'])
      world
        .apply(
          w.job(name, 1, { cpu: '800m', seconds: 3600 }),
          w.deployment(`beside-${name}`, 1, { cpu: '800m' }),
        )
        .run('1m');
    for (const name of ['a', 'b', 'c']) world.scale(`beside-${name}`, 0);
    return world.run('1m').forget();
  }

  it('gets no new pods, and so goes once its Job has finished, with no eviction', () => {
    const world = halfEmpty();
    const [surplus, ...others] = marked(world);
    assert.deepEqual(
      [others, said(world, surplus).empties],
      [[], 'the pool could do without it, so new pods are asked to go elsewhere'],
    );
    world.apply(w.web(1)).run('2h');
    assert.deepEqual(
      [world.evictions.length, w.names(world.nodes()).includes(surplus), world.ready('web')],
      [0, false, 1],
    );
  });

  it('takes pods all the same when the others are full, and then loses its mark', () => {
    const world = halfEmpty().apply(w.web(3)).run('2m');
    assert.deepEqual([world.launched, world.ready('web'), marked(world)], [[], 3, []]);
  });

  for (const [title, spec] of Object.entries({
    'under the policy Never': { consolidation: { policy: 'Never' } },
    'if minNodes keeps it': { minNodes: 3 },
    'if headroom needs it': { headroom: [{ count: 3, requests: { cpu: '800m' } }] },
  }))
    it(`is not marked ${title}`, () =>
      assert.deepEqual(marked(halfEmpty().apply(poolWith(spec)).run('1m')), []));

  it('is not one whose replica could only go beside the other', () => {
    const pool = w.smallPool('general', { consolidation: {} });
    const world = new w.World()
      .apply(w.template(), pool, w.deployment('full', 30, { cpu: '1800m' }))
      .run('1h');
    world.apply(w.web(2, { cpu: '300m' })).run('3h');
    assert.deepEqual([new Set(world.pods('web').map(({ node }) => node)).size, marked(world)], [2, []]);
  });

  it('loses its mark in a freeze, and in a roll', () => {
    assert.deepEqual(marked(halfEmpty().freeze().run('1s')), []);
    assert.deepEqual(marked(halfEmpty().apply(w.disk('30Gi')).run('1s')), []);
  });
});

describe('launches', () => {
  const servicesOf = (seed, count, spreadOver) => {
    const { int, pick } = random(seed);
    return Array.from({ length: count }, (_, index) => {
      const cpu = pick([100, 250, 500, 1000, 2000]);
      return service(`app${index}`, int(2, 14), {
        cpu: `${cpu}m`,
        memory: `${cpu * pick([1, 2, 4])}Mi`,
        spreadOver: spreadOver(index),
      });
    });
  };

  it('are needed once for pods with a spread, though those cannot be steered', () => {
    for (let seed = 1; seed <= 6; seed++) {
      const model = modelOf(
        servicesOf(seed, 3, () => labels.zone).map((apply) => ({ at: 0, apply })),
        { catalog },
      );
      const rounds = [];
      model.onStep = ({ launch }) => launch.length > 0 && rounds.push(launch.length);
      model.at(300);
      assert.equal(rounds.length, 1, `seed ${seed}: ${rounds}`);
    }
  });

  it('are fewer for services that arrive one by one, in a pool that can give spare room back', () => {
    const events = servicesOf(1, 36, (index) => index % 3 === 0 && labels.zone).map((apply, index) => ({
      at: 12 * index,
      apply,
    }));
    const [growing, tight] = ['WhenEmptyOrUnderutilized', 'WhenEmpty'].map(
      (policy) =>
        replayLines([header(hour / 4), ...events], {
          catalog,
          pools: [w.pool('general', { consolidation: { policy } })],
        }).launches,
    );
    assert.ok(growing < 0.9 * tight, `${growing} against ${tight}`);
  });

  it('are about one for each full node in a roll', () => {
    const requirements = [{ key: 'poolwright.dev/instance-cpu', operator: 'Lte', values: ['16'] }];
    const { int, pick } = random(4);
    const world = new w.World({ catalog }).apply(
      w.template(),
      w.pool('general', { requirements, consolidation: { policy: 'Never' } }),
      w.daemonSet('agent', { cpu: '200m' }),
    );
    for (let app = 0; app < 30; app++)
      world.apply(w.deployment(`app${app}`, int(4, 14), { cpu: `${pick([250, 500, 1000, 1500])}m` }));
    const before = world.run('10m').forget().nodes().length;
    world.apply(w.disk('30Gi')).run('1m').runUntil(w.rolledOut);
    assert.ok(before >= 12 && world.launched.length <= before + 2, `${world.launched.length} for ${before}`);
  });

  it('are at most 30% more in a roll where the pods differ in shape, and the scheduler mixes them', () => {
    const requirements = [{ key: 'poolwright.dev/instance-cpu', operator: 'Lte', values: ['16'] }];
    const pool = w.pool('general', { requirements, consolidation: { policy: 'Never' } });
    let [nodes, launches] = [0, 0];
    for (let seed = 1; seed <= 4; seed++) {
      const model = modelOf(
        servicesOf(seed, 36, () => false).map((apply) => ({ at: 0, apply })),
        { catalog, pools: [pool] },
      );
      nodes += model.at(600).store.cluster.nodes.size;
      model.onStep = ({ launch }) => (launches += launch.length);
      model.store.patch(model.store.get('NodePool', 'general'), { spec: { labels: { revision: '2' } } });
      assert.ok(
        [...model.at(2 * hour).store.cluster.nodes.values()].every((node) => node.labels.revision === '2'),
      );
    }
    assert.ok(launches <= 1.3 * nodes, `${launches} for ${nodes}`);
  });
});
