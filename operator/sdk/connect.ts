// The real Transport: keep-alive HTTPS, with the kubeconfig's credentials.
import http from 'node:http';
import https from 'node:https';
import { pipeline } from 'node:stream';
import { urlToHttpOptions } from 'node:url';
import { createGunzip } from 'node:zlib';
import { Client } from './client.js';
import type { ClientOptions } from './client-types.js';
import type { Credentials } from './credentials.js';
import { findCluster, type Access, type ClusterChoice } from './kubeconfig.js';
import { messageOf } from './log.js';
import { ApiError, type Transport, type TransportRequest, type TransportResponse } from './transport.js';

/** Finds the cluster as kubectl does, or from inside a pod. It sends no request. */
export async function connect(options: ClusterChoice & Omit<ClientOptions, 'clock'> = {}): Promise<Client> {
  return new Client(new HttpTransport(await findCluster(options, process.env)), options);
}

/** Tokens rotate, but reading them anew for each request costs more than the request. */
const credentialsLife = 10_000;

export class HttpTransport implements Transport {
  readonly server: string;
  readonly #access: Access;
  readonly #base: Pick<http.RequestOptions, 'hostname' | 'port' | 'auth'> & { path: string };
  readonly #protocol: typeof http | typeof https;
  readonly #agents: { requests: http.Agent; unqueued: http.Agent } | undefined;
  #credentials: { options: Promise<Credentials>; expires: number } | undefined;

  constructor(access: Access) {
    const { cluster } = access;
    const url = new URL(cluster.server);
    this.#access = access;
    const { hostname, port, auth } = urlToHttpOptions(url);
    this.#base = { hostname, port, auth, path: url.pathname.replace(/\/$/, '') };
    this.server = (url.origin + url.pathname).replace(/\/$/, '');
    this.#protocol = url.protocol === 'http:' ? http : https;
    // Idle sockets are dropped well before the server would drop them under a write.
    const reuse = { keepAlive: true, timeout: 30_000 };
    if (!cluster.proxyUrl)
      this.#agents = {
        requests: new this.#protocol.Agent({ ...reuse, maxSockets: 32 }),
        unqueued: new this.#protocol.Agent(reuse),
      };
  }

  async send(request: TransportRequest): Promise<TransportResponse> {
    const { method, path, body, contentType, signal } = request;
    const credentials = await this.#authenticate(signal);
    signal.throwIfAborted();
    const headers = {
      ...credentials.headers,
      accept: request.accept ?? 'application/json, */*',
      'user-agent': request.userAgent ?? 'poolwright-sdk',
      // The server compresses only large answers. A watch's events must not wait in a buffer.
      ...(method === 'GET' && !request.watch && { 'accept-encoding': 'gzip' }),
      ...(body !== undefined && { 'content-type': contentType, 'content-length': Buffer.byteLength(body) }),
    };
    const agent =
      this.#agents?.[request.watch || request.urgent ? 'unqueued' : 'requests'] ?? credentials.agent;
    return new Promise((resolve, reject) => {
      let answered = false;
      const outgoing = this.#protocol.request({
        ...this.#base,
        ...credentials,
        path: this.#base.path + path.replace(/[^!-~]+/g, encodeURIComponent),
        method,
        headers,
        agent,
      });
      // Node's own `signal` option watches the request's whole stream, which shows in a profile.
      const abort = (): void => void outgoing.destroy(signal.reason as Error);
      signal.addEventListener('abort', abort, { once: true });
      outgoing.once('close', () => signal.removeEventListener('abort', abort));
      outgoing.on('response', (response) => {
        answered = true;
        if (response.statusCode === 401) {
          this.#credentials = undefined;
          credentials.onRefused?.();
        }
        const retryAfter = Number(response.headers['retry-after']) || undefined;
        // An error of either stream reaches the reader of the last.
        const plain =
          response.headers['content-encoding'] === 'gzip'
            ? pipeline(response, createGunzip({ chunkSize: 2 ** 16 }), () => undefined)
            : response;
        const warnings = response.headers.warning
          ?.match(/(?<=299 \S+ ")(\\.|[^"\\])*/g)
          ?.map((it) => it.replace(/\\(.)/g, '$1'));
        resolve({ status: response.statusCode ?? 0, retryAfter, warnings, body: plain.setEncoding('utf8') });
      });
      outgoing.on('error', (error: NodeJS.ErrnoException) => {
        // The server closed an idle socket as it was reused. Only a read is sure to be safe to repeat.
        const stale = !answered && outgoing.reusedSocket && error.code === 'ECONNRESET';
        if (stale && method === 'GET') resolve(this.send(request));
        else reject(error);
      });
      outgoing.end(body);
    });
  }

  close(): void {
    this.#agents?.requests.destroy();
    this.#agents?.unqueued.destroy();
  }

  /** Concurrent requests share one call, or each would start its own exec plugin. */
  #authenticate(signal: AbortSignal): Promise<Credentials> {
    if (!this.#credentials || this.#credentials.expires < performance.now()) {
      const fresh = { options: this.#readCredentials(), expires: Infinity };
      fresh.options.then(
        () => (fresh.expires = performance.now() + credentialsLife),
        () => (fresh.expires = 0),
      );
      this.#credentials = fresh;
    }
    const credentials = this.#credentials;
    if (credentials.expires !== Infinity) return credentials.options;
    return new Promise((resolve, reject) => {
      const giveUp = (): void => {
        // A plugin that hangs must not hold up later requests too.
        if (this.#credentials === credentials) this.#credentials = undefined;
        reject(signal.reason as Error);
      };
      signal.addEventListener('abort', giveUp, { once: true });
      credentials.options.finally(() => signal.removeEventListener('abort', giveUp)).then(resolve, reject);
    });
  }

  async #readCredentials(): Promise<Credentials> {
    try {
      return await this.#access.credentials();
    } catch (cause) {
      const message = `Cannot get credentials for ${this.server}: ${messageOf(cause).trim()}. Log in again, or correct the kubeconfig.`;
      throw new ApiError({ code: 401, reason: 'Unauthorized', message }, { cause });
    }
  }
}
