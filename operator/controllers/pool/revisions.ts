// Which revision a pool's committed spec calls for, and which old ones can go. Pure.
import { byKey, digest } from '../../../crds/index.js';
import type { Images } from '../../cloud/cloud.js';
import type { Revision } from '../../snapshot/pool.js';

const revisionsKept = 10;

export type Choice =
  { readonly type: 'keep' | 'reactivate'; readonly revision: Revision } | { readonly type: 'create' };

/** The planner rolls to the highest number. 0 while there is none. */
export const targetNumber = (stored: readonly { readonly revision: number }[]): number =>
  Math.max(0, ...stored.map(({ revision }) => revision));

const imagesKey = (images: Images): string => JSON.stringify(Object.entries(images).sort(byKey));
export const sameImages = (a: Images, b: Images): boolean => imagesKey(a) === imagesKey(b);

export const newestFirst = (revisions: readonly Revision[]): Revision[] =>
  revisions.toSorted((a, b) => b.number - a.number);

export function revisionName(pool: string, hash: string, images: Images): string {
  return `${pool}-${digest([hash, imagesKey(images)], 10)}`;
}

/** `follow` holds today's images if the pool follows them. Otherwise any images will do. */
export function chooseRevision(revisions: readonly Revision[], hash: string, follow?: Images): Choice {
  const all = newestFirst(revisions);
  const suitable = all.filter((it) => it.hash === hash && (!follow || sameImages(it.images, follow)));
  const [newest] = suitable;
  if (!newest) return { type: 'create' };
  if (newest === all[0]) return { type: 'keep', revision: newest };
  return {
    type: 'reactivate',
    revision: suitable.find(({ verdict }) => verdict?.result !== 'Failed') ?? newest,
  };
}

/** `inUse` holds what nodes, claims and an undo name: revisions, or hashes. */
export function expiredRevisions(
  revisions: readonly Revision[],
  inUse: ReadonlySet<string | undefined>,
): Revision[] {
  const all = newestFirst(revisions);
  const lastGood = all.find(({ verdict }) => verdict?.result === 'Good');
  return all
    .slice(revisionsKept)
    .filter((it) => it !== lastGood && !inUse.has(it.name) && !inUse.has(it.storedHash));
}
