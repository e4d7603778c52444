// Decides which version of each object is current, given a listing, a watch, and own writes that run ahead of both.
import { keyOf, type Change, type View } from './cache.js';
import type { Clock } from './clock.js';
import type { KubeObject } from './object.js';

interface Version {
  resourceVersion: string;
  uid: string | undefined;
}

/** An own write took the object out of the cache. Older events, and any for a deleted `uid`, must not restore it. */
interface Tombstone extends Version {
  at: number;
}

interface Page {
  items: KubeObject[];
  resourceVersion: string;
}

type Pending = [View, Change][];

const tombstoneLife = 10 * 60_000;

/** Resource versions are decimal numbers, too long for a double on some servers. */
const isAfter = (a: string, b: string): boolean => (a.length === b.length ? a > b : a.length > b.length);

const versionOf = ({ metadata }: KubeObject): Version => ({
  resourceVersion: metadata.resourceVersion ?? '',
  uid: metadata.uid,
});

export class Store {
  readonly views: View[] = [];
  /** The listing and the watch have delivered everything up to this resource version. */
  position = '';
  readonly #clock: Clock;
  readonly #versions = new Map<string, Version>();
  readonly #tombstones = new Map<string, Tombstone>();
  #writtenWhileListing: Set<string> | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  uidAt(key: string): string | undefined {
    return this.#versions.get(key)?.uid;
  }

  holds(objects: readonly KubeObject[]): boolean {
    const isHeld = ({ metadata: { name, namespace, resourceVersion } }: KubeObject): boolean =>
      this.#versions.get(keyOf(name, namespace))?.resourceVersion === resourceVersion;
    return objects.length === this.#versions.size && objects.every(isHeld);
  }

  /** Swaps a whole listing in at once. If it fails midway, nothing changes. */
  async replace(pages: AsyncIterable<Page> | readonly Page[]): Promise<void> {
    const listed = new Map<string, { version: Version; values: unknown[] } | 'unchanged'>();
    const written = (this.#writtenWhileListing = new Set());
    let position = '';
    try {
      for await (const { items, resourceVersion } of pages) {
        position = resourceVersion;
        for (const object of items) {
          const key = keyOf(object.metadata.name, object.metadata.namespace);
          const version = versionOf(object);
          const known = this.#versions.get(key);
          const same = known?.resourceVersion === version.resourceVersion && known.uid === version.uid;
          listed.set(key, same ? 'unchanged' : { version, values: this.#shape(key, object) });
        }
      }
    } finally {
      this.#writtenWhileListing = undefined;
    }

    // Only a write made during the listing can be ahead of it. For the rest the listing is the truth even if its
    // versions are lower, as they are after etcd is restored from a backup.
    const pending: Pending = [];
    for (const key of this.#tombstones.keys()) if (!written.has(key)) this.#tombstones.delete(key);
    for (const [key, { resourceVersion }] of this.#versions)
      if (!listed.has(key) && !(written.has(key) && isAfter(resourceVersion, position)))
        this.#remove(key, pending);
    for (const [key, entry] of listed)
      if (entry !== 'unchanged' && (!written.has(key) || this.#isNews(key, entry.version)))
        this.#put(key, entry.version, entry.values, pending);
    this.position = position;
    announce(pending);
  }

  watched(type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK', object: KubeObject): void {
    const version = versionOf(object);
    this.position = version.resourceVersion;
    if (type === 'BOOKMARK') return;
    const key = keyOf(object.metadata.name, object.metadata.namespace);
    const pending: Pending = [];
    if (type !== 'DELETED') {
      if (this.#isNews(key, version)) this.#put(key, version, this.#shape(key, object), pending);
    } else if (!isAfter(this.#versions.get(key)?.resourceVersion ?? '', version.resourceVersion)) {
      this.#remove(key, pending);
    }
    announce(pending);
  }

  /** The answer to an own write: the object is `selected` by this store, `unselected`, or `gone` for good. */
  wrote(object: KubeObject, fate: 'selected' | 'unselected' | 'gone'): void {
    const key = keyOf(object.metadata.name, object.metadata.namespace);
    const version = versionOf(object);
    const known = this.#versions.get(key);
    const pending: Pending = [];
    if (fate === 'gone') {
      const floor = (known ?? this.#tombstones.get(key))?.resourceVersion ?? '';
      const ahead = isAfter(version.resourceVersion, floor);
      // What the cache holds under this name may be a successor that the watch has brought.
      if (!version.uid || (known && known.uid !== version.uid && !ahead)) return;
      this.#bury(key, ahead ? version : { ...version, resourceVersion: floor }, pending);
    } else {
      // The watch was quicker than the answer, and may have brought later changes too.
      if (!isAfter(version.resourceVersion, this.position) || !this.#isNews(key, version)) return;
      if (fate === 'selected') this.#put(key, version, this.#shape(key, object), pending);
      else this.#bury(key, { ...version, uid: undefined }, pending);
    }
    this.#writtenWhileListing?.add(key);
    announce(pending);
  }

  #isNews(key: string, { resourceVersion, uid }: Version): boolean {
    const known = this.#versions.get(key);
    if (known) return isAfter(resourceVersion, known.resourceVersion);
    const tombstone = this.#tombstones.get(key);
    return !tombstone || (tombstone.uid !== uid && isAfter(resourceVersion, tombstone.resourceVersion));
  }

  #shape(key: string, object: KubeObject): unknown[] {
    return this.views.map((view) => view.shape(key, object));
  }

  #put(key: string, version: Version, values: unknown[], pending: Pending): void {
    const known = this.#versions.get(key);
    if (known && known.uid !== version.uid) this.#remove(key, pending);
    this.#versions.set(key, version);
    this.#tombstones.delete(key);
    this.views.forEach((view, at) => {
      const change = view.store(key, values[at], version.resourceVersion);
      if (change) pending.push([view, change]);
    });
  }

  #remove(key: string, pending: Pending): void {
    this.#versions.delete(key);
    for (const view of this.views) {
      const change = view.store(key, undefined, undefined);
      if (change) pending.push([view, change]);
    }
  }

  #bury(key: string, version: Version, pending: Pending): void {
    const now = this.#clock.now();
    for (const [old, { at, resourceVersion }] of this.#tombstones) {
      if (now - at < tombstoneLife || isAfter(resourceVersion, this.position)) break;
      this.#tombstones.delete(old);
    }
    // Deleting first keeps the map in order of age.
    this.#tombstones.delete(key);
    this.#tombstones.set(key, { ...version, at: now });
    this.#remove(key, pending);
  }
}

function announce(pending: Pending): void {
  for (const [view, change] of pending) view.announce(change);
}
