// Serves admission and conversion webhooks over HTTPS.
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import type { IncomingMessage } from 'node:http';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { withDeadline } from '../clock.js';
import type { Surroundings } from '../informer.js';
import { messageOf } from '../log.js';
import { conversionPathOf, type Versions } from '../versions/define.js';
import { convertAll, type ConversionRequest } from '../versions/review.js';
import { pathOf, timeoutSeconds } from './configuration.js';
import { failure, review, type AdmissionRequest, type AdmissionResponse, type Webhook } from './review.js';

/** The port and the certificate of the webhooks. */
export interface WebhookServerOptions {
  port: number;
  /** PEM files. They are read again each minute, so a renewed certificate needs no restart. */
  certFile: string;
  keyFile: string;
}

/** Gives the certificate to serve now, and the milliseconds until it should be asked again. */
export type CertificateSource = () => Promise<{ cert: string; key: string; after: number }>;

export const certificateIn =
  ({ certFile, keyFile }: WebhookServerOptions): CertificateSource =>
  async () => ({
    cert: await readFile(certFile, 'utf8'),
    key: await readFile(keyFile, 'utf8'),
    after: 60_000,
  });

export interface Served {
  webhooks: readonly Webhook[];
  conversions: readonly Versions[];
  finalizers: readonly string[];
  /** Admission waits for it, as a webhook may read the caches. Conversion must not, as filling them may need it. */
  cachesFull: Promise<void>;
}

/** A ConversionReview holds a whole page of a listing. */
const longestBody = 64 * 2 ** 20;

const pathsOf = ({ webhooks, conversions }: Served): string[] => [
  ...webhooks.map(pathOf),
  ...conversions.map(conversionPathOf),
];

/** Resolves, once it listens, to a function that lets running reviews end and closes it. */
export async function serveWebhooks(
  { port, host, certificate }: { port: number; host: string; certificate: CertificateSource },
  served: Served,
  around: Surroundings,
): Promise<() => Promise<void>> {
  const {
    client: { clock },
    log,
  } = around;
  const running = new Set<Promise<unknown>>();
  const server = createServer((request, response) => {
    const answering = answer(request, served, around)
      .then(([status, body]) =>
        response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body)),
      )
      .finally(() => running.delete(answering));
    running.add(answering);
  });
  async function load(): Promise<number> {
    const { cert, key, after } = await certificate();
    server.setSecureContext({ cert, key });
    return after;
  }
  let first: number;
  try {
    first = await load();
    await once(server.listen(port, host), 'listening');
  } catch (cause) {
    const message = `Cannot serve webhooks on ${host} port ${port}: ${messageOf(cause)}. Check the port and the certificate.`;
    throw new Error(message, { cause });
  }
  server.on('error', (error) => log.warn({ error: error.message }, 'Connection not accepted'));
  log.info(
    { address: host, port: (server.address() as AddressInfo).port, paths: pathsOf(served) },
    'Serving',
  );

  const closed = new AbortController();
  async function renew(after: number): Promise<never> {
    for (;;) {
      await clock.sleep(after, closed.signal);
      after = await load().catch((error: unknown) => {
        log.warn({ error: messageOf(error) }, 'Kept the last good certificate');
        return 60_000;
      });
    }
  }
  const renewing = renew(first).catch(() => undefined);
  return async () => {
    closed.abort();
    server.close();
    await Promise.race([
      Promise.all([...running, renewing]),
      new Promise((resolve) => setTimeout(resolve, timeoutSeconds * 1000).unref()),
    ]);
    server.closeAllConnections();
  };
}

async function answer(
  incoming: IncomingMessage,
  served: Served,
  around: Surroundings,
): Promise<[status: number, body: object]> {
  const path = incoming.url?.split('?')[0];
  const webhook = served.webhooks.find((each) => pathOf(each) === path);
  const versions = served.conversions.find((each) => conversionPathOf(each) === path);
  if (!webhook && !versions) return [404, { message: `This port serves ${pathsOf(served).join(', ')}.` }];
  const request = await readRequest(incoming).catch(() => undefined);
  if (typeof request?.uid !== 'string')
    return [400, { message: `POST ${webhook ? 'an AdmissionReview' : 'a ConversionReview'}.` }];
  const { uid } = request;
  if (webhook)
    return [
      200,
      {
        apiVersion: 'admission.k8s.io/v1',
        kind: 'AdmissionReview',
        response: { uid, ...(await admit(webhook, request, served, around)) },
      },
    ];
  try {
    const response = versions && convertAll(versions, request);
    if (response?.result.message) around.log.error({ error: response.result.message }, 'Conversion failed');
    return [
      200,
      { apiVersion: 'apiextensions.k8s.io/v1', kind: 'ConversionReview', response: { uid, ...response } },
    ];
  } catch {
    return [400, { message: 'POST a ConversionReview.' }];
  }
}

async function admit(
  webhook: Webhook,
  request: AdmissionRequest,
  { cachesFull, finalizers }: Served,
  { client, clock, log: outer }: Surroundings,
): Promise<AdmissionResponse> {
  const log = outer.child({ webhook: webhook.name });
  const expired = (): Error => new Error(`Timed out after ${timeoutSeconds} s.`);
  try {
    await cachesFull;
    return await withDeadline(
      { clock: client.clock, ms: timeoutSeconds * 1000, parents: [], expired },
      (signal) =>
        review(webhook, request, finalizers, {
          signal,
          client: client.readOnly().with({ signal }),
          clock,
          log,
        }),
    );
  } catch (error) {
    log.error({ error: messageOf(error) }, 'Webhook failed');
    return failure(webhook, messageOf(error));
  }
}

async function readRequest(
  incoming: IncomingMessage,
): Promise<(AdmissionRequest & ConversionRequest) | undefined> {
  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of incoming as AsyncIterable<Buffer>) {
    if ((length += chunk.length) > longestBody) return undefined;
    chunks.push(chunk);
  }
  return (JSON.parse(Buffer.concat(chunks).toString()) as { request?: AdmissionRequest }).request;
}
