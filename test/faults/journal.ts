// Every change to some kinds, in the one order in which etcd stored them.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client, Kind } from '../../operator/sdk/index.js';
import { until } from '../support/operator.js';

/** `after` is absent for a deletion, and `before` for a creation. */
export interface Change {
  revision: number;
  kind: string;
  before?;
  after?;
}

const versionsIn = (objects) => [...objects].map(([uid, it]) => uid + it.metadata.resourceVersion).sort();
const isSame = (a, b) => versionsIn(a).join() === versionsIn(b).join();

export class Journal {
  readonly #client: Client;
  readonly #ending = new AbortController();
  /** For each kind, its objects by UID. */
  readonly #states = new Map<Kind, Map<string, object>>();
  readonly #following: Promise<void>[] = [];
  readonly #listeners = new Set<(change: Change) => void>();
  #unread: Change[] = [];

  constructor(client: Client) {
    this.#client = client.with({ signal: this.#ending.signal });
  }

  async follow(kind: Kind) {
    const { objects, revision } = await this.#list(kind);
    this.#states.set(kind, new Map());
    this.#become(kind, objects, revision);
    this.#following.push(this.#watch(kind, revision));
  }

  /** As of the last change that has arrived. */
  now = (kind: Kind) => [...this.#states.get(kind)!.values()];

  /** Resolves with the `count`th change from now on that `matches`. */
  next(matches: (change: Change) => unknown, count = 1) {
    return new Promise<Change>((resolve) => {
      const listener = (change: Change) => {
        if (!matches(change) || --count > 0) return;
        this.#listeners.delete(listener);
        resolve(change);
      };
      this.#listeners.add(listener);
    });
  }

  /** The changes since the last call. Kinds arrive on separate watches, so it first waits for each to catch up. */
  async read() {
    const kinds = [...this.#states.keys()];
    const { revision } = await until(() => this.#list(kinds[0]));
    for (const kind of kinds)
      await until(async () => assert.ok(isSame((await this.#list(kind)).objects, this.#states.get(kind))));
    const changes = this.#unread.filter((change) => change.revision <= revision);
    this.#unread = this.#unread.filter((change) => change.revision > revision);
    return changes.sort((a, b) => a.revision - b.revision);
  }

  async close() {
    this.#ending.abort();
    await Promise.all(this.#following);
  }

  async #watch(kind: Kind, position: number) {
    let hasGap = false;
    while (!this.#ending.signal.aborted) {
      try {
        if (hasGap) {
          const { objects, revision } = await this.#list(kind);
          await this.#bridge(kind, position, revision, objects, (reached) => (position = reached));
          hasGap = false;
        }
        await this.#client.watch(kind, { resourceVersion: String(position) }, (type, object) => {
          position = Number(object.metadata.resourceVersion);
          if (type !== 'BOOKMARK')
            this.#record(kind, object.metadata.uid, type === 'DELETED' ? undefined : object, position);
        });
      } catch (error) {
        hasGap ||= error.code === 410;
        await sleep(250);
      }
    }
  }

  /** A new API server cannot resume a watch, but etcd still has each revision. Halving finds those that differ. */
  async #bridge(kind: Kind, from: number, to: number, objects, reach: (revision: number) => void) {
    if (to - from > 1 && !isSame(objects, this.#states.get(kind))) {
      const middle = Math.floor((from + to) / 2);
      await this.#bridge(kind, from, middle, (await this.#list(kind, middle)).objects, reach);
      return this.#bridge(kind, middle, to, objects, reach);
    }
    this.#become(kind, objects, to);
    reach(to);
  }

  #become(kind: Kind, objects, revision: number) {
    const known = this.#states.get(kind)!;
    for (const uid of new Set([...known.keys(), ...objects.keys()]))
      if (known.get(uid)?.metadata.resourceVersion !== objects.get(uid)?.metadata.resourceVersion)
        this.#record(kind, uid, objects.get(uid), revision);
  }

  #record(kind: Kind, uid: string, after, revision: number) {
    const known = this.#states.get(kind)!;
    const change = { revision, kind: kind.kind, before: known.get(uid), after };
    if (after) known.set(uid, after);
    else known.delete(uid);
    this.#unread.push(change);
    for (const listener of this.#listeners) listener(change);
  }

  async #list(kind: Kind, at?: number) {
    const { items, metadata } = await this.#client.request({
      path: `${kind.group ? '/apis' : '/api'}/${kind.apiVersion}/${kind.plural}`,
      query: at === undefined ? {} : { resourceVersion: at, resourceVersionMatch: 'Exact' },
    });
    return {
      objects: new Map(items.map((object) => [object.metadata.uid, object])),
      revision: Number(metadata.resourceVersion),
    };
  }
}
