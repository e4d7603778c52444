// Whether a node can reach the control plane, and whether the CNI gives its pods the addresses that were planned.
import { type Client, DaemonSet, hasCode } from '../../../sdk/index.js';
import type { Account } from '../account.js';
import type { AwsSettings } from '../settings.js';
import type { Finding } from './finding.js';

export async function checkGroups(
  { api, lookup, clusterName }: Account,
  settings: AwsSettings,
  signal: AbortSignal,
): Promise<Finding> {
  const { securityGroups } = await lookup.placement(settings, signal);
  const { cluster } = await api.call('eks:DescribeCluster', { name: clusterName }, signal);
  const {
    clusterSecurityGroupId: own,
    securityGroupIds = [],
    endpointPrivateAccess,
    publicAccessCidrs = [],
  } = cluster?.resourcesVpcConfig ?? {};
  if (endpointPrivateAccess === false && !publicAccessCidrs.includes('0.0.0.0/0'))
    return {
      note: `the cluster has only a public endpoint, open to ${publicAccessCidrs.join(', ')}. Check that nodes leave the VPC from one of those.`,
    };
  if (own !== undefined && securityGroups.includes(own)) return `nodes join the cluster's own group, ${own}`;
  const Values = [own ?? [], securityGroupIds].flat();
  const pages = await api.pages(
    'ec2:DescribeSecurityGroups',
    { Filters: [{ Name: 'group-id', Values }] },
    signal,
  );
  const rules = pages
    .flatMap((page) => page.SecurityGroups ?? [])
    .flatMap(({ IpPermissions = [] }) => IpPermissions)
    .filter(
      ({ IpProtocol, FromPort = 0, ToPort = 0 }) => IpProtocol === '-1' || (FromPort <= 443 && ToPort >= 443),
    );
  if (rules.some((it) => it.UserIdGroupPairs?.some(({ GroupId = '' }) => securityGroups.includes(GroupId))))
    return "the control plane admits the nodes' group on port 443";
  const fix = `Add ${own ?? "the cluster's own group"} to aws.securityGroups.`;
  if (endpointPrivateAccess === false || rules.some((it) => it.IpRanges?.length ?? it.PrefixListIds?.length))
    return {
      note: `the control plane admits none of the nodes' groups by name. Check that an address range covers them. If not: ${fix}`,
    };
  throw new Error(
    `The control plane admits none of the nodes' groups on port 443, so no node would join. ${fix}`,
  );
}

export async function checkRoutes(
  { api, lookup }: Account,
  settings: AwsSettings,
  signal: AbortSignal,
): Promise<Finding> {
  const [{ vpc = '' }, { subnets }] = await Promise.all([
    lookup.cluster(signal),
    lookup.placement(settings, signal),
  ]);
  const pages = await api.pages(
    'ec2:DescribeRouteTables',
    { Filters: [{ Name: 'vpc-id', Values: [vpc] }] },
    signal,
  );
  const tables = pages.flatMap((page) => page.RouteTables ?? []);
  const closed: string[] = [];
  for (const { id, assignsPublicAddress } of subnets) {
    const table =
      tables.find((it) => it.Associations?.some(({ SubnetId }) => SubnetId === id)) ??
      tables.find((it) => it.Associations?.some(({ Main }) => Main));
    const route = table?.Routes?.find(({ DestinationCidrBlock }) => DestinationCidrBlock === '0.0.0.0/0');
    if (route?.State === 'blackhole')
      throw new Error(`The default route of ${id} leads nowhere. Mend that route.`);
    if (route?.GatewayId?.startsWith('igw-') && !(settings.associatePublicIPAddress ?? assignsPublicAddress))
      throw new Error(
        `${id} leads to an internet gateway, and a node there gets no public address, so it would reach neither EC2 nor ECR. Select private subnets, or set aws.associatePublicIPAddress.`,
      );
    if (!route) closed.push(id);
  }
  return closed.length === 0
    ? 'each subnet has a way out'
    : {
        note: `there is no default route in ${closed.join(', ')}. Nodes there need VPC endpoints for EC2, ECR and S3, or a proxy.`,
      };
}

export async function checkCni(
  { lookup }: Account,
  client: Client,
  { cni = {} }: AwsSettings,
  signal: AbortSignal,
): Promise<Finding> {
  const daemon = await client.get(DaemonSet, 'aws-node', 'kube-system').catch((error: unknown) => {
    if (!hasCode(error, 403)) throw error;
  });
  if (!daemon)
    return {
      note: 'the VPC CNI was not found. With another, set kubelet.maxPods. With none, no node turns Ready.',
    };
  const env = daemon.spec?.template.spec?.containers.find(({ name }) => name === 'aws-node')?.env ?? [];
  const isOn = (name: string): boolean => env.some((it) => it.name === name && it.value === 'true');
  if ((await lookup.cluster(signal)).isIpv6) return 'pods take their addresses from an IPv6 prefix';
  const taken = ['AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG', 'ENABLE_POD_ENI'].filter(isOn);
  const hasPrefixes = isOn('ENABLE_PREFIX_DELEGATION');
  if (cni.prefixDelegation && !hasPrefixes)
    throw new Error(
      'The CNI lacks ENABLE_PREFIX_DELEGATION, so most planned pods would get no address. Turn it on, or remove aws.cni.prefixDelegation.',
    );
  if (hasPrefixes && !cni.prefixDelegation)
    return { note: 'the CNI has prefix delegation. Set aws.cni.prefixDelegation, and nodes take more pods.' };
  if ((cni.reservedENIs ?? 0) < taken.length)
    throw new Error(
      `The CNI has ${taken.join(' and ')}, so the last pods of a node would get no address. Set aws.cni.reservedENIs to ${taken.length}.`,
    );
  return `the template plans pods as the CNI is set up${isOn('ENABLE_POD_ENI') ? ', pod ENIs included' : ''}`;
}
