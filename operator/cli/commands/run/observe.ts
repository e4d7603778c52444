// `run --observe`.
import { group } from '../../../../crds/index.js';
import { appliedOf, readManifests } from '../../../../gitops/load/index.js';
import { ApiError, type Client, connect, type Kind, type Logger } from '../../../sdk/index.js';
import { snapshotKinds } from '../../../snapshot/kinds/index.js';
import { createLog } from '../../log.js';
import { createObserver, type ObserverSettings } from '../../operator.js';
import { readCatalog } from '../../read/catalog.js';
import type { ClusterOptions } from '../../read/live-cluster.js';
import { checkStandardInput } from '../../read/paths.js';
import { serve } from '../../serve.js';
import { stopSignal } from '../../signals.js';

export interface ObserveOptions
  extends
    ClusterOptions,
    Pick<ObserverSettings, 'podSelector' | 'metricsPort' | 'healthPort' | 'bindAddress'> {
  readonly pools?: string;
  readonly catalog?: string;
  readonly logLevel: string;
}

export async function observe(options: ObserveOptions): Promise<void> {
  const { kubeconfig, context } = options;
  checkStandardInput(options.pools, options.catalog);
  const manifests = options.pools === undefined ? undefined : await readManifests(options.pools);
  const given = manifests && appliedOf(manifests).map(({ object }) => object);
  const catalog = options.catalog === undefined ? undefined : await readCatalog(options.catalog);
  const signal = stopSignal();
  const log = createLog(options.logLevel, process.stderr.fd);
  const client = (await connect({ kubeconfig, context })).readOnly();
  try {
    const unreadable = await unreadableKinds(client.with({ signal }), log, options);
    const observer = createObserver({ ...options, client, log, catalog, given, unreadable });
    await serve(observer, 'Observer', { server: client.server }, signal);
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    client.close();
  }
}

/** The optional kinds that the observer cannot list. Where poolwright was never installed, a role is unlikely to name them. */
async function unreadableKinds(
  client: Client,
  log: Logger,
  { namespace, pools }: ObserveOptions,
): Promise<Kind[]> {
  const unreadable: Kind[] = [];
  const forbidden: string[] = [];
  for (const { kind, own, optional } of snapshotKinds) {
    if (optional || (!own && kind.group !== group)) continue;
    try {
      await client.pages(kind, own ? { namespace, ...own } : {}).next();
    } catch (error) {
      if (!(error instanceof ApiError) || (error.code !== 403 && error.code !== 404)) throw error;
      if (!own && pools === undefined) {
        const message =
          error.code === 403
            ? `${error.message}. Ask for that permission, or give --pools.`
            : `The cluster at ${client.server} lacks the CRD for ${kind.kind}. Give --pools to read pools from files.`;
        throw new Error(message, { cause: error });
      }
      unreadable.push(kind);
      if (error.code === 403) forbidden.push(kind.kind);
    }
  }
  if (forbidden.length > 0) {
    const message =
      'They matter only if poolwright runs in this cluster. If so, ask for permission to read them.';
    log.warn({ kinds: forbidden, namespace, message }, 'Planning without kinds that it may not read');
  }
  return unreadable;
}
