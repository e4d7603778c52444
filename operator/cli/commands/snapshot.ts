import { yellow } from '../../report/lines.js';
import { SnapshotWriter } from '../../snapshot/file.js';
import { readCatalog } from '../input/catalog.js';
import type { ClusterOptions } from '../input/live-cluster.js';
import { Reading } from '../input/reading.js';
import { checkStandardInput } from '../input/paths.js';
import { readSource, readNow } from '../input/snapshot.js';
import { print } from '../output.js';
import { writeOutput } from '../output-file.js';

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
  const reading = await readSource(
    { ...options, snapshot: options.from },
    new Reading((object) => writer.add(object)),
  );
  if (!reading) throw new Error('No cluster is configured. Give --kubeconfig or --from, or set KUBECONFIG.');

  const catalog = given ?? reading.catalog();
  const warnings = reading.warnings.map(({ object, message }) => `${object}: ${message}`);
  if (!catalog) warnings.push('Catalog: None was found, so the snapshot has no prices. Give --catalog.');
  print(
    warnings.map((warning) => [yellow('warning: '), warning]),
    process.stderr,
  );

  const cluster = options.clusterName ?? reading.origin?.cluster;
  const text = writer.text({ cluster, time: reading.replayAt ?? now, complete: reading.isComplete, catalog });
  await writeOutput(options.file, text);
}
