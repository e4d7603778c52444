// The chart's RBAC rules, from what the operator and the simulator declare.
import { pino } from 'pino';
import { createObserver, createOperator, type OperatorSettings } from '../operator/cli/operator.js';
import { localCatalog } from '../operator/cloud/local/index.js';
import type { Rule } from '../operator/cloud/provider.js';
import { providers } from '../operator/cloud/providers.js';
import { createSimulator } from '../operator/sandbox/index.js';
import { Client, type Operator, type Transport } from '../operator/sdk/index.js';

/** By `cluster`, by `release` for the release's namespace, or by another namespace's name. */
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
    if (rules) byName[name] = { cluster: rules.cluster, [namespace]: rules.namespace };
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
