// The file that `poolwright snapshot` writes. Later versions of poolwright must still read it: add optional fields, or
// raise `snapshotVersion`.
import { z } from 'zod';
import { apiVersion, labels, type Catalog } from '../../crds/index.js';
import type { KubeObject, Pod } from '../../crds/kubernetes.js';
import { compareText } from './metadata.js';
import { trim } from './kinds/index.js';

export const snapshotVersion = 1;

const isObject = (value: unknown): boolean => typeof value === 'object' && value !== null;

/** The catalog and the objects are checked by their own readers. */
export const snapshotFileSchema = z.object({
  version: z.literal(snapshotVersion),
  cluster: z.string().nullish(),
  // With its zone, and in any of the spellings that a tool which rewrites the file may give it.
  time: z
    .string()
    .regex(/^\d{4}-.*:\d\d(\.\d+)?(Z|[-+]\d\d:?\d\d)$/)
    .refine((text) => !Number.isNaN(Date.parse(text))),
  /** Whether every kind was listed, so that what is absent does not exist. */
  complete: z.boolean(),
  /** The API server's. */
  kubernetesVersion: z.string().nullish(),
  catalog: z.unknown().optional(),
  objects: z.custom<object[]>((value) => Array.isArray(value) && value.every(isObject)).nullable(),
});

export interface SnapshotHeader {
  readonly cluster?: string;
  readonly time: number;
  readonly complete: boolean;
  readonly kubernetesVersion?: string;
  readonly catalog?: Catalog;
}

/** A dump may hold anyone's revisions, whose data is not ours to publish. `trim` drops others' ConfigMaps. */
function isNeeded(object: KubeObject): boolean {
  if (object.kind === 'ControllerRevision') return object.metadata.labels?.[labels.pool] !== undefined;
  return object.kind !== 'Pod' || !/^(Succeeded|Failed)$/.test((object as Pod).status?.phase ?? '');
}

/** Holds each object as its trimmed text, so that a large cluster takes little memory. */
export class SnapshotWriter {
  readonly #lines = new Map<string, string>();

  add(object: KubeObject): void {
    const key = [object.kind, object.metadata.namespace, object.metadata.name].join('/');
    const trimmed = isNeeded(object) && trim(object);
    if (trimmed) this.#lines.set(key, JSON.stringify(trimmed));
    else this.#lines.delete(key);
  }

  /** JSON with one object to a line, in a fixed order, so that Git stores a series of them well. */
  *text({ cluster, time, complete, kubernetesVersion, catalog }: SnapshotHeader): Generator<string> {
    const head = {
      apiVersion,
      kind: 'Snapshot',
      version: snapshotVersion,
      cluster,
      time: new Date(time).toISOString(),
      complete,
      kubernetesVersion,
    };
    yield `${JSON.stringify(head).slice(0, -1)},\n`;
    if (catalog) yield `"catalog":${JSON.stringify(catalog)},\n`;
    yield '"objects":[';
    const lines = [...this.#lines].sort(([a], [b]) => compareText(a, b)).map(([, line]) => `\n${line}`);
    for (let at = 0; at < lines.length; at += 500)
      yield (at > 0 ? ',' : '') + lines.slice(at, at + 500).join(',');
    yield '\n]}\n';
  }
}
