import type { Connection } from '../../../cloud/provider.js';
import { findHoldings, letGo, looseEnds, type Holdings } from '../../../controllers/release.js';
import { bold, type Line } from '../../../report/lines.js';
import { ApiError, connect, Lease, systemClock, type Client } from '../../../sdk/index.js';
import type { ChosenCloud } from '../../flags/providers.js';
import { createLog } from '../../log.js';
import { print } from '../../output.js';
import type { ClusterOptions } from '../../read/live-cluster.js';
import { shellWord } from '../../shell.js';

export interface ReleaseOptions extends ClusterOptions {
  readonly cloud?: string;
  readonly clusterName: string;
  readonly skipCloud?: boolean;
  readonly yes?: boolean;
}

/** With `--skip-cloud` no cloud is chosen. */
export async function release(chosen: ChosenCloud | undefined, options: ReleaseOptions): Promise<void> {
  const { kubeconfig, context, namespace, clusterName } = options;
  const client = await connect({ kubeconfig, context });
  // An interrupt simply ends the process, as running the command again finishes the work.
  const { signal } = new AbortController();
  let connection: Connection | undefined;
  try {
    await refuseIfLed(client, namespace);
    const log = createLog('warn', process.stderr.fd);
    connection = await chosen?.provider.connect({ clusterName, log, flags: chosen.flags });
    const cloud = connection?.cloud(client, namespace);
    const holdings = await findHoldings(client, cloud, signal);
    if (cloud && holdings.machines.length === 0 && holdings.serving.length > 0) {
      throw new Error(
        `The cloud has no machine under the cluster name ${shellWord(clusterName)}, yet ${holdings.serving[0] ?? ''} is Ready. ` +
          'Nothing was changed. Give the --cluster-name that the operator had, or --skip-cloud if the machines were released before.',
      );
    }
    if (options.yes) await letGo(holdings, client, cloud, signal);
    print(summary(holdings, client.server, options));
  } finally {
    client.close();
    connection?.close();
  }
}

/** A running operator would take everything back, and launch new nodes for pools that seem empty. */
async function refuseIfLed(client: Client, namespace: string): Promise<void> {
  // In every namespace, as a forgotten --namespace must not hide it.
  const leases = await client
    .list(Lease, { fieldSelector: 'metadata.name=poolwright' })
    .catch(async (error: unknown) => {
      if (!(error instanceof ApiError) || error.code !== 403) throw error;
      const own = await client.get(Lease, 'poolwright', namespace);
      return own ? [own] : [];
    });
  for (const { metadata, spec } of leases) {
    const expiry = Date.parse(spec?.renewTime ?? '') + (spec?.leaseDurationSeconds ?? 0) * 1000;
    if (!spec?.holderIdentity || !(expiry > systemClock.now())) continue;
    throw new Error(
      `The operator is running: the Lease poolwright in ${metadata.namespace ?? namespace} is held until ${new Date(expiry).toISOString()}. ` +
        'Nothing was changed. Uninstall it or scale it to zero, and try again.',
    );
  }
}

function summary(holdings: Holdings, server: string, { yes, skipCloud }: ReleaseOptions): Line[] {
  const { machines, nodes, claims, pools, templates } = holdings;
  const counts = Object.entries({
    'Machines unmarked in the cloud': machines,
    'Nodes without our finalizer and pool label': nodes,
    'NodeClaims deleted': claims,
    'NodePools without our finalizer': pools,
    'NodeTemplates without our finalizer': templates,
  }).filter(([, objects]) => objects.length > 0);
  if (counts.length === 0) return [[`poolwright holds nothing at ${server}.`]];
  const notes = [
    ...looseEnds(holdings),
    ...(skipCloud ? ['A later operator may end these machines once their Nodes are not Ready.'] : []),
    yes ? 'No machine was ended. They are yours to end now.' : 'Nothing was changed. Add --yes to do it.',
  ];
  return [
    [bold(yes ? `Released at ${server}:` : `A release at ${server} would leave:`)],
    ...counts.map(([what, objects]) => [`  ${what}: ${objects.length}`]),
    ...notes.map((note) => [note]),
  ];
}
