// What `poolwright doctor` asks of an AWS account. It changes nothing there.
import type { Doctor } from '../provider.js';
import { type AwsConnection, queueFlag } from './provider.js';

const stack = 'deploy/aws/cloudformation.yaml';

export const doctor: Doctor<AwsConnection> = {
  remedies: [
    [
      /Credentials|ExpiredToken|InvalidClientTokenId|UnrecognizedClient|AuthFailure/,
      'Give it AWS credentials: Pod Identity or IRSA in the cluster, a profile outside it.',
    ],
    [
      /UnauthorizedOperation|AccessDenied/,
      `Give this identity the policy in ${stack}, with this cluster's name and node role.`,
    ],
    [/eks:DescribeCluster.*NotFound/, 'Correct --cluster-name or AWS_REGION.'],
    [/sqs:GetQueueUrl/, `Correct ${queueFlag}, or create the queue with ${stack}.`],
    [/instance ?profile/i, 'Correct aws.instanceProfile.'],
  ],

  async credentials({ connection, settings, signal }) {
    const { version } = await connection.cloud().cluster(signal);
    return `they reach the EKS cluster ${settings.clusterName}, Kubernetes ${version}`;
  },

  async account({ connection, settings, signal, check }) {
    const queue = settings.flags[queueFlag];
    if (queue) await check('Interruption queue', () => connection.cloud().queueUrl(queue, signal));
  },

  async template({ connection, signal, check }, { name, spec, images }) {
    const cloud = connection.cloud();
    const hasNetwork = await check(`Subnets of ${name}`, async () => {
      const { subnets, zones, securityGroups } = await cloud.network(spec, signal);
      const found = `${subnets.length} ${subnets.length === 1 ? 'subnet' : 'subnets'}`;
      return `${found} in ${zones.join(', ')}, with ${securityGroups.join(', ')}`;
    });
    if (images && hasNetwork)
      await check(`Launch of ${name}`, () =>
        cloud.rehearse(spec, images, signal).then(() => 'a dry run is allowed'),
      );
  },
};
