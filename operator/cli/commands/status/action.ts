import { snapshotOf } from '../../../input/index.js';
import { statusLines } from '../../../report/status-text.js';
import { overview } from '../../../rollout/index.js';
import { systemClock } from '../../../sdk/index.js';
import { print, printJson } from '../../output.js';
import { type ClusterOptions, readCluster, withCluster } from '../../read/live-cluster.js';
import { listPools } from '../../read/pools.js';

export interface StatusOptions extends ClusterOptions {
  readonly output: 'text' | 'json';
}

export async function status(options: StatusOptions): Promise<void> {
  const result = await withCluster(options, async (client) => {
    const pools = await listPools(client);
    const loaded = await readCluster(client, options.namespace);
    if (loaded.cluster.revisions.size === 0 && pools.some((pool) => pool.status?.revision))
      throw new Error(
        `The namespace ${options.namespace} holds no revisions. Give the operator's --namespace.`,
      );
    return overview(snapshotOf(loaded, systemClock.now()), pools);
  });
  if (options.output === 'json') printJson(result);
  else print(statusLines(result));
}
