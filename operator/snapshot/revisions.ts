// Which revision a pool's committed spec calls for, and which old ones can go. The operator and a forecast both ask here.
import { blueprintChanges, byKey, digest, type FieldChange, isForType } from '../../crds/index.js';
import { compareText } from './metadata.js';
import type { Revision } from './pool.js';

type Images = Revision['images'];

const revisionsKept = 10;

export type Choice =
  { readonly type: 'keep' | 'reactivate'; readonly revision: Revision } | { readonly type: 'create' };

/** The planner rolls to the highest number. 0 while there is none. */
export const newestRevisionNumber = (stored: readonly { readonly revision: number }[]): number =>
  Math.max(0, ...stored.map(({ revision }) => revision));

const imagesKey = (images: Images): string => JSON.stringify(Object.entries(images).sort(byKey));

/** A type, or a variant such as `amd64-neuron`, that only one side has is no difference: no node has booted another in its place. */
export const sameImages = (a: Images, b: Images): boolean =>
  Object.keys({ ...a, ...b }).every(
    (key) => a[key] === b[key] || ((key.includes('-') || isForType(key)) && !(key in a && key in b)),
  );

/** The images of the types that a revision lacks. It takes them as they are, and is outdated once they change. */
export const addedImages = (own: Images, today: Images = {}): Images =>
  Object.fromEntries(Object.entries(today).filter(([key]) => isForType(key) && !(key in own)));

export const newestFirst = <T extends Pick<Revision, 'name' | 'number'>>(revisions: readonly T[]): T[] =>
  revisions.toSorted((a, b) => b.number - a.number || compareText(a.name ?? '', b.name ?? ''));

export function revisionName(pool: string, hash: string, images: Images): string {
  return `${pool}-${digest([hash, imagesKey(images)], 10)}`;
}

/** `follow` holds today's images if the pool follows them. Otherwise any images will do. */
export function chooseRevision(revisions: readonly Revision[], hash: string, follow?: Images): Choice {
  const all = newestFirst(revisions);
  // Only the newest takes types as they come. An older one would bring its verdict to images that it never had.
  const suits = ({ images }: Revision, at: number): boolean =>
    !follow ||
    (sameImages(images, follow) && (at === 0 || Object.keys(addedImages(images, follow)).length === 0));
  const suitable = all.filter((it, at) => it.hash === hash && suits(it, at));
  const [newest] = suitable;
  if (!newest) return { type: 'create' };
  const usable = suitable.find(({ verdict }) => verdict?.result !== 'Failed') ?? newest;
  // A later version of poolwright recorded `newest` with fields that this one cannot see, and it failed. The committed
  // spec only looks the same: it lacks those fields, so it is the revert, and the pool must not stay halted.
  const isReverted = newest.unknownFields !== undefined && newest.storedHash !== hash && usable !== newest;
  return newest === all[0] && !isReverted
    ? { type: 'keep', revision: newest }
    : { type: 'reactivate', revision: usable };
}

/** `inUse` holds what nodes, claims and an undo name: revisions, or hashes. */
export function expiredRevisions(
  revisions: readonly Revision[],
  inUse: ReadonlySet<string | undefined>,
): Revision[] {
  const all = newestFirst(revisions);
  // What the pool falls back on if the newest fails or is undone.
  const lastGood = all
    .slice(1)
    .find(({ verdict }) => verdict?.result === 'Good' && verdict.undoneAt === undefined);
  return all
    .slice(revisionsKept)
    .filter((it) => it !== lastGood && !inUse.has(it.name) && !inUse.has(it.storedHash));
}

/** The hashed fields that differ, and the images where both are known. */
export function changesBetween(before: Revision, after: Revision): FieldChange[] {
  const areKnown = [before, after].every(({ images }) => Object.keys(images).length > 0);
  const images = Object.keys(areKnown ? { ...before.images, ...after.images } : {})
    .map((arch) => ({ field: `images.${arch}`, before: before.images[arch], after: after.images[arch] }))
    .filter((change) => change.before !== change.after);
  return [...blueprintChanges(before.blueprint, after.blueprint), ...images];
}
