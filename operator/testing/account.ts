// A ServiceAccount for an operator under test, with the access that it declares and no more.
import { randomUUID } from 'node:crypto';
import type { ControlPlane } from '../sandbox/control-plane.js';
import { kubeconfigText, writePrivate } from '../sandbox/state-dir.js';
import { isAllowed } from '../sdk/access.js';
import { type Client, defineKind, type KubeObject, type Rbac } from '../sdk/index.js';
import { until } from './until.js';

export interface Host {
  readonly plane: ControlPlane;
  /** The administrator's. */
  readonly client: Client;
}

const group = 'rbac.authorization.k8s.io';
const home = 'default';

export async function createAccount({ plane, client }: Host): Promise<{ name: string; kubeconfig: string }> {
  const name = `operator-${randomUUID().slice(0, 8)}`;
  const accounts = `/api/v1/namespaces/${home}/serviceaccounts`;
  await client.request({ method: 'POST', path: accounts, body: { metadata: { name } } });
  return { name, kubeconfig: await kubeconfigOfAccount({ client, controlPlane: plane }, home, name) };
}

/** The path of a new kubeconfig, beside the administrator's, with a day's token of that ServiceAccount. */
export async function kubeconfigOfAccount(
  { client, controlPlane }: { readonly client: Client; readonly controlPlane: ControlPlane },
  namespace: string,
  name: string,
): Promise<string> {
  const { status } = await client.request<{ status: { token: string } }>({
    method: 'POST',
    path: `/api/v1/namespaces/${namespace}/serviceaccounts/${name}/token`,
    body: { spec: { expirationSeconds: 86_400 } },
  });
  const file = `${controlPlane.kubeconfig}.${name}`;
  writePrivate(file, kubeconfigText(controlPlane.server, controlPlane.ca, status.token));
  return file;
}

/** Resolves once the API server honours all of it. */
export async function grant(client: Client, name: string, { cluster, namespaces }: Rbac): Promise<void> {
  for (const [namespace, rules] of [[undefined, cluster] as const, ...Object.entries(namespaces)]) {
    const [first] = rules;
    if (!first) continue;
    const kind = namespace ? 'Role' : 'ClusterRole';
    const apply = (of: string, fields: object): Promise<KubeObject> =>
      client.apply(
        defineKind({
          group,
          version: 'v1',
          kind: of,
          plural: `${of.toLowerCase()}s`,
          namespaced: !!namespace,
        }),
        { metadata: { name, namespace }, ...fields },
      );
    await apply(kind, { rules });
    await apply(`${kind}Binding`, {
      roleRef: { apiGroup: group, kind, name },
      subjects: [{ kind: 'ServiceAccount', name, namespace: home }],
    });

    const [resource, subresource] = first.resources[0]?.split('/') ?? [];
    const resourceAttributes = {
      namespace,
      group: first.apiGroups[0],
      resource,
      subresource,
      name: first.resourceNames?.[0],
      verb: first.verbs[0],
    };
    const user = `system:serviceaccount:${home}:${name}`;
    await until('the roles are in force', () => isAllowed(client, { user, resourceAttributes }));
  }
}
