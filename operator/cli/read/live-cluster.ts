import { setMaxListeners } from 'node:events';
import { group } from '../../../crds/index.js';
import { LoadedSnapshot } from '../../input/index.js';
import { ApiError, hasCode, connect, NoClusterError, type Client } from '../../sdk/index.js';
import { snapshotKinds } from '../../snapshot/kinds/index.js';

export interface ClusterOptions {
  readonly kubeconfig?: string;
  readonly context?: string;
  readonly namespace: string;
}

export async function withCluster<T>(
  { kubeconfig, context }: ClusterOptions,
  work: (client: Client) => Promise<T>,
): Promise<T> {
  const client = await connect({ kubeconfig, context });
  try {
    return await work(client);
  } finally {
    client.close();
  }
}

/** Nothing, when no cluster is configured at all. One that is configured and cannot be read is an error. */
export async function readConfiguredCluster(
  { kubeconfig, context, namespace }: ClusterOptions,
  loaded?: LoadedSnapshot,
): Promise<LoadedSnapshot | undefined> {
  const client = await connect({ kubeconfig, context }).catch((error: unknown) => {
    if (!(error instanceof NoClusterError) || kubeconfig !== undefined || context !== undefined) throw error;
  });
  try {
    return client ? await readCluster(client, namespace, loaded) : undefined;
  } finally {
    client?.close();
  }
}

/** Writes nothing, and holds one page of each kind at a time. */
export async function readCluster(
  connection: Client,
  namespace: string,
  loaded = new LoadedSnapshot(),
): Promise<LoadedSnapshot> {
  const finished = new AbortController();
  const client = connection.with({ signal: finished.signal });
  setMaxListeners(0, finished.signal);
  loaded.isComplete = true;
  const forbidden: string[] = [];
  const listings = snapshotKinds.map(async ({ kind, own, optional }) => {
    try {
      for await (const { items } of client.pages(kind, own ? { namespace, ...own } : {}))
        loaded.add(client.server, items);
      return true;
    } catch (error) {
      if (hasCode(error, 404) && kind.group === group && !optional) return false;
      if (optional && hasCode(error, 403)) forbidden.push(kind.plural);
      else if (!optional || !hasCode(error, 404)) throw error;
      return true;
    }
  });
  const served = await Promise.all(listings)
    .catch((error: unknown) => {
      if (!(error instanceof ApiError) || error.code !== 403) throw error;
      throw new Error(`${error.message}. Ask for that permission, or give --snapshot.`, { cause: error });
    })
    .finally(() => finished.abort());
  // Every user may read it by default. A plan that needs it says so if it is missing.
  const version = await connection
    .request<{ gitVersion?: string }>({ path: '/version' })
    .catch(() => undefined);
  loaded.kubernetesVersion = version?.gitVersion;
  if (forbidden.length > 0) {
    const message = `You may not list ${[...new Set(forbidden)].sort().join(', ')}, so the cluster is taken to have none. Ask for that permission if it has any.`;
    loaded.warnings.push({ object: 'Cluster', reason: 'KindMissing', message });
  }
  if (served.includes(false)) {
    const message =
      "The cluster lacks poolwright's resources. A plan or a snapshot needs none. To run poolwright, install them with `poolwright crds | kubectl apply --server-side -f -`.";
    loaded.warnings.push({ object: 'Cluster', reason: 'NotInstalled', message });
  }
  return loaded;
}
