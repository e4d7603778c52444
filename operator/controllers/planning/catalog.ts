// Keeps the cloud's catalog current, and publishes it for the command line.
import { isDeepStrictEqual } from 'node:util';
import { gunzipSync, gzipSync } from 'node:zlib';
import { type Catalog, catalogSchema, readRecord, recordNames } from '../../../crds/index.js';
import { ConfigMap, type Context, type DeepReadonly, type Loop, messageOf } from '../../sdk/index.js';
import type { Dependencies } from '../shared/index.js';

export const catalogKey = 'catalog.json.gz';

/** The catalog in the ConfigMap `recordNames.catalog`, or nothing if it holds none. */
export function readCatalogRecord(record: DeepReadonly<ConfigMap> | undefined): Catalog | undefined {
  return readRecord(catalogSchema, unpack(record));
}

function unpack(record: DeepReadonly<ConfigMap> | undefined): string | undefined {
  try {
    const packed = Buffer.from(record?.binaryData?.[catalogKey] ?? '', 'base64');
    return gunzipSync(packed, { maxOutputLength: 256 * 2 ** 20 }).toString();
  } catch {
    return undefined;
  }
}

/** While the cloud cannot answer the last good catalog stays in use, also across a restart. */
export async function refreshCatalog(
  { client, signal, log }: Context,
  deps: Dependencies,
  planning: Loop,
): Promise<void> {
  const { cloud, namespace, plannerStatus } = deps;
  const published = (): Promise<ConfigMap | undefined> =>
    client.get(ConfigMap, recordNames.catalog, namespace);
  let catalog: Catalog;
  try {
    catalog = await cloud.catalog(signal);
  } catch (error) {
    const record = plannerStatus.catalog ? undefined : await published();
    plannerStatus.catalog ??= readCatalogRecord(record);
    if (record && !plannerStatus.catalog)
      log.warn({ record: recordNames.catalog }, 'The published catalog cannot be read');
    if (!plannerStatus.catalog)
      plannerStatus.trouble = `The cloud has not listed its instance types: ${messageOf(error)}`;
    planning.trigger();
    throw error;
  }
  if (!isDeepStrictEqual(catalog, plannerStatus.catalog)) {
    plannerStatus.catalog = catalog;
    planning.trigger();
  }

  const json = JSON.stringify(catalog);
  if (json === unpack(await published())) return;
  // It has no record label, which would put it in every cache and snapshot.
  const metadata = { name: recordNames.catalog, namespace };
  const binaryData = { [catalogKey]: gzipSync(json).toString('base64') };
  await client.apply(ConfigMap, { metadata, binaryData }, { force: true });
}
