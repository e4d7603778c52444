import {
  type Catalog,
  defaultNamespace,
  type InstanceType,
  labels,
  type Offering,
  type TemplateSpec,
} from '../../../crds/index.js';
import { asLaunched, listedDevices, machineShape, offeringLabels } from '../planning/index.js';
import { ApiError, type Client, type Clock, ConfigMap, systemClock } from '../../sdk/index.js';
import {
  type Cloud,
  type Images,
  type LaunchRequest,
  type LaunchResult,
  type Machine,
  type MachineRef,
  TemplateRejected,
} from '../cloud.js';
import { kubeletSettings } from '../kubelet.js';
import { PolledListing } from '../polled-listing.js';
import { localCatalog } from './catalog.js';
import {
  fingerprint,
  hostConfigMap,
  isMachineName,
  LocalMachine,
  machineName,
  providerIDOf,
} from './machine.js';
import { parseUserData } from './user-data.js';
import { parseLocalCloudConfig, type LocalCloudConfig, localCloudConfigMap } from './config.js';

export interface LocalCloudOptions {
  readonly client: Client;
  /** It sees only the machines that were launched under this name. Default: `local`. */
  readonly clusterName?: string;
  /** Default: `localCatalog`. */
  readonly catalog?: Catalog;
  /** Where the ConfigMap `local-cloud` is looked for. Default: `poolwright`. */
  readonly namespace?: string;
  readonly clock?: Clock;
}

const clusterLabel = `${LocalMachine.group}/cluster`;
const claimLabel = `${LocalMachine.group}/claim`;

/** Its machines are objects in the API server, so a restart loses nothing. */
export class LocalCloud implements Cloud {
  readonly #client: Client;
  readonly #cluster: string;
  readonly #catalog: Catalog;
  readonly #namespace: string;
  readonly #clock: Clock;
  readonly #listing: PolledListing;

  constructor(options: LocalCloudOptions) {
    this.#client = options.client;
    this.#cluster = labelValueOf(options.clusterName ?? 'local');
    this.#catalog = options.catalog ?? localCatalog;
    this.#namespace = options.namespace ?? defaultNamespace;
    this.#clock = options.clock ?? systemClock;
    this.#listing = new PolledListing(this.#clock, (signal) => this.#select(signal));
  }

  /** Real machines share the host's processor, so it then sells no type of another architecture. */
  async catalog(signal?: AbortSignal): Promise<Catalog> {
    const host = await this.#client.with({ signal }).get(ConfigMap, hostConfigMap, this.#namespace);
    const arch = host?.data?.architecture;
    if (arch === undefined) return this.#catalog;
    const instanceTypes = this.#catalog.instanceTypes.filter(
      (type) => (type.labels[labels.arch] ?? 'amd64') === arch,
    );
    return { ...this.#catalog, instanceTypes };
  }

  async resolve({ image, userData }: TemplateSpec, signal: AbortSignal): Promise<Images> {
    parseUserData(userData);
    if (image.ids) {
      if (!image.ids.amd64 && !image.ids.arm64) {
        throw new TemplateRejected('image.ids is empty', {
          path: ['image', 'ids'],
          fix: 'name an image for amd64 or arm64, or remove it',
        });
      }
      return { ...image.ids };
    }
    if (image.family === 'custom') {
      throw new TemplateRejected('The image family custom has no releases', {
        path: ['image'],
        fix: 'name its images in image.ids',
      });
    }
    const version = image.version === 'latest' ? (await this.#readConfig(signal)).latest : image.version;
    const release = [image.family, image.kubernetesVersion ?? [], version].flat().join('-');
    return { amd64: `${release}-amd64`, arm64: `${release}-arm64` };
  }

  async launch(request: LaunchRequest, signal: AbortSignal): Promise<LaunchResult> {
    const client = this.#client.with({ signal });
    const name = machineName(this.#cluster, request.token);
    const [earlier, cloudConfig] = await Promise.all([
      client.get(LocalMachine, name),
      this.#readConfig(signal),
    ]);
    if (earlier) return { machine: describe(earlier), soldOut: [] };

    const soldOut: Offering[] = [];
    for (const offering of request.offerings) {
      const type = this.#typeOf(offering);
      if (!type || cloudConfig.isSoldOut(offering)) {
        soldOut.push(offering);
        continue;
      }
      const image = request.images[type.labels[labels.arch] ?? 'amd64'];
      if (!image) continue;
      const metadata = {
        name,
        labels: { [clusterLabel]: this.#cluster, [claimLabel]: labelValueOf(request.claim) },
      };
      const launchedAt = new Date(this.#clock.now()).toISOString();
      const spec = { ...build(request, type, offering), image, launchedAt };
      try {
        return { machine: describe(await client.create(LocalMachine, { metadata, spec })), soldOut };
      } catch (error) {
        const raced = error instanceof ApiError && error.reason === 'AlreadyExists';
        const winner = raced ? await client.get(LocalMachine, name) : undefined;
        if (!winner) throw explain(error);
        return { machine: describe(winner), soldOut };
      }
    }
    if (soldOut.length === 0 && request.offerings.length > 0) {
      throw new TemplateRejected("No image suits the architecture of the pool's machines", {
        path: ['image', 'ids'],
        fix: 'add one to image.ids',
      });
    }
    return { soldOut };
  }

  async find(claim: string, signal: AbortSignal): Promise<Machine | undefined> {
    const machines = await this.#select(signal, `${claimLabel}=${labelValueOf(claim)}`);
    return machines.find(({ state }) => state !== 'terminating') ?? machines[0];
  }

  list(signal: AbortSignal, purpose?: 'poll'): Promise<Machine[]> {
    return this.#listing.list(signal, purpose);
  }

  async terminate({ providerID = '' }: MachineRef, signal: AbortSignal): Promise<void> {
    const machine = await this.#get(providerID, signal);
    if (machine) await this.#client.with({ signal }).delete(LocalMachine, machine);
  }

  async release({ providerID = '' }: MachineRef, signal: AbortSignal): Promise<void> {
    const machine = await this.#get(providerID, signal);
    const metadata = { labels: { [clusterLabel]: null, [claimLabel]: null } };
    if (machine) await this.#client.with({ signal }).patch(LocalMachine, machine, { metadata });
  }

  async retag(
    providerID: string,
    tags: Readonly<Record<string, string>>,
    signal: AbortSignal,
  ): Promise<void> {
    const machine = await this.#get(providerID, signal);
    if (!machine) return;
    const dropped = Object.fromEntries(Object.keys(machine.spec.tags).map((key) => [key, null]));
    await this.#client
      .with({ signal })
      .patch(LocalMachine, machine, { spec: { tags: { ...dropped, ...tags } } });
  }

  /** Nothing for an offering that the catalog does not hold. */
  #typeOf({ instanceType, zone, capacityType }: Offering): InstanceType | undefined {
    const type = this.#catalog.instanceTypes.find(({ name }) => name === instanceType);
    return type?.offerings.some((o) => o.zone === zone && o.capacityType === capacityType) ? type : undefined;
  }

  async #readConfig(signal: AbortSignal): Promise<LocalCloudConfig> {
    const stored = await this.#client.with({ signal }).get(ConfigMap, localCloudConfigMap, this.#namespace);
    return parseLocalCloudConfig(stored?.data);
  }

  async #select(signal: AbortSignal, ...selectors: string[]): Promise<Machine[]> {
    const labelSelector = [`${clusterLabel}=${this.#cluster}`, ...selectors].join(',');
    try {
      const machines: Machine[] = [];
      // Page by page, as objects that live until the last one has come cost a full garbage collection.
      for await (const { items } of this.#client.with({ signal }).pages(LocalMachine, { labelSelector }))
        machines.push(...items.map(describe));
      return machines;
    } catch (error) {
      throw explain(error);
    }
  }

  async #get(providerID: string, signal: AbortSignal): Promise<LocalMachine | undefined> {
    const name = providerID.slice(providerID.lastIndexOf('/') + 1);
    const machine = isMachineName(name)
      ? await this.#client.with({ signal }).get(LocalMachine, name)
      : undefined;
    const ours = machine?.metadata.labels?.[clusterLabel] === this.#cluster;
    return ours && providerIDOf(machine) === providerID ? machine : undefined;
  }
}

/** The machine that this request gives. Its size and disk are fixed here, at launch. */
function build(
  request: LaunchRequest,
  type: InstanceType,
  { instanceType, zone, capacityType, price }: Offering,
): Omit<LocalMachine['spec'], 'image' | 'launchedAt'> {
  const { attachLimit, ...behaviour } = parseUserData(request.template.userData);
  const { capacity, allocatable, volumeLimits } = machineShape(type, request.template);
  const devices = [...listedDevices(type, request.template.planning)];
  const offering = { instanceType, zone, capacityType, price };
  const kubelet = kubeletSettings({ ...request, type: asLaunched(type, request.template) });
  return {
    ...behaviour,
    kubelet: { config: JSON.stringify(kubelet.config), labels: Object.fromEntries(kubelet.labels) },
    claim: request.claim,
    offering,
    labels: { ...request.labels, ...offeringLabels(type, offering, request.template) },
    taints: request.taints.map(({ key, value, effect }) => ({ key, value, effect })),
    capacity,
    allocatable,
    volumeLimits: Object.fromEntries(
      Object.entries(volumeLimits).map(([driver, limit]) => [driver, attachLimit ?? limit]),
    ),
    ...(devices.length > 0 && { devices }),
    tags: request.template.tags,
    ...(request.template.aws && { aws: JSON.stringify(request.template.aws) }),
  };
}

function describe(machine: LocalMachine): Machine {
  const { claim, offering, launchedAt, interrupted } = machine.spec;
  const state = machine.metadata.deletionTimestamp ? 'terminating' : interrupted ? 'interrupted' : 'running';
  return { providerID: providerIDOf(machine), claim, offering, launchedAt: Date.parse(launchedAt), state };
}

/** Names may be longer than a label's value, or hold more than it may. */
function labelValueOf(name: string): string {
  return /^[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$/.test(name) ? name : fingerprint(name).slice(0, 40);
}

function explain(error: unknown): unknown {
  if (!(error instanceof ApiError) || error.code !== 404) return error;
  const message =
    'This cluster has no LocalMachine resource, which the local cloud needs. Start one with `poolwright sandbox`.';
  return new Error(message, { cause: error });
}
