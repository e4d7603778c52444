import { LoadedSnapshot } from '../../../input/index.js';
import { yellow } from '../../../report/lines.js';
import { SnapshotWriter } from '../../../snapshot/file.js';
import { print } from '../../output.js';
import { writeOutput } from '../../output-file.js';
import { readCatalog } from '../../read/catalog.js';
import type { ClusterOptions } from '../../read/live-cluster.js';
import { checkStandardInput } from '../../read/paths.js';
import { readSource, readNow } from '../../read/snapshot.js';

export interface ExportOptions extends ClusterOptions {
  readonly from?: readonly string[];
  readonly catalog?: string;
  readonly clusterName?: string;
  readonly now?: string;
  readonly file?: string;
}

export async function snapshot(options: ExportOptions): Promise<void> {
  checkStandardInput(options.catalog, ...(options.from ?? []));
  const now = readNow(options.now);
  const given = options.catalog === undefined ? undefined : await readCatalog(options.catalog);
  const writer = new SnapshotWriter();
  const loaded = await readSource(
    { ...options, snapshot: options.from },
    new LoadedSnapshot((object) => writer.add(object)),
  );
  if (!loaded) throw new Error('No cluster is configured. Give --kubeconfig or --from, or set KUBECONFIG.');

  const catalog = given ?? loaded.catalog();
  const warnings = loaded.warnings.map(({ object, message }) => `${object}: ${message}`);
  if (!catalog) warnings.push('Catalog: None was found, so the snapshot has no prices. Give --catalog.');
  print(
    warnings.map((warning) => [yellow('warning: '), warning]),
    process.stderr,
  );

  const cluster = options.clusterName ?? loaded.origin?.cluster;
  const text = writer.text({
    cluster,
    time: loaded.replayAt ?? now,
    complete: loaded.isComplete,
    kubernetesVersion: loaded.kubernetesVersion,
    catalog,
  });
  await writeOutput(options.file, text);
}
