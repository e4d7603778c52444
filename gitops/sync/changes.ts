// Decides what one commit means for the cluster. Pure.
import { isPruneDisabled } from '../../crds/index.js';
import {
  declarationsOf,
  entryOf,
  formatProblem,
  InputError,
  printable,
  titleOf,
  unprovedRemovals,
  type Authored,
  type Content,
  type Manifest,
  type Place,
  type Problem,
} from '../load/index.js';
import { missingReferences } from '../load/references.js';
import {
  declarationAt,
  handedOver,
  takerOf,
  waitForOthers,
  withEntries,
  type Entry,
  type OtherSource,
} from './inventory.js';
import { otherOwner, type Live } from './ownership.js';
import { isOptional, kindOf, type Rules } from './rules.js';
import { matches, stamped } from './wanted.js';

export interface Observed {
  rules: Rules;
  source: string;
  /** Of every GitSource, this one included. */
  inventories: ReadonlyMap<string, readonly Entry[]>;
  live: readonly Live[];
}

export interface Commit extends Observed {
  commit: string;
  manifests: Content;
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
  /** In the order of their kinds. Restores, and new objects of the last kind, come last, as they stay if a later write is refused. */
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
  /** One of those in docs/gitops.md. */
  reason: string;
  message: string;
  /** Objects that have moved to another source. They are let go all the same, or two sources could wait for each other. */
  handedOver?: Entry[];
}

export const isTerminating = (live: Live | undefined): boolean =>
  live?.metadata.deletionTimestamp !== undefined;

const byTitle = (live: readonly Live[]): Map<string, Live> =>
  new Map(live.map((object) => [titleOf(entryOf(object)), object]));

export const stillGoing = { cause: 'is being deleted', fix: 'the commit is applied once it has gone' };

/** The writes that bring the cluster to `manifests`. `isLeaving` tells the objects that others cannot count on. */
function decideWrites(
  commit: Commit,
  isLeaving: (title: string) => boolean,
): { writes: Write[]; unrestorable: Problem[] } | Refusal {
  const { rules, source, manifests, inventories } = commit;
  const live = byTitle(commit.live);
  const wanted = manifests.objects.map((manifest) => {
    const title = titleOf(entryOf(manifest.object));
    const { file, line, column } = manifest;
    return { manifest, title, current: live.get(title), place: { file, line, column } };
  });

  const taken = wanted.flatMap(({ title, current, place }) => {
    const owner = current && otherOwner(current, { source, keys: rules.manifests.keys }, inventories);
    const fix = 'remove it here, or have that owner let it go';
    return owner ? { ...place, cause: `${title} belongs to ${owner}`, fix } : [];
  });
  if (taken.length > 0) return { reason: 'OwnedByAnother', message: new InputError(taken).message };

  const missing = missingReferences(manifests.objects, rules.references, (reference) => {
    const title = titleOf(reference);
    return live.has(title) && !isTerminating(live.get(title)) && !isLeaving(title);
  });
  if (missing.length > 0) return { reason: rules.missingReason, message: new InputError(missing).message };

  const writes: Write[] = [];
  const unrestorable: Problem[] = [];
  for (const { manifest, title, current, place } of wanted) {
    const object = stamped(manifest, current, commit);
    const obstacle =
      current && isTerminating(current) && (rules.restorer ? rules.restorer.obstacleTo(current) : stillGoing);
    if (obstacle) unrestorable.push({ ...place, ...obstacle, cause: `${title} ${obstacle.cause}` });
    else if (!current || isTerminating(current) || !matches(current, object, rules))
      writes.push({ object, live: current, place });
  }
  const stays = ({ object, live }: Write): number =>
    Number(live ? isTerminating(live) : object.kind === rules.source.kinds.at(-1)?.kind);
  return { writes: writes.sort((a, b) => stays(a) - stays(b)), unrestorable };
}

/** Undoes hand edits to the objects of an applied commit, apart from those that the source has let go since. */
export function decideRepairs(commit: Commit): Changes | Refusal {
  const inventory = [...(commit.inventories.get(commit.source) ?? [])];
  const held = new Set(inventory.filter(({ state }) => !state).map(titleOf));
  const isHeld = ({ object }: Manifest<unknown>): boolean => held.has(titleOf(entryOf(object)));
  const manifests = { ...commit.manifests, objects: commit.manifests.objects.filter(isHeld) };
  const result = decideWrites({ ...commit, manifests }, () => false);
  return 'reason' in result
    ? result
    : { writes: result.writes, deletions: [], entering: [], inventory, waits: [], notes: [], isRepair: true };
}

const kindNames = (rules: Rules): string =>
  rules.source.kinds.flatMap((it) => (isOptional(rules, it) ? [] : it.kind)).join(' or ');

/** Objects of other kinds alone suggest that the path, or the operator, is the wrong one. */
function describeEmpty({ rules, manifests: { otherKinds } }: Situation): string {
  const others =
    otherKinds.length > 0
      ? `, only ${otherKinds.slice(0, 5).join(', ')}, which this sync does not apply`
      : '';
  return printable(`no ${kindNames(rules)} is under spec.path${others}`);
}

/** Git drops a folder with its last file. A path that never held the manifests is a slip, though. */
function refuseEmpty(situation: Situation): Refusal | undefined {
  const { missingPath, allowEmpty } = situation;
  if (missingPath && !(missingPath.wasHere && allowEmpty)) {
    const fix = missingPath.wasHere
      ? 'correct spec.path, or set spec.allowEmpty to prune everything'
      : 'correct spec.path or spec.ref';
    return {
      reason: 'PathNotFound',
      message: printable(`${missingPath.path}: no such file or folder; ${fix}`),
    };
  }
  const message = `${describeEmpty(situation)}; correct it, or set spec.allowEmpty`;
  return allowEmpty ? undefined : { reason: 'NoManifests', message };
}

/**
 * An object is deleted only if all of this holds: this source applied it, from this URL and path; the commit lacks
 * it; nothing that the commit skips may hold it; no other source declares it, or may; and it has no prune guard.
 */
export function decideChanges(situation: Situation): Changes | Refusal {
  const { rules, source, manifests, location, others, prune } = situation;
  const { keys } = rules.manifests;
  const live = byTitle(situation.live);
  // An earlier release of the operator may have synced other kinds. Their objects are let go.
  const known = situation.inventories.get(source) ?? [];
  const declared = declarationsOf(manifests.objects).map((it) => ({ ...it, location }));
  const wanted = new Set(declared.map(titleOf));

  const absent = known.flatMap((entry) => {
    const object = live.get(titleOf(entry));
    if (!object || wanted.has(titleOf(entry)) || !isOwn(object, source, rules)) return [];
    const isGoing = object.metadata.deletionTimestamp !== undefined;
    const isGuarded = isPruneDisabled(object.metadata.annotations, keys.prune);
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
      const fix = `if it is to go, run: ${deleteCommand(rules, entry)}`;
      const why = guarded.has(title)
        ? `it has ${keys.prune}: disabled`
        : 'no commit shows that it was removed from this URL and path';
      changes.notes.push(`${title} is kept, as ${why}; ${fix}`);
      continue;
    }
    const doubt = isGoing ? undefined : waitForOthers(entry, others);
    remaining.push({ ...entry, state: doubt ? 'Moving' : 'Removed' });
    const users = situation.live
      .filter((user) => rules.references(user).some((it) => titleOf(it) === title))
      .map((user) => titleOf(entryOf(user)));
    const keeper = users.find((user) => guarded.has(user));
    if (keeper && !isGoing) {
      changes.notes.push(`${title} is kept, as ${keeper} uses it; it is deleted once that has gone`);
      continue;
    }
    const wait = doubt ?? (users[0] && `is still used by ${users[0]}`);
    changes.waits.push(printable(`${title} ${wait ?? 'is being deleted'}`));
    if (!wait && !isGoing) changes.deletions.push({ kind, name });
  }
  for (const it of manifests.skipped.filter(({ category }) => category === 'unreadable'))
    changes.notes.push(
      `Passed over ${formatProblem({ ...it, fix: `if it holds a ${kindNames(rules)}, ${it.fix}` })}`,
    );
  if (wanted.size === 0 && manifests.otherKinds.length > 0)
    changes.notes.push(`There is ${describeEmpty(situation).replace(' is under', ' under')}`);
  return { ...changes, inventory: withEntries(declared, remaining) };
}

/** Whether `source` applied this very object and nobody has claimed it since. Only then may it prune it. */
export function isOwn(object: Live, source: string, { manifests: { keys } }: Rules): boolean {
  return (
    object.metadata.annotations?.[keys.source] === source && !otherOwner(object, { source, keys }, new Map())
  );
}

function deleteCommand(rules: Rules, entry: Entry): string {
  const { plural, group } = kindOf(rules, entry);
  return `kubectl delete ${group ? `${plural}.${group}` : plural} ${entry.name.replace(/^(.*)\/(.*)/, '$2 --namespace $1')}`;
}
