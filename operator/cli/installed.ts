import { ClusterPolicy, resources } from '../../crds/index.js';
import type { Provider } from '../cloud/provider.js';
import { hasCode, Namespace, type Client, type Kind } from '../sdk/index.js';
import { shellWord } from './shell.js';

export function serves(client: Client, { apiVersion, plural }: Kind<unknown>): Promise<boolean> {
  return client.request({ path: `/apis/${apiVersion}/${plural}`, query: { limit: 1 } }).then(
    () => true,
    (error: unknown) => {
      if (hasCode(error, 404)) return false;
      throw error;
    },
  );
}

/** Fails at once, and with the remedy, where the caches would retry and then name only a symptom. */
export async function checkInstalled(client: Client, namespace: string, provider?: Provider): Promise<void> {
  const missing = [];
  for (const resource of resources.filter((it) => it !== ClusterPolicy))
    if (!(await serves(client, resource))) missing.push(resource.kind);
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
  const required = await provider?.requires?.();
  if (required && !(await serves(client, required.kind))) throw lacks(required.what, required.remedy);
}
