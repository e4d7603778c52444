import type { z } from 'zod';
import type { DeepReadonly, Kind, KubeObject } from '../../../crds/kubernetes.js';
import type { Cluster } from '../cluster.js';
import { namespacedName } from '../metadata.js';
import type { KeptFields } from './trim.js';

/** One object that was added, changed or deleted. */
export interface Change<T> {
  readonly object: DeepReadonly<T>;
  readonly gone: boolean;
  /** When it was seen. Absent in a first listing. */
  readonly at: number | undefined;
}

/** All that poolwright knows about one kind of object in a snapshot. */
export interface SnapshotKind<T extends KubeObject = KubeObject> {
  readonly kind: Kind<T>;
  /** Set for a kind that holds the operator's own records. Only its namespace is listed, under this selector. */
  readonly own?: { readonly labelSelector?: string };
  /** Set for a kind that a cluster may not serve, or that an older role may not list. It then counts as empty. */
  readonly optional?: true;
  /** Set for a kind of which only a few objects matter. `trim` drops the others. */
  matters?(object: DeepReadonly<T>): boolean;
  /** The fields that caches and snapshot files keep, beside metadata. It must hold all that `read` looks at. */
  readonly trim: KeptFields;
  /**
   * The types of the fields that `read` passes on unread. An API server has validated them, but a file may hold
   * anything: see input/field-types.ts.
   */
  readonly check?: z.ZodType;
  /** Makes the cluster's records follow the change. */
  read(cluster: Cluster, change: Change<T>): void;
}

/** Checks a descriptor against the type of its own objects, so that all can then stand in one list. */
export const snapshotKind = <T extends KubeObject>(descriptor: SnapshotKind<T>): SnapshotKind => descriptor;

/** Without a record, forgets the key. */
export function put<Record>(table: Map<string, Record>, key: string, record: Record | undefined): void {
  if (record === undefined) table.delete(key);
  else table.set(key, record);
}

const into =
  (keyOf: (metadata: DeepReadonly<KubeObject>['metadata']) => string) =>
  <T, Record>(
    tableOf: (cluster: Cluster) => Map<string, Record>,
    read: (object: T) => NoInfer<Record> | undefined,
  ) =>
  (
    cluster: Cluster,
    { object, gone }: { readonly object: T & DeepReadonly<KubeObject>; readonly gone: boolean },
  ): void =>
    put(tableOf(cluster), keyOf(object.metadata), gone ? undefined : read(object));

/** The usual `read`: one record for each object, in one of the cluster's tables. */
export const storeByName = into(({ name }) => name);
export const storeByNamespacedName = into(namespacedName);
