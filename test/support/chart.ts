// The Helm chart, through real Helm.
import { fileURLToPath } from 'node:url';
import { parseAllDocuments } from 'yaml';
import type { ControlPlane } from '../../operator/sandbox/index.js';
import { isAllowed } from '../../operator/sdk/access.js';
import type { Client } from '../../operator/sdk/index.js';
import { kubeconfigOfAccount } from '../../operator/testing/account.js';
import { eventually } from './control-plane.js';
import { runProgram } from './programs.js';

export const chart = fileURLToPath(new URL('../../deploy/chart', import.meta.url));

export const objectsIn = (text: string) => parseAllDocuments(text).flatMap((each) => each.toJS() ?? []);

export async function renderChart(values: object = {}, namespace = 'poolwright') {
  const args = ['template', 'poolwright', chart, '--namespace', namespace, '--values', '-'];
  return objectsIn(await runProgram('helm', args, { input: JSON.stringify({ cloud: 'local', ...values }) }));
}

interface Cluster {
  client: Client;
  controlPlane: ControlPlane;
}

/** Applies the operator's account and RBAC as the chart renders them, and gives a kubeconfig for it. */
export async function installAccount(cluster: Cluster, values: object = {}) {
  const objects = await renderChart({ ...values, crds: { install: false } });
  for (const body of objects) {
    const { apiVersion, kind, metadata } = body;
    if (metadata.name !== 'poolwright' || !/Role|ServiceAccount/.test(kind)) continue;
    const scope = metadata.namespace ? `/namespaces/${metadata.namespace}` : '';
    const path = `/${apiVersion === 'v1' ? 'api' : 'apis'}/${apiVersion}${scope}/${kind.toLowerCase()}s`;
    await cluster.client.request({ method: 'POST', path, body });
  }
  // The authorizer learns of them through a watch.
  await eventually(() => mayDo(cluster, { verb: 'list', resource: 'nodes' }));
  await eventually(() => mayDo(cluster, { verb: 'list', resource: 'configmaps', namespace: 'poolwright' }));
  return kubeconfigOfAccount(cluster, 'poolwright', 'poolwright');
}

/** Whether the operator's account, in the namespace `home`, is allowed that request. */
export function mayDo({ client }: Cluster, resourceAttributes: object, home = 'poolwright') {
  return isAllowed(client, { user: `system:serviceaccount:${home}:poolwright`, resourceAttributes });
}

/** An API server that has just started refuses everything until it has read the roles, so a refusal is asked about again. */
export async function isStillRefused(cluster: Cluster, refusal: string) {
  const parts =
    /(?:"([^" ]+)" )?is forbidden: User "[^"]+" cannot (\w+) resource "([^"/]+)\/?([^"]*)" in API group "([^"]*)"(?: in the namespace "([^"]+)")?/.exec(
      refusal,
    );
  if (!parts) return true;
  const [, name, verb, resource, subresource, group, namespace] = parts;
  return !(await mayDo(cluster, { name, verb, resource, subresource, group, namespace }));
}
