import assert from 'node:assert/strict';
import { eventually } from '../support/control-plane.js';
import { awsTemplate } from '../unit/aws/connection.js';
import { a, inA, minute, signal, useProvider, withAws } from './harness.js';
import { reservation } from './stub/index.js';

describe('capacity reservations', () => {
  const aws = useProvider();
  const reserved = inA('m5.large', 'reserved');
  const template = withAws({ capacityReservations: [{ tags: { team: 'data' } }] });
  const reserve = (id: string, more = {}) =>
    aws.stub.reservations.push(reservation(id, { tags: { team: 'data' }, ...more }));
  const launch = (claim: string) => aws.launch(claim, [reserved, a], { template });
  const network = (of = template) => (aws.skip(minute), aws.cloud.network(of, signal));
  const listed = async () => (await (await aws.start()).list(signal))[0];

  it('are reported with their free slots and ours, if a node could use them', async () => {
    reserve('cr-1', { totalInstanceCount: 3 });
    reserve('cr-windows', { instancePlatform: 'Windows' });
    reserve('cr-rhel', { instancePlatform: 'Red Hat Enterprise Linux' });
    reserve('cr-grouped', { placementGroupArn: 'arn:aws:ec2:us-east-1:111122223333:placement-group/near' });
    reserve('cr-dedicated', { tenancy: 'dedicated' });
    reserve('cr-elsewhere', { availabilityZone: 'us-east-1c' });
    reserve('cr-expired', { state: 'expired' });
    await launch('x');
    const { reservations } = await network();
    assert.deepEqual(reservations, [
      { id: 'cr-1', instanceType: 'm5.large', zone: 'us-east-1a', available: 2, inUse: 1 },
    ]);
  });

  it('are selected by id, owner and match criteria, with a warning for a selector that matches none', async () => {
    reserve('cr-1', { ownerId: '111122223333', instanceMatchCriteria: 'open' });
    reserve('cr-2', { ownerId: '999999999999', instanceMatchCriteria: 'open' });
    reserve('cr-3');
    const capacityReservations = [
      { instanceMatchCriteria: 'open', ownerID: '111122223333' },
      { id: 'cr-3' },
      { id: 'cr-gone' },
    ];
    const { reservations, warnings } = await network(withAws({ capacityReservations }));
    assert.deepEqual(
      reservations.map(({ id }) => id),
      ['cr-1', 'cr-3'],
    );
    assert.match(warnings.join(), /^aws.capacityReservations\[2\] matches none/);
  });

  it('are filled one after the other, and then the next offering is launched', async () => {
    reserve('cr-1');
    reserve('cr-2');
    const results = [await launch('x'), await launch('y'), await launch('z')];
    assert.deepEqual(
      results.map(({ machine, soldOut }) => [machine?.offering.capacityType, machine?.reservation, soldOut]),
      [
        ['reserved', 'cr-1', []],
        ['reserved', 'cr-2', []],
        ['on-demand', undefined, [reserved]],
      ],
    );
    assert.deepEqual(
      aws.stub.instances.map(
        ({ data }) => data.CapacityReservationSpecification.CapacityReservationPreference,
      ),
      ['capacity-reservations-only', 'capacity-reservations-only', 'none'],
    );
  });

  it('give one machine across a restart, though that machine has filled the reservation unseen', async () => {
    reserve('cr-1');
    aws.stub.lags = true;
    const { machine } = await launch('x');
    aws.cloud = await aws.start();
    assert.deepEqual(
      [(await launch('x')).machine?.providerID, aws.stub.instances.length],
      [machine?.providerID, 1],
    );
  });

  it('give one machine across a restart, though they cannot be read after it', async () => {
    reserve('cr-1');
    aws.stub.lags = true;
    await launch('x');
    aws.cloud = await aws.start();
    aws.stub.denied = ['DescribeCapacityReservations'];
    aws.stub.before = (action) =>
      void (action === 'DescribeInstances' && (aws.stub.instances[0].hidden = false));
    assert.deepEqual([(await launch('x')).machine.reservation, aws.stub.instances.length], ['cr-1', 1]);
  });

  it('leave their machine running as on-demand when they end', async () => {
    reserve('cr-1');
    await launch('x');
    assert.deepEqual(
      [(await listed()).offering.capacityType, (await listed()).reservation],
      ['reserved', 'cr-1'],
    );
    aws.stub.instances[0].reservation = undefined;
    assert.deepEqual(
      [(await listed()).offering.capacityType, (await listed()).state],
      ['on-demand', 'running'],
    );
  });

  it('do not make a machine reserved that EC2 put in an open one by itself', async () => {
    const { CapacityReservationSpecification } = await aws.built(awsTemplate());
    aws.stub.instances[0].reservation = 'cr-open';
    assert.deepEqual(
      [CapacityReservationSpecification, (await listed()).offering.capacityType],
      [undefined, 'on-demand'],
    );
  });

  it('are off, alone, without the permission to describe them or to launch into them', async () => {
    reserve('cr-1');
    aws.stub.refuses = ({ data }) =>
      data.CapacityReservationSpecification.CapacityReservationTarget ? 'UnauthorizedOperation' : undefined;
    const refused = await launch('x');
    assert.deepEqual(
      [refused.machine?.offering, /UnauthorizedOperation/.test(refused.exclusions[0].message)],
      [a, true],
    );
    aws.stub.denied = ['DescribeCapacityReservations'];
    const { reservations, warnings } = await network();
    assert.deepEqual([reservations, /no reservation is used/.test(warnings[0])], [[], true]);
    assert.equal((await launch('y')).machine?.offering, a);
  });

  it('that are blocks are drained and no longer offered 40 minutes before their end', async () => {
    reserve('cr-1', {
      reservationType: 'capacity-block',
      totalInstanceCount: 2,
      endDate: new Date(aws.now() + 60 * minute).toISOString(),
    });
    assert.equal((await launch('x')).machine?.reservation, 'cr-1');
    assert.equal(aws.stub.sent('CreateFleet')[0].input.OnDemandOptions, undefined);
    const after = async (minutes: number) => {
      aws.skip(minutes * minute);
      await aws.cloud.account.reservations.drainEndingBlocks(signal);
      return [(await listed()).state, (await aws.cloud.network(template, signal)).reservations.length];
    };
    assert.deepEqual(
      [await after(19), await after(2)],
      [
        ['running', 1],
        ['interrupted', 0],
      ],
    );
  });

  it('that are interruptible are launched in their own market, and drained on notice', async () => {
    reserve('cr-1', { interruptible: true });
    assert.equal((await launch('x')).machine?.reservation, 'cr-1');
    const detail = { 'instance-id': aws.stub.instances[0].id };
    const type = 'EC2 Capacity Reservation Instance Interruption Warning';
    aws.stub.messages.push(JSON.stringify({ source: 'aws.ec2', 'detail-type': type, detail }));
    const stop = new AbortController();
    const running = aws.cloud.run(stop.signal);
    await eventually(() => aws.stub.messages.length === 0).finally(() => stop.abort());
    await running;
    assert.equal((await listed()).state, 'interrupted');
  });
});
