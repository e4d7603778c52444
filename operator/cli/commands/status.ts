import { statusLines } from '../../report/status-text.js';
import { systemClock } from '../../sdk/index.js';
import { type ClusterOptions, readCluster, withCluster } from '../input/live-cluster.js';
import { snapshotOf } from '../input/snapshot.js';
import { print, printJson } from '../output.js';
import { overview } from '../overview.js';
import { listPools } from '../rollout/read-pool.js';

export interface StatusOptions extends ClusterOptions {
  readonly output: 'text' | 'json';
}

export async function status(options: StatusOptions): Promise<void> {
  const result = await withCluster(options, async (client) => {
    const pools = await listPools(client);
    const reading = await readCluster(client, options.namespace);
    if (reading.cluster.revisions.size === 0 && pools.some((pool) => pool.status?.revision))
      throw new Error(
        `The namespace ${options.namespace} holds no revisions. Give the operator's --namespace.`,
      );
    return overview(snapshotOf(reading, systemClock.now()), pools);
  });
  if (options.output === 'json') printJson(result);
  else print(statusLines(result));
}
