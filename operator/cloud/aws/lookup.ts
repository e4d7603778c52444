// What a template's names stand for in the account: the cluster, images, subnets and security groups.
import type { Filter } from '@aws-sdk/client-ec2';
import type { TemplateSpec } from '../../../crds/index.js';
import { type Images, TemplateRejected } from '../cloud.js';
import { type Api, codeOf } from './api.js';
import { type AwsSettings, disksOf, gibOf } from './check.js';
import { architectures } from './instance-type.js';
import { Recall } from './pacing.js';
import { tagFilter } from './tags.js';
import type { ClusterFacts } from './user-data.js';

export interface Subnet {
  readonly id: string;
  readonly zone: string;
  /** EC2's count lags, so each launch lowers it until it is read again. */
  freeAddresses: number;
}

export interface Placement {
  readonly subnets: readonly Subnet[];
  readonly securityGroups: readonly string[];
}

const freshMs = 60_000;

export class Lookup {
  readonly #api: Api;
  readonly #name: string;
  readonly #parameterRoot: string;
  readonly #cluster: Recall<ClusterFacts>;
  readonly #placements: Recall<Placement>;

  constructor(api: Api, clusterName: string, parameterRoot = '/aws/service') {
    this.#api = api;
    this.#name = clusterName;
    this.#parameterRoot = parameterRoot;
    this.#cluster = new Recall(api.clock, freshMs);
    this.#placements = new Recall(api.clock, freshMs);
  }

  cluster(signal: AbortSignal): Promise<ClusterFacts> {
    const name = this.#name;
    return this.#cluster.get('', async () => {
      const { cluster = {} } = await this.#api.call('eks:DescribeCluster', { name }, signal);
      const { endpoint, version, kubernetesNetworkConfig: network } = cluster;
      const certificateAuthority = cluster.certificateAuthority?.data;
      const serviceCidr = network?.serviceIpv4Cidr ?? network?.serviceIpv6Cidr;
      if (!endpoint || !version || !certificateAuthority || !serviceCidr)
        throw new Error(`The EKS cluster ${name} cannot be joined yet. Wait until it is active.`);
      return { name, endpoint, version, certificateAuthority, serviceCidr };
    });
  }

  async images(template: TemplateSpec, signal: AbortSignal): Promise<Images> {
    const images: Images = template.image.ids
      ? { ...template.image.ids }
      : await this.#released(template, signal);
    const Filters = [{ Name: 'image-id', Values: [...new Set(Object.values(images))] }];
    const pages = await this.#api.pages('ec2:DescribeImages', { Filters, IncludeDeprecated: true }, signal);
    for (const [variant, id] of Object.entries(images)) {
      const found = pages.flatMap((page) => page.Images ?? []).find(({ ImageId }) => ImageId === id);
      if (found?.State !== 'available')
        throw new TemplateRejected(`The image ${id} is not available in ${this.#api.region}`, {
          path: ['image'],
          fix: 'correct image, or share it with this account',
        });
      if (architectures[found.Architecture ?? ''] !== variant.split('-')[0])
        throw new TemplateRejected(`The image ${id} is not for ${variant}`, {
          path: ['image', 'ids'],
          fix: 'correct image.ids',
        });
      for (const disk of disksOf(template)) {
        const least =
          found.BlockDeviceMappings?.find((it) => it.DeviceName === disk.device)?.Ebs?.VolumeSize ?? 0;
        if (gibOf(disk) < least)
          throw new TemplateRejected(`The image ${id} needs ${least}Gi on ${disk.device}`, {
            path: ['disks'],
            fix: 'enlarge that disk',
          });
      }
    }
    return images;
  }

  async #released(
    { image: { family, version, kubernetesVersion } }: TemplateSpec,
    signal: AbortSignal,
  ): Promise<Images> {
    const minor = kubernetesVersion ?? (await this.cluster(signal)).version;
    const pathOf = (arch: string, gpu: boolean): string => {
      if (family === 'bottlerocket')
        return `bottlerocket/aws-k8s-${minor}${gpu ? '-nvidia' : ''}/${arch}/${version.replace(/^v/, '')}`;
      const variant = gpu ? 'nvidia' : 'standard';
      const release =
        version === 'latest'
          ? 'recommended'
          : `amazon-eks-node-al2023-${arch}-${variant}-${minor}-${version}`;
      return `eks/optimized-ami/${minor}/amazon-linux-2023/${arch}/${variant}/${release}`;
    };
    const images: Record<string, string> = {};
    for (const [arch, ours] of Object.entries(architectures)) {
      for (const gpu of [false, true]) {
        const Name = `${this.#parameterRoot}/${pathOf(arch, gpu)}/image_id`;
        try {
          const id = (await this.#api.call('ssm:GetParameter', { Name }, signal)).Parameter?.Value;
          if (id) images[gpu ? `${ours}-nvidia` : ours] = id;
        } catch (error) {
          if (codeOf(error) !== 'ParameterNotFound') throw error;
        }
      }
    }
    if (Object.keys(images).length > 0) return images;
    throw new TemplateRejected(
      `${family} has no release ${version} for Kubernetes ${minor} in ${this.#api.region}`,
      { path: ['image', 'version'], fix: 'correct image.version' },
    );
  }

  placement({ subnets, securityGroups }: AwsSettings, signal: AbortSignal): Promise<Placement> {
    const api = this.#api;
    return this.#placements.get(JSON.stringify([subnets, securityGroups]), async () => {
      const found = await select('subnets', subnets, 'subnet-id', async (Filters) =>
        (await api.pages('ec2:DescribeSubnets', { Filters }, signal))
          .flatMap((page) => page.Subnets ?? [])
          .map((subnet) => ({ ...subnet, id: subnet.SubnetId ?? '' })),
      );
      const groups = await select('securityGroups', securityGroups, 'group-id', async (Filters) =>
        (await api.pages('ec2:DescribeSecurityGroups', { Filters }, signal))
          .flatMap((page) => page.SecurityGroups ?? [])
          .map((group) => ({ ...group, id: group.GroupId ?? '' })),
      );
      const networks = [...new Set([...found, ...groups].map(({ VpcId }) => VpcId))].sort();
      if (networks.length > 1)
        throw new TemplateRejected(
          `aws.subnets and aws.securityGroups lie in several VPCs: ${networks.join(', ')}`,
          { path: ['aws'], fix: 'select from one' },
        );
      return {
        subnets: found.map(
          ({ id, AvailabilityZone: zone = '', AvailableIpAddressCount: freeAddresses = 0 }) => ({
            id,
            zone,
            freeAddresses,
          }),
        ),
        securityGroups: groups.map(({ id }) => id),
      };
    });
  }
}

/** One call for each selector, as the filters of one call must all hold. One that matches nothing is a mistake. */
async function select<T extends { id: string }>(
  field: string,
  selectors: AwsSettings['subnets'],
  idFilter: string,
  describe: (filters: Filter[]) => Promise<T[]>,
): Promise<T[]> {
  const found = new Map<string, T>();
  for (const [index, { id, tags }] of selectors.entries()) {
    const filters = Object.entries(tags).map(([key, value]) => tagFilter(key, value));
    const matched = await describe(
      id === undefined ? filters : [...filters, { Name: idFilter, Values: [id] }],
    );
    if (matched.length === 0)
      throw new TemplateRejected(`aws.${field}[${index}] matches nothing in this account and region`, {
        path: ['aws', field, index],
        fix: 'correct its id or tags',
      });
    for (const each of matched) found.set(each.id, each);
  }
  return [...found.values()].sort((a, b) => (a.id < b.id ? -1 : 1));
}
