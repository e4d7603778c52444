// Launch templates never change: other content has another name.
import type { RequestLaunchTemplateData } from '@aws-sdk/client-ec2';
import { digest } from '../../../crds/index.js';
import { Recall } from '../recall.js';
import { type Api, codeOf } from './api.js';
import { clusterTags, tagFilter, tagKeys, tagList, type Tags } from './tags.js';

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

  /** `tags` are the user's, which an account's policy may demand on all that is created. */
  ensure(data: RequestLaunchTemplateData, tags: Tags, signal: AbortSignal): Promise<void> {
    const name = this.nameOf(data);
    this.#lastUsed.set(name, this.#api.clock.monotonic());
    return this.#existing.get(name, async () => {
      const TagSpecifications = [
        {
          ResourceType: 'launch-template' as const,
          Tags: tagList({ ...tags, ...clusterTags(this.#cluster) }),
        },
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
