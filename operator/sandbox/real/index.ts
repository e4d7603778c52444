// Real machines for the sandbox. Each LocalMachine becomes a kubelet, a containerd and a kube-proxy in namespaces of
// their own, with the CPUs, memory and disk that it was launched with.
//
// host.ts checks the host, network.ts makes a network that has no way out, and cluster.ts lets kubelets join the
// control plane. controllers.ts then starts an Instance for each LocalMachine, which runs the shell scripts in
// scripts/ with what settings.ts gives it. Provisioning and attaching volumes is the simulator's code.
import { mkdirSync } from 'node:fs';
import { Operator } from '../../sdk/index.js';
import type { ControlPlane } from '../control-plane.js';
import type { SandboxError } from '../error.js';
import type { Flags } from '../flags.js';
import type { SimulatorOptions } from '../simulator/index.js';
import { serveVolumes, storageOf } from '../simulator/volumes.js';
import { watchWorld } from '../simulator/world.js';
import type { StateDir } from '../state-dir.js';
import { dnsAddress } from './addresses.js';
import { checkArchive, copyArchives } from './archives.js';
import { admitMachines, controlPlaneFlags, issueCertificates } from './cluster.js';
import { eraseDeletedVolumes, runAgents, runMachines } from './controllers.js';
import { serveDns } from './dns.js';
import { checkHost, type Host } from './host.js';
import { buildImages } from './images.js';
import { Instances } from './instances.js';
import { Network } from './network.js';

export interface RealOptions {
  readonly images?: readonly string[];
  readonly signal?: AbortSignal;
  readonly onProgress?: (message: string) => void;
}

/** Call `check`, then `prepare` before the control plane starts, and `start` once it serves. */
export class RealMachines {
  readonly #host: Host;
  readonly #archives: readonly string[];
  #prepared: { state: StateDir; network: Network } | undefined;
  #instances: Instances | undefined;

  private constructor(host: Host, archives: readonly string[]) {
    this.#host = host;
    this.#archives = archives;
  }

  /** Starts nothing. Throws a SandboxError that says what is missing. */
  static async check({ images = [], signal, onProgress }: RealOptions): Promise<RealMachines> {
    const host = await checkHost({ signal, onProgress });
    return new RealMachines(host, await Promise.all(images.map((file) => checkArchive(file, host))));
  }

  get failed(): Promise<SandboxError> {
    return this.#parts().network.failed;
  }

  /** Gives the control plane's flags. */
  async prepare(state: StateDir): Promise<Flags> {
    const network = new Network(this.#host, state.file('network.log'));
    this.#prepared = { state, network };
    await network.open();
    await issueCertificates(state, this.#host);
    return controlPlaneFlags(state, await network.serveTunnels(state.path));
  }

  /** Gives the operator that runs the machines. */
  async start(plane: ControlPlane, { client, catalog, log }: SimulatorOptions): Promise<Operator> {
    const { state, network } = this.#parts();
    const host = this.#host;
    await network.expose(Number(new URL(plane.server).port));
    serveDns(await network.bindUdp(dnsAddress, 53), client);
    const volumes = state.file('volumes');
    mkdirSync(volumes);
    const images = state.file('images');
    const archives = [await buildImages(images, host), ...(await copyArchives(this.#archives, images))];
    const credentials = await admitMachines(client, plane, state, host);
    const instances = new Instances(
      state.file('machines'),
      { host, credentials, archives, volumes },
      network.namespace,
    );
    this.#instances = instances;

    const operator = new Operator({ name: 'machines', client, log });
    const world = watchWorld(operator);
    const storage = storageOf(catalog);
    runMachines(operator, world, instances);
    runAgents(operator, world, instances, storage.drivers);
    serveVolumes(operator, world, storage);
    eraseDeletedVolumes(operator, world, volumes);
    return operator;
  }

  /** Resolves once no process, mount, loop device or cgroup of a machine is left. */
  async stop(): Promise<void> {
    await this.#instances?.stopAll();
    await this.#prepared?.network.stop();
  }

  #parts(): { state: StateDir; network: Network } {
    if (!this.#prepared) throw new Error('The machines are not prepared.');
    return this.#prepared;
  }
}
