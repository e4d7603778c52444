import type { Catalog } from '../../../crds/index.js';
import { localCatalog } from '../../cloud/local/catalog.js';
import { connectAws } from '../aws.js';
import { writeOutput } from '../output-file.js';

export interface CatalogOptions {
  readonly cloud: 'local' | 'aws';
  readonly file?: string;
}

export async function catalog({ cloud, file }: CatalogOptions): Promise<void> {
  const { instanceTypes, ...head } = cloud === 'aws' ? await fromAws() : localCatalog;
  // A type on each line keeps the diff of a refresh readable.
  const lines = instanceTypes.map((type) => JSON.stringify(type)).join(',\n');
  const text = `${JSON.stringify(head).slice(0, -1)},"instanceTypes":[\n${lines}\n]}\n`;
  await writeOutput(file, [text]);
}

async function fromAws(): Promise<Catalog> {
  // A catalog is the same for every cluster.
  const aws = await connectAws({ clusterName: 'any' });
  return aws.catalog(new AbortController().signal).finally(() => aws.close());
}
