import assert from 'node:assert/strict';
import { forecast, plan } from '../../../operator/planner/index.js';
import { Cluster } from '../../../operator/snapshot/cluster.js';
import { trim } from '../../../operator/snapshot/kinds/index.js';
import { checkOutcomes, checkPlacements, checkRefusals, replay } from '../../support/checker/index.js';
import { bind, objections } from '../../support/checker/scheduler.js';
import { isPending, World } from '../../support/checker/world.js';
import { Dice } from '../../support/generate/dice.js';
import { generate } from '../../support/generate/index.js';

const snapshotOf = ({ objects, catalog, now }) => ({ cluster: Cluster.of(objects), catalog, now });

for (const [title, count, outdated] of [
  ['for generated clusters', 40, false],
  ['for generated clusters with outdated nodes', 20, true],
]) {
  describe(`the plan ${title}`, () => {
    let cases;
    before(() => {
      cases = Array.from({ length: count }, (_, seed) => {
        const scenario = generate(seed, { outdated });
        return { seed, scenario, step: plan(snapshotOf(scenario)) };
      });
    });

    const holds = (check) => () =>
      assert.deepEqual(
        cases.flatMap(({ seed, scenario, step }) =>
          check(scenario, step).map((complaint) => `seed ${seed}: ${complaint}`),
        ),
        [],
      );

    it('passes every filter, on each offering of each launch', holds(checkPlacements));
    it('gives each pending or moved pod exactly one outcome', holds(checkOutcomes));
    it('refuses no pod that a node, or one further machine, would take', holds(checkRefusals));

    it('is the same for any order of the objects and of the catalog', () => {
      for (const { seed, scenario, step } of cases) {
        const dice = new Dice(seed);
        const instanceTypes = dice
          .shuffled(scenario.catalog.instanceTypes)
          .map((type) => ({ ...type, offerings: dice.shuffled(type.offerings) }));
        const shuffled = {
          ...scenario,
          objects: dice.shuffled(scenario.objects),
          catalog: { ...scenario.catalog, instanceTypes },
        };
        assert.deepEqual({ seed, ...plan(snapshotOf(shuffled)) }, { seed, ...step });
      }
    });

    it('is the same for trimmed objects', () => {
      for (const { seed, scenario, step } of cases) {
        const objects = scenario.objects.flatMap((object) => trim(object) ?? []);
        assert.deepEqual({ seed, ...plan(snapshotOf({ ...scenario, objects })) }, { seed, ...step });
      }
    });

    it(
      'leaves nothing to launch for pending pods once it is applied',
      holds((scenario, step) =>
        forecast(snapshotOf({ ...scenario, objects: replay(scenario, step).world.objects() }))
          .launch.filter(({ reason, wave }) => reason === 'PendingPods' && wave === 1)
          .map(({ name, pods }) => `${name} is launched for ${pods.join(', ')}`),
      ),
    );

    it('often launches, fits and refuses, so that these checks have something to judge', () => {
      const share = (test) => cases.filter(({ step }) => test(step)).length / count;
      assert.ok(share((step) => step.launch.length > 0) > 0.15);
      assert.ok(share((step) => step.placements.some(({ node }) => node.startsWith('node'))) > 0.15);
      assert.ok(share((step) => step.unschedulable.length > 0) > 0.15);
      assert.equal(share((step) => step.replace.length + step.drain.length > 0) > 0.15, outdated);
    });
  });
}

describe('the generated clusters', () => {
  it('bring every rule into play', () => {
    const broken = new Set();
    for (let seed = 0; seed < 200; seed++) {
      const world = new World(generate(seed).objects);
      for (const pod of world.all('Pod').filter(isPending)) {
        const verdicts = world.all('Node').map((node) => ({ node, rules: objections(world, pod, node) }));
        for (const rule of verdicts.flatMap(({ rules }) => rules)) broken.add(rule);
        const fit = verdicts.find(({ rules }) => rules.length === 0);
        if (fit) bind(world, pod, fit.node);
      }
    }
    const rules = [
      ...['cpu', 'memory', 'pods', 'ephemeral-storage', 'example.com/gpu', 'hugepages-2Mi'].map(
        (resource) => `room for ${resource}`,
      ),
      ...['cordon', 'taint', 'node affinity', 'host port', 'device claim'],
      ...['spread', 'pod affinity', 'pod anti-affinity', "another pod's anti-affinity"],
      ...[
        'unusable claim',
        'volume affinity',
        'volume zone',
        'allowed topologies',
        'storage capacity',
        'no static volume',
      ],
      ...[
        'selected node',
        'attach limit',
        'inline disk',
        'ReadWriteOncePod',
        'ReadWriteOnce on another node',
      ],
    ];
    assert.deepEqual(
      rules.filter((rule) => !broken.has(rule)),
      [],
    );
  });
});
