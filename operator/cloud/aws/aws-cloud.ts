import type { Catalog, TemplateSpec } from '../../../crds/index.js';
import { type Clock, messageOf, systemClock } from '../../sdk/index.js';
import type { Cloud, Fate, Images, LaunchRequest, LaunchResult, Machine, MachineRef } from '../cloud.js';
import { Account, type AccountOptions } from './account.js';
import { Api, type Connection } from './api.js';
import { checkTemplate } from './check.js';
import { queueUrlOf, receiveNotices } from './interruptions.js';
import { Launcher } from './launcher.js';
import { type AwsNetwork, networkOf } from './network.js';
import type { Tags } from './tags.js';

export interface AwsCloudOptions extends AccountOptions {
  /** The name of the SQS queue with EventBridge's notices. Without one, a machine is missed only once it stops. */
  readonly interruptionQueue?: string;
  readonly connection?: Connection;
  readonly clock?: Clock;
}

/** Machines from EC2. What it remembers only saves calls or bridges EC2's lag; tags hold the rest. */
export class AwsCloud implements Cloud {
  readonly account: Account;
  readonly #launcher: Launcher;
  readonly #queue: string | undefined;

  private constructor(api: Api, options: AwsCloudOptions) {
    this.account = new Account(api, options);
    this.#launcher = new Launcher(this.account);
    this.#queue = options.interruptionQueue;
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

  catalog(signal: AbortSignal): Promise<Catalog> {
    return this.account.catalog(signal);
  }

  async resolve(template: TemplateSpec, signal: AbortSignal): Promise<Images> {
    checkTemplate(template);
    return (await this.account.images.today(template, signal)).images;
  }

  network(template: TemplateSpec, signal: AbortSignal): Promise<AwsNetwork> {
    return networkOf(this.account, template, signal);
  }

  launch(request: LaunchRequest, signal: AbortSignal): Promise<LaunchResult> {
    return this.#launcher.launch(request, signal);
  }

  find(claim: string, signal: AbortSignal, purpose?: 'launch'): Promise<Machine | undefined> {
    return this.account.instances.find(claim, signal, purpose !== 'launch');
  }

  list(signal: AbortSignal, purpose?: 'poll'): Promise<Machine[]> {
    return this.account.instances.list(signal, purpose);
  }

  fateOf(providerID: string, signal: AbortSignal): Promise<Fate | undefined> {
    return this.account.instances.fateOf(providerID, signal);
  }

  terminate({ providerID = '' }: MachineRef, signal: AbortSignal): Promise<void> {
    return this.account.instances.terminate(providerID, signal);
  }

  release({ providerID = '' }: MachineRef, signal: AbortSignal): Promise<void> {
    return this.account.instances.release(providerID, signal);
  }

  retag(providerID: string, tags: Tags, signal: AbortSignal): Promise<void> {
    return this.account.instances.retag(providerID, tags, signal);
  }

  async run(signal: AbortSignal): Promise<void> {
    const { api, log, statusChecks, reservations } = this.account;
    const [{ clock }, interruptionQueue] = [api, this.#queue];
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
      repeat(60_000, 'Idle launch templates or profiles were not collected', () => this.collect(signal)),
      repeat(60_000, 'Status checks were not read', () => statusChecks.poll(signal)),
      repeat(60_000, 'Capacity blocks were not checked', () => reservations.drainEndingBlocks(signal)),
      interruptionQueue &&
        repeat(0, 'The interruption queue was not read', async () => {
          queue ??= await queueUrlOf(api, interruptionQueue, signal);
          await receiveNotices(this.account, queue, signal);
        }),
    ]);
  }

  /** Deletes the launch templates and the instance profiles that are no longer used. */
  async collect(signal: AbortSignal): Promise<void> {
    await this.account.templates.collect(signal);
    await this.account.profiles.collect(signal);
  }

  close(): void {
    this.account.api.close();
  }
}
