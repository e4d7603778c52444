// The machines' network. It is a namespace with no link to the host, so nodes and pods reach only each other and what
// the sandbox serves into it: the API server and DNS.
import { type ChildProcess, spawn } from 'node:child_process';
import type { Socket as UdpSocket } from 'node:dgram';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect, type Server, type Socket } from 'node:net';
import path from 'node:path';
import type { Duplex } from 'node:stream';
import { fileURLToPath } from 'node:url';
import { SandboxError } from '../error.js';
import { dnsAddress, gatewayAddress } from './addresses.js';
import type { SocketReply, SocketRequest } from './gateway-process.js';
import { type Host, scriptsDir } from './host.js';

const extension = path.extname(import.meta.url);
const gatewayProgram = fileURLToPath(new URL(`gateway-process${extension}`, import.meta.url));

export class Network {
  /** Settles if the gateway ends and nobody stopped it. Never rejects. */
  readonly failed: Promise<SandboxError>;
  /** An open descriptor of the namespace, once `open` has resolved. */
  namespace = -1;

  readonly #gateway: ChildProcess;
  readonly #ended: Promise<unknown>;
  readonly #waiting = new Map<number, (reply: SocketReply, socket: unknown) => void>();
  readonly #closers = new Set<() => void>();
  #requests = 0;
  #stopped = false;

  constructor({ env }: Host, log: string) {
    const output = openSync(log, 'a', 0o600);
    // Source needs the loader that this process was given.
    const node = [process.execPath, ...(extension === '.ts' ? process.execArgv : []), gatewayProgram];
    this.#gateway = spawn('unshare', ['--net', 'sh', path.join(scriptsDir, 'network.sh'), ...node], {
      detached: true,
      env: { ...env, GATEWAY: gatewayAddress, DNS: dnsAddress },
      stdio: ['ignore', output, output, 'ipc'],
    });
    closeSync(output);
    this.#gateway.on('message', (reply: SocketReply, socket) => {
      this.#waiting.get(reply.id)?.(reply, socket);
      this.#waiting.delete(reply.id);
    });
    this.#ended = new Promise((resolve) => this.#gateway.once('exit', resolve).on('error', resolve));
    this.failed = new Promise((resolve) => {
      void this.#ended.then(() => {
        if (!this.#stopped)
          resolve(
            new SandboxError(`The machines' network ended. ${log} says:\n${readFileSync(log, 'utf8')}`),
          );
      });
    });
    void this.failed.then(({ message }) => {
      for (const [id, settle] of this.#waiting) settle({ id, error: message }, undefined);
    });
  }

  async open(): Promise<void> {
    await this.#reply(0);
    this.namespace = openSync(`/proc/${this.#gateway.pid ?? 0}/ns/net`, 'r');
    this.#closers.add(() => closeSync(this.namespace));
  }

  /** Serves a port of the host's loopback at the same port of the gateway. */
  async expose(port: number): Promise<void> {
    const server = await this.#socket<Server>({ type: 'listen', host: gatewayAddress, port });
    server.on('connection', (socket) =>
      this.#join(socket.setNoDelay(), connect({ port, host: '127.0.0.1', noDelay: true })),
    );
    this.#closers.add(() => server.close());
  }

  async bindUdp(host: string, port: number): Promise<UdpSocket> {
    const socket = await this.#socket<UdpSocket>({ type: 'udp', host, port });
    this.#closers.add(() => socket.close());
    return socket;
  }

  /**
   * Serves HTTP CONNECT into the network, on a socket in `dir`, and gives its path. The API server reaches kubelets,
   * pods and Services through it.
   */
  async serveTunnels(dir: string): Promise<string> {
    // A socket's path has about 100 bytes at most, which the user's folder may use up.
    const folder = openSync(dir, 'r');
    const file = `/proc/${process.pid}/fd/${folder}/tunnels.sock`;
    const server = createServer().on('connect', ({ url = '' }, client: Duplex) => {
      client.on('error', () => undefined);
      const [host = '', port] = url.split(':');
      this.#socket<Socket>({ type: 'connect', host, port: Number(port) }).then(
        (socket) => {
          client.write('HTTP/1.1 200 OK\r\n\r\n');
          this.#join(client, socket.setNoDelay());
        },
        () => client.end('HTTP/1.1 502 Bad Gateway\r\n\r\n'),
      );
    });
    await once(server.listen(file), 'listening');
    this.#closers.add(() => {
      server.close();
      closeSync(folder);
    });
    return file;
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    for (const close of this.#closers) close();
    this.#closers.clear();
    this.#gateway.kill('SIGKILL');
    await this.#ended;
  }

  #join(a: Duplex, b: Duplex): void {
    const close = (): void => {
      this.#closers.delete(close);
      a.destroy();
      b.destroy();
    };
    this.#closers.add(close);
    for (const [from, to] of [
      [a, b],
      [b, a],
    ] as const) {
      from.pipe(to);
      // What is still on its way to the other side gets there first.
      from.on('error', close).on('close', () => to.end(close));
    }
  }

  #socket<T>(request: Omit<SocketRequest, 'id'>): Promise<T> {
    const id = ++this.#requests;
    this.#gateway.send({ ...request, id }, () => undefined);
    return this.#reply<T>(id);
  }

  #reply<T>(id: number): Promise<T> {
    return new Promise((resolve, reject) => {
      this.#waiting.set(id, ({ error }, socket) => (error ? reject(new Error(error)) : resolve(socket as T)));
    });
  }
}
