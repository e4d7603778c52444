// What is stored while a deletion is taken back, and the object that is made from it. Pure.
//
// The record is a ControllerRevision in the operator's namespace. Whoever may write those decides what machines are
// built from already, and so gains nothing by a record, from which the operator creates templates and pools.
import { finalizer, labels, poolOverrides, restoreRecordName } from '../../crds/index.js';
import type { ControllerRevision, DeepReadonly, Draft, KubeObject } from '../../operator/sdk/index.js';

/** A template or a pool. */
export type Restorable = KubeObject & { kind: string; spec: unknown };

type Notes = Readonly<Record<string, string>>;
type Managers = NonNullable<KubeObject['metadata']['managedFields']>;

export interface Restore {
  /** Of the terminating object. */
  readonly uid: string | undefined;
  /** What takes its place, without the overrides. */
  readonly object: Restorable;
}

/** Creates the new object, and holds its fields only until their managers have them back. */
export const fieldManager = 'poolwright-restore';

const pick = (notes: Notes | undefined, isOverride: boolean): Notes =>
  Object.fromEntries(
    Object.entries(notes ?? {}).filter(([key]) => poolOverrides.includes(key) === isOverride),
  );

export const overridesOn = ({ metadata }: { metadata: { annotations?: Notes } }): Notes =>
  pick(metadata.annotations, true);

/** Why a terminating object cannot be released. Another controller's finalizer is not ours to remove. */
export function obstacleTo({
  metadata,
}: {
  readonly metadata: { readonly finalizers?: readonly string[] };
}): { cause: string; fix: string } | undefined {
  const others = (metadata.finalizers ?? []).filter((name) => name !== finalizer);
  if (others.length === 0) return undefined;
  return {
    cause: `is being deleted, and cannot be restored while it has the finalizer ${others.join(', ')}`,
    fix: 'wait for the controller of that finalizer, or remove it',
  };
}

/** `wanted` is the old object, or what a write would make of it. */
export function restoreOf(old: Restorable, wanted: Restorable): Restore {
  const { name, labels: own, annotations, managedFields } = wanted.metadata;
  // Owner references stay behind: if the deletion of an owner caused this one, they would cause it again.
  const metadata = { name, labels: own, annotations: pick(annotations, false), managedFields };
  return { uid: old.metadata.uid, object: { kind: old.kind, metadata, spec: wanted.spec } };
}

/** The overrides are the record's annotations, as they can change until the old object has gone, and `data` cannot. */
export function recordOf(restore: Restore, overrides: Notes, namespace: string): Draft<ControllerRevision> {
  const { kind, metadata } = restore.object;
  const name = restoreRecordName(kind, metadata.name);
  return {
    metadata: { name, namespace, labels: { [labels.restore]: kind }, annotations: overrides },
    revision: 1,
    data: restore,
  };
}

export const readRestore = ({ data }: DeepReadonly<ControllerRevision>): Restore => data as Restore;

/** It has the finalizer from the start, so that a second deletion cannot pass the operator by. */
export function successorOf({ object: { metadata, spec } }: Restore, overrides: Notes): Draft<Restorable> {
  const annotations = { ...metadata.annotations, ...overrides };
  return {
    metadata: { name: metadata.name, labels: metadata.labels, annotations, finalizers: [finalizer] },
    spec,
  };
}

/**
 * The field managers that the new object should have, if it lacks them. A creation gives every field to its creator.
 * Left so, a server-side apply could remove no field, and would need force to change one.
 */
export function managersFor(created: Restorable, { object }: Restore): Managers | undefined {
  const present = created.metadata.managedFields ?? [];
  const others = present.filter(({ manager }) => manager !== fieldManager);
  if (others.length === present.length) return undefined;
  const idOf = ({ manager, operation, subresource }: Managers[number]): string =>
    [manager, operation, subresource].join();
  const taken = new Set(others.map(idOf));
  const former = (object.metadata.managedFields ?? []).filter(
    (it) => !it.subresource && !taken.has(idOf(it)),
  );
  // The API server ignores an empty list.
  return former.length + others.length > 0 ? [...former, ...others] : undefined;
}
