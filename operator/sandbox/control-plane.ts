import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { stringify } from 'yaml';
import { readWrites, type Write } from './audit.js';
import { SandboxError } from './error.js';
import { type Component, type Flags, flagsFor, schedulerConfig, type Settings } from './flags.js';
import { freePort } from './ports.js';
import { spawnTethered, type Tethered } from './process.js';
import { findPrograms } from './programs/find.js';
import { kubeconfigText, StateDir, type User } from './state-dir.js';

const startLimitMs = 120_000;
/** Each poll costs both sides a TLS handshake. */
const pollMs = 150;
const portAttempts = 5;

export interface ControlPlaneOptions {
  /** Keys, data and logs go into its subfolder `control-plane`. */
  readonly dir: string;
  /** Cancels the start. After that, call `stop()`. */
  readonly signal?: AbortSignal;
  readonly onProgress?: (message: string) => void;
  /** Default: true. */
  readonly scheduler?: boolean;
  /** Default: true. */
  readonly controllerManager?: boolean;
  /** Records every write, for `writes()`. */
  readonly audit?: boolean;
  /** Runs once the state folder exists and before any program does. Gives further flags. */
  readonly prepare?: (state: StateDir) => Promise<Flags>;
  readonly pickPort?: () => Promise<number>;
}

class PortTaken extends SandboxError {}

/** Starts an empty cluster on loopback. None of its processes outlives this one. */
export function startControlPlane(options: ControlPlaneOptions): Promise<ControlPlane> {
  return ControlPlane.start(options);
}

export class ControlPlane {
  /** Settles when a program ends that nobody stopped. Never rejects. */
  readonly failed: Promise<SandboxError>;
  #fail: (error: SandboxError) => void = () => undefined;
  #stopped = false;
  readonly #settings: Settings;
  readonly #processes = new Map<Component, Tethered>();

  private constructor({ dir, audit = false }: ControlPlaneOptions) {
    const ports = { etcd: 0, peer: 0, api: 0 };
    this.#settings = { state: new StateDir(dir), ports, etcdName: randomUUID(), audit, flags: {} };
    this.failed = new Promise((resolve) => (this.#fail = resolve));
  }

  static async start(options: ControlPlaneOptions): Promise<ControlPlane> {
    const { signal, onProgress, scheduler = true, controllerManager = true, pickPort = freePort } = options;
    const clients: Component[] = [];
    if (scheduler) clients.push('kube-scheduler');
    if (controllerManager) clients.push('kube-controller-manager');

    const plane = new ControlPlane(options);
    const { state, ports } = plane.#settings;
    try {
      await findPrograms(['etcd', 'kube-apiserver', ...clients], { signal, onProgress });
      plane.#settings.flags = (await options.prepare?.(state)) ?? {};
      onProgress?.('Starting etcd and kube-apiserver');
      await onFreePorts(async () => {
        Object.assign(ports, { etcd: await pickPort(), peer: await pickPort() });
        await plane.resume('etcd', signal);
      });
      await onFreePorts(async () => {
        ports.api = await pickPort();
        await plane.resume('kube-apiserver', signal);
      });
      for (const user of Object.keys(state.tokens) as User[]) {
        state.write(`${user}.kubeconfig`, kubeconfigText(plane.server, plane.ca, state.tokens[user]));
      }
      state.write('kube-scheduler.yaml', stringify(schedulerConfig(state)));
      if (clients.length > 0) onProgress?.(`Starting ${clients.join(' and ')}`);
      for (const component of clients) await plane.resume(component, signal);
      return plane;
    } catch (error) {
      await plane.stop();
      throw error;
    }
  }

  get server(): string {
    return `https://127.0.0.1:${this.#settings.ports.api}`;
  }

  get token(): string {
    return this.#settings.state.tokens.admin;
  }

  /** The certificates to trust, as PEM. */
  get ca(): string {
    return readFileSync(this.#settings.state.file('certs/apiserver.crt'), 'utf8');
  }

  /** The API server's certificate and key, which are good for any server on 127.0.0.1. */
  get servingFiles(): { certFile: string; keyFile: string } {
    const { state } = this.#settings;
    return { certFile: state.file('certs/apiserver.crt'), keyFile: state.file('certs/apiserver.key') };
  }

  /** The path of the administrator's kubeconfig. */
  get kubeconfig(): string {
    return this.kubeconfigOf('admin');
  }

  get pids(): number[] {
    return [...this.#processes.values()].flatMap(({ pid }) => pid ?? []);
  }

  kubeconfigOf(user: User): string {
    return this.#settings.state.file(`${user}.kubeconfig`);
  }

  /** Every write so far, oldest first. */
  async writes(): Promise<Write[]> {
    if (!this.#settings.audit)
      throw new Error('Start the control plane with `audit: true` to record writes.');
    return readWrites(this.#settings.state.file('audit.log'));
  }

  /** Kills one program, as a crash would. */
  async halt(component: Component): Promise<void> {
    const child = this.#processes.get(component);
    this.#processes.delete(component);
    await child?.kill();
  }

  /** Starts a program that is not running, with the ports and data that it had, and waits until it serves. */
  async resume(component: Component, signal?: AbortSignal): Promise<void> {
    const program = (await findPrograms([component], { signal }))[component];
    if (this.#stopped) throw new SandboxError('The control plane has been stopped.');
    if (this.#processes.get(component)?.running) return;

    const log = this.#settings.state.file(`${component}.log`);
    // None of the user's environment: ETCD_*, proxies and KUBERNETES_* would all change what these do.
    const env = { PATH: process.env.PATH, GOGC: '200', ETCD_UNSUPPORTED_ARCH: process.arch };
    const child = spawnTethered(program, flagsFor(component, this.#settings), { log, env });
    this.#processes.set(component, child);
    const failure = (what: string): string => `${component} ${what}. The end of ${log}:\n${child.tail()}`;

    const deadline = Date.now() + startLimitMs;
    while (!(await this.#serves(component))) {
      signal?.throwIfAborted();
      if (!child.running) {
        const message = failure(`ended with ${await child.ended} while starting`);
        throw message.includes('address already in use') ? new PortTaken(message) : new SandboxError(message);
      }
      if (Date.now() > deadline) throw new SandboxError(failure(`was not ready in ${startLimitMs / 1000} s`));
      await sleep(pollMs);
    }
    void child.ended.then((outcome) => {
      if (this.#processes.get(component) !== child) return;
      this.#fail(new SandboxError(failure(`ended with ${outcome}`)));
    });
  }

  async restart(component: Component): Promise<void> {
    await this.halt(component);
    await this.resume(component);
  }

  /** Ends every program and drops the cluster's data. The logs stay. */
  async stop(): Promise<void> {
    if (this.#stopped) return;
    this.#stopped = true;
    await Promise.all([...this.#processes.keys()].map((component) => this.halt(component)));
    this.#settings.state.release();
  }

  async #serves(component: Component): Promise<boolean> {
    const { ports, etcdName } = this.#settings;
    // The token is sent only to a server that holds our certificate's key.
    const api = (path: string): Promise<string> =>
      ask(this.server + path, { ca: this.ca, headers: { authorization: `Bearer ${this.token}` } });
    try {
      switch (component) {
        case 'etcd': {
          const members = await ask(`http://127.0.0.1:${ports.etcd}/v3/cluster/member/list`, {
            method: 'POST',
          });
          return members.includes(etcdName);
        }
        case 'kube-apiserver':
          await api('/readyz');
          await api('/api/v1/namespaces/default');
          return true;
        case 'kube-controller-manager':
          await api('/api/v1/namespaces/default/serviceaccounts/default');
          return true;
        case 'kube-scheduler':
          // It serves nothing, and pods wait for it.
          return true;
      }
    } catch {
      return false;
    }
  }
}

/** Another process may take a port between our picking it and the program binding it. */
async function onFreePorts(start: () => Promise<void>): Promise<void> {
  for (let attempt = 1; ; attempt++) {
    try {
      await start();
      return;
    } catch (error) {
      if (!(error instanceof PortTaken) || attempt === portAttempts) throw error;
    }
  }
}

/** The body of a 200 answer. */
async function ask(url: string, options: https.RequestOptions): Promise<string> {
  const { request } = url.startsWith('https:') ? https : http;
  const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
    request(url, { ...options, agent: false, signal: AbortSignal.timeout(2000) }, resolve)
      .on('error', reject)
      .end();
  });
  const body = await text(response);
  if (response.statusCode !== 200) throw new Error(body);
  return body;
}
