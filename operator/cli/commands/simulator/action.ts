import { localCatalog, LocalMachine } from '../../../cloud/local/index.js';
import { createSimulator, installResources } from '../../../sandbox/index.js';
import { connect, type Client } from '../../../sdk/index.js';
import { serves } from '../../installed.js';
import { createLog } from '../../log.js';
import { readCatalog } from '../../read/catalog.js';
import { serve } from '../../serve.js';
import { stopSignal } from '../../signals.js';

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
    await (options.install ? installResources : checkForMachines)(client.with({ signal }));
    const log = createLog(options.logLevel, process.stderr.fd);
    await serve(createSimulator({ client, catalog, log }), 'Simulator', { server: client.server }, signal);
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    client.close();
  }
}

async function checkForMachines(client: Client): Promise<void> {
  if (!(await serves(client, LocalMachine)))
    throw new Error(`The cluster at ${client.server} lacks the CRD for LocalMachine. Add --install.`);
}
