// The tags that say what is ours. Pure.
import { createHash } from 'node:crypto';
import { byKey } from '../../../crds/index.js';

export const tagKeys = {
  cluster: 'poolwright.dev/cluster',
  claim: 'poolwright.dev/claim',
  pool: 'poolwright.dev/pool',
  /** The dearest offering of its launch: its price while the catalog has none. */
  price: 'poolwright.dev/price-ceiling',
  /** A notice is kept on the instance, so that it outlives the queue's message and this process. */
  interrupted: 'poolwright.dev/interrupted',
  /** The reservation that it was launched into. An on-demand instance can be in an open one by chance. */
  reservation: 'poolwright.dev/reservation',
  /** Marks of the template's tag keys, so that a dropped one can be told from someone else's. */
  userKeys: 'poolwright.dev/template-tags',
} as const;

export type Tags = Readonly<Record<string, string>>;

/** As many marks as fit a tag's value, which also leaves room for our own under EC2's limit of 50 tags. */
export const mostUserTags = 40;

export const isReservedTag = (key: string): boolean =>
  /^(aws:|poolwright\.dev\/|kubernetes\.io\/cluster\/)/i.test(key);

const markOf = (key: string): string => createHash('sha256').update(key).digest('base64url').slice(0, 5);

export const clusterTags = (cluster: string): Tags => ({
  [tagKeys.cluster]: cluster,
  [`kubernetes.io/cluster/${cluster}`]: 'owned',
});

export function userTags(tags: Tags): Tags {
  const own = Object.entries(tags).filter(([key]) => !isReservedTag(key));
  const marks = own.map(([key]) => markOf(key)).sort();
  return { ...Object.fromEntries(own), [tagKeys.userKeys]: marks.join(' ') };
}

export function droppedKeys(present: Tags, wanted: Tags): string[] {
  const marks = new Set(present[tagKeys.userKeys]?.split(' '));
  return Object.keys(present).filter(
    (key) => marks.has(markOf(key)) && !isReservedTag(key) && !Object.hasOwn(wanted, key),
  );
}

export const tagList = (tags: Tags): { Key: string; Value: string }[] =>
  Object.entries(tags)
    .sort(byKey)
    .map(([Key, Value]) => ({ Key, Value }));

export const readTags = (list: readonly { Key?: string; Value?: string }[] = []): Tags =>
  Object.fromEntries(list.map(({ Key = '', Value = '' }) => [Key, Value]));

export const tagFilter = (key: string, ...Values: string[]): { Name: string; Values: string[] } => ({
  Name: `tag:${key}`,
  Values,
});

export const tagFilters = (tags: Tags = {}): ReturnType<typeof tagFilter>[] =>
  Object.entries(tags).map(([key, value]) => tagFilter(key, value));
