// Serves /metrics, /healthz and /readyz.
import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Registry } from 'prom-client';
import { messageOf, type Logger } from './log.js';

export interface EndpointOptions {
  /** Serves `/metrics`. 0 picks a free port, which is logged. Default: not served. */
  metricsPort?: number;
  /** Serves `/healthz` and `/readyz`. It may be the same port. Default: not served. */
  healthPort?: number;
  /** Where both listen. In a pod, give `0.0.0.0`. Default: `127.0.0.1`. */
  bindAddress?: string;
}

export interface Observed {
  metrics: Registry;
  log: Logger;
  /** Each gives the reason why not, or nothing. */
  unhealthy(): string | undefined;
  unready(): string | undefined;
}

interface Page {
  status: number;
  text: string;
  type?: string;
}

type Routes = Map<string, () => Page | Promise<Page>>;

const verdict = (trouble: string | undefined): Page =>
  trouble === undefined ? { status: 200, text: 'ok\n' } : { status: 503, text: `${trouble}\n` };

/** Resolves, once it listens, to a function that closes it all. */
export async function serveEndpoints(options: EndpointOptions, observed: Observed): Promise<() => void> {
  const { metricsPort, healthPort, bindAddress = '127.0.0.1' } = options;
  const { metrics, log } = observed;
  const ports = new Map<number, Routes>();
  const route = (port: number | undefined, path: string, page: () => Page | Promise<Page>): void => {
    if (port !== undefined) ports.set(port, new Map([...(ports.get(port) ?? []), [path, page]]));
  };
  route(healthPort, '/healthz', () => verdict(observed.unhealthy()));
  route(healthPort, '/readyz', () => verdict(observed.unready()));
  route(metricsPort, '/metrics', async () => ({
    status: 200,
    text: await metrics.metrics(),
    type: metrics.contentType,
  }));

  const servers: Server[] = [];
  const close = (): void => servers.forEach((server) => server.close().closeAllConnections());
  for (const [port, routes] of ports) {
    const paths = [...routes.keys()];
    const server = createServer((request, response) => {
      void answer(request, routes, log).then(({ status, text, type = 'text/plain; charset=utf-8' }) =>
        response.writeHead(status, { 'content-type': type }).end(text),
      );
    });
    servers.push(server);
    try {
      await once(server.listen(port, bindAddress), 'listening');
    } catch (cause) {
      close();
      const where = `${paths.join(', ')} on ${bindAddress} port ${port}`;
      throw new Error(`Cannot serve ${where}: ${messageOf(cause)}. Choose another port or address.`, {
        cause,
      });
    }
    server.on('error', (error) => log.warn({ error: error.message, paths }, 'Connection not accepted'));
    log.info({ address: bindAddress, port: (server.address() as AddressInfo).port, paths }, 'Serving');
  }
  return close;
}

async function answer({ method, url = '' }: IncomingMessage, routes: Routes, log: Logger): Promise<Page> {
  const [path = ''] = url.split('?');
  const page = routes.get(path);
  if (!page) return { status: 404, text: `This port serves ${[...routes.keys()].join(', ')}.\n` };
  if (method !== 'GET' && method !== 'HEAD') return { status: 405, text: 'Use GET.\n' };
  try {
    return await page();
  } catch (error) {
    log.error({ path, error: messageOf(error) }, 'Page failed');
    return { status: 500, text: 'It failed. The log has the cause.\n' };
  }
}
