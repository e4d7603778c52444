import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { createProcessDir } from '../../../gitops/index.js';
import type { PodSelector } from '../../controllers/index.js';
import { connect, messageOf } from '../../sdk/index.js';
import { selects } from '../../sdk/selector.js';
import { connectAws } from '../aws.js';
import { readCatalog } from '../input/catalog.js';
import type { ClusterOptions } from '../input/live-cluster.js';
import { observe } from '../observe.js';
import { checkInstalled } from '../installed.js';
import { createLog } from '../log.js';
import { createOperator } from '../operator.js';
import { serve } from '../serve.js';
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
    const fields = { server: client.server, cloud, namespace, podSelector: options.podSelector };
    await serve(operator, 'Operator', fields, signal);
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
