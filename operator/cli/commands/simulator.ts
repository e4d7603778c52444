import { localCatalog, LocalMachine } from '../../cloud/local/index.js';
import { createSimulator, installResources } from '../../sandbox/index.js';
import { ApiError, connect, type Client } from '../../sdk/index.js';
import { readCatalog } from '../input/catalog.js';
import { createLog } from '../operator.js';
import { stopSignal } from '../signals.js';

export interface SimulatorOptions {
  readonly kubeconfig?: string;
  readonly context?: string;
  readonly catalog?: string;
  readonly install?: boolean;
  readonly logLevel: string;
}

export async function simulator(options: SimulatorOptions): Promise<void> {
  const { kubeconfig, context } = options;
  const signal = stopSignal();
  const catalog = options.catalog === undefined ? localCatalog : await readCatalog(options.catalog);
  const client = await connect({ kubeconfig, context });
  try {
    await (options.install ? installResources : checkInstalled)(client.with({ signal }));
    const log = createLog(options.logLevel, process.stderr.fd);
    const machines = createSimulator({ client, catalog, log });
    machines.ready.then(
      () => log.info({ server: client.server }, 'Simulator started'),
      () => undefined,
    );
    await machines.run(signal);
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    client.close();
  }
}

async function checkInstalled(client: Client): Promise<void> {
  try {
    await client.request({
      path: `/apis/${LocalMachine.apiVersion}/${LocalMachine.plural}`,
      query: { limit: 1 },
    });
  } catch (error) {
    if (!(error instanceof ApiError) || error.code !== 404) throw error;
    throw new Error(`The cluster at ${client.server} lacks the CRD for LocalMachine. Add --install.`, {
      cause: error,
    });
  }
}
