// Keeps a Cluster in step with the API server, and shows it until the user quits.
import { ClusterPolicy, NodeClaim, NodePool, recordNames } from '../../../../crds/index.js';
import { readCatalogRecord } from '../../../controllers/index.js';
import { defaultCatalog } from '../../../input/index.js';
import { usageIn } from '../../../planner/index.js';
import {
  ConfigMap,
  Node,
  Operator,
  Pod,
  type DeepReadonly,
  type Kind,
  type KubeObject,
} from '../../../sdk/index.js';
import { Cluster } from '../../../snapshot/cluster.js';
import { trim } from '../../../snapshot/kinds/index.js';
import { printWarnings } from '../../output.js';
import { readCatalog } from '../../read/catalog.js';
import { withCluster } from '../../read/live-cluster.js';
import type { SnapshotOptions } from '../../read/snapshot.js';
import { stopSignal } from '../../signals.js';
import { Terminal } from './terminal.js';

const redrawMs = 1000;
const kinds: readonly Kind[] = [Node, Pod, NodeClaim, NodePool, ClusterPolicy];

export async function watch(options: SnapshotOptions): Promise<void> {
  const given = options.catalog === undefined ? undefined : await readCatalog(options.catalog);
  const stopped = stopSignal();
  const quit = new AbortController();
  const signal = AbortSignal.any([stopped, quit.signal]);
  await withCluster(options, async (client) => {
    const catalog =
      given ?? readCatalogRecord(await client.get(ConfigMap, recordNames.catalog, options.namespace));
    const watcher = new Operator({ name: 'poolwright-cli', client });
    const cluster = new Cluster();
    for (const kind of kinds)
      watcher
        .cache(kind, { transform: trim<DeepReadonly<KubeObject>>, optional: kind !== Node && kind !== Pod })
        .onChange((before, after) => (after ? cluster.set(after) : before && cluster.delete(before)));

    let failure: string | undefined;
    watcher.task(async (running) => {
      const fallback = defaultCatalog(undefined, cluster);
      if (!catalog) printWarnings([fallback.warning]);
      const terminal = new Terminal(() => quit.abort());
      try {
        while (!running.aborted) {
          terminal.show(
            usageIn({ cluster, catalog: catalog ?? fallback.catalog, now: watcher.clock.now() }),
            failure,
          );
          await watcher.clock.sleep(redrawMs, running).catch(() => undefined);
        }
      } finally {
        terminal.close();
      }
    });
    // A watch retries in silence, so a screen that stands still would pass for a quiet cluster.
    watcher.task(async (running) => {
      while (!running.aborted) {
        await watcher.clock.sleep(5 * redrawMs, running).catch(() => undefined);
        const asking = client.with({ signal: AbortSignal.any([running, AbortSignal.timeout(5 * redrawMs)]) });
        failure = await asking.request({ path: '/version' }).then(
          () => undefined,
          () => 'The API server does not answer, so this is out of date.',
        );
      }
    });
    await watcher.run(signal);
  });
}
