// Lists, then watches, for as long as the operator runs, and never gives up once it has started.
import type { Client } from './client.js';
import type { Feed } from './client-types.js';
import type { Clock } from './clock.js';
import { messageOf, type Logger } from './log.js';
import type { Kind, KubeObject } from './object.js';
import { selects } from './selector.js';
import { Store } from './store.js';
import { ApiError, hasCode } from './transport.js';

export type { Feed };

export interface Surroundings {
  client: Client;
  clock: Clock;
  log: Logger;
}

/**
 * It grows slowly, so that a cache is late by at most about half of an outage's length. Up to half is taken off by
 * chance, so that the watches that one outage broke do not all return at once.
 */
const retryDelay = (failures: number): number =>
  Math.min(250 * 1.5 ** (failures - 1), 10_000) * (1 - Math.random() / 2);

/** The server no longer has the events since our version, or has never reached that version. */
const needsListing = (error: unknown): boolean =>
  error instanceof ApiError &&
  (error.code === 410 || error.causes.some(({ reason }) => reason === 'ResourceVersionTooLarge'));

/** How often an optional kind that cannot be had is asked for again. */
const refusedRetryMs = 60_000;

export class Informer {
  /** Whether any of its caches cannot do without the kind. */
  isRequired = false;
  readonly kind: Kind;
  readonly store: Store;
  readonly selection: Feed;
  readonly #selects: (object: KubeObject) => boolean;
  readonly #around: Surroundings;
  /** Set while an optional kind cannot be listed or watched. */
  #isRefused = false;
  #hasWarned = false;

  constructor(kind: Kind, selection: Feed, around: Surroundings) {
    this.kind = kind;
    this.store = new Store(around.clock);
    this.selection = selection;
    this.#selects = selects(selection);
    this.#around = { ...around, log: around.log.child({ kind: kind.kind }) };
  }

  wrote(kind: Kind<unknown>, object: KubeObject, gone: boolean): void {
    if (kind.plural !== this.kind.plural || kind.apiVersion !== this.kind.apiVersion) return;
    const { apiVersion, kind: name, metadata } = object;
    const kept = this.selection.metadataOnly ? { apiVersion, kind: name, metadata } : object;
    this.store.wrote(kept, gone ? 'gone' : this.#selects(object) ? 'selected' : 'unselected');
  }

  /** Whether the store holds exactly what the server does now. It costs a listing. */
  async isCurrent(client: Client): Promise<boolean> {
    if (this.#isRefused) return true;
    return this.store.holds(await client.list(this.kind, { ...this.selection, metadataOnly: true } as Feed));
  }

  /** The first listing. Rejects once it has been failing for `patience`; a slow listing is no failure. */
  async sync(signal: AbortSignal, patience: number): Promise<void> {
    const { client, clock, log } = this.#around;
    const deadline = clock.now() + patience;
    for (let failures = 1; ; failures++) {
      try {
        await this.store.replace(client.with({ signal }).pages(this.kind, this.selection));
        return;
      } catch (error) {
        signal.throwIfAborted();
        if (this.#doesWithout(error)) return;
        if (clock.now() >= deadline) throw this.#explain(error);
        if (failures === 1)
          log.warn({ error: this.#explain(error).message }, 'Waiting for the first listing');
        await clock.sleep(Math.min(retryDelay(failures), deadline - clock.now()), signal);
      }
    }
  }

  /** Follows changes after `sync`, until `signal` fires. */
  async follow(signal: AbortSignal): Promise<void> {
    const { clock, log } = this.#around;
    const client = this.#around.client.with({ signal });
    const stopped = (): boolean => signal.aborted;
    let stale = this.#isRefused;
    let failures = 0;
    if (stale) await clock.sleep(refusedRetryMs, signal).catch(() => undefined);
    while (!stopped()) {
      const resuming = !stale;
      let opened: { at: number; resourceVersion: string } | undefined;
      let asked = 0;
      try {
        if (stale) await this.store.replace(client.pages(this.kind, this.selection));
        stale = false;
        this.#isRefused = false;
        opened = { at: clock.now(), resourceVersion: this.store.position };
        const from = { ...this.selection, resourceVersion: opened.resourceVersion };
        await client.watch(this.kind, from, (type, object) => this.store.watched(type, object));
      } catch (error) {
        if (stopped()) return;
        if (this.#doesWithout(error)) {
          // What can no longer be listed would go out of date. What only cannot be watched is listed again instead.
          if (stale) await this.store.replace([]);
          stale = true;
          await clock.sleep(refusedRetryMs, signal).catch(() => undefined);
          continue;
        }
        if (error instanceof ApiError) asked = Math.min(error.retryAfter ?? 0, 30) * 1000;
        stale ||= needsListing(error);
        log[needsListing(error) ? 'debug' : 'warn']({ error: messageOf(error) }, 'Watch interrupted');
      }
      // A watch that ends at once with nothing, even cleanly, must not become a busy loop.
      const useful =
        opened && (opened.resourceVersion !== this.store.position || clock.now() - opened.at > 10_000);
      failures = useful ? 0 : failures + 1;
      // A server that refuses to resume is back, and there is nothing to wait for.
      if (failures > 0 && !(resuming && stale))
        await clock.sleep(Math.max(asked, retryDelay(failures)), signal).catch(() => undefined);
    }
  }

  /** Whether the error is the refusal of an optional kind. Only a missing permission is worth a warning, and only once. */
  #doesWithout(error: unknown): boolean {
    const isForbidden = hasCode(error, 403);
    if (this.isRequired || !(isForbidden || hasCode(error, 404))) return false;
    const level = isForbidden && !this.#hasWarned ? 'warn' : 'debug';
    this.#around.log[level]({ error: messageOf(error) }, 'Going on without an optional kind');
    this.#hasWarned ||= isForbidden;
    this.#isRefused = true;
    return true;
  }

  #explain(error: unknown): Error {
    const { plural, apiVersion } = this.kind;
    if (!hasCode(error, 404)) return error instanceof Error ? error : new Error(String(error));
    const message = `The cluster at ${this.#around.client.server} does not serve ${plural} in ${apiVersion}. Install its CustomResourceDefinition.`;
    return new ApiError({ code: 404, reason: 'NotFound', message }, { cause: error });
  }
}
