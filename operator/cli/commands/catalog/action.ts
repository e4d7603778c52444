import type { ChosenCloud } from '../../flags/providers.js';
import { createLog } from '../../log.js';
import { writeOutput } from '../../output-file.js';

export interface CatalogOptions {
  readonly file?: string;
  readonly clusterName?: string;
}

export async function catalog(
  { provider, flags }: ChosenCloud,
  { file, clusterName = 'any' }: CatalogOptions,
): Promise<void> {
  const log = createLog('warn', process.stderr.fd);
  const connection = await provider.connect({ clusterName, log, flags });
  const { signal } = new AbortController();
  const { instanceTypes, ...head } = await connection.catalog(signal).finally(() => connection.close());
  // A type on each line keeps the diff of a refresh readable.
  const lines = instanceTypes.map((type) => JSON.stringify(type)).join(',\n');
  const text = `${JSON.stringify(head).slice(0, -1)},"instanceTypes":[\n${lines}\n]}\n`;
  await writeOutput(file, [text]);
}
