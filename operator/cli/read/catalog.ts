import type { Catalog } from '../../../crds/index.js';
import { readObjects } from '../../../gitops/load/index.js';
import { onlyCatalog } from '../../input/index.js';

/** From a catalog's own file, or from a snapshot file. */
export async function readCatalog(path: string): Promise<Catalog> {
  return onlyCatalog(path, await readObjects(path));
}
