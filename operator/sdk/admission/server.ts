// Serves admission webhooks over HTTPS.
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import type { IncomingMessage } from 'node:http';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { withDeadline } from '../clock.js';
import type { Surroundings } from '../informer.js';
import { messageOf } from '../log.js';
import { pathOf, timeoutSeconds } from './configuration.js';
import { review, type AdmissionRequest, type AdmissionResponse, type Webhook } from './review.js';

/** The port and the certificate of the webhooks. */
export interface WebhookServerOptions {
  port: number;
  /** PEM files. They are read again each minute, so a renewed certificate needs no restart. */
  certFile: string;
  keyFile: string;
}

/** Twice what the API server accepts as one object, as a review holds the old one too. */
const longestBody = 7 * 2 ** 20;
const rereadEvery = 60_000;

/** Resolves, once it listens, to a function that lets running reviews end and closes it. */
export async function serveWebhooks(
  { port, certFile, keyFile, host }: WebhookServerOptions & { host: string },
  webhooks: readonly Webhook[],
  around: Surroundings,
): Promise<() => Promise<void>> {
  const {
    client: { clock },
    log,
  } = around;
  const read = async (): Promise<{ cert: Buffer; key: Buffer }> => ({
    cert: await readFile(certFile),
    key: await readFile(keyFile),
  });
  const running = new Set<Promise<unknown>>();
  const server = createServer((request, response) => {
    const answering = answer(request, webhooks, around)
      .then(([status, body]) =>
        response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body)),
      )
      .finally(() => running.delete(answering));
    running.add(answering);
  });
  try {
    server.setSecureContext(await read());
    await once(server.listen(port, host), 'listening');
  } catch (cause) {
    const message = `Cannot serve webhooks on ${host} port ${port}: ${messageOf(cause)}. Check the port, ${certFile} and ${keyFile}.`;
    throw new Error(message, { cause });
  }
  server.on('error', (error) => log.warn({ error: error.message }, 'Connection not accepted'));
  log.info(
    { address: host, port: (server.address() as AddressInfo).port, paths: webhooks.map(pathOf) },
    'Serving',
  );

  const reread = (): void => {
    cancel = clock.timer(rereadEvery, reread);
    read()
      .then((pair) => server.setSecureContext(pair))
      .catch((error: unknown) => log.warn({ error: messageOf(error) }, 'Kept the last good certificate'));
  };
  let cancel = clock.timer(rereadEvery, reread);
  return async () => {
    cancel();
    server.close();
    await Promise.race([
      Promise.all(running),
      new Promise((resolve) => setTimeout(resolve, timeoutSeconds * 1000).unref()),
    ]);
    server.closeAllConnections();
  };
}

async function answer(
  incoming: IncomingMessage,
  webhooks: readonly Webhook[],
  { client, clock, log: outer }: Surroundings,
): Promise<[status: number, body: object]> {
  const webhook = webhooks.find((each) => pathOf(each) === incoming.url?.split('?')[0]);
  if (!webhook) return [404, { message: `This port serves ${webhooks.map(pathOf).join(', ')}.` }];
  const request = await readRequest(incoming).catch(() => undefined);
  if (typeof request?.uid !== 'string') return [400, { message: 'POST an AdmissionReview.' }];

  const log = outer.child({ webhook: webhook.name });
  const expired = (): Error => new Error(`Timed out after ${timeoutSeconds} s.`);
  let response: AdmissionResponse;
  try {
    response = await withDeadline(
      { clock: client.clock, ms: timeoutSeconds * 1000, parents: [], expired },
      (signal) =>
        review(webhook, request, { signal, client: client.readOnly().with({ signal }), clock, log }),
    );
  } catch (error) {
    // Not a refusal: the API server then follows the webhook's failurePolicy. The cause may quote the object.
    log.error({ error: messageOf(error) }, 'Webhook failed');
    return [500, { message: "The webhook failed. The operator's log has the cause." }];
  }
  return [
    200,
    {
      apiVersion: 'admission.k8s.io/v1',
      kind: 'AdmissionReview',
      response: { uid: request.uid, ...response },
    },
  ];
}

async function readRequest(incoming: IncomingMessage): Promise<AdmissionRequest | undefined> {
  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of incoming as AsyncIterable<Buffer>) {
    if ((length += chunk.length) > longestBody) return undefined;
    chunks.push(chunk);
  }
  return (JSON.parse(Buffer.concat(chunks).toString()) as { request?: AdmissionRequest }).request;
}
