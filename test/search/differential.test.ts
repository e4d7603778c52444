import assert from 'node:assert/strict';
import { labels } from '../../crds/index.js';
import { compare } from '../differential/compare.js';
import { compareDevices, deviceFlags, deviceScenario } from '../differential/devices.js';
import { planner, trialOf } from '../differential/seeds.js';
import { Stage } from '../differential/stage.js';
import { useControlPlane } from '../support/control-plane.js';
import { spreads } from '../support/objects/index.js';
import { nodeWithCsi, poolWithTemplate, scenario, shopPod, step } from '../support/objects/shop.js';

describe('the planner and a real kube-scheduler', () => {
  const plane = useControlPlane({ controllerManager: false });
  let stage: Stage;
  before(async () => {
    stage = await Stage.open(plane().kubeconfig);
  });
  after(() => stage?.close());

  for (let from = 0; from < 30; from += 10) {
    it(`agree on what runs and what cannot, in the generated clusters ${from} to ${from + 9}`, async function () {
      this.timeout(180_000);
      const compared = { placed: 0, refused: 0 };
      for (let seed = from; seed < from + 10; seed++) {
        const { disagreements, counts } = await compare(stage, trialOf(seed));
        assert.deepEqual({ seed, disagreements }, { seed, disagreements: [] });
        compared.placed += counts.placed;
        compared.refused += counts.refused;
      }
      assert.ok(compared.placed > 0 && compared.refused > 0, 'both ways were compared');
    });
  }

  it('disagree when the planner is kept from seeing a spread', async () => {
    const spread = spreads('web', labels.zone);
    const cluster = (rules) =>
      scenario(
        nodeWithCsi('a'),
        nodeWithCsi('b', { zone: 'test-b' }),
        shopPod('web-1', { nodeName: 'a' }),
        shopPod('web-2', rules),
        shopPod('large', { cpu: '2', nodeName: 'b' }),
      );
    const { disagreements } = await compare(stage, {
      scenario: cluster(spread),
      planner: () => planner(cluster({})),
    });
    assert.match(
      disagreements.join(),
      /^shop\/web-2 is planned for a, but the scheduler says: .*topology spread/,
    );
  });

  it('disagree when a pod is refused that a further machine would take', async () => {
    const refusal = step({ unschedulable: [{ pod: 'shop/web' }] });
    const { disagreements } = await compare(stage, {
      scenario: scenario(
        poolWithTemplate('general', {
          requirements: [{ key: labels.zone, operator: 'In', values: ['test-b'] }],
        }),
        nodeWithCsi('a'),
        shopPod('web', { cpu: '3' }),
      ),
      planner: () => refusal,
    });
    assert.match(
      disagreements.join(),
      /^shop\/web is refused, but the scheduler bound it to further-general-size8-test-b/,
    );
  });
});

describe('the planner and a real kube-scheduler, on device claims', () => {
  const plane = useControlPlane({ controllerManager: false, prepare: () => deviceFlags });
  let stage: Stage;
  before(async () => {
    stage = await Stage.open(plane().kubeconfig);
  });
  after(() => stage?.close());

  it('agree in 40 generated clusters', async function () {
    this.timeout(180_000);
    const compared = { placed: 0, refused: 0 };
    for (let seed = 0; seed < 40; seed++) {
      const { disagreements, counts } = await compareDevices(stage, deviceScenario(seed));
      assert.deepEqual({ seed, disagreements }, { seed, disagreements: [] });
      compared.placed += counts.placed;
      compared.refused += counts.refused;
    }
    assert.ok(compared.placed > 0 && compared.refused > 0, 'both ways were compared');
  });

  it('disagree when the planner is kept from seeing any device', async () => {
    const cluster = deviceScenario(0);
    const blind = planner({
      ...cluster,
      objects: cluster.objects.filter(({ kind }) => kind !== 'DeviceClass'),
    });
    assert.match(
      (await compareDevices(stage, cluster, blind)).disagreements.join(),
      /is refused, but the scheduler bound it/,
    );
  });
});
