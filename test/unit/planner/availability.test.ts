import assert from 'node:assert/strict';
import { labels } from '../../../crds/index.js';
import { forecast, plan } from '../../../operator/planner/index.js';
import { checkOutcomes, checkPlacements } from '../../support/checker/index.js';
import { holding, snapshotOf } from '../../support/objects/holding.js';
import {
  now,
  only,
  pendingPod,
  pendingPods,
  pool,
  seeks,
  spreads,
  template,
} from '../../support/objects/index.js';
import { generatedCatalog } from '../../support/workloads/catalogs.js';
import { exposedShareOf } from '../../support/workloads/exposure.js';
import { daemonSets, servicesAndBatch } from '../../support/workloads/mixes.js';
import * as w from '../../support/world/index.js';

function planned(spec, pods, catalog?) {
  const objects = [template(), pool('general', spec), ...pods];
  const snapshot = snapshotOf(objects, catalog);
  const step = plan(snapshot);
  const scenario = { objects, catalog: snapshot.catalog, now };
  assert.deepEqual([...checkPlacements(scenario, step), ...checkOutcomes(scenario, step)], []);
  return step.launch;
}
const costOf = (launches) => launches.reduce((total, { price }) => total + price, 0);
const zonesOf = (launches) => new Set(launches.map(({ zone }) => zone)).size;
const free = { availability: { maxPremium: '0%' } };

describe('replicas at a launch', () => {
  const plain = only('poolwright.dev/instance-category', 'c', 'm', 'r');

  for (const [where, requirements] of Object.entries({
    'three zones': [plain],
    'one zone': [plain, only(labels.zone, generatedCatalog().instanceTypes[0].offerings[0].zone)],
  }))
    it(`stay apart in a burst over ${where}, for at most 5% more`, () => {
      const pods = [...daemonSets, ...servicesAndBatch(900, 3, 0.1)];
      const [apart, cheapest] = [{}, free].map(
        (spec) =>
          plan(
            snapshotOf([template(), pool('general', { requirements, ...spec }), ...pods], generatedCatalog()),
          ).launch,
      );
      assert.equal(exposedShareOf(apart, where === 'three zones'), 0);
      assert.ok(costOf(apart) <= 1.05 * costOf(cheapest), `${costOf(apart)} against ${costOf(cheapest)}`);
    });

  it('share a node where a second would cost more than the premium', () => {
    const pods = pendingPods('web', 2, { cpu: '100m' });
    assert.deepEqual(
      [{}, { availability: { maxPremium: '100%' } }].map((spec) => zonesOf(planned(spec, pods))),
      [1, 2],
    );
  });

  it('get a second node where that is little beside the whole pool', () => {
    const full = Array.from({ length: 3 }, (_, n) =>
      holding(`n${n}`, 'general.xlarge', [pendingPod(`db${n}`, { cpu: '15800m' })]),
    );
    const spec = { consolidation: { policy: 'Never' } };
    assert.equal(zonesOf(planned(spec, [...full.flat(), ...pendingPods('web', 2, { cpu: '500m' })])), 2);
  });

  it('go to another zone than the one replica that runs', () => {
    const [first, second] = pendingPods('web', 2, { cpu: '1500m' });
    const others = ['b', 'c'].flatMap((zone) =>
      [1, 2].flatMap((n) =>
        holding(
          `${zone}${n}`,
          'compute.small',
          [pendingPod(`db${zone}${n}`, { cpu: '1500m' })],
          `local-${zone}`,
        ),
      ),
    );
    const [{ zone }] = planned({}, [...holding('a', 'compute.small', [first]), ...others, second]);
    assert.notEqual(zone, 'local-a');
  });

  it('stay together if they ask to, or run to completion', () => {
    const spec = { availability: { maxPremium: '100%' } };
    for (const options of [seeks('web', labels.hostname), { restartPolicy: 'Never' }])
      assert.equal(planned(spec, pendingPods('web', 2, { cpu: '100m', ...options })).length, 1);
  });

  it('may fall back on any zone, though they were dealt to one', () => {
    const launches = planned(
      { availability: { maxPremium: '100%' } },
      pendingPods('web', 2, { cpu: '100m' }),
    );
    assert.deepEqual(
      launches.map(({ offerings }) => zonesOf(offerings)),
      [3, 3],
    );
  });

  it('end up apart when one of their nodes is Ready a little sooner', () => {
    let boots = 0;
    const world = new w.World({ bootSeconds: () => 40 + 10 * boots++ });
    world.apply(
      w.template(),
      w.pool('general', { availability: { maxPremium: '100%' } }),
      w.web(2, { cpu: '100m' }),
    );
    assert.equal(
      new Set(
        world
          .run('3m')
          .pods('web')
          .map(({ node }) => node),
      ).size,
      2,
    );
    assert.equal(boots, 2);
  });
});

describe('zones beside a spread', () => {
  const small = { requirements: [only(labels.instanceType, 'compute.small')] };
  const lone = Array.from({ length: 6 }, (_, n) => pendingPod(`lone${n}`, { cpu: '1500m' }));

  it('stay even for other pods, which may also fall back on another', () => {
    const launches = planned(small, [
      pendingPod('db', { cpu: '1500m', ...spreads('db', labels.zone) }),
      ...lone,
    ]);
    const others = launches.filter(({ pods }) => pods[0] !== 'default/db');
    assert.deepEqual(
      [zonesOf(others), others.map(({ offerings }) => zonesOf(offerings))],
      [3, Array(6).fill(3)],
    );
  });

  it('gain no empty one that would strand the pods of the spread', () => {
    const spread = spreads('db', labels.zone, { nodeAffinityPolicy: 'Ignore' });
    const tied = pendingPods('db', 3, {
      cpu: '1500m',
      nodeSelector: { [labels.zone]: 'local-a' },
      ...spread,
    });
    const launches = planned(small, [...tied, ...lone]);
    assert.deepEqual(
      [launches.length, zonesOf(launches), launches.map(({ offerings }) => zonesOf(offerings))],
      [9, 1, Array(9).fill(1)],
    );
  });
});

describe('a move to save money', () => {
  /** Three zones, each with a node that stays and has room. The third zone also has a small node with one replica. */
  function removals(options, spec = {}) {
    const replicas = pendingPods('web', 2, { cpu: '100m', ...options });
    const pinned = (name) => pendingPod(name, { cpu: '15', nodeSelector: { [labels.hostname]: name } });
    const nodes = [
      holding('a1', 'general.xlarge', [pinned('a1'), replicas[0]]),
      holding('a2', 'general.xlarge', [pinned('a2')]),
      holding('b', 'compute.small', [replicas[1]], 'local-b'),
    ];
    return forecast(snapshotOf([template(), pool('general', spec), ...nodes.flat()])).remove.map(
      ({ node }) => node,
    );
  }
  const soft = spreads('web', labels.zone, { whenUnsatisfiable: 'ScheduleAnyway' });

  it('puts no workload in one zone for less than the premium', () => {
    assert.deepEqual([removals({}), removals({}, { availability: { maxPremium: '4%' } })], [[], ['b']]);
  });

  it('gives up no soft spread for less than a launch would pay for it', () => {
    assert.deepEqual([removals(soft, free), removals({}, free)], [[], ['b']]);
  });

  it('gives up no preferred kind of node for that either', () => {
    const preference = { matchExpressions: [only(labels.zone, 'local-b')] };
    const affinity = {
      nodeAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 1, preference }] },
    };
    assert.deepEqual(removals({ affinity }, free), []);
  });
});
