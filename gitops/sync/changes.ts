// Decides what one commit means for the cluster. Pure.
import { isDeepStrictEqual } from 'node:util';
import {
  annotations as ours,
  byKey,
  digest,
  isPruneDisabled,
  NodePool,
  NodeTemplate,
} from '../../crds/index.js';
import {
  declarationsOf,
  formatProblem,
  InputError,
  missingTemplates,
  printable,
  syncAnnotations,
  titleOf,
  unprovedRemovals,
  type Authored,
  type Loaded,
  type Manifest,
  type Place,
  type Problem,
} from '../load/index.js';
import { isFields } from '../load/values.js';
import { obstacleTo } from '../restore/record.js';
import {
  declarationAt,
  handedOver,
  takerOf,
  waitForOthers,
  withEntries,
  type Entry,
  type OtherSource,
} from './inventory.js';
import { entryOf, otherOwner, withoutMarks, type Live } from './ownership.js';

export interface Observed {
  source: string;
  /** Of every GitSource, this one included. */
  inventories: ReadonlyMap<string, readonly Entry[]>;
  live: readonly Live[];
}

export interface Commit extends Observed {
  commit: string;
  manifests: Loaded;
}

export interface Situation extends Commit {
  prune: boolean;
  allowEmpty: boolean;
  /** A digest of the URL and the path. */
  location: string;
  /** Set if the commit lacks the path. `wasHere` says that the last one was read from this URL, ref and path. */
  missingPath?: { path: string; wasHere: boolean } | undefined;
  /** From the status: what the last applied commit held that could not be read. */
  skippedBefore: readonly string[];
  /** Every other GitSource. It may be empty while the commit has all that the inventory does. */
  others: readonly OtherSource[];
}

export interface Write {
  object: Authored<unknown>;
  live: Live | undefined;
  place: Place;
}

export interface Changes {
  /** Templates come before pools. Restores and new pools come last, as they stay if a later write is refused. */
  writes: Write[];
  deletions: Entry[];
  /** What must be in the inventory before the first write. */
  entering: Entry[];
  /** What the source answers for. An object stays in it until it is seen to be gone, or to be another's. */
  inventory: Entry[];
  /** Why the cluster will not match the commit yet when these changes are made. */
  waits: string[];
  /** What is left alone for good. */
  notes: string[];
  /** The writes only undo hand edits. */
  isRepair?: boolean;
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
    | 'Terminating'
    | 'Rejected';
  message: string;
  /** Objects that have moved to another source. They are let go all the same, or two sources could wait for each other. */
  handedOver?: Entry[];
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
  { source, commit }: Commit,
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

export const isTerminating = (live: Live | undefined): boolean =>
  live?.metadata.deletionTimestamp !== undefined;

const byTitle = (live: readonly Live[]): Map<string, Live> =>
  new Map(live.map((object) => [titleOf(entryOf(object)), object]));

/** The writes that bring the cluster to `manifests`. `isLeaving` tells the templates that its pools cannot count on. */
function decideWrites(
  commit: Commit,
  isLeaving: (title: string) => boolean,
): { writes: Write[]; unrestorable: Problem[] } | Refusal {
  const { source, manifests, inventories } = commit;
  const live = byTitle(commit.live);
  const wanted = [...manifests.templates, ...manifests.pools].map((manifest: Manifest<unknown>) => {
    const title = titleOf(entryOf(manifest.object));
    const { file, line, column } = manifest;
    return { manifest, title, current: live.get(title), place: { file, line, column } };
  });

  const taken = wanted.flatMap(({ title, current, place }) => {
    const owner = current && otherOwner(current, source, inventories);
    const fix = 'remove it here, or have that owner let it go';
    return owner ? { ...place, cause: `${title} belongs to ${owner}`, fix } : [];
  });
  if (taken.length > 0) return { reason: 'OwnedByAnother', message: new InputError(taken).message };

  const missing = missingTemplates(manifests, {
    hasTemplate(name) {
      const title = titleOf({ kind: NodeTemplate.kind, name });
      return live.has(title) && !live.get(title)?.metadata.deletionTimestamp && !isLeaving(title);
    },
  });
  if (missing.length > 0) return { reason: 'TemplateMissing', message: new InputError(missing).message };

  const writes: Write[] = [];
  const unrestorable: Problem[] = [];
  for (const { manifest, title, current, place } of wanted) {
    const object = stamped(manifest, current, commit);
    const obstacle = current && isTerminating(current) && obstacleTo(current);
    if (obstacle) unrestorable.push({ ...place, ...obstacle, cause: `${title} ${obstacle.cause}` });
    else if (!current || isTerminating(current) || !matches(current, object))
      writes.push({ object, live: current, place });
  }
  const stays = ({ object, live }: Write): number =>
    Number(live ? isTerminating(live) : object.kind === NodePool.kind);
  return { writes: writes.sort((a, b) => stays(a) - stays(b)), unrestorable };
}

/** Undoes hand edits to the objects of an applied commit, apart from those that the source has let go since. */
export function decideRepairs(commit: Commit): Changes | Refusal {
  const inventory = [...(commit.inventories.get(commit.source) ?? [])];
  const held = new Set(inventory.filter(({ state }) => !state).map(titleOf));
  const isHeld = ({ object }: Manifest<unknown>): boolean => held.has(titleOf(entryOf(object)));
  const { templates, pools } = commit.manifests;
  const manifests = { ...commit.manifests, templates: templates.filter(isHeld), pools: pools.filter(isHeld) };
  const result = decideWrites({ ...commit, manifests }, () => false);
  return 'reason' in result
    ? result
    : { writes: result.writes, deletions: [], entering: [], inventory, waits: [], notes: [], isRepair: true };
}

/** Git drops a folder with its last file. A path that never held the manifests is a slip, though. */
function refuseEmpty({ missingPath, allowEmpty }: Situation): Refusal | undefined {
  if (missingPath && !(missingPath.wasHere && allowEmpty)) {
    const fix = missingPath.wasHere
      ? 'correct spec.path, or set spec.allowEmpty to prune everything'
      : 'correct spec.path or spec.ref';
    return {
      reason: 'PathNotFound',
      message: printable(`${missingPath.path}: no such file or folder; ${fix}`),
    };
  }
  const message = 'no NodeTemplate or NodePool is under spec.path; correct it, or set spec.allowEmpty';
  return allowEmpty ? undefined : { reason: 'NoManifests', message };
}

/**
 * An object is deleted only if all of this holds: this source applied it, from this URL and path; the commit lacks
 * it; nothing that the commit skips may hold it; no other source declares it, or may; and it has no prune guard.
 */
export function decideChanges(situation: Situation): Changes | Refusal {
  const { source, manifests, location, others, prune } = situation;
  const live = byTitle(situation.live);
  const known = situation.inventories.get(source) ?? [];
  const declared = declarationsOf(manifests).map((it) => ({ ...it, location }));
  const wanted = new Set(declared.map(titleOf));

  const absent = known.flatMap((entry) => {
    const object = live.get(titleOf(entry));
    if (!object || wanted.has(titleOf(entry)) || !isOwn(object, source)) return [];
    const isGoing = object.metadata.deletionTimestamp !== undefined;
    const isGuarded = isPruneDisabled(object.metadata.annotations);
    return {
      entry,
      isGoing,
      isGuarded,
      declaration: declarationAt(location, entry),
      taker: takerOf(entry, others),
    };
  });
  const moved = absent.flatMap(({ entry, taker }) => (taker ? handedOver(entry) : []));
  const refuse = (refusal: Refusal): Refusal => ({ ...refusal, handedOver: moved });

  const missing = absent.flatMap(({ declaration, isGoing, taker }) =>
    isGoing || taker ? [] : (declaration ?? []),
  );
  const skipped = [...manifests.skipped, ...others.flatMap(({ newlySkipped = [] }) => newlySkipped)];
  // A removal is proved once. Its deletion may then wait for long, as a template's does for its pools.
  const proved = new Set(known.filter(({ state }) => state === 'Removed').map(titleOf));
  const unproved = unprovedRemovals(
    missing.filter((it) => !proved.has(titleOf(it))),
    skipped,
    situation.skippedBefore,
  );
  if (unproved.length > 0) return { reason: 'InvalidManifests', message: new InputError(unproved).message };
  const empty = wanted.size === 0 && refuseEmpty(situation);
  if (empty) return refuse(empty);
  const guarded = new Set(
    absent.flatMap(({ entry, isGuarded, isGoing }) => (isGuarded && !isGoing ? titleOf(entry) : [])),
  );
  const leaving = new Set(prune ? missing.map(titleOf).filter((title) => !guarded.has(title)) : []);
  const result = decideWrites(situation, (title) => leaving.has(title));
  if ('reason' in result) return refuse(result);
  const { writes, unrestorable } = result;
  if (unrestorable.length > 0)
    return refuse({ reason: 'Terminating', message: new InputError(unrestorable).message });

  const held = new Set(known.filter(({ state }) => !state).map(titleOf));
  const entering = declared.filter((entry) => !held.has(titleOf(entry)));
  const changes: Changes = { writes, deletions: [], entering, inventory: [], waits: [], notes: [] };
  const remaining: Entry[] = [];
  for (const { entry, declaration, isGoing, taker } of prune ? absent : []) {
    const { kind, name } = entry;
    const title = titleOf(entry);
    if (taker && !isGoing) {
      remaining.push(handedOver(entry));
      changes.waits.push(`${title} has moved to the GitSource ${taker.name}, which has yet to take it over`);
      continue;
    }
    if ((!declaration || guarded.has(title)) && !isGoing) {
      remaining.push({ kind, name, state: 'Kept' });
      const fix = `if it is to go, run: kubectl delete ${kind.toLowerCase()}s.${NodePool.group} ${name}`;
      const why = guarded.has(title)
        ? `it has ${ours.prune}: disabled`
        : 'no commit shows that it was removed from this URL and path';
      changes.notes.push(`${title} is kept, as ${why}; ${fix}`);
      continue;
    }
    const doubt = isGoing ? undefined : waitForOthers(entry, others);
    remaining.push({ ...entry, state: doubt ? 'Moving' : 'Removed' });
    const users = situation.live
      .filter((pool) => usesTemplate(pool, entry))
      .map((pool) => titleOf(entryOf(pool)));
    const keeper = users.find((user) => guarded.has(user));
    if (keeper && !isGoing) {
      changes.notes.push(`${title} is kept, as ${keeper} uses it; it is deleted once that pool has gone`);
      continue;
    }
    const wait = doubt ?? (users[0] && `is still used by ${users[0]}`);
    changes.waits.push(printable(`${title} ${wait ?? 'is being deleted'}`));
    if (!wait && !isGoing) changes.deletions.push({ kind, name });
  }
  for (const it of manifests.skipped.filter(({ category }) => category === 'unreadable'))
    changes.notes.push(
      `Passed over ${formatProblem({ ...it, fix: `if it holds a template or a pool, ${it.fix}` })}`,
    );
  return { ...changes, inventory: withEntries(declared, remaining) };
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
