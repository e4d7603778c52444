// The machines that run, by the uid of their LocalMachine.
import { totalmem } from 'node:os';
import path from 'node:path';
import type { Machine } from '../simulator/world.js';
import { slots } from './addresses.js';
import { serveCsiNode } from './csi-node.js';
import { Instance } from './instance.js';
import { settingsOf, type Site } from './settings.js';

/** An idle machine takes about half of this, so the host keeps room for pods and for itself. */
const memoryForEach = 400 * 2 ** 20;
export const mostMachines = Math.min(slots.length, Math.floor(totalmem() / memoryForEach));

export class Instances {
  readonly #dir: string;
  readonly #site: Site;
  readonly #network: number;
  readonly #started = new Map<string | undefined, { instance: Instance; drivers: Set<string> }>();
  readonly #running = new Set<Instance>();
  /** The longest free comes first, so that connections to an old pod's address have died by the time it is used again. */
  readonly #free = [...slots];

  constructor(dir: string, site: Site, network: number) {
    this.#dir = dir;
    this.#site = site;
    this.#network = network;
  }

  /** Also one that has ended by itself, until its LocalMachine goes. */
  of(machine: Machine): Instance | undefined {
    return this.#started.get(machine.metadata.uid)?.instance;
  }

  /** Nothing, if the host has no room. */
  start(machine: Machine): Instance | undefined {
    const slot = this.#running.size < mostMachines ? this.#free.shift() : undefined;
    if (slot === undefined) return undefined;
    const { name, uid = '' } = machine.metadata;
    const settings = settingsOf(machine, slot, `poolwright-${uid}`, this.#site);
    const instance = new Instance(path.join(this.#dir, name), settings, this.#site.host, this.#network);
    this.#started.set(uid, { instance, drivers: new Set() });
    this.#running.add(instance);
    void instance.ended.then(() => {
      this.#running.delete(instance);
      this.#free.push(slot);
    });
    return instance;
  }

  /** Starts the node plugin of each driver that the machine does not run yet. */
  async startDrivers(machine: Machine, drivers: readonly string[]): Promise<void> {
    const started = this.#started.get(machine.metadata.uid);
    for (const driver of drivers) {
      if (!started || started.drivers.has(driver)) continue;
      const close = await serveCsiNode(started.instance, machine, driver);
      started.drivers.add(driver);
      // Its socket is on the machine's disk, and would keep the loop device in use.
      void started.instance.ended.then(close);
    }
  }

  stop(machine: Machine): void {
    void this.of(machine)?.stop();
    this.#started.delete(machine.metadata.uid);
  }

  async stopAll(): Promise<void> {
    await Promise.all([...this.#running].map((instance) => instance.stop()));
  }
}
