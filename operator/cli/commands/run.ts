import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { resources } from '../../../crds/index.js';
import { createProcessDir } from '../../../gitops/index.js';
import { LocalMachine } from '../../cloud/local/index.js';
import type { PodSelector } from '../../controllers/index.js';
import { ApiError, connect, messageOf, Namespace, type Client, type Kind } from '../../sdk/index.js';
import { selects } from '../../sdk/selector.js';
import { connectAws } from '../aws.js';
import { readCatalog } from '../input/catalog.js';
import type { ClusterOptions } from '../input/live-cluster.js';
import { observe } from '../observe.js';
import { createLog, createOperator } from '../operator.js';
import { shellWord } from '../shell.js';
import { stopSignal } from '../signals.js';

export interface RunOptions extends ClusterOptions {
  readonly cloud?: 'local' | 'aws';
  readonly observe: boolean;
  readonly pools?: string;
  readonly podSelector?: string;
  readonly interruptionQueue?: string;
  readonly catalog?: string;
  readonly clusterName: string;
  readonly allowLocalGit: boolean;
  readonly webhookPort?: number;
  readonly steer: boolean;
  readonly repairPinnedVolumes: boolean;
  readonly leaderElect: boolean;
  readonly leaderElectLeaseDuration: number;
  readonly metricsPort?: number;
  readonly healthPort?: number;
  readonly bindAddress: string;
  readonly logLevel: string;
}

export async function run(options: RunOptions): Promise<void> {
  const { kubeconfig, context, namespace, cloud } = options;
  const podSelector = readPodSelector(options.podSelector);
  if (options.observe) return observe({ ...options, podSelector });
  const signal = stopSignal();
  const catalog = options.catalog === undefined ? undefined : await readCatalog(options.catalog);
  const log = createLog(options.logLevel, process.stderr.fd);
  const provider = cloud === 'aws' ? await connectAws({ ...options, log, catalog }) : undefined;
  const client = await connect({ kubeconfig, context });
  const gitCacheDir = await createProcessDir(tmpdir());
  try {
    await checkInstalled(client.with({ signal }), namespace, cloud);
    const operator = createOperator({ ...options, client, log, catalog, provider, gitCacheDir, podSelector });
    operator.ready.then(
      () =>
        log.info(
          { server: client.server, cloud, namespace, podSelector: options.podSelector },
          'Operator started',
        ),
      () => undefined,
    );
    await operator.run(signal);
    log.info({}, 'Operator stopped');
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    client.close();
    provider?.close();
    await rm(gitCacheDir, { recursive: true, force: true });
  }
}

function readPodSelector(labelSelector: string | undefined): PodSelector | undefined {
  if (labelSelector === undefined) return undefined;
  // An unset shell variable must not widen a trial to the whole cluster.
  if (!labelSelector.trim())
    throw new Error('--pod-selector is empty. Give one such as team=web, or leave it out for all pods.');
  try {
    return selects({ labelSelector });
  } catch (error) {
    throw new Error(`--pod-selector: ${messageOf(error)}`, { cause: error });
  }
}

/** Fails at once, and with the remedy, where the caches would retry and then name only a symptom. */
export async function checkInstalled(
  client: Client,
  namespace: string,
  cloud: RunOptions['cloud'],
): Promise<void> {
  const serves = ({ apiVersion, plural }: Kind<unknown>): Promise<boolean> =>
    client.request({ path: `/apis/${apiVersion}/${plural}`, query: { limit: 1 } }).then(
      () => true,
      (error: unknown) => {
        if (error instanceof ApiError && error.code === 404) return false;
        throw error;
      },
    );
  const missing = [];
  for (const resource of resources) if (!(await serves(resource))) missing.push(resource.kind);
  const lacks = (what: string, remedy: string): Error =>
    new Error(`The cluster at ${client.server} lacks ${what}. ${remedy}`);
  if (missing.length > 0)
    throw lacks(
      `the CRDs for ${missing.join(', ')}`,
      'Install them with `poolwright crds | kubectl apply --server-side -f -`.',
    );
  if (!(await client.get(Namespace, namespace)))
    throw lacks(
      `the namespace ${namespace}`,
      `Run \`kubectl create namespace ${shellWord(namespace)}\`, or give another --namespace.`,
    );
  if (cloud === 'local' && !(await serves(LocalMachine)))
    throw lacks(
      'the simulated machines of the local cloud',
      'Start a cluster that has them with `poolwright sandbox`.',
    );
}
