import assert from 'node:assert/strict';
import fc from 'fast-check';
import { labels, NodePool } from '../../../crds/index.js';
import { unmetRequirements } from '../../../operator/input/unmet-requirements.js';
import { forecast, plan } from '../../../operator/planner/index.js';
import { snapshotOf } from '../../support/objects/holding.js';
import { only, pendingPod, pendingPods, pool } from '../../support/objects/index.js';
import { ec2Catalog, ec2Template } from './ec2.js';

const catalog = ec2Catalog(/^(c5|m5|r5|c6i|m6i|x2iedn)\./);
const atLeast = (minValues: number, key = labels.family) => ({ key, operator: 'Exists', minValues });
const stepOf = (requirements, ...pods) =>
  plan(snapshotOf([ec2Template(), pool('general', { requirements }), ...pods.flat()], catalog));
const familiesOf = ({ offerings }) =>
  new Set(offerings.map(({ instanceType }) => instanceType.split('.')[0])).size;

describe('minValues', () => {
  it('keeps that many values in a claim, past the usual bounds on price and length', () => {
    assert.ok(familiesOf(stepOf([], pendingPod('web')).launch[0]) < 6);
    assert.equal(familiesOf(stepOf([atLeast(6)], pendingPod('web')).launch[0]), 6);
    const [{ offerings }] = stepOf([atLeast(30, labels.instanceType)], pendingPod('web')).launch;
    assert.equal(new Set(offerings.map(({ instanceType }) => instanceType)).size, 30);
  });

  it('that cannot be met is named in a plan too', () => {
    const objects = [
      ec2Template(),
      pool('general', { requirements: [atLeast(5, labels.zone)], minNodes: 1 }),
    ];
    const { warnings } = forecast(snapshotOf(objects, catalog));
    assert.ok(warnings.some(({ reason }) => reason === 'MinValuesUnmet'));
  });

  it('packs no node fuller than that many could hold, whatever the pods', () => {
    const sizes = fc.record({
      count: fc.integer({ min: 1, max: 40 }),
      cpu: fc.integer({ min: 1, max: 30 }),
      gib: fc.integer({ min: 1, max: 120 }),
    });
    const property = fc.property(
      fc.array(sizes, { minLength: 1, maxLength: 3 }),
      fc.integer({ min: 2, max: 6 }),
      (all, least) => {
        const pods = all.map(({ count, cpu, gib }, at) =>
          pendingPods(`app${at}`, count, { cpu: String(cpu), memory: `${gib}Gi` }),
        );
        const { launch, unschedulable, warnings } = stepOf([atLeast(least)], ...pods);
        assert.deepEqual(
          [unschedulable, warnings, launch.filter((it) => familiesOf(it) < least)],
          [[], [], []],
        );
      },
    );
    fc.assert(property, { seed: 1, numRuns: 25 });
  });

  it('serves small pods from two types of which neither is the larger', () => {
    const two = { ...only(labels.instanceType, 'c5.2xlarge', 'r5.xlarge'), minValues: 2 };
    const { launch } = stepOf([two], pendingPods('web', 6));
    assert.deepEqual(launch.map(familiesOf), [2, 2]);
  });

  it('refuses a pod that too few suit, by its labels or its size, and says so', () => {
    for (const options of [{ nodeSelector: { [labels.family]: 'm5' } }, { memory: '1000Gi' }]) {
      const { launch, unschedulable } = stepOf([atLeast(2)], pendingPod('web', options));
      assert.deepEqual([launch, unschedulable[0].reason], [[], 'MinValues']);
      assert.match(
        unschedulable[0].message,
        /asks for 2 values of .*instance-family, and the offerings that suit it have 1/,
      );
    }
  });

  it('is refused beforehand where no launch could meet it', () => {
    const spec = (requirement) =>
      NodePool.spec.safeParse({ templateRef: { name: 'a' }, requirements: [requirement] });
    assert.match(
      spec({ ...only(labels.family, 'c5', 'm5'), minValues: 3 }).error.message,
      /more than there are values/,
    );
    assert.deepEqual(
      unmetRequirements('a', spec(atLeast(7)).data, catalog).map(({ minValues }) => minValues),
      [7],
    );
  });
});
