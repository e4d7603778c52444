// Decides what one commit means for the cluster. Pure.
import { isDeepStrictEqual } from 'node:util';
import { byKey, digest, NodePool, NodeTemplate } from '../../crds/index.js';
import {
  InputError,
  missingTemplates,
  syncAnnotations,
  type Authored,
  type Manifest,
  type Manifests,
  type Place,
} from '../load/index.js';
import { isFields } from '../load/values.js';
import { entryOf, otherOwner, titleOf, withoutMarks, type Entry, type Live } from './ownership.js';

export interface Situation {
  source: string;
  prune: boolean;
  allowEmpty: boolean;
  commit: string;
  manifests: Manifests;
  /** Of every GitSource, this one included. */
  inventories: ReadonlyMap<string, readonly Entry[]>;
  live: readonly Live[];
}

export interface Write {
  object: Authored<unknown>;
  live: Live | undefined;
  place: Place;
}

export interface Changes {
  /** Templates come before pools. */
  writes: Write[];
  deletions: Entry[];
  /** What the source answers for. An object stays in it until it is seen to be gone. */
  inventory: Entry[];
  /** Why the cluster will not match the commit yet when these changes are made. */
  waits: string[];
}

export interface Refusal {
  reason:
    | 'Unverified'
    | 'PatchFailed'
    | 'InvalidManifests'
    | 'PathNotFound'
    | 'NoManifests'
    | 'OwnedByAnother'
    | 'TemplateMissing'
    | 'Rejected';
  message: string;
}

export function digestOf(value: unknown): string {
  const sorted = (_key: string, child: unknown): unknown =>
    isFields(child) ? Object.fromEntries(Object.entries(child).sort(byKey)) : child;
  return digest(JSON.stringify(value, sorted), 32);
}

/** The object to apply. It keeps the commit that last changed it, so a commit touches only what it edits. */
function stamped(
  { object }: Manifest<unknown>,
  live: Live | undefined,
  { source, commit }: Situation,
): Authored<unknown> {
  const labels = withoutMarks(object.metadata.labels);
  const annotations = withoutMarks(object.metadata.annotations);
  const content = digestOf({ labels, annotations, spec: object.spec });
  const before = live?.metadata.annotations ?? {};
  annotations[syncAnnotations.source] = source;
  annotations[syncAnnotations.digest] = content;
  annotations[syncAnnotations.commit] =
    before[syncAnnotations.digest] === content ? (before[syncAnnotations.commit] ?? commit) : commit;
  const { name } = object.metadata;
  return { ...object, metadata: { name, annotations, ...(Object.keys(labels).length > 0 && { labels }) } };
}

/** The spec is Git's alone. Labels and annotations are shared, so only Git's own are compared. */
function matches(live: Live, { metadata, spec }: Authored<unknown>): boolean {
  return (
    isDeepStrictEqual(live.spec, spec) &&
    (['labels', 'annotations'] as const).every((map) =>
      Object.entries(metadata[map] ?? {}).every(([key, value]) => live.metadata[map]?.[key] === value),
    )
  );
}

export function decideChanges(situation: Situation): Changes | Refusal {
  const { source, manifests, inventories, prune, allowEmpty } = situation;
  const live = new Map(situation.live.map((object) => [titleOf(entryOf(object)), object]));
  const wanted = new Map<string, Manifest<unknown>>(
    [...manifests.templates, ...manifests.pools].map((manifest) => [
      titleOf(entryOf(manifest.object)),
      manifest,
    ]),
  );
  if (wanted.size === 0 && !allowEmpty) {
    const message = 'no NodeTemplate or NodePool is under spec.path; correct it, or set spec.allowEmpty';
    return { reason: 'NoManifests', message };
  }

  const taken = [...wanted].flatMap(([title, { file, line, column }]) => {
    const object = live.get(title);
    const owner = object && otherOwner(object, source, inventories);
    const fix = 'remove it here, or have that owner let it go';
    return owner ? { file, line, column, cause: `${title} belongs to ${owner}`, fix } : [];
  });
  if (taken.length > 0) return { reason: 'OwnedByAnother', message: new InputError(taken).message };

  const leaving = (prune ? (inventories.get(source) ?? []) : []).flatMap((entry) => {
    const object = live.get(titleOf(entry));
    if (!object || wanted.has(titleOf(entry))) return [];
    return isOwn(object, source) ? object : [];
  });

  const missing = missingTemplates(manifests, {
    hasTemplate(name) {
      const template = live.get(titleOf({ kind: NodeTemplate.kind, name }));
      return template !== undefined && !template.metadata.deletionTimestamp && !leaving.includes(template);
    },
  });
  if (missing.length > 0) return { reason: 'TemplateMissing', message: new InputError(missing).message };

  const changes: Changes = { writes: [], deletions: [], inventory: [], waits: [] };
  for (const [title, manifest] of wanted) {
    const current = live.get(title);
    const object = stamped(manifest, current, situation);
    const { file, line, column } = manifest;
    changes.inventory.push(entryOf(object));
    if (current?.metadata.deletionTimestamp) {
      changes.waits.push(`${title} is being deleted, and will be created again`);
    } else if (!current || !matches(current, object)) {
      changes.writes.push({ object, live: current, place: { file, line, column } });
    }
  }
  for (const object of leaving) {
    const entry = entryOf(object);
    const user = situation.live.find((pool) => usesTemplate(pool, entry));
    changes.inventory.push(entry);
    changes.waits.push(
      `${titleOf(entry)} ${user ? `is still used by ${titleOf(entryOf(user))}` : 'is being deleted'}`,
    );
    if (!user && !object.metadata.deletionTimestamp) changes.deletions.push(entry);
  }
  changes.inventory.sort((a, b) => (titleOf(a) < titleOf(b) ? -1 : 1));
  return changes;
}

/** Whether `source` applied this very object and nobody has claimed it since. Only then may it prune it. */
export function isOwn(object: Live, source: string): boolean {
  return (
    object.metadata.annotations?.[syncAnnotations.source] === source && !otherOwner(object, source, new Map())
  );
}

function usesTemplate({ kind, spec }: Live, template: Entry): boolean {
  if (kind !== NodePool.kind || template.kind !== NodeTemplate.kind) return false;
  return (spec as { templateRef?: { name?: string } }).templateRef?.name === template.name;
}
