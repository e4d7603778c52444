// What decides whether a machine is launched at all, and whether it joins.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { labels } from '../../crds/index.js';
import { AwsCloud } from '../../operator/cloud/aws/index.js';
import { offeringLabels } from '../../operator/cloud/planning/index.js';
import { awsTemplate, connectionTo, silent } from '../unit/aws/connection.js';
import { a, inA, scopesOf, signal, useProvider, userDataOf, withAws } from './harness.js';
import { group, image, subnet } from './stub/index.js';

describe('a launch on EC2', () => {
  const aws = useProvider();

  it('works in an account that puts tags in instance metadata by default', async () => {
    aws.stub.tagsInMetadata = true;
    assert.ok((await aws.launch('x')).machine);
  });

  it('works under a policy that demands a tag on launch templates too', async () => {
    aws.stub.requiredTag = 'team';
    assert.ok(await aws.built(awsTemplate({ tags: { team: 'data' } })));
  });

  it('never boots al2023 on a1', async () => {
    aws.stub.sell('a1.large', 'c6g.large');
    aws.stub.images.push(image('ami-arm', { architecture: 'arm64' }));
    const { machine } = await aws.launch('x', [inA('a1.large'), inA('c6g.large')], {
      images: { arm64: 'ami-arm' },
    });
    assert.equal(machine?.offering.instanceType, 'c6g.large');
  });

  it('gives Bottlerocket the address of DNS, unless the user has', async () => {
    const dnsOf = async (spec = {}) =>
      /cluster-dns-ip = (.*)/.exec(
        userDataOf(await aws.built(awsTemplate({ image: { family: 'bottlerocket' }, ...spec }))),
      )?.[1];
    assert.equal(await dnsOf(), '"172.20.0.10"');
    assert.equal(
      await dnsOf({ userData: 'settings.kubernetes.cluster-dns-ip = "169.254.20.10"' }),
      '"169.254.20.10"',
    );
    aws.makeIpv6();
    aws.cloud = await aws.start();
    assert.equal(await dnsOf(), '"fd12:3456::a"');
  });

  describe('in an IPv6 cluster', () => {
    beforeEach(() => aws.makeIpv6());

    it('asks for a primary IPv6 address, with the groups on that interface', async () => {
      const { NetworkInterface, SecurityGroupId } = await aws.built(awsTemplate());
      const [{ Ipv6AddressCount, PrimaryIpv6, SecurityGroupId: groups }] = NetworkInterface;
      assert.deepEqual(
        [Ipv6AddressCount, PrimaryIpv6, groups, SecurityGroupId],
        ['1', 'true', ['sg-1'], undefined],
      );
    });

    it('is not bound by IPv4 addresses, and passes over Xen and subnets without IPv6', async () => {
      aws.stub.sell('m4.large');
      aws.stub.subnets.push(subnet('c1'));
      assert.equal((await aws.launch('x', [inA('m4.large'), a])).machine?.offering, a);
      assert.match(userDataOf(aws.stub.instances[0].data), /maxPods: 110/);
      assert.deepEqual((await aws.cloud.network(awsTemplate(), signal)).zones, ['us-east-1a', 'us-east-1b']);
    });
  });

  describe('its subnets and groups', () => {
    it("are those of the cluster's VPC, whatever else has the tag", async () => {
      aws.stub.subnets.push(subnet('c1', { vpcId: 'vpc-2' }));
      aws.stub.groups.push(group('sg-2', { vpcId: 'vpc-2' }));
      const { zones, securityGroups } = await aws.cloud.network(awsTemplate(), signal);
      assert.deepEqual([zones, securityGroups], [['us-east-1a', 'us-east-1b'], ['sg-1']]);
    });

    it('are refused if they all lie in another VPC', async () => {
      aws.stub.cluster.resourcesVpcConfig.vpcId = 'vpc-2';
      await assert.rejects(
        aws.cloud.network(awsTemplate(), signal),
        /subnet-a1 lies outside the cluster's VPC, vpc-2/,
      );
    });

    it('leave out an Outpost and a subnet with no IPv4, however roomy', async () => {
      const roomy = { availableIpAddressCount: 9000 };
      aws.stub.subnets.push(
        subnet('a3', { ...roomy, outpostArn: 'arn:o' }),
        subnet('a4', { ...roomy, ipv6Native: true }),
      );
      await aws.launch('x', [a]);
      assert.equal(aws.stub.instances[0]?.subnetId, 'subnet-a1');
    });

    it('draw a warning beyond the usual quota of groups, and a refusal beyond any', async () => {
      const add = (from, to) => {
        for (let each = from; each <= to; each++) aws.stub.groups.push(group(`sg-${each}`));
      };
      add(2, 7);
      assert.match(
        (await aws.cloud.network(awsTemplate(), signal)).warnings[0],
        /7 groups, and an interface takes 5/,
      );
      add(8, 17);
      await assert.rejects((await aws.start()).network(awsTemplate(), signal), /TemplateRejected.*takes 16/);
    });

    it('can be selected by the name of a group', async () => {
      aws.stub.groups.push(group('sg-2', { groupName: 'nodes' }));
      const { securityGroups } = await aws.cloud.network(
        withAws({ securityGroups: [{ name: 'nodes' }] }),
        signal,
      );
      assert.deepEqual(securityGroups, ['sg-2']);
    });

    it('give each offering the id of its zone', async () => {
      assert.equal(offeringLabels(await aws.type('m5.large'), a)['topology.k8s.aws/zone-id'], 'use1-az4');
    });
  });

  describe('that EC2 refuses', () => {
    const own = 'pool In web; template-hash In v1-0';
    const refusing = (code, test: (override) => boolean = () => true) => {
      aws.stub.refuses = (override) => (test(override) ? [code, 'in these words'] : undefined);
    };

    it('sets a refused type aside for its template, though another was launched', async () => {
      refusing('UnauthorizedOperation', ({ InstanceType }) => InstanceType === 'c5.xlarge');
      const result = await aws.launch('x', [inA('c5.xlarge'), a]);
      assert.deepEqual(
        [result.machine?.offering, scopesOf(result)],
        [a, [`${own}; instance-type In c5.xlarge; capacity-type In on-demand`]],
      );
    });

    it('blames the template only once several families are refused', async () => {
      refusing('UnauthorizedOperation');
      await assert.rejects(aws.launch('x'), { name: 'OfferingsRefused', message: /in these words/ });
      await assert.rejects(aws.launch('y', [a, inA('c5.xlarge')]), { name: 'TemplateRejected' });
    });

    it('falls back on-demand where a policy forbids spot', async () => {
      aws.stub.refuses = (_override, market) => (market === 'spot' ? 'UnauthorizedOperation' : undefined);
      assert.equal((await aws.launch('x', [inA('m5.large', 'spot'), a])).machine?.offering, a);
    });

    it('sets all of spot aside while its role is missing', async () => {
      refusing('AuthFailure.ServiceLinkedRoleCreationNotPermitted');
      const result = await aws.launch('x', [inA('m5.large', 'spot')]);
      assert.deepEqual(scopesOf(result), ['capacity-type In spot']);
      assert.match(result.exclusions[0].message, /create-service-linked-role/);
    });

    it("sets aside a quota's whole class, from the refused size up", async () => {
      refusing('VcpuLimitExceeded');
      const result = await aws.launch('x', [inA('c5.xlarge'), inA('g4dn.xlarge')]);
      assert.deepEqual(scopesOf(result), [
        'capacity-type In on-demand; instance-category NotIn dl,f,g,gr,hpc,inf,p,trn,u,vt,x; instance-cpu Gte 4',
        'capacity-type In on-demand; instance-category In g,gr,vt; instance-cpu Gte 4',
      ]);
      assert.equal(await aws.cloud.find('x', signal), undefined);
    });

    it("keeps EC2's words for what it does not support, and holds that against no other pool", async () => {
      refusing('Unsupported');
      const result = await aws.launch('x', [a]);
      assert.deepEqual(
        [result.soldOut, result.exclusions?.[0].message],
        [[], 'EC2 answered Unsupported: in these words'],
      );
      assert.ok(scopesOf(result)[0].startsWith(own));
    });

    for (const code of [
      'PendingVerification',
      'OptInRequired',
      'Blocked',
      'InvalidGroup.NotFound',
      'InvalidSubnetID.NotFound',
    ])
      it(`fails at once on ${code}, and says so`, async () => {
        refusing(code);
        const said = await aws.launch('x').then(({ exclusions }) => exclusions?.[0].message, String);
        assert.deepEqual([aws.stub.sent('CreateFleet').length, said?.includes(code)], [1, true]);
      });

    it('looks its groups up again once one is gone', async () => {
      await aws.launch('x');
      aws.stub.groups = [group('sg-2')];
      assert.equal((await aws.launch('y')).machine, undefined);
      assert.ok((await aws.launch('z')).machine);
    });
  });

  it('lets EC2 weigh the price of spot against its risk', async () => {
    await aws.launch('x', [inA('m5.large', 'spot')]);
    const { SpotOptions, LaunchTemplateConfigs } = aws.stub.sent('CreateFleet')[0].input;
    assert.deepEqual(
      [SpotOptions.AllocationStrategy, LaunchTemplateConfigs[0].Overrides[0].Priority],
      ['price-capacity-optimized', undefined],
    );
  });

  it('gets one machine when the last release began it, with another launch template', async () => {
    // The first token that commit 986650e sends for this claim.
    const ClientToken = '1f265f426944866cd9c28f6b3566c183-1';
    aws.stub.lags = true;
    aws.stub.templates.set('old', {
      data: { ...(await aws.built(awsTemplate())), Monitoring: {} },
      tags: {},
    });
    const tags = { [labels.pool]: 'web', 'poolwright.dev/cluster': 'prod', 'poolwright.dev/claim': 'old' };
    const fleet = new URLSearchParams({
      Action: 'CreateFleet',
      ClientToken,
      'TargetCapacitySpecification.DefaultTargetCapacityType': 'on-demand',
      'LaunchTemplateConfigs.1.LaunchTemplateSpecification.LaunchTemplateName': 'old',
      'LaunchTemplateConfigs.1.Overrides.1.InstanceType': a.instanceType,
      'LaunchTemplateConfigs.1.Overrides.1.SubnetId': 'subnet-a1',
      'LaunchTemplateConfigs.1.Overrides.1.AvailabilityZone': a.zone,
      'TagSpecification.1.ResourceType': 'instance',
    });
    Object.entries(tags).forEach(([key, value], at) => {
      fleet.set(`TagSpecification.1.Tag.${at + 1}.Key`, key);
      fleet.set(`TagSpecification.1.Tag.${at + 1}.Value`, value);
    });
    aws.stub.answer('/', undefined, fleet.toString());
    aws.stub.before = () => void (aws.stub.sent('DescribeInstances').length > 6 && aws.stub.reveal());
    const { machine } = await aws.launch('old');
    assert.deepEqual(
      [aws.stub.instances.length, machine?.providerID.endsWith(aws.stub.instances[1].id)],
      [2, true],
    );
  });
});

describe('calls to AWS', () => {
  const saved = { ...process.env };
  afterEach(() => {
    for (const key of ['HTTPS_PROXY', 'NO_PROXY', 'no_proxy'])
      if (saved[key] === undefined) delete process.env[key];
      else process.env[key] = saved[key];
  });

  it('go through HTTPS_PROXY, unless NO_PROXY names the host', async () => {
    const tunnels = [];
    const proxy = createServer().on('connect', ({ url }, socket) => {
      tunnels.push(url);
      socket.end('HTTP/1.1 403 Forbidden\r\n\r\n');
    });
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    const { port } = proxy.address();
    // Loopback is never proxied under its usual names, and this is another name for it.
    const host = '::ffff:7f00:1';
    const call = async (NO_PROXY: string) => {
      Object.assign(process.env, { HTTPS_PROXY: `http://127.0.0.1:${port}`, NO_PROXY, no_proxy: '' });
      const connection = { ...connectionTo('http://127.0.0.1'), endpoint: `https://[${host}]:${port}` };
      const clock = { now: Date.now, monotonic: Date.now, sleep: async () => undefined };
      const cloud = await AwsCloud.connect({ clusterName: 'prod', log: silent, connection, clock });
      await assert.rejects(cloud.list(signal), /DescribeInstances failed/).finally(() => cloud.close());
      return tunnels.splice(0).length > 0;
    };
    try {
      assert.deepEqual([await call(''), await call(host)], [true, false]);
    } finally {
      proxy.close();
    }
  });
});
