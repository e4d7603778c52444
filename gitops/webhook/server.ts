// Receives webhooks. All that one can do is set the sync request, so any replica may take it.
import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { messageOf, type Client, type Clock, type Logger } from '../../operator/sdk/index.js';
import { GitError, invalidSecret } from '../git/git.js';
import type { Rules } from '../sync/rules.js';
import { readSecret } from '../sync/secrets.js';
import { deliveryOf } from './delivery.js';

export interface WebhookAddress {
  /** 0 picks a free one, which is logged. */
  port: number;
  /** Default: 127.0.0.1. */
  host?: string;
}

export interface WebhookOptions {
  address: WebhookAddress;
  rules: Rules;
  namespace: string;
  client: Client;
  clock: Clock;
  log: Logger;
}

type Answer = readonly [status: number, text: string];

const largestBody = 3 * 1024 * 1024;
/** Deliveries that may be at the API server together, whose connections the controllers need too. */
const mostAtOnce = 8;
/** Bodies that may be on their way together. Each is held in memory. */
const mostBodies = 32;
const tooMany: Answer = [429, 'Too many deliveries at once. Try again.'];
/** The same whether or not the source exists. */
const refused: Answer = [401, "Refused. Check the source's name, its spec.webhook and the token."];
const tooLarge: Answer = [413, 'The body is over 3 MiB.'];

function bodyOf(request: IncomingMessage): Promise<Buffer | undefined> {
  return new Promise((resolve) => {
    const chunks: Buffer[] = [];
    let size = 0;
    request
      .on('data', (chunk: Buffer) =>
        (size += chunk.length) > largestBody ? resolve(undefined) : chunks.push(chunk),
      )
      .on('end', () => resolve(Buffer.concat(chunks)))
      .on('error', () => resolve(undefined))
      .on('close', () => resolve(undefined));
  });
}

async function tokenOf(
  name: string,
  { client, rules, namespace, log }: WebhookOptions,
): Promise<string | undefined> {
  const ref = (await client.get(rules.source, name))?.spec.webhook?.secretRef;
  if (!ref) return undefined;
  try {
    const token = (await readSecret(client, namespace, ref.name)).data.token?.trim();
    if (!token) throw invalidSecret(ref, 'has no token; add that key');
    return token;
  } catch (error) {
    if (!(error instanceof GitError)) throw error;
    log.warn({ source: name, error: error.message }, 'Cannot check a webhook');
    return undefined;
  }
}

/** Serves `POST /hook/NAME` until the signal fires. Rejects if it cannot listen. */
export async function serveWebhook(options: WebhookOptions, signal: AbortSignal): Promise<void> {
  const { address, rules, clock, log } = options;
  const client = options.client.with({ signal });
  let underway = 0;
  let arriving = 0;

  async function answer(request: IncomingMessage): Promise<Answer> {
    const name = /^\/hook\/([a-z\d][a-z\d.-]{0,252})\/?(\?|$)/.exec(request.url ?? '')?.[1];
    if (name === undefined) return [404, 'Post to /hook/NAME, with the name of a GitSource.'];
    if (request.method !== 'POST') return [405, 'Use POST.'];
    const delivery = deliveryOf(request.headers);
    if (!delivery) return refused;
    if (Number(request.headers['content-length']) > largestBody) return tooLarge;
    if (arriving >= mostBodies) return tooMany;
    arriving++;
    const body = await bodyOf(request).finally(() => arriving--);
    if (!body) return tooLarge;
    if (underway >= mostAtOnce) return tooMany;
    underway++;
    try {
      const token = await tokenOf(name, { ...options, client });
      if (token === undefined || !delivery.isFrom(token, body)) return refused;
      if (!delivery.isPush) return [200, 'Not a push, so there is nothing to sync.'];
      const annotations = { [rules.manifests.keys.request]: new Date(clock.now()).toISOString() };
      await client.patch(rules.source, name, { metadata: { annotations } });
      log.info({ source: name }, 'A webhook asked for a sync');
      return [202, 'A sync is requested.'];
    } catch (error) {
      if (!signal.aborted) log.warn({ source: name, error: messageOf(error) }, 'A webhook failed');
      return [503, 'The cluster did not take the request. Try again.'];
    } finally {
      underway--;
    }
  }

  const limits = { requestTimeout: 10_000, headersTimeout: 10_000, connectionsCheckingInterval: 2000 };
  const server = createServer(limits, (request, response) => {
    void answer(request).then(([status, text]) => {
      const headers = { 'Content-Type': 'text/plain', ...(status === 405 && { Allow: 'POST' }) };
      response.writeHead(status, headers).end(`${text}\n`);
    });
  });
  // The controllers need file descriptors too.
  server.maxConnections = 512;
  try {
    await once(server.listen(address.port, address.host ?? '127.0.0.1'), 'listening');
  } catch (error) {
    const message = `Cannot receive webhooks on port ${address.port}: ${messageOf(error)}. Choose another port.`;
    throw new Error(message, { cause: error });
  }
  log.info({ port: (server.address() as AddressInfo).port }, 'Receiving webhooks');
  if (!signal.aborted) await once(signal, 'abort');
  server.close().closeAllConnections();
  await once(server, 'close');
}
