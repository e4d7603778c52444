// What the cloud says cannot be had, beyond single offerings.
import assert from 'node:assert/strict';
import { labels, recordNames } from '../../../crds/index.js';
import { forecast, plan } from '../../../operator/planner/index.js';
import { snapshotOf } from '../../support/objects/holding.js';
import * as w from '../../support/world/index.js';
import { ec2Catalog, ec2Template, zoneA, zoneB } from './ec2.js';

const catalog = ec2Catalog(
  /^([cm]5\.(large|xlarge)|a1\.large|c6g\.large|g4dn\.xlarge|m5\.(24xlarge|metal))$/,
);
const stepOf = (...objects) => plan(snapshotOf(objects.flat(), catalog));
const typesOf = ({ offerings }) => [...new Set(offerings.map(({ instanceType }) => instanceType))];

describe('a launch that the cloud answers with an exclusion', () => {
  const noSpot = { requirements: [w.only(labels.capacityType, 'spot')], message: 'spot needs its role' };
  function refusedWorld() {
    const world = new w.World({ catalog }).apply(
      ec2Template(),
      w.pool('general', { requirements: [w.spotToo] }),
    );
    const launch = world.cloud.launch.bind(world.cloud);
    const refused = [];
    world.cloud.launch = (claim, request) => {
      if (request.offerings[0].capacityType !== 'spot') return launch(claim, request);
      refused.push(world.now);
      const until = new Date(world.now + 600_000).toISOString();
      return { failure: { reason: 'SoldOut', message: noSpot.message }, exclusions: [{ ...noSpot, until }] };
    };
    return { world, refused };
  }

  it('is followed by one outside it, and the pool shows why until it ends', () => {
    const { world, refused } = refusedWorld();
    world.apply(w.deployment('web', 1)).run('5m');
    assert.deepEqual([refused.length, world.ready('web')], [1, 1]);
    assert.deepEqual(
      world.report().status.holds.map(({ reason, message }) => [reason, message]),
      [['SoldOut', noSpot.message]],
    );
    world.scale('web', 0).run('10m');
    assert.equal(world.snapshot.cluster.memory.exclusions, undefined);
  });

  it('tells a pod that can have nothing else', () => {
    const json = JSON.stringify({ exclusions: [{ ...noSpot, until: w.now + 60_000 }] });
    const memory = {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name: recordNames.memory },
      data: { json },
    };
    const { unschedulable } = stepOf(
      memory,
      ec2Template(),
      w.pool('general', { requirements: noSpot.requirements }),
      w.pendingPod('web'),
    );
    assert.match(unschedulable[0].message, /spot needs its role/);
  });
});

describe('a machine that the cloud itself ends as it boots', () => {
  it('is not held against a canary, and the next is another offering', () => {
    const world = new w.World({ catalog })
      .apply(ec2Template(), w.pool(), w.deployment('web', 1))
      .run('20m')
      .forget();
    const launch = world.cloud.launch.bind(world.cloud);
    const ended = [];
    world.cloud.launch = (claim, request) => {
      if (ended.length === 4) return launch(claim, request);
      ended.push(JSON.stringify(request.offerings[0]));
      return { ...request.offerings[0], failure: { reason: 'CloudFault', message: 'Server.InternalError' } };
    };
    world.apply(ec2Template({ detailedMonitoring: true })).run('1h');
    assert.deepEqual(
      [new Set(ended).size, world.report().status.phase, world.launched.length > 0],
      [4, 'Current', true],
    );
  });
});

describe('a template on EC2', () => {
  it('never plans al2023 on a1, and says so to a pool that allows no other', () => {
    const arm = (...more) => w.pool('general', { requirements: [w.only(labels.arch, 'arm64'), ...more] });
    assert.deepEqual(typesOf(stepOf(ec2Template(), arm(), w.pendingPod('web')).launch[0]), ['c6g.large']);
    const { unschedulable } = stepOf(ec2Template(), arm(w.only(labels.family, 'a1')), w.pendingPod('web'));
    assert.match(unschedulable[0].message, /al2023 does not run on a1/);
  });

  it('plans no type that its status excludes', () => {
    const exclusions = [{ requirements: [w.only(labels.family, 'c5')], message: 'it cannot join the group' }];
    assert.deepEqual(
      typesOf(stepOf(ec2Template({}, { exclusions }), w.pool(), w.pendingPod('web')).launch[0]),
      ['m5.large'],
    );
  });

  it('names a required label that no type of the catalog has', () => {
    const requirements = [{ key: labels.localNvme, operator: 'Gt', values: ['100'] }];
    const [{ message }] = stepOf(
      ec2Template(),
      w.pool('general', { requirements }),
      w.pendingPods('web', 1),
    ).unschedulable;
    assert.match(message, /no type of the catalog has the label poolwright.dev\/instance-local-nvme/);
  });

  it('serves a pod that selects a zone id or a tenancy, or asks for a pod ENI', () => {
    const nodeSelector = { [labels.zoneId]: 'use1-az6', 'karpenter.k8s.aws/instance-tenancy': 'dedicated' };
    const containers = [{ name: 'main', resources: { requests: { 'vpc.amazonaws.com/pod-eni': 1 } } }];
    const pods = w.pendingPods('web', 9, { nodeSelector, containers });
    const { launch, unschedulable } = stepOf(ec2Template({ tenancy: 'dedicated' }), w.pool(), pods);
    assert.deepEqual(
      [unschedulable, launch.map((it) => `${it.instanceType} ${it.zone}`)],
      [[], Array(2).fill(`c5.large ${zoneB}`)],
    );
  });

  it('does not count on an EFA of a booting node that was launched without one', () => {
    const efa = ec2Catalog(/^c5\.xlarge$/, () => ({ aws: { efaInterfaces: 1 } }));
    const world = new w.World({ catalog: efa })
      .apply(ec2Template(), w.pool(), w.deployment('web', 1))
      .run('20s');
    world.apply(w.deployment('mpi', 1, { requests: { 'vpc.amazonaws.com/efa': 1 } })).run('20s');
    assert.deepEqual(
      world.launched.map(({ request }) => request.resources.includes('vpc.amazonaws.com/efa')),
      [false, true],
    );
  });

  it('falls back on neither metal nor an accelerator for an ordinary machine', () => {
    const spot = w.pool('general', { requirements: [w.only(labels.capacityType, 'spot')] });
    const cheapGpu = ec2Catalog(/^(m5\.(xlarge|24xlarge|metal)|g4dn\.xlarge)$/, ({ name, offerings }) =>
      name === 'g4dn.xlarge' ? { offerings: offerings.map((it) => ({ ...it, price: 0.1 })) } : {},
    );
    const typesFor = (cpu) =>
      typesOf(plan(snapshotOf([ec2Template(), spot, w.pendingPod('web', { cpu })], cheapGpu)).launch[0]);
    assert.deepEqual([typesFor('3'), typesFor('90')], [['m5.xlarge'], ['m5.24xlarge']]);
  });
});

describe('a zonal shift', () => {
  const shift = (world, shiftedZones) => world.patch('NodeTemplate', 'default', { status: { shiftedZones } });
  const zonesOf = (machines) => [...new Set(machines.map(({ offering }) => offering.zone))];
  const start = () =>
    new w.World({ catalog })
      .apply(ec2Template(), w.pool(), w.deployment('web', 2, { cpu: '1500m', apartBy: labels.zone }))
      .run('30m')
      .forget();

  it('keeps launches out of its zone, and tells a pod that needs that zone', () => {
    const world = shift(start(), [zoneA]);
    world.apply(
      w.deployment('more', 4, { cpu: '3' }),
      w.deployment('tied', 1, { cpu: '3', nodeSelector: { [labels.zone]: zoneA } }),
    );
    assert.deepEqual(zonesOf(world.run('10m').launched), [zoneB]);
    assert.match(world.step.unschedulable[0].message, /zonal shift has moved traffic away from us-east-1a/);
    assert.equal(shift(world, null).run('10m').ready('tied'), 1);
  });

  it("removes none of its zone's nodes until it ends", () => {
    const world = shift(start(), [zoneA]).scale('web', 0).run('1h');
    assert.deepEqual(
      [zonesOf(world.cloud.running), world.step.warnings.map(({ reason }) => reason)],
      [[zoneA], ['ZonalShift']],
    );
    assert.equal(forecast(world.snapshot).cost.after, 0);
    assert.deepEqual(shift(world, null).run('1h').cloud.running, []);
  });
});
