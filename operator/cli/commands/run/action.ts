import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { createProcessDir } from '../../../../gitops/index.js';
import type { PodSelector } from '../../../controllers/index.js';
import { connect, messageOf } from '../../../sdk/index.js';
import { selects } from '../../../sdk/selector.js';
import type { ChosenCloud } from '../../flags/providers.js';
import { checkInstalled } from '../../installed.js';
import { createLog } from '../../log.js';
import { createOperator } from '../../operator.js';
import { readCatalog } from '../../read/catalog.js';
import type { ClusterOptions } from '../../read/live-cluster.js';
import { serve } from '../../serve.js';
import { stopSignal } from '../../signals.js';
import { observe } from './observe.js';

export interface RunOptions extends ClusterOptions {
  readonly observe: boolean;
  readonly pools?: string;
  readonly podSelector?: string;
  readonly costLabel?: string;
  readonly prometheusUrl?: string;
  readonly catalog?: string;
  readonly clusterName: string;
  readonly allowLocalGit: boolean;
  readonly webhookPort?: number;
  readonly steer: boolean;
  readonly repairPinnedVolumes: boolean;
  readonly provisioningRequests?: boolean;
  readonly leaderElect: boolean;
  readonly leaderElectLeaseDuration: number;
  readonly metricsPort?: number;
  readonly healthPort?: number;
  readonly bindAddress: string;
  readonly logLevel: string;
}

/** With `--observe` no cloud is chosen. */
export async function run(chosen: ChosenCloud | undefined, options: RunOptions): Promise<void> {
  const { kubeconfig, context, namespace, clusterName } = options;
  const podSelector = readPodSelector(options.podSelector);
  const prometheusUrl = readPrometheusUrl(options.prometheusUrl);
  if (!chosen) return observe({ ...options, podSelector });
  const { provider, flags } = chosen;
  const signal = stopSignal();
  const catalog = options.catalog === undefined ? undefined : await readCatalog(options.catalog);
  const log = createLog(options.logLevel, process.stderr.fd);
  const connection = await provider.connect({ clusterName, log, catalog, flags });
  const client = await connect({ kubeconfig, context });
  const gitCacheDir = await createProcessDir(tmpdir());
  try {
    await checkInstalled(client.with({ signal }), namespace, provider);
    const operator = createOperator({
      ...options,
      client,
      log,
      connection,
      gitCacheDir,
      podSelector,
      prometheusUrl,
    });
    const fields = {
      server: client.server,
      cloud: provider.name,
      namespace,
      podSelector: options.podSelector,
    };
    await serve(operator, 'Operator', fields, signal);
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    client.close();
    connection.close();
    await rm(gitCacheDir, { recursive: true, force: true });
  }
}

/** Its errors do not quote it, as it may hold a password. */
function readPrometheusUrl(text: string | undefined): URL | undefined {
  if (text === undefined) return undefined;
  const url = URL.parse(text);
  if (!url || !['http:', 'https:'].includes(url.protocol))
    throw new Error(
      '--prometheus-url is no HTTP address. Give one such as http://prometheus.monitoring:9090.',
    );
  if (url.username || url.password)
    throw new Error(
      '--prometheus-url holds credentials, which any user of the machine could read. Let a proxy add them.',
    );
  return url;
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
