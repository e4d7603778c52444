import { labels, NodePool, NodeTemplate } from '../../../crds/index.js';
import { nearest } from '../../../gitops/load/index.js';
import { quote } from '../../../gitops/load/problem.js';
import { type Rollout, rolloutOf } from '../../rollout/index.js';
import { ApiError, type Client, ControllerRevision } from '../../sdk/index.js';

export function listPools(client: Client): Promise<NodePool[]> {
  return client.list(NodePool).catch((cause: unknown) => {
    if (!(cause instanceof ApiError) || cause.code !== 404) throw cause;
    throw new Error(
      `The cluster at ${client.server} lacks poolwright's resources. Check the context, or install them with \`poolwright crds | kubectl apply --server-side -f -\`.`,
      { cause },
    );
  });
}

function findPool(pools: readonly NodePool[], name: string): NodePool {
  const pool = pools.find(({ metadata }) => metadata.name === name);
  if (pool) return pool;
  const meant = nearest(
    name,
    pools.map(({ metadata }) => metadata.name),
  );
  const next = meant ? `did you mean ${quote(meant)}?` : '`poolwright status` lists the pools';
  throw new Error(`The cluster has no NodePool ${quote(name)}; ${next}`);
}

export async function readRollout(client: Client, name: string, namespace: string): Promise<Rollout> {
  const pools = await listPools(client);
  const pool = findPool(pools, name);
  const [template, revisions] = await Promise.all([
    client.get(NodeTemplate, pool.spec.templateRef.name),
    client.list(ControllerRevision, { namespace, labelSelector: labels.pool }),
  ]);
  const hasRevision = revisions.some(({ metadata }) => metadata.labels?.[labels.pool] === name);
  if (!hasRevision && pool.status?.revision !== undefined && !pool.metadata.deletionTimestamp)
    throw new Error(
      `The namespace ${quote(namespace)} holds no revision of ${name}. Give the operator's --namespace.`,
    );
  return rolloutOf(pool, template, revisions, pools);
}
