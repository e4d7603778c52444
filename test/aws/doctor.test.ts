import assert from 'node:assert/strict';
import { labels } from '../../crds/index.js';
import { examinedPools } from '../../operator/cli/commands/doctor/first-launch.js';
import { doctor } from '../../operator/cloud/aws/doctor/index.js';
import { only, pool, template } from '../support/objects/index.js';
import { awsBlock, awsTemplate } from '../unit/aws/connection.js';
import { signal, useProvider } from './harness.js';
import { group, reservation, roleArn } from './stub/index.js';

const cni = (...names: string[]) => ({
  metadata: { name: 'aws-node' },
  spec: {
    template: {
      spec: { containers: [{ name: 'aws-node', env: names.map((name) => ({ name, value: 'true' })) }] },
    },
  },
});

describe('doctor on AWS', () => {
  const aws = useProvider();
  let objects: Record<string, object>;
  beforeEach(() => (objects = { 'aws-node': cni() }));

  /** Each line that is not `ok`, or with `all`, every line. */
  async function examine({ settings = {}, requirements = [], all = false } = {}) {
    const cloud = await aws.start();
    const lines: string[] = [];
    const check = (subject, work) =>
      work().then(
        (found) => (
          lines.push(found.note ? `note ${subject}: ${found.note}` : `ok ${subject}: ${found}`),
          true
        ),
        (error) => (lines.push(`FAIL ${subject}: ${error.message}`), false),
      );
    const client = { get: async (_kind, name) => objects[name], list: async () => Object.values(objects) };
    const examination = {
      connection: { cloud: () => cloud },
      client,
      settings: { flags: {} },
      signal,
      check,
    };
    const object = template('default', { aws: { ...awsBlock, ...settings } });
    const spec = awsTemplate(object.spec);
    const [catalog, images, network] = [
      await cloud.catalog(signal),
      await cloud.resolve(spec, signal),
      await cloud.network(spec, signal),
    ];
    const pools = examinedPools(
      { object, images, network },
      [pool('web', { requirements })],
      catalog,
      aws.now(),
    );
    await doctor.account(examination);
    await doctor.template(examination, { name: 'default', spec, images, pools });
    return lines.filter((line) => all || !line.startsWith('ok')).join('\n');
  }

  it('finds nothing in a sound account, and launches nothing', async () => {
    assert.equal(await examine({ requirements: [only(labels.capacityType, 'spot')] }), '');
    assert.equal(
      await examine({ settings: { instanceProfile: undefined, role: 'nodes', ipPrefixCount: 1 } }),
      '',
    );
    assert.deepEqual(aws.stub.instances, []);
  });

  it("rehearses each pool's own first choice", async () => {
    aws.stub.sell('a1.large', 'm8i.large');
    const lines = await examine({ requirements: [only(labels.family, 'm8i')], all: true });
    assert.match(lines, /ok Launch of web: a dry run is allowed for m8i.large\/us-east-1a\/on-demand/);
    assert.deepEqual(
      aws.stub.sent('RunInstances').map(({ input }) => input.InstanceType),
      ['m8i.large'],
    );
  });

  const routeTo = (route) =>
    (aws.stub.routeTables[0].routeSet = route ? [{ destinationCidrBlock: '0.0.0.0/0', ...route }] : []);
  const causes: [string, () => unknown, RegExp, object?][] = [
    [
      'a role with no access entry',
      () => (aws.stub.accessEntries = {}),
      /^FAIL Cluster access.*create-access-entry.*role\/nodes/,
    ],
    [
      'an access entry of another type',
      () => (aws.stub.accessEntries[roleArn('nodes')] = 'STANDARD'),
      /^FAIL.*the type STANDARD/,
    ],
    [
      'a role that aws-auth lacks',
      () => (aws.stub.cluster.accessConfig.authenticationMode = 'CONFIG_MAP'),
      /^FAIL.*aws-auth/,
    ],
    ['a profile that does not exist', () => aws.stub.profiles.clear(), /^FAIL Node role.*cannot be found/],
    [
      'a profile with no role',
      () => (aws.stub.profiles.get('nodes').roles = []),
      /^FAIL Node role.*holds no role/,
    ],
    [
      'a role without its policies',
      () => (aws.stub.roles.nodes = ['ec2:DescribeInstances']),
      /^FAIL.*Attach AmazonEKSWorkerNodePolicy\./,
    ],
    [
      'groups that the control plane does not admit',
      () => (aws.stub.cluster.resourcesVpcConfig.clusterSecurityGroupId = 'sg-cluster'),
      /^FAIL Security groups.*Add sg-cluster/,
    ],
    [
      'a public subnet with no public address',
      () => routeTo({ gatewayId: 'igw-1' }),
      /^FAIL Routes.*internet gateway/,
    ],
    ['a route that leads nowhere', () => routeTo({ state: 'blackhole' }), /^FAIL Routes.*leads nowhere/],
    ['a subnet with no way out', () => routeTo(undefined), /^note Routes.*VPC endpoints/],
    [
      "a default key of the account's own",
      () => (aws.stub.defaultKey = 'arn:key/1'),
      /^note Disk keys.*arn:key\/1.*KmsKeyArns/,
    ],
    ['a missing CNI', () => (objects = {}), /^note CNI.*no node turns Ready/],
    [
      'custom networking',
      () => (objects['aws-node'] = cni('AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG', 'ENABLE_POD_ENI')),
      /^FAIL CNI.*reservedENIs to 2/,
    ],
    [
      'prefixes that the CNI does not use',
      () => undefined,
      /^FAIL CNI.*ENABLE_PREFIX_DELEGATION/,
      { settings: { cni: { prefixDelegation: true } } },
    ],
    [
      'spot without its role',
      () => delete aws.stub.roles.AWSServiceRoleForEC2Spot,
      /^FAIL Spot.*create-service-linked-role/,
      { requirements: [only(labels.capacityType, 'spot')] },
    ],
    [
      'a device with no plugin',
      () => undefined,
      /^note Devices of web.*nvidia.com\/gpu/,
      { requirements: [only(labels.family, 'g4dn')] },
    ],
  ];
  for (const [title, arrange, expected, options] of causes)
    it(`names ${title}`, async () => {
      arrange();
      const lines = await examine(options);
      assert.match(lines, expected);
      assert.equal(lines.split('\n').length, 1, lines);
    });

  it('accepts a role in aws-auth, and a group that the control plane admits by name', async () => {
    aws.stub.accessEntries = {};
    aws.stub.cluster.accessConfig.authenticationMode = 'API_AND_CONFIG_MAP';
    objects['aws-auth'] = { metadata: {}, data: { mapRoles: `- rolearn: ${roleArn('nodes')}\n` } };
    aws.stub.cluster.resourcesVpcConfig.clusterSecurityGroupId = 'sg-cluster';
    const ipPermissions = [{ ipProtocol: 'tcp', fromPort: 443, toPort: 443, groups: [{ groupId: 'sg-1' }] }];
    aws.stub.groups.push(group('sg-cluster', { tags: {}, ipPermissions }));
    assert.equal(await examine(), '');
  });

  it('shows reservations, and rehearses a launch into one', async () => {
    aws.stub.reservations.push(reservation('cr-1'));
    const options = {
      settings: { capacityReservations: [{ id: 'cr-1' }] },
      requirements: [only(labels.capacityType, 'reserved')],
    };
    assert.match(
      await examine({ ...options, all: true }),
      /ok Reservation cr-1: it takes 1 more m5.large[^]*ok Launch of web.*reserved/,
    );
  });

  it('fails nothing for a permission that only it, or an optional feature, needs', async () => {
    aws.stub.denied = [
      'GetInstanceProfile',
      'DescribeRouteTables',
      'GetEbsDefaultKmsKeyId',
      'DescribeInstanceStatus',
      'GetProducts',
    ];
    const subjects = (await examine()).split('\n').map((line) => line.split(':')[0]);
    assert.deepEqual(
      subjects,
      ['Prices', 'Status checks', 'Node role of default', 'Routes of default', 'Disk keys of default'].map(
        (it) => `note ${it}`,
      ),
    );
  });
});
