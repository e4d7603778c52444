// What a template's names stand for in the account: the cluster, subnets and security groups.
import type { Filter } from '@aws-sdk/client-ec2';
import { Recall } from '../recall.js';
import type { Api } from './api.js';
import { type AwsSettings, reject } from './settings.js';
import { tagFilters } from './tags.js';
import type { ClusterFacts } from './user-data/index.js';

export interface EksCluster extends ClusterFacts {
  readonly arn?: string;
  readonly vpc?: string;
  readonly isIpv6: boolean;
  readonly hasZonalShift: boolean;
}

export interface Subnet {
  readonly id: string;
  readonly zone: string;
  readonly zoneId?: string;
  readonly assignsPublicAddress: boolean;
  /** EC2's count lags, so each launch lowers it until it is read again. */
  freeAddresses: number;
}

export interface Placement {
  readonly subnets: readonly Subnet[];
  readonly securityGroups: readonly string[];
  readonly warnings: readonly string[];
}

const freshMs = 60_000;
/** For an interface: by default, and with the quota raised as far as it goes. */
const mostGroups = { usually: 5, ever: 16 };

const keyOf = ({ subnets, securityGroups }: AwsSettings): string => JSON.stringify([subnets, securityGroups]);

export class Lookup {
  readonly #api: Api;
  readonly #name: string;
  readonly #cluster: Recall<EksCluster>;
  readonly #placements: Recall<Placement>;

  constructor(api: Api, clusterName: string) {
    this.#api = api;
    this.#name = clusterName;
    this.#cluster = new Recall(api.clock, freshMs);
    this.#placements = new Recall(api.clock, freshMs);
  }

  cluster(signal: AbortSignal): Promise<EksCluster> {
    const name = this.#name;
    return this.#cluster.get('', async () => {
      const { cluster = {} } = await this.#api.call('eks:DescribeCluster', { name }, signal);
      const { arn, endpoint, version, kubernetesNetworkConfig: network } = cluster;
      const certificateAuthority = cluster.certificateAuthority?.data;
      const isIpv6 =
        network?.ipFamily === 'ipv6' || (!network?.serviceIpv4Cidr && Boolean(network?.serviceIpv6Cidr));
      const serviceCidr = isIpv6 ? network?.serviceIpv6Cidr : network?.serviceIpv4Cidr;
      if (!endpoint || !version || !certificateAuthority || !serviceCidr)
        throw new Error(`The EKS cluster ${name} cannot be joined yet. Wait until it is active.`);
      return {
        ...{ name, arn, endpoint, version, certificateAuthority, serviceCidr, isIpv6 },
        vpc: cluster.resourcesVpcConfig?.vpcId,
        hasZonalShift: cluster.zonalShiftConfig?.enabled === true,
      };
    });
  }

  /** Throws TemplateRejected. */
  placement(settings: AwsSettings, signal: AbortSignal): Promise<Placement> {
    const api = this.#api;
    return this.#placements.get(keyOf(settings), async () => {
      const { vpc, isIpv6 } = await this.cluster(signal);
      const elsewhere = ({ VpcId }: { VpcId?: string }): string | false =>
        vpc !== undefined && VpcId !== vpc && `lies outside the cluster's VPC, ${vpc}`;
      const subnets = await select('subnets', settings.subnets, 'subnet-id', async (Filters) =>
        (await api.pages('ec2:DescribeSubnets', { Filters }, signal))
          .flatMap((page) => page.Subnets ?? [])
          .map((it) => ({
            ...it,
            id: it.SubnetId ?? '',
            fault:
              elsewhere(it) ||
              // It has the name of its parent zone, and hardly any of that zone's types.
              (it.OutpostArn !== undefined && 'is on an Outpost') ||
              (it.Ipv6Native === true && 'has no IPv4 range') ||
              (isIpv6 && !it.Ipv6CidrBlockAssociationSet?.length && 'has no IPv6 range'),
          })),
      );
      const groups = await select('securityGroups', settings.securityGroups, 'group-id', async (Filters) =>
        (await api.pages('ec2:DescribeSecurityGroups', { Filters }, signal))
          .flatMap((page) => page.SecurityGroups ?? [])
          .map((it) => ({ id: it.GroupId ?? '', fault: elsewhere(it) })),
      );
      const tooMany = (most: number): string =>
        `aws.securityGroups selects ${groups.length} groups, and an interface takes ${most}`;
      if (groups.length > mostGroups.ever)
        reject(['aws', 'securityGroups'], tooMany(mostGroups.ever), 'select fewer');
      return {
        subnets: subnets.map((it) => ({
          id: it.id,
          zone: it.AvailabilityZone ?? '',
          zoneId: it.AvailabilityZoneId,
          assignsPublicAddress: it.MapPublicIpOnLaunch === true,
          freeAddresses: it.AvailableIpAddressCount ?? 0,
        })),
        securityGroups: groups.map(({ id }) => id),
        warnings:
          groups.length > mostGroups.usually
            ? [`${tooMany(mostGroups.usually)} by default; select fewer, unless that quota was raised`]
            : [],
      };
    });
  }

  /** For when EC2 says that one of them is gone. */
  forgetPlacement(settings: AwsSettings): void {
    this.#placements.forget(keyOf(settings));
  }
}

/**
 * One call for each selector, as the filters of one call must all hold. What has a `fault` is passed over, and a
 * selector that leaves nothing is a mistake.
 */
async function select<T extends { id: string; fault: string | false }>(
  field: string,
  selectors: AwsSettings['securityGroups'],
  idFilter: string,
  describe: (filters: Filter[]) => Promise<T[]>,
): Promise<T[]> {
  const found = new Map<string, T>();
  for (const [index, { id, name, tags }] of selectors.entries()) {
    const matched = await describe([
      ...tagFilters(tags),
      ...(id === undefined ? [] : [{ Name: idFilter, Values: [id] }]),
      ...(name === undefined ? [] : [{ Name: 'group-name', Values: [name] }]),
    ]);
    const usable = matched.filter(({ fault }) => !fault);
    const [first] = matched;
    if (usable.length === 0) {
      const cause = first ? `that a node can use: ${first.id} ${first.fault}` : 'in this account and region';
      reject(
        ['aws', field, index],
        `aws.${field}[${index}] matches nothing ${cause}`,
        'correct its id or tags',
      );
    }
    for (const each of usable) found.set(each.id, each);
  }
  return [...found.values()].sort((a, b) => (a.id < b.id ? -1 : 1));
}
