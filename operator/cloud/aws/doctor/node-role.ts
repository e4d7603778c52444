// Whether a node's identity lets it join: the cluster must know its role, and the role must let nodeadm do its work.
import { type Client, ConfigMap, hasCode } from '../../../sdk/index.js';
import type { Account } from '../account.js';
import { codeOf } from '../api.js';
import type { AwsSettings } from '../settings.js';
import type { Finding } from './finding.js';

/** The ARN of the role in the template's instance profile. */
export async function nodeRoleOf(
  { api, profiles }: Account,
  settings: AwsSettings,
  signal: AbortSignal,
): Promise<string> {
  const InstanceProfileName = profiles.nameOf(settings).replace(/.*\//, '');
  const { InstanceProfile } = await api.call('iam:GetInstanceProfile', { InstanceProfileName }, signal);
  const arn = InstanceProfile?.Roles?.[0]?.Arn;
  if (arn === undefined) throw new Error(`The instance profile ${InstanceProfileName} holds no role.`);
  return arn;
}

export async function checkAccess(
  { api, clusterName }: Account,
  client: Client,
  principalArn: string,
  signal: AbortSignal,
): Promise<Finding> {
  const create = `aws eks create-access-entry --cluster-name ${clusterName} --principal-arn ${principalArn} --type EC2_LINUX`;
  const { cluster } = await api.call('eks:DescribeCluster', { name: clusterName }, signal);
  const mode = cluster?.accessConfig?.authenticationMode ?? 'CONFIG_MAP';
  const found =
    mode === 'CONFIG_MAP'
      ? undefined
      : await api
          .call('eks:DescribeAccessEntry', { clusterName, principalArn }, signal)
          .catch((error: unknown) => {
            if (codeOf(error) !== 'ResourceNotFoundException') throw error;
          });
  const type = found?.accessEntry?.type;
  if (type === 'EC2_LINUX') return `${principalArn} has an access entry for nodes`;
  if (type !== undefined)
    throw new Error(
      `The access entry of ${principalArn} has the type ${type}, so no node would join. Delete it, and run: ${create}`,
    );
  if (mode !== 'API') {
    const roles = await client.get(ConfigMap, 'aws-auth', 'kube-system').then(
      (it) => it?.data?.mapRoles ?? '',
      (error: unknown) => {
        if (!hasCode(error, 403)) throw error;
      },
    );
    if (roles === undefined)
      return { note: `${principalArn} has no access entry, and you may not read aws-auth.` };
    // aws-auth knows a role only without its path.
    const withoutPath = principalArn.replace(/:role\/.*\//, ':role/');
    if (roles.split(/[\s"',{}]+/).includes(withoutPath)) return `${withoutPath} is in aws-auth`;
  }
  const fix =
    mode === 'CONFIG_MAP' ? 'Add it to the ConfigMap aws-auth, without its path.' : `Run: ${create}`;
  throw new Error(`The cluster does not know ${principalArn}, so no node would join. ${fix}`);
}

/** By the managed policy that usually gives them. nodeadm asks EC2 for the node's name, and the CNI's image is in ECR. */
const needed = {
  AmazonEKSWorkerNodePolicy: ['ec2:DescribeInstances'],
  AmazonEC2ContainerRegistryPullOnly: [
    'ecr:GetAuthorizationToken',
    'ecr:BatchGetImage',
    'ecr:GetDownloadUrlForLayer',
  ],
};

export async function checkPolicies(
  { api }: Account,
  PolicySourceArn: string,
  signal: AbortSignal,
): Promise<Finding> {
  const request = {
    PolicySourceArn,
    ActionNames: Object.values(needed).flat(),
    ContextEntries: [
      {
        ContextKeyName: 'aws:RequestedRegion',
        ContextKeyType: 'string' as const,
        ContextKeyValues: [api.region],
      },
    ],
  };
  const { EvaluationResults = [] } = await api.call('iam:SimulatePrincipalPolicy', request, signal);
  const denied = EvaluationResults.flatMap((it) =>
    it.EvalDecision === 'allowed' ? [] : (it.EvalActionName ?? []),
  );
  if (denied.length === 0) return 'it may describe instances and pull images';
  const policies = Object.entries(needed).flatMap(([name, actions]) =>
    actions.some((it) => denied.includes(it)) ? name : [],
  );
  throw new Error(
    `It may not call ${denied.join(', ')}, so no node would be Ready. Attach ${policies.join(' and ')}.`,
  );
}
