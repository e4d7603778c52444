import { gunzipSync } from 'node:zlib';
import { catalogSchema, type Catalog } from '../../crds/index.js';
import type { ConfigMap } from '../../crds/kubernetes.js';
import { InputError, limits, parseObjects } from '../../gitops/load/index.js';
import { pathText } from '../../gitops/load/issues.js';
import { refuse } from '../../gitops/load/problem.js';
import { withoutNulls } from './malformed.js';

const storedKey = 'catalog.json.gz';

export function parseCatalog(file: string, object: unknown): Catalog {
  const parsed = catalogSchema.safeParse(object);
  const { data, error } = parsed.success ? parsed : catalogSchema.safeParse(withoutNulls(object));
  if (data) return data;
  // One mistake in a generated catalog repeats for every type.
  const problems = error.issues.slice(0, 10).map(({ path, message }) => ({
    file,
    cause: `the Catalog's ${pathText(path)} is not valid`,
    fix: message.replace(/^Invalid input: /, ''),
  }));
  throw new InputError(problems);
}

/** The one Catalog among the objects of a catalog's own file, or of a snapshot file. */
export function onlyCatalog(file: string, objects: readonly Record<string, unknown>[]): Catalog {
  const found = objects.flatMap((object) =>
    object.kind === 'Catalog'
      ? [object]
      : object.kind === 'Snapshot' && object.catalog
        ? [object.catalog]
        : [],
  );
  if (found.length !== 1)
    refuse({ file }, `holds ${found.length || 'no'} objects of kind Catalog`, 'give a file with one');
  return parseCatalog(file, found[0]);
}

/** The catalog as the operator publishes it. */
export function unpackCatalog(source: string, { metadata, binaryData }: ConfigMap): Catalog {
  const path = `${source}: ConfigMap ${metadata.name}`;
  let bytes: Buffer;
  try {
    bytes = gunzipSync(Buffer.from(binaryData?.[storedKey] ?? '', 'base64'), {
      maxOutputLength: limits.folderBytes,
    });
  } catch {
    refuse({ file: path }, `binaryData has no readable ${storedKey}`, 'give --catalog');
  }
  return onlyCatalog(path, parseObjects({ path, bytes }));
}

/** The API server's version, if a snapshot file is among the objects and says. */
export const kubernetesVersionIn = (objects: readonly Record<string, unknown>[]): string | undefined =>
  objects.flatMap(({ kind, kubernetesVersion }) =>
    kind === 'Snapshot' && typeof kubernetesVersion === 'string' ? kubernetesVersion : [],
  )[0];
