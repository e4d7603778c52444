import type {
  Applied,
  ClientOptions,
  Draft,
  Eviction,
  Feed,
  Patch,
  PatchOptions,
  Selection,
  Target,
  WriteOptions,
} from './client-types.js';
import { systemClock, type Clock } from './clock.js';
import { exchange, stream, type Line, type Request } from './exchange.js';
import { Pod } from './kinds.js';
import type { DeepReadonly, Kind, KubeObject } from './object.js';
import { copyOf } from './sharing.js';
import { ApiError, hasCode, type Status, type Transport } from './transport.js';
import { readEvent, type EventType } from './watch-event.js';

const asMetadata = (form: string): string => `application/json;as=${form};g=meta.k8s.io;v=v1`;

function eachOnce(tell: (message: string) => void): (message: string) => void {
  const told = new Set<string>();
  return (message) => {
    if (told.has(message)) return;
    if (told.size >= 1000) told.clear();
    told.add(message);
    tell(message);
  };
}

/** The server takes what precedes the slash as the field manager of a write that names none. */
const userAgentOf = (fieldManager: string): string => `${encodeURIComponent(fieldManager)}/poolwright-sdk`;

type StatusField<T> = T extends { status?: infer S } ? NonNullable<S> : never;

/** What a write taught: the object as stored, and whether it has ceased to exist. */
export type WriteObserver = (kind: Kind<unknown>, object: KubeObject, gone: boolean) => void;

const watchSeconds = 90;

function locate(target: Target): Exclude<Target, string>['metadata'] {
  return typeof target === 'string' ? { name: target } : target.metadata;
}

function collectionPath(kind: Kind<unknown>, namespace: string | undefined): string {
  const scope = kind.namespaced && namespace ? `/namespaces/${encodeURIComponent(namespace)}` : '';
  return `${kind.group ? '/apis' : '/api'}/${kind.apiVersion}${scope}/${kind.plural}`;
}

function objectPath(kind: Kind<unknown>, target: Target): string {
  const { name, namespace } = locate(target);
  // An empty name would address the whole collection, and a DELETE would empty it.
  if (!name || name === '.' || name === '..') throw new Error(`"${name}" is not the name of a ${kind.kind}.`);
  if (kind.namespaced && !namespace) throw new Error(`${kind.kind} ${name} needs a namespace.`);
  return `${collectionPath(kind, namespace)}/${encodeURIComponent(name)}`;
}

/** The server answers the write that ends an object's life with that object's last state. */
function isGone({ metadata, spec }: KubeObject & { spec?: { finalizers?: unknown[] } }): boolean {
  const held = metadata.finalizers?.length || metadata.deletionGracePeriodSeconds || spec?.finalizers?.length;
  return metadata.deletionTimestamp !== undefined && !held;
}

/**
 * Reads and writes plain JSON, so no field is lost or renamed. Writes fill in `apiVersion` and `kind`, refuse
 * unknown fields, and reach the caches of every Operator on this connection before they resolve.
 * Failures are ApiErrors. Get one from `connect()`.
 */
export class Client {
  #line: Line;
  #fieldManager: string;
  #observers = new Set<WriteObserver>();

  constructor(transport: Transport, options: ClientOptions = {}) {
    this.#fieldManager = options.fieldManager ?? 'operator';
    this.#line = {
      transport,
      clock: options.clock ?? systemClock,
      timeout: options.timeout ?? 30_000,
      signals: [],
      userAgent: userAgentOf(this.#fieldManager),
      onWarning: eachOnce(options.onWarning ?? ((message) => process.stderr.write(`Warning: ${message}\n`))),
    };
  }

  get server(): string {
    return this.#line.transport.server;
  }

  /** @internal What reconnections wait on, whatever clock an operator's controllers have. */
  get clock(): Clock {
    return this.#line.clock;
  }

  /** The same connection with another field manager, or one that ends and refuses requests once `signal` fires. */
  with(options: { signal?: AbortSignal; fieldManager?: string }): Client {
    const client = new Client(this.#line.transport);
    const { signals } = this.#line;
    client.#line = { ...this.#line, signals: options.signal ? [...signals, options.signal] : signals };
    client.#fieldManager = options.fieldManager ?? this.#fieldManager;
    if (options.fieldManager) client.#line.userAgent = userAgentOf(options.fieldManager);
    client.#observers = this.#observers;
    return client;
  }

  /** @internal How an Operator counts its requests, and logs warnings. */
  observed(onAnswer: Line['onAnswer'], onWarning: Line['onWarning']): Client {
    const client = this.with({});
    Object.assign(client.#line, { onAnswer, onWarning: eachOnce(onWarning) });
    return client;
  }

  /** The same connection, on which all but a GET fails before it is sent. So it does in every client made from it. */
  readOnly(): Client {
    const { transport } = this.#line;
    const client = this.with({});
    client.#line.transport = {
      server: transport.server,
      close: () => transport.close(),
      send(request) {
        if (request.method === 'GET') return transport.send(request);
        const message = `${request.method} ${request.path} was not sent, as this client only reads.`;
        return Promise.reject(new ApiError({ code: 405, reason: 'ReadOnly', message }));
      },
    };
    return client;
  }

  /** Drops the connections. Idle ones never keep the process alive. */
  close(): void {
    this.#line.transport.close();
  }

  /** Any request. Returns the answer's JSON, or its text. Caches learn of such a write only from their watch. */
  request<T = unknown>(request: Request): Promise<T> {
    return exchange(this.#line, request) as Promise<T>;
  }

  /** Returns undefined if there is no such object. */
  async get<T extends KubeObject>(kind: Kind<T>, name: string, namespace?: string): Promise<T | undefined> {
    try {
      return await this.request<T>({ path: objectPath(kind, { metadata: { name, namespace } }) });
    } catch (error) {
      if (hasCode(error, 404)) return undefined;
      throw error;
    }
  }

  /** One consistent listing, fetched in pages. */
  async list<T extends KubeObject>(kind: Kind<T>, selection: Selection = {}): Promise<T[]> {
    const all: T[] = [];
    for await (const { items } of this.pages(kind, selection)) for (const item of items) all.push(item);
    return all;
  }

  /** As `list`, without holding more than a page in memory. */
  async *pages<T extends KubeObject>(
    kind: Kind<T>,
    { namespace, labelSelector, fieldSelector, metadataOnly }: Feed = {},
  ): AsyncGenerator<{ items: T[]; resourceVersion: string }> {
    let next: string | undefined;
    do {
      const page = await this.request<{
        items?: T[] | null;
        metadata?: { resourceVersion: string; continue?: string };
      }>({
        path: collectionPath(kind, namespace),
        query: { limit: 500, continue: next, labelSelector, fieldSelector },
        accept: metadataOnly ? asMetadata('PartialObjectMetadataList') : undefined,
      });
      if (!page.metadata) {
        const message = `${this.server} did not answer with a list of ${kind.plural}. Check that it is a Kubernetes API server.`;
        throw new ApiError({ code: 502, message });
      }
      const items = page.items ?? [];
      for (const item of items) {
        item.apiVersion = kind.apiVersion;
        item.kind = kind.kind;
      }
      yield { items, resourceVersion: page.metadata.resourceVersion };
      next = page.metadata.continue;
    } while (next);
  }

  /** @internal One watch, which ends within two minutes. */
  watch<T extends KubeObject>(
    kind: Kind<T>,
    {
      namespace,
      labelSelector,
      fieldSelector,
      resourceVersion,
      metadataOnly,
    }: Feed & { resourceVersion: string },
    onEvent: (type: EventType, object: T) => void,
  ): Promise<void> {
    const watch = { watch: true, allowWatchBookmarks: true, timeoutSeconds: watchSeconds, resourceVersion };
    const request = {
      path: collectionPath(kind, namespace),
      query: { ...watch, labelSelector, fieldSelector },
      accept: metadataOnly ? asMetadata('PartialObjectMetadata') : undefined,
    };
    // A connection that outlives the server's own timeout is dead, though it looks open.
    return stream(this.#line, request, (watchSeconds + 5) * 1000, (text) => {
      const event = readEvent(text);
      if (metadataOnly) Object.assign(event.object, { apiVersion: kind.apiVersion, kind: kind.kind });
      onEvent(event.type, event.object as T);
    });
  }

  /** Fails with the reason `AlreadyExists` if the name is taken. */
  async create<T extends KubeObject>(
    kind: Kind<T>,
    object: NoInfer<Draft<T>>,
    options: WriteOptions = {},
  ): Promise<T> {
    const { namespace } = (object as KubeObject).metadata;
    if (kind.namespaced && !namespace) throw new Error(`A new ${kind.kind} needs metadata.namespace.`);
    const body = { ...(object as object), apiVersion: kind.apiVersion, kind: kind.kind };
    return this.#write(kind, { method: 'POST', path: collectionPath(kind, namespace), body }, options);
  }

  /** Server-side apply. Without `force`, a field that another manager owns gives a 409 that names it in `causes`. */
  async apply<T extends KubeObject>(
    kind: Kind<T>,
    object: NoInfer<DeepReadonly<T> | Draft<T> | Applied<T>>,
    options: WriteOptions & { force?: boolean } = {},
  ): Promise<T> {
    const request: Request = {
      method: 'PATCH',
      path: objectPath(kind, object as KubeObject),
      query: { force: options.force },
      contentType: 'application/apply-patch+yaml',
      body: { ...(object as object), apiVersion: kind.apiVersion, kind: kind.kind },
    };
    return this.#write(kind, request, options);
  }

  /** A JSON merge patch. */
  async patch<T extends KubeObject>(
    kind: Kind<T>,
    target: Target,
    patch: NoInfer<Patch<T>>,
    options: PatchOptions = {},
  ): Promise<T> {
    return this.#merge(kind, objectPath(kind, target), patch, options);
  }

  /** A JSON merge patch of the status. Pass its fields, without the outer `status`. */
  async patchStatus<T extends KubeObject>(
    kind: Kind<T>,
    target: Target,
    status: NoInfer<Patch<StatusField<T>>>,
    options: PatchOptions = {},
  ): Promise<T> {
    return this.#merge(kind, `${objectPath(kind, target)}/status`, { status }, options);
  }

  /**
   * Returns false if the object was gone already. With a `uid`, by default the target's own, a newer object of
   * the same name is left alone.
   */
  async delete(
    kind: Kind<unknown>,
    target: Target,
    options: {
      uid?: string;
      gracePeriodSeconds?: number;
      propagationPolicy?: 'Background' | 'Foreground' | 'Orphan';
      dryRun?: boolean;
    } = {},
  ): Promise<boolean> {
    const known = locate(target);
    const { uid = known.uid, dryRun, ...rest } = options;
    const body = { ...rest, preconditions: { uid }, dryRun: dryRun ? ['All'] : undefined };
    let answer: KubeObject | (Status & { kind: 'Status' });
    try {
      answer = await this.request({ method: 'DELETE', path: objectPath(kind, target), body });
    } catch (error) {
      if (!hasCode(error, 404) && !(uid && hasCode(error, 409) && /UID/.test(error.message))) throw error;
      this.#tellGone(kind, target, uid);
      return false;
    }
    if (dryRun) return true;
    if (answer.kind === 'Status') {
      this.#tellGone(kind, target, (answer as Status).details?.uid ?? uid);
    } else {
      const last = answer as KubeObject;
      this.#tell(kind, last, last.metadata.deletionTimestamp === undefined || isGone(last));
    }
    return true;
  }

  /** Evicts through the Eviction API, once, and only the pod with this uid if it has one. */
  async evict(
    pod: Exclude<Target, string>,
    options: { gracePeriodSeconds?: number } = {},
  ): Promise<Eviction> {
    const { name, namespace, uid } = pod.metadata;
    const deleteOptions = { ...options, preconditions: { uid } };
    const body = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name, namespace }, deleteOptions };
    try {
      await this.request({ method: 'POST', path: `${objectPath(Pod, pod)}/eviction`, body, retry: false });
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      if (error.code === 404 || (error.code === 409 && /UID/.test(error.message))) {
        this.#tellGone(Pod, pod, uid);
        return { type: 'gone' };
      }
      const isEnding = error.causes.some(({ reason }) => reason === 'NamespaceTerminating');
      if (error.code !== 429 && !isEnding && !/more than one PodDisruptionBudget/.test(error.message))
        throw error;
      return { type: 'blocked', message: error.causes[0]?.message ?? error.message };
    }
    if (this.#observers.size === 0) return { type: 'evicted' };
    // The answer does not hold the pod, so read it. If that fails the eviction still stands, and the watch will tell.
    await this.get(Pod, name, namespace).then(
      (now) => (now ? this.#tell(Pod, now, false) : this.#tellGone(Pod, pod, uid)),
      () => undefined,
    );
    return { type: 'evicted' };
  }

  /** @internal How an Operator's caches hear of writes. Returns a function that ends it. */
  onWrite(observer: WriteObserver): () => void {
    this.#observers.add(observer);
    return () => this.#observers.delete(observer);
  }

  #merge<T extends KubeObject>(
    kind: Kind<T>,
    path: string,
    patch: object,
    options: PatchOptions,
  ): Promise<T> {
    const { resourceVersion } = options;
    const { metadata } = patch as { metadata?: object };
    const body = resourceVersion ? { ...patch, metadata: { ...metadata, resourceVersion } } : patch;
    const contentType = 'application/merge-patch+json';
    return this.#write(kind, { method: 'PATCH', path, contentType, body }, options);
  }

  async #write<T extends KubeObject>(kind: Kind<T>, request: Request, options: WriteOptions): Promise<T> {
    const query = {
      ...request.query,
      fieldManager: options.fieldManager ?? this.#fieldManager,
      fieldValidation: 'Strict',
      dryRun: options.dryRun ? 'All' : undefined,
    };
    const stored = await this.request<T>({ ...request, query });
    if (!options.dryRun) this.#tell(kind, stored, isGone(stored));
    return stored;
  }

  /** The target's version lets a cache that lags ignore earlier objects of the same name too. */
  #tellGone(kind: Kind<unknown>, target: Target, uid: string | undefined): void {
    const known = locate(target);
    const namespace = kind.namespaced ? known.namespace : undefined;
    const resourceVersion = known.uid === uid ? known.resourceVersion : undefined;
    this.#tell(kind, { metadata: { name: known.name, namespace, uid, resourceVersion } }, true);
  }

  #tell(kind: Kind<unknown>, object: KubeObject, gone: boolean): void {
    if (this.#observers.size === 0) return;
    // The caller owns the answer and may change it.
    const copy = copyOf(object);
    for (const observer of this.#observers) observer(kind, copy, gone);
  }
}
