// The optional settings of a template's `aws` block, each down to a machine that the stub accepts.
import { Refusal } from './stub/index.js';
import assert from 'node:assert/strict';
import { awsTemplate } from '../unit/aws/connection.js';
import { a, b, inA, minute, scopesOf, signal, useProvider, withAws } from './harness.js';

describe('a template on AWS', () => {
  const aws = useProvider();

  describe('with a role', () => {
    const withRole = (role: string) => withAws({ instanceProfile: undefined, role });
    const ours = () => [...aws.stub.profiles.values()].filter(({ Path }) => Path !== '/');
    const anHourOn = async () => {
      for (let step = 0; step < 3; step++, aws.skip(61 * minute)) await aws.cloud.collect(signal);
    };
    beforeEach(() => (aws.stub.roles.other = []));

    it('gets one profile for each role, under the path of its region and cluster', async () => {
      await aws.cloud.network(withRole('nodes'), signal);
      aws.cloud = await aws.start();
      const [first, second] = [await aws.built(withRole('nodes')), await aws.built(withRole('other'))];
      assert.notEqual(first.IamInstanceProfile.Name, second.IamInstanceProfile.Name);
      assert.deepEqual(
        ours(),
        ['nodes', 'other'].map((role) => ({ Path: '/poolwright/us-east-1/prod/', roles: [role] })),
      );
    });

    it('finishes a profile that a crash left without its role, and makes again one that was deleted', async () => {
      aws.refuse('AddRoleToInstanceProfile', 'ServiceFailure', 2, 500);
      assert.match((await aws.cloud.network(withRole('nodes'), signal)).warnings[0], /may be missing/);
      aws.cloud = await aws.start();
      const { IamInstanceProfile } = await aws.built(withRole('nodes'));
      aws.stub.profiles.delete(IamInstanceProfile.Name);
      await aws.built(withRole('nodes'));
      assert.deepEqual(
        ours().map(({ roles }) => roles),
        [['nodes']],
      );
    });

    it('is not blamed while EC2 does not see its new profile', async () => {
      const template = withAws({ instanceProfile: undefined, role: 'nodes' });
      aws.stub.before = (action) => {
        if (action === 'CreateFleet')
          throw new Refusal('InvalidParameterValue', 400, 'Invalid IAM Instance Profile name');
      };
      await assert.rejects(aws.built(template), { name: 'AwsError' });
      aws.stub.before = () => {};
      await aws.built(template);
      assert.equal(aws.stub.instances.length, 1);
    });

    it('launches while IAM is down', async () => {
      await aws.cloud.network(withRole('nodes'), signal);
      aws.cloud = await aws.start();
      aws.refuse('GetInstanceProfile', 'ServiceFailure', Infinity, 500);
      assert.ok(await aws.built(withRole('nodes')));
    });

    it('is refused for a role that does not exist or may not be used, and other templates are not', async () => {
      await assert.rejects(
        aws.cloud.network(withRole('typo'), signal),
        /TemplateRejected: aws.role: there is no role typo/,
      );
      aws.stub.denied = ['GetInstanceProfile', 'ListInstanceProfiles'];
      await assert.rejects(
        aws.cloud.network(withRole('nodes'), signal),
        /TemplateRejected.*is not allowed.*NodeRoleArn/,
      );
      await aws.cloud.collect(signal);
      assert.ok(await aws.built(awsTemplate()));
    });

    it('keeps its profile while any machine has it, even a released one', async () => {
      await aws.built(withRole('nodes'));
      await aws.cloud.network(withRole('other'), signal);
      await (await aws.start('staging')).network(withRole('other'), signal);
      const [instance] = aws.stub.instances;
      await aws.cloud.release({ providerID: `aws:///${instance.zone}/${instance.id}` }, signal);
      await anHourOn();
      assert.deepEqual(
        ours().map(({ roles }) => roles[0]),
        ['nodes', 'other'],
      );
      instance.state = 'terminated';
      await anHourOn();
      assert.deepEqual(
        ours().map(({ Path }) => Path),
        ['/poolwright/us-east-1/staging/'],
      );
    });
  });

  it('passes on monitoring, tenancy, a public address, prefixes and timeouts', async () => {
    const { Monitoring, Placement, NetworkInterface } = await aws.built(
      withAws({
        ...{
          detailedMonitoring: true,
          tenancy: 'dedicated',
          associatePublicIPAddress: false,
          ipPrefixCount: 2,
        },
        connectionTracking: { tcpEstablishedTimeout: 600 },
      }),
    );
    assert.deepEqual([Monitoring, Placement], [{ Enabled: 'true' }, { Tenancy: 'dedicated' }]);
    assert.deepEqual(NetworkInterface, [
      {
        ...{
          NetworkCardIndex: '0',
          DeviceIndex: '0',
          InterfaceType: 'interface',
          DeleteOnTermination: 'true',
        },
        ...{ AssociatePublicIpAddress: 'false', Ipv4PrefixCount: '2', SecurityGroupId: ['sg-1'] },
        ConnectionTrackingSpecification: { TcpEstablishedTimeout: '600' },
      },
    ]);
  });

  it('asks EC2 for no type that lacks what it needs', async () => {
    aws.stub.sell('m4.large', 'm8i.large');
    const typesAsked = async (settings, names) => {
      await aws.launch(
        JSON.stringify(settings),
        names.map((it) => inA(it)),
        { template: withAws(settings) },
      );
      const { LaunchTemplateConfigs } = aws.stub.sent('CreateFleet').at(-1).input;
      return LaunchTemplateConfigs.flatMap(({ Overrides }) => Overrides.map((it) => it.InstanceType));
    };
    for (const settings of [
      { cni: { prefixDelegation: true } },
      { connectionTracking: { udpTimeout: 30 } },
      { nestedVirtualization: true },
    ])
      assert.deepEqual(await typesAsked(settings, ['m4.large', 'm8i.large']), ['m8i.large']);
    assert.equal(aws.stub.instances.at(-1).data.CpuOptions.NestedVirtualization, 'enabled');
  });

  describe('with EFA', () => {
    const p4d = inA('p4d.24xlarge');
    const asking = { resources: ['cpu', 'vpc.amazonaws.com/efa'] };
    const layoutOf = ({ NetworkInterface }) =>
      NetworkInterface?.map((it) => `${it.NetworkCardIndex} ${it.DeviceIndex} ${it.InterfaceType}`);
    beforeEach(() => aws.stub.sell('p4d.24xlarge'));

    it('has one on each card only when a pod asks, and then no public address', async () => {
      const template = withAws({ associatePublicIPAddress: true });
      assert.deepEqual(layoutOf(await aws.built(template, p4d, asking)), [
        '0 0 efa',
        '1 1 efa',
        '2 1 efa',
        '3 1 efa',
      ]);
      assert.equal(layoutOf(await aws.built(awsTemplate(), p4d)), undefined);
    });

    it('has the interfaces that it lists, with addresses on the first alone', async () => {
      aws.makeIpv6();
      const networkInterfaces = [
        { networkCardIndex: 0, deviceIndex: 1, interfaceType: 'efa-only' },
        { networkCardIndex: 0, deviceIndex: 0, interfaceType: 'interface' },
      ];
      const template = withAws({
        networkInterfaces,
        ipPrefixCount: 1,
        connectionTracking: { udpTimeout: 30 },
      });
      assert.deepEqual(layoutOf(await aws.built(template, p4d, asking)), ['0 0 interface', '0 1 efa-only']);
      await assert.rejects(aws.built(template, a), /cannot have aws.networkInterfaces/);
    });
  });

  describe('with a placement group', () => {
    const inGroup = (strategy: string, placementGroup = {}) => {
      aws.stub.placementGroups = [
        {
          groupId: 'pg-1',
          groupName: 'near',
          strategy,
          partitionCount: strategy === 'partition' ? 3 : undefined,
        },
      ];
      return withAws({ placementGroup: { name: 'near', ...placementGroup } });
    };
    const network = (template) => (aws.skip(2 * minute), aws.cloud.network(template, signal));

    it('keeps a cluster group to the zone of its machines, and to the types that can join it', async () => {
      aws.stub.sell('t3a.nano');
      const template = inGroup('cluster');
      const empty = await network(template);
      assert.deepEqual(
        [empty.zones, scopesOf(empty)],
        [['us-east-1a', 'us-east-1b'], ['instance-type In t3a.nano']],
      );
      await aws.built(template, b);
      assert.deepEqual((await network(template)).zones, ['us-east-1b']);
    });

    it('puts launches that race for an empty cluster group in the zone of the first', async () => {
      const template = inGroup('cluster');
      aws.stub.lags = true;
      const results = await Promise.all(
        [[b, a], [a, b], [a]].map((it, at) => aws.launch(`x${at}`, it, { template })),
      );
      assert.deepEqual(
        results.map(({ machine }) => machine?.offering),
        [b, b, undefined],
      );
      assert.deepEqual(scopesOf(results[2]), ['pool In web; template-hash In v1-0; zone NotIn us-east-1b']);
    });

    it('takes a full spread group for no shortage of EC2, and goes on in the next zone', async () => {
      const template = inGroup('spread');
      for (let each = 0; each < 7; each++) await aws.built(template);
      const result = await aws.launch('eighth', [a, b], { template });
      assert.deepEqual(
        [result.machine?.offering, result.soldOut, scopesOf(result)],
        [b, [], ['pool In web; template-hash In v1-0; zone In us-east-1a']],
      );
    });

    it('is selected by id too, with a partition that it has', async () => {
      const template = inGroup('partition', { name: undefined, id: 'pg-1', partition: 3 });
      assert.deepEqual((await aws.built(template)).Placement, { GroupId: 'pg-1', PartitionNumber: '3' });
      await assert.rejects(network(inGroup('partition', { partition: 4 })), /has 3 partitions/);
      await assert.rejects(network(inGroup('spread', { name: 'far' })), /TemplateRejected.*there is none/);
    });

    it('still launches into it without the permission to describe it', async () => {
      aws.stub.denied = ['DescribePlacementGroups'];
      const template = inGroup('cluster');
      assert.match((await network(template)).warnings[0], /DescribePlacementGroups is not allowed/);
      assert.equal((await aws.built(template)).Placement.GroupName, 'near');
    });
  });
});
