import { existsSync, readFileSync, rmSync, statSync } from 'node:fs';
import path from 'node:path';
import type { Catalog } from '../../crds/index.js';
import { localCatalog } from '../cloud/local/index.js';
import { type Client, connect, type Logger } from '../sdk/index.js';
import { type ControlPlane, startControlPlane } from './control-plane.js';
import { messageWithCause, SandboxError } from './error.js';
import { nodeGraceSeconds } from './flags.js';
import { installResources } from './install.js';
import { RealMachines } from './real/index.js';
import { createSimulator } from './simulator/index.js';
import { contextName, kubeconfigText, refuseIfRunning, writePrivate } from './state-dir.js';

export interface SandboxOptions {
  /** Created if it does not exist. */
  readonly dir: string;
  /** Default: simulated. Real ones are kubelets and containers on this host, and need root. */
  readonly machines?: 'simulated' | 'real';
  /** Image archives for real machines to have, besides busybox. */
  readonly images?: readonly string[];
  /** Default: the local cloud's own. */
  readonly catalog?: Catalog;
  /** Cancels the start, or stops the running sandbox. Await `stop()` to know that it has ended. */
  readonly signal?: AbortSignal;
  readonly onProgress?: (message: string) => void;
  /** For the simulator. Default: warnings and errors on stderr. */
  readonly log?: Logger;
  /** Records every write, for `controlPlane.writes()`. */
  readonly audit?: boolean;
}

export interface Sandbox {
  /** The path of `dir/kubeconfig`, which exists only while the sandbox serves. */
  readonly kubeconfig: string;
  /** The administrator's. */
  readonly client: Client;
  readonly controlPlane: ControlPlane;
  /** Settles when a part ends that nobody stopped. Never rejects. */
  readonly failed: Promise<SandboxError>;
  stop(): Promise<void>;
}

/** A real control plane with our resources installed, and machines for the local cloud. */
export async function startSandbox(options: SandboxOptions): Promise<Sandbox> {
  const { dir, catalog = localCatalog, signal, onProgress, log, audit } = options;
  const kubeconfig = path.resolve(dir, 'kubeconfig');
  refuseIfRunning(dir);
  removeStale(kubeconfig);

  const real = options.machines === 'real' ? await RealMachines.check(options) : undefined;
  const controlPlane = await startControlPlane({
    ...{ dir, signal, onProgress, audit, controllerManager: false },
    prepare: real && ((state) => real.prepare(state)),
  }).catch(async (error: unknown) => {
    await real?.stop();
    throw error;
  });
  const clients: Client[] = [];
  const simulating = new AbortController();
  let simulation: Promise<unknown> = Promise.resolve();
  let stopping: Promise<void> | undefined;
  const onAbort = (): void => void stop();
  const stop = (): Promise<void> =>
    (stopping ??= (async () => {
      signal?.removeEventListener('abort', onAbort);
      rmSync(kubeconfig, { force: true });
      simulating.abort();
      await simulation;
      await real?.stop();
      for (const client of clients) client.close();
      await controlPlane.stop();
    })());

  try {
    const client = await connect({ kubeconfig: controlPlane.kubeconfig });
    const simulatorClient = await connect({ kubeconfig: controlPlane.kubeconfigOf('simulator') });
    clients.push(client, simulatorClient);

    onProgress?.('Installing the resources');
    await installResources(simulatorClient.with({ signal }));

    onProgress?.(
      `Starting kube-controller-manager and the ${real ? "machines' network" : 'machine simulator'}`,
    );
    const settings = { client: simulatorClient, catalog, log };
    const simulator = real
      ? await real.start(controlPlane, settings)
      : createSimulator({ ...settings, heartbeatSeconds: nodeGraceSeconds / 5 });
    const simulatorFailed = new Promise<SandboxError>((resolve) => {
      simulation = simulator.run(simulating.signal).catch((cause: unknown) => {
        resolve(
          new SandboxError(
            `The ${real ? 'machines' : 'machine simulator'} failed: ${messageWithCause(cause)}`,
            {
              cause,
            },
          ),
        );
      });
    });
    // Started only now, as its garbage collector looks for new resources just twice a minute.
    await Promise.all([controlPlane.resume('kube-controller-manager', signal), simulator.ready]);

    signal?.throwIfAborted();
    signal?.addEventListener('abort', onAbort);
    writePrivate(kubeconfig, kubeconfigText(controlPlane.server, controlPlane.ca, controlPlane.token));
    const failed = Promise.race([controlPlane.failed, simulatorFailed, ...(real ? [real.failed] : [])]);
    return { kubeconfig, client, controlPlane, failed, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

/** A sandbox that was killed leaves its kubeconfig, which would tell a waiting script that this one is ready. */
function removeStale(kubeconfig: string): void {
  if (!existsSync(kubeconfig)) return;
  const text = statSync(kubeconfig).isFile() ? readFileSync(kubeconfig, 'utf8') : '';
  const isOurs = text.includes(`name: ${contextName}\n`) && text.match(/^\s*(- )?server:/gm)?.length === 1;
  if (!isOurs) {
    throw new SandboxError(`${kubeconfig} exists and is not a sandbox's. Move it, or choose another folder.`);
  }
  rmSync(kubeconfig);
}
