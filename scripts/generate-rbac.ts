// The chart's RBAC rules, from what the operator and the simulator declare.
import { pino } from 'pino';
import { stringify } from 'yaml';
import { createObserver, createOperator, type OperatorSettings } from '../operator/cli/operator.js';
import { permissions } from '../operator/cloud/cluster-api/permissions.js';
import { localCatalog } from '../operator/cloud/local/index.js';
import type { Rule } from '../operator/cloud/provider.js';
import { providers } from '../operator/cloud/providers.js';
import { createSimulator } from '../operator/sandbox/index.js';
import { Client, type Operator, type Transport } from '../operator/sdk/index.js';

/** By `cluster`, by `release` for the release's namespace, by `(machines)` for that of the cloud's objects, or by another namespace's name. */
type Grant = Record<string, Rule[]>;

const namespace = 'release';
const log = pino({ enabled: false });
/** Declaring asks nothing of a cluster. */
const client = new Client({ server: '' } as Transport);

function grantOf(operator: Operator): Grant {
  const { cluster, namespaces } = operator.rbac();
  return { cluster, ...namespaces };
}

function operatorWith(features: Partial<OperatorSettings>): Grant {
  const always = { client, log, namespace, gitCacheDir: 'unused', leaderElect: true };
  return grantOf(createOperator({ ...always, steer: false, repairPinnedVolumes: false, ...features }));
}

function beyond(base: Grant, grant: Grant): Grant {
  const added = Object.entries(grant).map(([scope, rules]): [string, Rule[]] => {
    const had = new Set(base[scope]?.map((rule) => JSON.stringify(rule)));
    return [scope, rules.filter((rule) => !had.has(JSON.stringify(rule)))];
  });
  return Object.fromEntries(added.filter(([, rules]) => rules.length > 0));
}

async function providerGrants(): Promise<Record<string, Grant>> {
  const byName: Record<string, Grant> = {};
  for (const { name, permissions } of providers) {
    const rules = await permissions?.();
    if (rules)
      byName[name] = {
        cluster: rules.cluster,
        [namespace]: rules.namespace,
        ...(rules.machines && { '(machines)': rules.machines }),
      };
  }
  return byName;
}

/** By what needs them: `operator` always or `observe` alone, and the others with the value or the cloud of that name. */
export async function grants(): Promise<Record<string, Grant>> {
  const base = operatorWith({});
  return {
    operator: base,
    handOver: beyond(base, operatorWith({ handOver: true })),
    steer: beyond(base, operatorWith({ steer: true })),
    repairPinnedVolumes: beyond(base, operatorWith({ repairPinnedVolumes: true })),
    webhook: beyond(base, operatorWith({ webhookPort: 0 })),
    ...(await providerGrants()),
    observe: grantOf(createObserver({ client, log, namespace })),
    simulator: grantOf(createSimulator({ client, log, catalog: localCatalog })),
  };
}

/** For a management cluster that is not the workload cluster. */
export function managementAccount(): string {
  const name = 'poolwright-machines';
  const apiVersion = 'rbac.authorization.k8s.io/v1';
  const grant = (kind: string, rules: Rule[], metadata: object): object[] => [
    { apiVersion, kind, metadata, rules },
    {
      ...{ apiVersion, kind: `${kind}Binding`, metadata },
      roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind, name: (metadata as { name: string }).name },
      subjects: [{ kind: 'ServiceAccount', name, namespace: 'CLUSTER_NAMESPACE' }],
    },
  ];
  const inNamespace = { name, namespace: 'CLUSTER_NAMESPACE' };
  const objects = [
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: inNamespace },
    ...grant('Role', permissions.machines, inNamespace),
    ...grant('ClusterRole', permissions.cluster, { name: `${name}-CLUSTER_NAMESPACE` }),
  ];
  const texts = objects.map((it) => stringify(it, { aliasDuplicateObjects: false }));
  return `# Replace CLUSTER_NAMESPACE, as docs/cluster-api.md shows.\n${texts.join('---\n')}`;
}
