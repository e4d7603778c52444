import { type Catalog, labels, offeringKey, type TemplateSpec } from '../../../crds/index.js';
import { type Clock, type Logger, messageOf, systemClock } from '../../sdk/index.js';
import type { Cloud, Images, LaunchRequest, LaunchResult, Machine, Network } from '../cloud.js';
import { Api, type Connection } from './api.js';
import { Shelf } from './catalog.js';
import { checkTemplate, settingsOf } from './check.js';
import { gpuResource } from './instance-type.js';
import { Instances } from './instances.js';
import { receiveNotices } from './interruptions.js';
import { LaunchTemplates } from './launch-templates.js';
import { Launcher } from './launcher.js';
import { Lookup } from './lookup.js';
import type { Tags } from './tags.js';
import type { ClusterFacts } from './user-data.js';

export interface AwsCloudOptions {
  /** The EKS cluster. It sees only the machines that were launched under this name. */
  readonly clusterName: string;
  readonly log: Logger;
  /** The name of the SQS queue with EventBridge's notices. Without one, a machine is missed only once it stops. */
  readonly interruptionQueue?: string;
  /** In place of EC2's instance types and prices. */
  readonly catalog?: Catalog;
  /** Where SSM keeps the ids of released images. Default: `/aws/service`. */
  readonly parameterRoot?: string;
  readonly connection?: Connection;
  readonly clock?: Clock;
}

/** Machines from EC2. What it remembers only saves calls or bridges EC2's lag; tags hold the rest. */
export class AwsCloud implements Cloud {
  readonly #options: AwsCloudOptions;
  readonly #api: Api;
  readonly #shelf: Shelf;
  readonly #lookup: Lookup;
  readonly #templates: LaunchTemplates;
  readonly #instances: Instances;
  readonly #launcher: Launcher;
  #prices = new Map<string, number>();

  private constructor(api: Api, options: AwsCloudOptions) {
    const { clusterName: cluster, log, catalog } = options;
    this.#options = options;
    this.#api = api;
    this.#shelf = new Shelf(api, log);
    this.#lookup = new Lookup(api, cluster, options.parameterRoot);
    this.#templates = new LaunchTemplates(api, cluster);
    this.#instances = new Instances(api, cluster, (offering) => this.#prices.get(offeringKey(offering)));
    this.#launcher = new Launcher({
      api,
      log,
      cluster,
      lookup: this.#lookup,
      templates: this.#templates,
      instances: this.#instances,
      types: async (signal) => catalog?.instanceTypes ?? this.#shelf.types(signal),
    });
  }

  /** Asks nothing of AWS yet. */
  static async connect(options: AwsCloudOptions): Promise<AwsCloud> {
    // A filter would read `*` and `?` as wildcards, and match other clusters' machines.
    if (!/^[A-Za-z0-9][\w-]{0,99}$/.test(options.clusterName))
      throw new Error(
        `${JSON.stringify(options.clusterName)} is no EKS cluster's name. Correct --cluster-name.`,
      );
    return new AwsCloud(await Api.connect(options.connection ?? {}, options.clock ?? systemClock), options);
  }

  async catalog(signal: AbortSignal): Promise<Catalog> {
    const catalog = this.#options.catalog ?? (await this.#shelf.catalog(signal));
    this.#prices = new Map(
      catalog.instanceTypes.flatMap(({ name, offerings }) =>
        offerings.map((each) => [offeringKey({ ...each, instanceType: name }), each.price] as const),
      ),
    );
    return catalog;
  }

  async resolve(template: TemplateSpec, signal: AbortSignal): Promise<Images> {
    checkTemplate(template);
    return this.#lookup.images(template, signal);
  }

  async network(template: TemplateSpec, signal: AbortSignal): Promise<Network> {
    const { subnets, securityGroups } = await this.#lookup.placement(settingsOf(template), signal);
    return {
      subnets: subnets.map(({ id }) => id),
      securityGroups: [...securityGroups],
      zones: [...new Set(subnets.map(({ zone }) => zone))].sort(),
    };
  }

  launch(request: LaunchRequest, signal: AbortSignal): Promise<LaunchResult> {
    return this.#launcher.launch(request, signal);
  }

  find(claim: string, signal: AbortSignal, purpose?: 'launch'): Promise<Machine | undefined> {
    return this.#instances.find(claim, signal, purpose !== 'launch');
  }

  list(signal: AbortSignal): Promise<Machine[]> {
    return this.#instances.list(signal);
  }

  terminate(providerID: string, signal: AbortSignal): Promise<void> {
    return this.#instances.terminate(providerID, signal);
  }

  release(providerID: string, signal: AbortSignal): Promise<void> {
    return this.#instances.release(providerID, signal);
  }

  retag(providerID: string, tags: Tags, signal: AbortSignal): Promise<void> {
    return this.#instances.retag(providerID, tags, signal);
  }

  async run(signal: AbortSignal): Promise<void> {
    const { log, interruptionQueue } = this.#options;
    const { clock } = this.#api;
    const repeat = async (pauseMs: number, failed: string, work: () => Promise<void>): Promise<void> => {
      while (!signal.aborted) {
        const pause = await work().then(
          () => pauseMs,
          (error: unknown) => {
            if (!signal.aborted) log.error({ error: messageOf(error) }, failed);
            return Math.max(pauseMs, 5000);
          },
        );
        await clock.sleep(pause, signal).catch(() => undefined);
      }
    };
    if (!interruptionQueue) log.warn({}, 'Without --interruption-queue, spot machines end with no drain');
    let queue: string | undefined;
    await Promise.all([
      repeat(60_000, 'Idle launch templates were not collected', () => this.collect(signal)),
      interruptionQueue &&
        repeat(0, 'The interruption queue was not read', async () => {
          queue ??= await this.queueUrl(interruptionQueue, signal);
          await receiveNotices({ api: this.#api, instances: this.#instances, log }, queue, signal);
        }),
    ]);
  }

  /** Deletes the launch templates that have not been used for ten minutes. */
  collect(signal: AbortSignal): Promise<void> {
    return this.#templates.collect(signal);
  }

  cluster(signal: AbortSignal): Promise<ClusterFacts> {
    return this.#lookup.cluster(signal);
  }

  async queueUrl(QueueName: string, signal: AbortSignal): Promise<string> {
    return (await this.#api.call('sqs:GetQueueUrl', { QueueName }, signal)).QueueUrl ?? '';
  }

  /** Throws unless a dry run says that a machine of this template may be launched. */
  async rehearse(template: TemplateSpec, images: Images, signal: AbortSignal): Promise<void> {
    const { zones } = await this.network(template, signal);
    const offerings = (await this.#shelf.types(signal))
      .filter((type) => (type.labels[labels.arch] ?? '') in images && !(gpuResource in type.capacity))
      .filter((type) => type.labels['poolwright.dev/instance-hypervisor'] === 'nitro')
      .flatMap((type) =>
        type.zones.filter((zone) => zones.includes(zone)).map((zone) => ({ instanceType: type.name, zone })),
      )
      .slice(0, 10)
      .map((each) => ({ ...each, capacityType: 'on-demand', price: 1 }));
    await this.#launcher.rehearse(
      { claim: 'dry-run', token: '', offerings, template, images, labels: {}, taints: [] },
      signal,
    );
  }

  close(): void {
    this.#api.close();
  }
}
