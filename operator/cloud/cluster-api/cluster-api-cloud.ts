import { apiVersion, type Catalog, digest, imageKeyOf, type TemplateSpec } from '../../../crds/index.js';
import { type Client, type Clock, type Logger, messageOf, systemClock } from '../../sdk/index.js';
import {
  type Cloud,
  type Images,
  type LaunchRequest,
  type LaunchResult,
  type Machine,
  type MachineRef,
  type Network,
  type OperatorLink,
  TemplateRejected,
} from '../cloud.js';
import { PolledListing } from '../polled-listing.js';
import { Recall } from '../recall.js';
import { checkTemplate } from './check.js';
import { priceAnnotation } from './instance-type.js';
import { type Entry, type Inventory, isUsable, readInventory } from './inventory.js';
import { Launcher } from './launcher.js';
import { describe, launchedAnnotation, Machines } from './machines.js';
import { ClusterUnavailable, Management } from './management.js';
import { Pins } from './pins.js';
import { selects } from './planning-rules.js';

export interface ClusterApiOptions {
  /** Of the management cluster. */
  readonly client: Client;
  /** The Cluster's name and namespace. */
  readonly clusterName: string;
  readonly namespace: string;
  readonly log: Logger;
  /** In place of the one that the MachineDeployments give. */
  readonly catalog?: Catalog;
  readonly clock?: Clock;
}

const pollMs = 10_000;
/** A burst of launches shares one reading of the MachineDeployments. */
const freshMs = 1000;

/** Stand-alone Machines, cloned from MachineDeployments that have no replicas. All of its state is in the management cluster. */
export class ClusterApiCloud implements Cloud {
  readonly management: Management;
  readonly #options: ClusterApiOptions;
  readonly #machines: Machines;
  readonly #listing: PolledListing;
  readonly #pins: Pins;
  readonly #launcher: Launcher;
  readonly #inventory: Recall<Inventory>;

  constructor(options: ClusterApiOptions) {
    const { client, clusterName, namespace, clock = systemClock } = options;
    if (!/^[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?$/.test(clusterName))
      throw new Error(`${JSON.stringify(clusterName)} is no Cluster's name. Correct --cluster-name.`);
    this.#options = options;
    this.management = new Management(client, clusterName, namespace, clock);
    this.#machines = new Machines(this.management);
    this.#listing = new PolledListing(clock, (signal) => this.#machines.list(signal));
    this.#inventory = new Recall(clock, freshMs);
    this.#pins = new Pins(this.management);
    this.#launcher = new Launcher(this.management, this.#machines, this.#pins);
  }

  /** Throws ClusterUnavailable. */
  inventory(signal: AbortSignal): Promise<Inventory> {
    return this.#inventory.get('', () => readInventory(this.management, signal));
  }

  /** It has the types of all templates, and of those that a pull request may add. */
  async catalog(signal: AbortSignal): Promise<Catalog> {
    if (this.#options.catalog) return this.#options.catalog;
    const instanceTypes = (await this.inventory(signal)).entries.filter(isUsable).map(({ type }) => type);
    return { apiVersion, kind: 'Catalog', metadata: { name: 'cluster-api' }, instanceTypes };
  }

  async resolve(template: TemplateSpec, signal: AbortSignal): Promise<Images> {
    const { cluster, entries } = await this.#selected(template, signal);
    const usable = entries.filter(isUsable);
    for (const entry of usable) await this.#pins.keep(entry, cluster, signal);
    return Object.fromEntries(usable.map(({ type, image }) => [imageKeyOf(type.name), image]));
  }

  async network(template: TemplateSpec, signal: AbortSignal): Promise<Network> {
    const { entries, hold } = await this.#selected(template, signal);
    const faults = faultsOf(entries);
    const unpriced = entries
      .filter((it) => isUsable(it) && !it.deployment.metadata.annotations?.[priceAnnotation])
      .map(({ deployment }) => deployment.metadata.name);
    const warnings = [
      ...faults,
      ...(hold ? [`no machine is launched, as ${hold}; wait for that`] : []),
      ...(unpriced.length > 0 && !this.#options.catalog
        ? [
            `prices are estimated from CPU and memory for ${unpriced.slice(0, 5).join(', ')}; annotate each MachineDeployment with ${priceAnnotation}`,
          ]
        : []),
    ];
    return {
      faults,
      ...(warnings.length > 0 && { warnings }),
      ...(hold && { exclusions: [{ requirements: [], message: hold }] }),
    };
  }

  /** The inventory, with the template's MachineDeployments alone. Throws TemplateRejected unless one is usable. */
  async #selected(template: TemplateSpec, signal: AbortSignal): Promise<Inventory> {
    checkTemplate(template);
    const inventory = await this.inventory(signal).catch((error: unknown) => {
      throw error instanceof ClusterUnavailable ? new TemplateRejected(error.message) : error;
    });
    const isAll = Object.keys(template.clusterApi?.machineDeployments.matchLabels ?? {}).length === 0;
    const entries = inventory.entries.filter(({ deployment: { metadata, spec } }) =>
      isAll ? spec.replicas === 0 : selects(template, metadata.labels),
    );
    if (entries.some(isUsable)) return { ...inventory, entries };
    const path = ['clusterApi', 'machineDeployments'];
    if (entries.length > 0)
      throw new TemplateRejected(`${faultsOf(entries).slice(0, 5).join('. ')}.`, { path });
    const { namespace, clusterName } = this.management;
    throw new TemplateRejected(
      `clusterApi.machineDeployments selects none of the Cluster ${namespace}/${clusterName}`,
      {
        path,
        fix: 'give those labels to a MachineDeployment with replicas: 0',
      },
    );
  }

  async launch(request: LaunchRequest, signal: AbortSignal): Promise<LaunchResult> {
    return this.#launcher.launch(request, await this.inventory(signal), signal);
  }

  /** For a launch, a Machine that lacks its clones is not found, so that the launch goes on to make them. */
  async find(claim: string, signal: AbortSignal, purpose?: 'launch'): Promise<Machine | undefined> {
    const machine = await this.#machines.find(claim, signal);
    const isWhole = launchedAnnotation in (machine?.metadata.annotations ?? {});
    return machine && (isWhole || !purpose) ? describe(machine) : undefined;
  }

  list(signal: AbortSignal, purpose?: 'poll'): Promise<Machine[]> {
    return this.#listing.list(signal, purpose);
  }

  terminate(machine: MachineRef, signal: AbortSignal): Promise<void> {
    return this.#machines.terminate(machine, signal);
  }

  release(machine: MachineRef, signal: AbortSignal): Promise<void> {
    return this.#machines.release(machine, signal);
  }

  /** Tells the operator when the Cluster, a MachineDeployment or a template has changed, and deletes unused pins. */
  async run(signal: AbortSignal, operator: OperatorLink): Promise<void> {
    let last: string | undefined;
    const note = (state: unknown): boolean => {
      const before = last;
      last = digest(state, 16);
      if (last !== before) operator.refresh();
      return last !== before;
    };
    for (let round = 0; !signal.aborted; round++) {
      try {
        const { entries, hold } = await this.inventory(signal);
        note([
          hold,
          entries.map((it) =>
            isUsable(it) ? [it.type, it.image] : [it.fault, it.deployment.metadata.labels],
          ),
        ]);
        if (round % 30 === 0) {
          const todays = entries.filter(isUsable).map(({ image }) => image);
          await this.#pins.collect(new Set([...operator.imagesInUse(), ...todays]), signal);
        }
      } catch (error) {
        // eslint-disable-next-line @typescript-eslint/no-unnecessary-condition -- It may have fired meanwhile.
        if (!signal.aborted && note(messageOf(error)))
          this.#options.log.error({ error: messageOf(error) }, 'The management cluster cannot be used');
      }
      await this.management.clock.sleep(pollMs, signal).catch(() => undefined);
    }
  }
}

const faultsOf = (entries: readonly Entry[]): string[] =>
  entries.flatMap((it) => (isUsable(it) ? [] : it.fault));
