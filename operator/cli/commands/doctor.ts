import { NodeTemplate } from '../../../crds/index.js';
import type { AwsCloud } from '../../cloud/aws/index.js';
import type { Cloud } from '../../cloud/cloud.js';
import { LocalCloud } from '../../cloud/local/index.js';
import { bold, green } from '../../report/lines.js';
import { count, some } from '../../report/words.js';
import { isAllowed } from '../../sdk/access.js';
import { type Client, connect, messageOf } from '../../sdk/index.js';
import { readTemplate } from '../../snapshot/pool.js';
import { connectAws } from '../aws.js';
import type { ClusterOptions } from '../input/live-cluster.js';
import { checkInstalled } from '../installed.js';
import { createLog } from '../log.js';
import { createOperator } from '../operator.js';
import { print } from '../output.js';

export interface DoctorOptions extends ClusterOptions {
  readonly cloud: 'local' | 'aws';
  readonly clusterName: string;
  readonly interruptionQueue?: string;
  readonly serviceAccount: string;
}

const stack = 'deploy/aws/cloudformation.yaml';

/** For errors that do not say what to do themselves. The first that matches holds. */
const remedies: readonly [RegExp, string][] = [
  [
    /Credentials|ExpiredToken|InvalidClientTokenId|UnrecognizedClient|AuthFailure/,
    'Give it AWS credentials: Pod Identity or IRSA in the cluster, a profile outside it.',
  ],
  [
    /UnauthorizedOperation|AccessDenied/,
    `Give this identity the policy in ${stack}, with this cluster's name and node role.`,
  ],
  [/eks:DescribeCluster.*NotFound/, 'Correct --cluster-name or AWS_REGION.'],
  [/sqs:GetQueueUrl/, `Correct --interruption-queue, or create the queue with ${stack}.`],
  [/instance ?profile/i, 'Correct aws.instanceProfile.'],
];

/** Runs every check that can still tell something after the failures before it. */
export async function doctor(options: DoctorOptions): Promise<void> {
  const { kubeconfig, context, namespace, clusterName, interruptionQueue } = options;
  const { signal } = new AbortController();
  let failures = 0;
  const check = async (subject: string, work: () => Promise<string>): Promise<boolean> => {
    try {
      print([[green('ok    '), `${subject}: ${await work()}`]]);
      return true;
    } catch (error) {
      failures++;
      const remedy = remedies.find(([pattern]) => pattern.test(messageOf(error)))?.[1];
      print([[bold('FAIL  '), `${subject}: ${messageOf(error)}`], ...(remedy ? [[`      ${remedy}`]] : [])]);
      return false;
    }
  };

  const client = await connect({ kubeconfig, context });
  let aws: AwsCloud | undefined;
  try {
    const isInstalled = await check('CRDs', () =>
      checkInstalled(client, namespace, options.cloud).then(() => 'installed'),
    );
    await check('RBAC', () => checkRbac(client, options));
    const isReached =
      options.cloud === 'local' ||
      (await check('Credentials', async () => {
        aws = await connectAws({ clusterName });
        return `they reach the EKS cluster ${clusterName}, Kubernetes ${(await aws.cluster(signal)).version}`;
      }));
    if (isReached) {
      const account = aws;
      const cloud: Cloud = account ?? new LocalCloud({ client, namespace, clusterName });
      await check('Catalog', async () =>
        count((await cloud.catalog(signal)).instanceTypes.length, 'instance type'),
      );
      await check('Machines', async () => `${(await cloud.list(signal)).length} of this cluster`);
      if (account && interruptionQueue)
        await check('Interruption queue', () => account.queueUrl(interruptionQueue, signal));
      const templates = isInstalled ? (await client.list(NodeTemplate)).map(readTemplate) : [];
      if (isInstalled && templates.length === 0)
        print([
          ['note  There is no NodeTemplate, so images, subnets and launch permission were not checked.'],
        ]);
      for (const { name, spec, invalid } of templates) {
        if (!spec) {
          await check(`NodeTemplate ${name}`, () =>
            Promise.reject(new Error(`${invalid ?? ''}. Correct it.`)),
          );
          continue;
        }
        let images = {};
        const hasImages = await check(`Images of ${name}`, async () =>
          Object.values((images = await cloud.resolve(spec, signal))).join(', '),
        );
        if (!account) continue;
        const hasNetwork = await check(`Subnets of ${name}`, async () => {
          const { subnets, zones, securityGroups } = await account.network(spec, signal);
          return `${count(subnets.length, 'subnet')} in ${zones.join(', ')}, with ${securityGroups.join(', ')}`;
        });
        if (hasImages && hasNetwork)
          await check(`Launch of ${name}`, () =>
            account.rehearse(spec, images, signal).then(() => 'a dry run is allowed'),
          );
      }
    }
  } finally {
    client.close();
    aws?.close();
  }
  if (failures > 0) throw new Error(`${count(failures, 'check')} failed.`);
}

/** Asks the API server about each verb that the operator declares, without its optional features. */
async function checkRbac(client: Client, { namespace, serviceAccount }: DoctorOptions): Promise<string> {
  const log = createLog('error', process.stderr.fd);
  const settings = { client, log, namespace, gitCacheDir: 'unused', leaderElect: true, steer: false };
  const { cluster, namespaces } = createOperator(settings).rbac();
  const user = `system:serviceaccount:${namespace}:${serviceAccount}`;
  const groups = ['system:authenticated', 'system:serviceaccounts', `system:serviceaccounts:${namespace}`];
  const denied: string[] = [];
  for (const [scope, rules] of Object.entries({ '': cluster, ...namespaces })) {
    for (const {
      apiGroups: [group],
      resources: [path = ''],
      verbs,
    } of rules) {
      const [resource, subresource] = path.split('/');
      for (const verb of verbs) {
        const resourceAttributes = { namespace: scope, group, resource, subresource, verb };
        if (!(await isAllowed(client, { user, groups, resourceAttributes }))) denied.push(`${verb} ${path}`);
      }
    }
  }
  if (denied.length === 0) return `${user} may do all that the operator needs`;
  throw new Error(
    `${user} may not ${some(denied, 5)}. Install or upgrade the Helm chart, or correct --service-account.`,
  );
}
