import { once } from 'node:events';
import { rename, rm, stat, writeFile } from 'node:fs/promises';
import { refuse } from '../../../gitops/load/problem.js';
import { yellow } from '../../report/lines.js';
import { SnapshotWriter } from '../../snapshot/file.js';
import { readCatalog } from '../input/catalog.js';
import type { ClusterOptions } from '../input/live-cluster.js';
import { Reading } from '../input/reading.js';
import { checkStandardInput, readSource, timeOf } from '../input/snapshot.js';
import { print } from '../output.js';

export interface ExportOptions extends ClusterOptions {
  readonly from?: readonly string[];
  readonly catalog?: string;
  readonly clusterName?: string;
  readonly now?: string;
  readonly file?: string;
}

export async function snapshot(options: ExportOptions): Promise<void> {
  checkStandardInput(options.catalog, ...(options.from ?? []));
  const now = timeOf(options.now);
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
  if (options.file !== undefined && options.file !== '-') return replaceFile(options.file, text);
  for (const chunk of text) if (!process.stdout.write(chunk)) await once(process.stdout, 'drain');
}

/** A reader sees the old snapshot or the new one, never a part. */
async function replaceFile(file: string, text: Iterable<string>): Promise<void> {
  const draft = `${file}.${process.pid}.tmp`;
  try {
    // A device or a pipe is written to, never replaced.
    if ((await stat(file).catch(() => undefined))?.isFile() === false) {
      await writeFile(file, text);
      return;
    }
    await writeFile(draft, text);
    await rename(draft, file);
  } catch (error) {
    await rm(draft, { force: true }).catch(() => undefined);
    const { code = 'unknown cause' } = error as NodeJS.ErrnoException;
    refuse({ file }, `cannot be written (${code})`, 'name a file in a folder that exists and is writable');
  }
}
