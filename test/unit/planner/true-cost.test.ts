import assert from 'node:assert/strict';
import { catalogSchema, labels, NodeTemplate } from '../../../crds/index.js';
import { diskCostOf, surchargeOf } from '../../../operator/cloud/planning/index.js';
import { forecast, plan } from '../../../operator/planner/index.js';
import { holding, snapshotOf } from '../../support/objects/holding.js';
import { only, pendingPod, pendingPods, pool, template } from '../../support/objects/index.js';

const fact = (name) => `poolwright.dev/instance-${name}`;

/** Types are [name, CPUs, GiB, price, hypervisor]. As on EC2, a machine reports less memory than its label says. */
const catalogOf = (...types) =>
  catalogSchema.parse({
    apiVersion: 'poolwright.dev/v1',
    kind: 'Catalog',
    instanceTypes: types.map(([name, cpu, gib, price, hypervisor = 'nitro']) => ({
      name,
      labels: {
        [fact('category')]: name[0],
        [fact('family')]: name.split('.')[0],
        [fact('size')]: name.split('.')[1],
        [fact('memory')]: String(gib * 1024),
        [fact('hypervisor')]: hypervisor,
      },
      capacity: { cpu, memory: `${Math.floor(gib * 947)}Mi`, pods: 30 },
      offerings: [{ zone: 'local-a', capacityType: 'on-demand', price }],
    })),
  });

const catalog = catalogOf(
  ['t3.nano', 2, 0.5, 0.005],
  ['t3.large', 2, 8, 0.083],
  ['z1.tiny', 1, 1, 0.01],
  ['m3.medium', 1, 4, 0.02, 'xen'],
  ['c7.medium', 1, 2, 0.05],
  ['m5.large', 2, 8, 0.096],
);

const launchesFor = (requirements, pod = {}) =>
  plan(
    snapshotOf(
      [template(), pool('general', { requirements }), pendingPod('web', { cpu: '100m', ...pod })],
      catalog,
    ),
  ).launch;
const typeFor = (...args) => launchesFor(...args)[0].instanceType;

describe('types that make poor nodes', () => {
  it('are neither launched nor fallen back on by a pool that does not ask for them', () => {
    const [{ offerings }] = launchesFor([], { memory: '3Gi' });
    assert.deepEqual([typeFor([]), offerings.map((it) => it.instanceType)], ['c7.medium', ['m5.large']]);
  });

  for (const [requirement, type] of [
    [only(labels.instanceType, 'z1.tiny', 'm5.large'), 'z1.tiny'],
    [only(fact('family'), 'm3', 'm5'), 'm3.medium'],
    [only('karpenter.k8s.aws/instance-family', 'm3', 'm5'), 'm3.medium'],
    [only(fact('hypervisor'), 'xen', 'nitro'), 'm3.medium'],
    [only(fact('hypervisor'), 'nitro'), 'c7.medium'],
    [only(fact('category'), 'c', 'm'), 'c7.medium'],
    [only(fact('category'), 't'), 't3.nano'],
    [{ key: fact('family'), operator: 'NotIn', values: ['m3'] }, 'c7.medium'],
  ])
    it(`gives ${type} for ${requirement.key} ${requirement.operator} ${requirement.values}`, () =>
      assert.equal(typeFor([requirement]), type));

  it('serve a pod that no other type can', () => {
    assert.equal(typeFor([], { nodeSelector: { [fact('family')]: 't3' }, memory: '1Gi' }), 't3.large');
  });

  it('are ranked with their surcharge, and published at their price', () => {
    assert.equal(typeFor([only(fact('category'), 't', 'm')], { memory: '6Gi' }), 'm5.large');
    assert.equal(launchesFor([only(fact('category'), 't')], { memory: '6Gi' })[0].price, 0.083);
    assert.equal(surchargeOf(catalog.instanceTypes[1]).toFixed(3), '0.070');
  });

  it('neither drift nor look dearer once they run', () => {
    const running = holding('old', 't3.large', [pendingPod('web', { memory: '6Gi' })], 'local-a', {
      catalog,
    });
    assert.deepEqual(forecast(snapshotOf([template(), pool(), ...running], catalog)).remove, []);
  });

  it('shrink in a pool that asks for them', () => {
    const running = holding('old', 't3.large', [pendingPod('web', { cpu: '100m' })], 'local-a', { catalog });
    const burstable = pool('general', { requirements: [only(fact('category'), 't')] });
    const { launch } = forecast(snapshotOf([template(), burstable, ...running], catalog));
    assert.deepEqual(
      launch.map((it) => it.instanceType),
      ['t3.nano'],
    );
  });

  it('are not bought to save money, though the better types are sold out', () => {
    const pods = [pendingPod('web', { cpu: '100m', memory: '3Gi' })];
    const running = holding('old', 'm5.large', pods, 'local-a', { catalog });
    const snapshot = snapshotOf([template(), pool(), ...running], catalog);
    snapshot.cluster.memory = {
      ...snapshot.cluster.memory,
      soldOut: { 'm5.large/local-a/on-demand': snapshot.now + 60_000 },
    };
    assert.deepEqual(plan(snapshot).launch, []);
  });
});

describe('what a node costs besides its price', () => {
  const sizes = catalogOf(['m5.large', 2, 8, 0.1], ['m5.2xlarge', 8, 32, 0.42]);
  const aws = { instanceProfile: 'nodes', subnets: [{ id: 'subnet-1' }], securityGroups: [{ id: 'sg-1' }] };
  const planWith = (spec) => {
    const pods = ['a', 'b', 'c', 'd'].flatMap((name) => pendingPods(name, 1, { cpu: '1900m' }));
    const { launch, cost } = forecast(snapshotOf([template('default', spec), pool(), ...pods], sizes));
    return [launch.length, cost.after];
  };

  it('favours fewer nodes, and is left out of the published cost', () => {
    assert.deepEqual(
      [planWith({}), planWith({ planning: { hourlyOverhead: 0.03 } })],
      [
        [4, 0.4],
        [1, 0.42],
      ],
    );
  });

  it("counts a template's disks on AWS alone", () => {
    const disks = [{ size: '200Gi' }];
    assert.deepEqual(
      [planWith({ disks }), planWith({ disks, aws })],
      [
        [4, 0.4],
        [1, 0.42],
      ],
    );
  });

  it('counts only the operations and throughput of a gp3 disk that are not free', () => {
    const monthly = (disk) =>
      (730 * diskCostOf(NodeTemplate.spec.parse({ aws, disks: [{ size: '100Gi', ...disk }] }))).toFixed(2);
    assert.deepEqual(
      [
        { iops: 3000, throughput: 125 },
        { iops: 4000, throughput: 225 },
        { type: 'io1', iops: 1000 },
      ].map(monthly),
      ['8.00', '17.00', '77.50'],
    );
  });

  it('makes merging running nodes worth it, and outdates none', () => {
    const nodes = ['a', 'b', 'c', 'd'].flatMap((name) =>
      holding(name, 'm5.large', [pendingPod(name, { cpu: '1900m' })], 'local-a', { catalog: sizes }),
    );
    const reasons = (spec) =>
      forecast(snapshotOf([template('default', spec), pool(), ...nodes], sizes)).remove.map(
        (it) => it.reason,
      );
    assert.deepEqual(
      [reasons({}), reasons({ planning: { hourlyOverhead: 0.03 } })],
      [[], Array(4).fill('Underutilized')],
    );
  });
});
