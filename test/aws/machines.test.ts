// What the provider knows of running machines, and what it does when EC2 has news of one.
import assert from 'node:assert/strict';
import { awsTemplate } from '../unit/aws/connection.js';
import { a, b, minute, scopesOf, signal, inA, spot, useProvider } from './harness.js';

describe('machines on EC2', () => {
  const aws = useProvider();
  const launchAll = async (count: number) => {
    for (let each = 0; each < count; each++) await aws.launch(`x${each}`);
    aws.skip(60 * minute);
    return aws.stub.instances;
  };
  const states = async () => (await aws.cloud.list(signal)).map(({ state }) => state);

  it("have EC2's reason when they end, and the cloud's own faults are told apart", async () => {
    const { providerID } = (await aws.launch('x')).machine!;
    const endedBy = (code: string) => {
      Object.assign(aws.stub.instances[0], {
        state: 'terminated',
        stateReason: { code, message: `${code}: it ended` },
      });
      return aws.cloud.fateOf(providerID, signal);
    };
    assert.deepEqual(await aws.cloud.fateOf(providerID, signal), { type: 'running' });
    assert.deepEqual(await endedBy('Server.InternalError'), {
      type: 'ended',
      message: 'EC2 says: Server.InternalError: it ended.',
      isCloudFault: true,
    });
    const { isCloudFault, message } = await endedBy('Client.InternalError');
    assert.deepEqual([isCloudFault, /default key for EBS.*KmsKeyArns/.test(message)], [false, true]);
  });

  it("are not taken for ended when they have lost the cluster's tag", async () => {
    const [instance] = await launchAll(1);
    const providerID = `aws:///${instance.zone}/${instance.id}`;
    instance.tags['poolwright.dev/cluster'] = 'rewritten';
    await aws.cloud.terminate({ providerID }, signal);
    assert.deepEqual(
      [instance.state, (await aws.cloud.fateOf(providerID, signal))?.type],
      ['running', 'unmarked'],
    );
  });

  it("are not taken for ours when they have lost the claim's tag", async () => {
    const [instance] = await launchAll(1);
    delete instance.tags['poolwright.dev/claim'];
    const fate = await aws.cloud.fateOf(`aws:///${instance.zone}/${instance.id}`, signal);
    assert.match(fate.message, /lost its tag poolwright.dev\/claim/);
  });

  it('come once for a claim whose first request was refused and whose second got no reply', async () => {
    aws.stub.lags = true;
    aws.refuse('CreateFleet', 'InvalidLaunchTemplateName.NotFoundException', 1);
    aws.stub.losesReply = (action) => action === 'CreateFleet' && aws.stub.instances.length > 0;
    await assert.rejects(aws.launch('x'));
    aws.stub.losesReply = () => false;
    await aws.launch('x');
    assert.equal(aws.stub.instances.length, 1);
  });

  it('come once for a claim whose unseen machine took the last address of its subnet', async () => {
    aws.stub.lags = true;
    const { machine } = await aws.launch('x', [spot, b]);
    aws.stub.subnets[0].availableIpAddressCount = 0;
    aws.cloud = await aws.start();
    aws.stub.before = (action) =>
      void (action === 'DescribeInstances' && (aws.stub.instances[0].hidden = false));
    const again = await aws.launch('x', [spot, b]);
    assert.deepEqual([again.machine.providerID, aws.stub.instances.length], [machine.providerID, 1]);
  });

  it('are short of quota, and their template is not at fault, where a policy forbids spot too', async () => {
    aws.stub.refuses = (_, market) => (market === 'spot' ? 'UnauthorizedOperation' : 'VcpuLimitExceeded');
    const { exclusions } = await aws.launch('x', [spot, inA('c5.xlarge', 'spot'), a]);
    assert.match(exclusions.at(-1).message, /quota of vCPUs/);
  });

  it('are asked for in batches that EC2 takes', async () => {
    const found = await Promise.all(
      Array.from({ length: 200 }, (_, each) => aws.cloud.find(`x${each}`, signal, 'launch')),
    );
    assert.deepEqual(new Set(found), new Set([undefined]));
  });

  it('are listed twice a minute however often they are polled, and our own doings show at once', async () => {
    const [instance] = await launchAll(1);
    const listings = () => aws.stub.sent('DescribeInstances').filter(({ input }) => !input.NextToken).length;
    for (let poll = 0; poll < 12; poll++, aws.skip(5000)) await aws.cloud.list(signal, 'poll');
    assert.equal(listings(), 2);
    await aws.cloud.list(signal, 'poll');
    await aws.launch('y');
    await aws.cloud.terminate({ providerID: `aws:///${instance.zone}/${instance.id}` }, signal);
    assert.deepEqual(
      (await aws.cloud.list(signal, 'poll')).map(({ state }) => state),
      ['terminating', 'running'],
    );
  });

  describe('whose status checks', () => {
    const impaired = (minutes: number) => ({
      status: 'impaired',
      details: [{ status: 'failed', impairedSince: new Date(aws.now() - minutes * minute).toISOString() }],
    });
    const report = async (...statuses) => {
      aws.stub.statuses = statuses.map((it, at) => ({
        instanceId: aws.stub.instances[at]?.id ?? 'i-theirs',
        ...it,
      }));
      await aws.cloud.account.statusChecks.poll(signal);
      return states();
    };

    it('have failed for two minutes are given notice', async () => {
      await launchAll(11);
      const all = await report(
        { systemStatus: impaired(3) },
        { instanceStatus: impaired(3) },
        { systemStatus: impaired(1) },
      );
      assert.deepEqual(all.slice(0, 4), ['interrupted', 'interrupted', 'running', 'running']);
    });

    it('announce maintenance are given notice with no queue, unless it is over', async () => {
      await launchAll(2);
      const event = (description) => ({ eventsSet: [{ code: 'instance-retirement', description }] });
      assert.deepEqual(await report(event('Degraded'), event('[Completed] Degraded'), event('Theirs')), [
        'interrupted',
        'running',
      ]);
    });

    it('announce maintenance that is not due for a day are given notice a tenth at a time', async () => {
      await launchAll(11);
      const dueIn = (hours) => ({
        eventsSet: [
          { code: 'system-reboot', notBefore: new Date(aws.now() + hours * 60 * minute).toISOString() },
        ],
      });
      const count = async (hours) =>
        (await report(...Array(11).fill(dueIn(hours)))).filter((it) => it === 'interrupted').length;
      assert.deepEqual([await count(200), await count(200), await count(20)], [2, 2, 11]);
    });

    it('fail on many at once, or as one boots, are left alone', async () => {
      await launchAll(3);
      await aws.launch('young');
      assert.ok(!(await report({}, {}, {}, { instanceStatus: impaired(3) })).includes('interrupted'));
      assert.ok(
        !(await report({ systemStatus: impaired(3) }, { systemStatus: impaired(3) })).includes('interrupted'),
      );
    });

    it('may not be read go on without them, and the template says so', async () => {
      await launchAll(1);
      aws.stub.denied = ['DescribeInstanceStatus'];
      await report({ systemStatus: impaired(3) });
      assert.deepEqual([await report(), aws.warnings.length], [['running'], 1]);
      assert.match(
        (await aws.cloud.network(awsTemplate(), signal)).warnings[0],
        /status checks are ignored.*is not allowed/,
      );
    });

    it('fail in a zone that is shifted are left alone', async () => {
      await launchAll(1);
      aws.stub.cluster.zonalShiftConfig.enabled = true;
      aws.stub.shifts.autoshifts.push({ appliedStatus: 'APPLIED', awayFrom: 'use1-az4' });
      await aws.cloud.network(awsTemplate(), signal);
      assert.deepEqual(await report({ systemStatus: impaired(3), availabilityZoneId: 'use1-az4' }), [
        'running',
      ]);
    });
  });

  describe('during a zonal shift', () => {
    const network = () => (aws.skip(minute), aws.cloud.network(awsTemplate(), signal));
    const shift = (more = {}) => {
      aws.stub.cluster.zonalShiftConfig.enabled = true;
      const expiryTime = (aws.now() + 10 * minute) / 1000;
      aws.stub.shifts.zonalShifts.push({
        appliedStatus: 'APPLIED',
        awayFrom: 'use1-az4',
        expiryTime,
        ...more,
      });
    };

    it('are not launched in its zone until it expires, even if AWS stops answering', async () => {
      shift();
      shift({ appliedStatus: 'NOT_APPLIED', awayFrom: 'use1-az5' });
      assert.deepEqual((await network()).shiftedZones, ['us-east-1a']);
      const result = await aws.launch('x', [a, b]);
      assert.deepEqual([result.machine?.offering, scopesOf(result)], [b, ['zone In us-east-1a']]);
      aws.refuse('GetManagedResource', 'InternalServerException', Infinity, 500);
      assert.deepEqual((await network()).shiftedZones, ['us-east-1a']);
      aws.skip(10 * minute);
      assert.equal((await network()).shiftedZones, undefined);
    });

    it('are launched as ever without the permission, which only a cluster with the feature needs', async () => {
      aws.stub.denied = ['GetManagedResource'];
      assert.equal((await network()).warnings, undefined);
      shift();
      assert.match((await network()).warnings[0], /zonal shifts are ignored/);
      assert.equal((await aws.launch('x', [a])).machine?.offering, a);
    });
  });
});
