// Launch templates never change: other content has another name.
import type { RequestLaunchTemplateData } from '@aws-sdk/client-ec2';
import { digest } from '../../../crds/index.js';
import { type Api, codeOf } from './api.js';
import { disksOf, gibOf, settingsOf } from './check.js';
import { Recall } from './pacing.js';
import { clusterTags, tagFilter, tagKeys, tagList, userTags } from './tags.js';
import { type Boot, userDataFor } from './user-data.js';

export interface Machinery extends Boot {
  readonly image: string;
  readonly securityGroups: readonly string[];
  readonly isSpot: boolean;
}

/** Holds nothing of one claim, so that a pool's machines share it. Built in a fixed order, since it is hashed. */
export function launchTemplateData(machinery: Machinery): RequestLaunchTemplateData {
  const { template, cluster } = machinery;
  const { instanceProfile, metadataOptions } = settingsOf(template);
  const Tags = tagList({ ...userTags(template.tags), ...clusterTags(cluster.name) });
  const tagged = [
    'network-interface',
    ...(machinery.isSpot ? (['spot-instances-request'] as const) : []),
  ] as const;
  return {
    ImageId: machinery.image,
    IamInstanceProfile: instanceProfile.startsWith('arn:')
      ? { Arn: instanceProfile }
      : { Name: instanceProfile },
    SecurityGroupIds: [...machinery.securityGroups],
    UserData: Buffer.from(userDataFor(machinery)).toString('base64') || undefined,
    BlockDeviceMappings: disksOf(template).map((disk) => ({
      DeviceName: disk.device,
      Ebs: {
        VolumeSize: gibOf(disk),
        VolumeType: disk.type,
        Iops: disk.iops,
        Throughput: disk.throughput,
        Encrypted: disk.encrypted,
        KmsKeyId: disk.kmsKeyID,
        DeleteOnTermination: true,
      },
    })),
    MetadataOptions: {
      HttpEndpoint: 'enabled',
      HttpTokens: metadataOptions.httpTokens,
      HttpPutResponseHopLimit: metadataOptions.httpPutResponseHopLimit,
      HttpProtocolIpv6: metadataOptions.httpProtocolIPv6,
    },
    TagSpecifications: tagged.map((ResourceType) => ({ ResourceType, Tags })),
  };
}

export const isTemplateMissing = (code: string): boolean =>
  /^InvalidLaunchTemplate(Name|Id)\.NotFound/.test(code);

const idleMs = 10 * 60_000;

export class LaunchTemplates {
  readonly #api: Api;
  readonly #cluster: string;
  readonly #existing: Recall<void>;
  readonly #lastUsed = new Map<string, number>();

  constructor(api: Api, cluster: string) {
    this.#api = api;
    this.#cluster = cluster;
    this.#existing = new Recall(api.clock, idleMs);
  }

  nameOf(data: RequestLaunchTemplateData): string {
    return `poolwright/${digest([this.#cluster, data], 32)}`;
  }

  ensure(data: RequestLaunchTemplateData, signal: AbortSignal): Promise<void> {
    const name = this.nameOf(data);
    this.#lastUsed.set(name, this.#api.clock.monotonic());
    return this.#existing.get(name, async () => {
      const TagSpecifications = [
        { ResourceType: 'launch-template' as const, Tags: tagList(clusterTags(this.#cluster)) },
      ];
      try {
        await this.#api.call(
          'ec2:CreateLaunchTemplate',
          { LaunchTemplateName: name, LaunchTemplateData: data, TagSpecifications },
          signal,
        );
      } catch (error) {
        if (codeOf(error) !== 'InvalidLaunchTemplateName.AlreadyExistsException') throw error;
      }
    });
  }

  forget(name: string): void {
    this.#existing.forget(name);
  }

  /** A running machine does not need its template. One that an earlier process made is idle from when it is first seen. */
  async collect(signal: AbortSignal): Promise<void> {
    const request = { Filters: [tagFilter(tagKeys.cluster, this.#cluster)], MaxResults: 200 };
    const pages = await this.#api.pages('ec2:DescribeLaunchTemplates', request, signal);
    for (const { LaunchTemplateName: name = '', LaunchTemplateId } of pages.flatMap(
      (page) => page.LaunchTemplates ?? [],
    )) {
      const now = this.#api.clock.monotonic();
      const lastUsed = this.#lastUsed.get(name) ?? now;
      this.#lastUsed.set(name, lastUsed);
      if (now - lastUsed < idleMs) continue;
      this.#lastUsed.delete(name);
      this.forget(name);
      await this.#api
        .call('ec2:DeleteLaunchTemplate', { LaunchTemplateId }, signal)
        .catch((error: unknown) => {
          if (!isTemplateMissing(codeOf(error))) throw error;
        });
    }
  }
}
