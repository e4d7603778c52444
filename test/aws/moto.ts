// moto on loopback, holding an account with an EKS cluster, two subnets, images and a queue.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { EC2 } from '@aws-sdk/client-ec2';
import { EKS } from '@aws-sdk/client-eks';
import { SQS } from '@aws-sdk/client-sqs';
import { SSM } from '@aws-sdk/client-ssm';
import { catalogSchema } from '../../crds/index.js';
import { AwsCloud, type AwsCloudOptions } from '../../operator/cloud/aws/index.js';
import { instanceTypeOf } from '../../operator/cloud/aws/instance-type.js';
import { freePort } from '../../operator/sandbox/ports.js';
import { spawnTethered, type Tethered } from '../../operator/sandbox/process.js';
import { eventually } from '../support/control-plane.js';
import { connectionTo, environmentFor, silent } from '../unit/aws/connection.js';
import { findPrograms } from '../support/programs.js';

let server: Tethered | undefined;
let dir: string | undefined;
let account: ReturnType<typeof start> | undefined;

after(async () => {
  await server?.kill();
  if (dir) await rm(dir, { recursive: true, force: true });
});

/** One for the whole run, as it is slow to start. Tests keep apart by cluster name. */
export const moto = () => (account ??= start());

async function start() {
  const { moto_server } = await findPrograms(['moto_server']);
  dir = await mkdtemp(join(tmpdir(), 'poolwright-moto-'));
  const port = await freePort();
  const endpoint = `http://127.0.0.1:${port}`;
  server = spawnTethered(moto_server, ['-H', '127.0.0.1', '-p', String(port)], {
    log: join(dir, 'moto.log'),
    env: { ...process.env, ...environmentFor(endpoint) },
  });
  await eventually(() => !server!.running || server!.tail().includes(`Running on ${endpoint}`), {
    timeout: 240_000,
  });
  if (!server.running) throw new Error(`moto ended:\n${server.tail()}`);

  const connection = connectionTo(endpoint);
  const [ec2, eks, ssm] = [new EC2(connection), new EKS(connection), new SSM(connection)];
  const sqs = new SQS({ ...connection, useQueueUrlAsEndpoint: false });
  const tagged = (ResourceType) => [{ ResourceType, Tags: [{ Key: 'tier', Value: 'private' }] }];
  const { VpcId } = (await ec2.createVpc({ CidrBlock: '10.0.0.0/16' })).Vpc!;
  for (const [index, AvailabilityZone] of ['us-east-1b', 'us-east-1c'].entries())
    await ec2.createSubnet({
      VpcId,
      AvailabilityZone,
      CidrBlock: `10.0.${index}.0/24`,
      TagSpecifications: tagged('subnet'),
    });
  await ec2.createSecurityGroup({
    VpcId,
    GroupName: 'nodes',
    Description: 'nodes',
    TagSpecifications: tagged('security-group'),
  });
  // moto has no EKS images, and lets nobody write under /aws.
  const { Parameter } = await ssm.getParameter({
    Name: '/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64',
  });
  const Name = '/images/eks/optimized-ami/1.34/amazon-linux-2023/x86_64/standard/recommended/image_id';
  await ssm.putParameter({ Name, Type: 'String', Value: Parameter!.Value });
  const { QueueUrl } = await sqs.createQueue({ QueueName: 'notices' });

  // Nor has it prices. The cheapest zone is the one with no subnet.
  const { InstanceTypes = [] } = await ec2.describeInstanceTypes({ InstanceTypes: ['m5.large'] });
  const offerings = ['a', 'b', 'c'].flatMap((zone, index) =>
    ['on-demand', 'spot'].map((capacityType) => ({
      zone: `us-east-1${zone}`,
      capacityType,
      price: 0.1 + index / 100,
    })),
  );
  const instanceTypes = InstanceTypes.map((info) => ({ ...instanceTypeOf(info), offerings }));
  const catalog = catalogSchema.parse({ apiVersion: 'poolwright.dev/v1', kind: 'Catalog', instanceTypes });

  const clusters = new Set<string>();
  async function cloud(clusterName: string, options: Partial<AwsCloudOptions> = {}) {
    const roleArn = 'arn:aws:iam::123456789012:role/eks';
    if (!clusters.has(clusterName))
      await eks.createCluster({ name: clusterName, version: '1.34', roleArn, resourcesVpcConfig: {} });
    clusters.add(clusterName);
    return AwsCloud.connect({
      clusterName,
      catalog,
      parameterRoot: '/images',
      log: silent,
      ...options,
      connection,
    });
  }
  const notify = (event: object) => sqs.sendMessage({ QueueUrl, MessageBody: JSON.stringify(event) });
  return { endpoint, ec2, catalog, cloud, notify };
}
