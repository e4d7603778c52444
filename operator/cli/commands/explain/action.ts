import { nearest, readManifests } from '../../../../gitops/load/index.js';
import { quote } from '../../../../gitops/load/problem.js';
import { applyManifests, snapshotOf } from '../../../input/index.js';
import { explainNode, explainPod, explainPool } from '../../../planner/index.js';
import { explanationLines } from '../../../report/explanation-text.js';
import { print, printJson, printWarnings } from '../../output.js';
import { readCatalog } from '../../read/catalog.js';
import { checkStandardInput } from '../../read/paths.js';
import { readSource, readNow, type SnapshotOptions } from '../../read/snapshot.js';

export interface ExplainOptions extends SnapshotOptions {
  readonly pools?: string;
}

export async function explain(subject: string, options: ExplainOptions): Promise<void> {
  const pod = /^(?:pods?|po)\/([^/]+\/[^/]+)$/i.exec(subject)?.[1];
  const pool = /^(?:(?:node)?pools?)\/([^/]+)$/i.exec(subject)?.[1];
  const name = pod ?? pool ?? /^(?:nodes?|no)\/([^/]+)$/i.exec(subject)?.[1];
  if (name === undefined)
    throw new Error(`Cannot explain ${quote(subject)}; give pod/NAMESPACE/NAME, node/NAME or pool/NAME`);
  checkStandardInput(options.pools, options.catalog, ...(options.snapshot ?? []));
  const now = readNow(options.now);
  const pools = options.pools === undefined ? undefined : await readManifests(options.pools);
  const catalog = options.catalog === undefined ? undefined : await readCatalog(options.catalog);
  const loaded = await readSource(options);
  if (!loaded)
    throw new Error('No cluster is configured. Give --snapshot or --kubeconfig, or set KUBECONFIG.');

  const { cluster, departures, warnings } = loaded;
  if (pools) applyManifests(cluster, pools);
  const snapshot = snapshotOf(loaded, now, catalog);
  const explanation = pod
    ? explainPod(snapshot, name)
    : pool
      ? explainPool(snapshot, name)
      : explainNode(snapshot, name, departures);
  if (!explanation) {
    const meant = nearest(
      name,
      pod ? [...cluster.pods.all()].map((each) => each.name) : (pool ? cluster.pools : cluster.nodes).keys(),
    );
    const missing = pod
      ? `no unfinished pod ${quote(name)}`
      : pool
        ? `no pool ${quote(name)}`
        : `no node ${quote(name)}, nor a record of one`;
    const next = meant
      ? `did you mean ${quote(meant)}?`
      : pool && options.snapshot && cluster.pools.size === 0
        ? 'it holds none, so give --pools'
        : 'check the name';
    throw new Error(`The ${options.snapshot ? 'snapshot' : 'cluster'} has ${missing}; ${next}`);
  }

  if (options.snapshot && cluster.pools.size === 0)
    warnings.push({
      object: 'Pools',
      reason: 'PoolMissing',
      message: 'The snapshot holds none. Give --pools.',
    });
  printWarnings(warnings);
  if (options.output === 'json') printJson(explanation);
  else print(explanationLines(explanation));
}
