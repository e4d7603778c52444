// What a source answers for, and what becomes of an object that its commit no longer has. Pure.
import { posix } from 'node:path';
import type { GitSource } from '../../crds/index.js';
import type { DeepReadonly } from '../../operator/sdk/index.js';
import { titleOf, type Declaration, type Skipped } from '../load/index.js';

export type Entry = DeepReadonly<NonNullable<NonNullable<GitSource['status']>['inventory']>[number]>;

/** What another GitSource declares, as read no earlier than our own commit was. */
export interface OtherSource {
  name: string;
  /** By `titleOf`. */
  declared: ReadonlySet<string>;
  skipped: readonly Skipped[];
  /** If it reads our repository: what it skips in our commit, and did not in the one that we last applied. */
  newlySkipped?: readonly Skipped[];
  /** Why `declared` may lack something. */
  unknown?: string;
}

/**
 * The entry as a declaration that a commit at `location` can take back. An object that was read from another URL or
 * path, or from a file that nobody recorded, has none: no commit here can show that its author removed it.
 */
export function declarationAt(location: string, entry: Entry): Declaration | undefined {
  const { kind, name, file } = entry;
  return entry.location === location && file !== undefined ? { kind, name, file } : undefined;
}

export const takerOf = (entry: Entry, others: readonly OtherSource[]): OtherSource | undefined =>
  others.find(({ declared }) => declared.has(titleOf(entry)));

/** Without its file, an entry is never pruned, even if the other source goes before it has taken the object. */
export const handedOver = ({ kind, name }: Entry): Entry => ({ kind, name, state: 'Moving' });

/** Why an object that no source is known to declare must not be deleted yet. */
export function waitForOthers(entry: Entry, others: readonly OtherSource[]): string | undefined {
  // A file or folder that arrived damaged most likely still has its name.
  const steps = entry.file?.split('/') ?? [];
  for (const { name, unknown, skipped } of others) {
    const namesake = skipped.find(
      (it) => it.category !== 'foreign' && steps.includes(posix.basename(it.name)),
    );
    const why = unknown ?? (namesake && `cannot read ${namesake.file}`);
    if (why)
      return `may have moved to the GitSource ${name}, which ${why}; mend or delete that source, or delete the object by hand`;
  }
  return undefined;
}

/** `inventory`, with `entries` added or put in place of those for the same objects. */
export function withEntries(inventory: readonly Entry[], entries: readonly Entry[]): Entry[] {
  const byTitle = new Map([...inventory, ...entries].map((entry) => [titleOf(entry), entry]));
  return [...byTitle.values()].sort((a, b) => (titleOf(a) < titleOf(b) ? -1 : 1));
}

type Stored = { readonly inventory?: readonly Entry[]; readonly retained?: readonly Entry[] };

export const entriesOf = (status: Stored | undefined): Entry[] => [
  ...(status?.inventory ?? []),
  ...(status?.retained ?? []),
];

/** The entries as a status holds them. */
export function storedEntries(entries: readonly Entry[]): Stored {
  const retained = entries.filter(({ state }) => state === 'Moving' || state === 'Kept');
  return {
    inventory: entries.filter((it) => !retained.includes(it)),
    retained: retained.length > 0 ? retained : undefined,
  };
}
