import { once } from 'node:events';
import { Registry } from 'prom-client';
import {
  configurationsOf,
  type WebhookAddress,
  type WebhookConfigurations,
} from './admission/configuration.js';
import type { MutatorOptions, ValidatorOptions, Webhook } from './admission/review.js';
import { serveWebhooks, type WebhookServerOptions } from './admission/server.js';
import { viewOf, type Cache, type Indexer, type View } from './cache.js';
import type { Client, Selection } from './client.js';
import { checkOnRead, sharedAbortController, systemClock, type Clock } from './clock.js';
import type { ControllerHandle, ControllerOptions, Loop, LoopOptions, Predicate } from './context.js';
import { Controller, type Subject } from './controller.js';
import { serveEndpoints, type EndpointOptions } from './endpoints.js';
import { Recorder, type EventNote, type EventSubject } from './events.js';
import type { Informer } from './informer.js';
import { Informers, type Shape } from './informers.js';
import { Event, Lease } from './kinds.js';
import { Election, type LeaderElectionOptions } from './lease.js';
import { messageOf, stderrLogger, type Logger } from './log.js';
import { Metrics } from './metrics.js';
import type { DeepReadonly, Kind, KubeObject, Metadata } from './object.js';
import { Queue } from './queue.js';
import { rbacFor, type Permission, type Rbac } from './rbac.js';
import { Runtime } from './runtime.js';

export interface OperatorOptions extends EndpointOptions {
  /** The field manager of its writes and the source of its Events. */
  name: string;
  /** From `connect()`. */
  client: Client;
  /** The one namespace that its caches, permissions and webhooks keep to, unless they name another. Default: all. */
  namespace?: string;
  /** Where `validate` and `mutate` are served, at `bindAddress`, on every replica. */
  webhooks?: WebhookServerOptions;
  /** The time of its controllers and loops. Default: the system's. */
  clock?: Clock;
  /** Default: warnings and errors on stderr. */
  log?: Logger;
  /** Lets several replicas run: one acts, and the others keep their caches warm. Default: no election. */
  leaderElection?: LeaderElectionOptions;
  /** Its clients refuse every write, and `rbac()` asks for no Events. Default: false. */
  readOnly?: boolean;
  /** How long a first listing may keep failing before `run` rejects with the cause. Default: 15 s. */
  startTimeout?: number;
  /** How long a stop waits for running work. Default: 30 s. */
  stopTimeout?: number;
}

export interface CacheOptions<T, V, Index extends string> extends Selection {
  /**
   * What to keep of each object; undefined leaves it out. Write it before `indexes`, whose type follows it.
   * Default: all but `metadata.managedFields`.
   */
  transform?: (object: DeepReadonly<T>) => V | undefined;
  indexes?: Record<Index, Indexer<DeepReadonly<NoInfer<V>>>>;
}

/** Declare caches, controllers, loops and tasks, then call `run` once. */
export class Operator {
  readonly name: string;
  /** Its writes are in the caches, and have reached `onChange` handlers, before they resolve. A lost Lease ends it. */
  readonly client: Client;
  readonly clock: Clock;
  readonly log: Logger;
  /** Add your own with `new Gauge({ name, help, registers: [operator.metrics] })` from prom-client. */
  readonly metrics = new Registry();
  /** Resolves once the caches are full, on a standby too. Rejects if `run` ends before that. */
  readonly ready: Promise<void>;

  readonly #options: OperatorOptions;
  readonly #informers: Informers;
  readonly #workers: Pick<Queue, 'start' | 'stop' | 'load'>[] = [];
  readonly #webhooks: Webhook[] = [];
  readonly #tasks: { job: (signal: AbortSignal) => Promise<void>; everyReplica: boolean }[] = [];
  readonly #runningTasks: Promise<void>[] = [];
  /** Watches and the Lease's renewal. */
  readonly #background: Promise<void>[] = [];
  readonly #failures: unknown[] = [];
  readonly #metrics = new Metrics(this.metrics);
  readonly #election: Election | undefined;
  readonly #permissions: Permission[] = [];
  /** Controllers stop first. Caches and Events go on until those have ended. */
  readonly #working = sharedAbortController();
  readonly #connected = sharedAbortController();
  /** Fires only when the Lease is lost, and ends every request. */
  readonly #entitled = sharedAbortController();
  readonly #runtime: Runtime;
  readonly #recorder: Recorder;
  #settleReady: { resolve: () => void; reject: (error: unknown) => void } | undefined;
  #phase: 'new' | 'starting' | 'standby' | 'leading' = 'new';

  constructor(options: OperatorOptions) {
    const { name, clock = systemClock, log = stderrLogger() } = options;
    const host = options.client.server.replace(/^\w+:\/\/([^/]*).*/, '$1');
    const client = (options.readOnly ? options.client.readOnly() : options.client)
      .with({
        fieldManager: name,
        signal: this.#entitled.signal,
      })
      .counted((method, code) => this.#metrics.countRequest(host, method, code));
    this.#options = options;
    this.name = name;
    this.client = client;
    this.clock = clock;
    this.log = log;
    this.#informers = new Informers({ client, clock: client.clock, log });
    if (!options.readOnly) this.#permissions.push({ kind: Event, verbs: ['create', 'patch'] });
    this.#election = options.leaderElection && this.#elect(options.leaderElection);
    this.#recorder = new Recorder(name, {
      client: client.with({ signal: this.#connected.signal }),
      clock,
      log,
    });
    this.#runtime = new Runtime({
      signal: this.#working.signal,
      client,
      clock,
      log,
      event: this.event.bind(this),
    });
    this.ready = new Promise((resolve, reject) => (this.#settleReady = { resolve, reject }));
    // `run` reports the same failure, so nobody has to wait for this.
    this.ready.catch(() => undefined);
  }

  /** Whether its controllers run now. False on a standby. */
  get leading(): boolean {
    return this.#phase === 'leading' && !this.#working.signal.aborted;
  }

  /** A cache of each object's metadata alone, which is all that the server then sends. */
  cache<V = Metadata, Index extends string = never>(
    kind: Kind<unknown>,
    options: CacheOptions<Metadata, V, Index> & { metadataOnly: true },
  ): Cache<V, Index>;
  /** Caches of one kind and selection share one watch, whatever their transforms and indexes. */
  cache<T extends KubeObject, V = T, Index extends string = never>(
    kind: Kind<T>,
    options?: CacheOptions<T, V, Index>,
  ): Cache<V, Index>;
  cache(kind: Kind<unknown>, options: object = {}): Cache<unknown, string> {
    const { transform, indexes, ...feed } = options as Shape & Selection;
    const namespace = kind.namespaced ? (feed.namespace ?? this.#options.namespace) : undefined;
    return this.#informers.view(kind as Kind, { ...feed, namespace }, { transform, indexes }, () =>
      this.#declare(`a cache of ${kind.plural}`, [{ kind, namespace, verbs: ['get', 'list', 'watch'] }]),
    );
  }

  /** Reconciles each object of a kind, or of a cache. */
  controller<T extends DeepReadonly<KubeObject>, Checked = T>(
    options: ControllerOptions<T, Checked>,
  ): ControllerHandle {
    const what = `controller ${options.name}`;
    this.#declare(what, options.writes);
    const view = this.#viewOf(options.for);
    const owns = (options.owns ?? []).map((owned) => this.#viewOf(owned));
    const { kind, namespace } = view;
    const status = options.status ?? 'crd' in kind;
    if (status) this.#permissions.push({ kind, namespace, subresource: 'status', verbs: ['patch'] });
    if (options.finalizer) this.#permissions.push({ kind, namespace, verbs: ['patch'] });
    for (const { kind, namespace } of owns)
      this.#permissions.push({ kind, namespace, verbs: ['create', 'patch', 'delete'] });
    // Events about a cluster-scoped object go to the default namespace.
    if (!kind.namespaced && this.#options.namespace && !this.#options.readOnly)
      this.#permissions.push({ kind: Event, namespace: 'default', verbs: ['create', 'patch'] });

    const general = options as unknown as ControllerOptions<Subject>;
    const meter = this.#metrics.meter(options.name);
    const controller = new Controller({ ...general, owns, status, meter }, view, this.#runtime);
    this.#workers.push(controller);
    return {
      trigger: (name, namespace) => controller.queue.add(view.keyOf(name, namespace)),
      watch: (source, affected, when) => {
        this.#declare(`a watch of ${what}`);
        const keysOf = (object: unknown): string[] =>
          affected(object as never).map(({ name, namespace }) => view.keyOf(name, namespace));
        controller.watch(this.#viewOf(source), keysOf, when as Predicate<unknown> | undefined);
      },
    };
  }

  /** A validating admission webhook. It needs the option `webhooks`, and `webhookConfigurations` applied. */
  validate<T extends KubeObject>(options: ValidatorOptions<T>): void {
    this.#addWebhook({ type: 'validate', ...options } as Webhook);
  }

  /** A mutating admission webhook, with the same needs. */
  mutate<T extends KubeObject>(options: MutatorOptions<T>): void {
    this.#addWebhook({ type: 'mutate', ...options } as unknown as Webhook);
  }

  /** The objects that tell the API server of all that `validate` and `mutate` have declared. */
  webhookConfigurations(address: WebhookAddress): WebhookConfigurations {
    return configurationsOf(this.#options, this.#webhooks, address);
  }

  /** A controller of no object in particular: one run at a time, with backoff after an error. */
  loop({ name, timeout, writes, run }: LoopOptions): Loop {
    this.#declare(`loop ${name}`, writes);
    const meter = this.#metrics.meter(name);
    const work = async (): Promise<number | undefined> => {
      try {
        return (await this.#runtime.attempt({ controller: name }, { timeout, meter }, run)) ?? undefined;
      } catch (error) {
        if (!this.#working.signal.aborted)
          this.log.error({ controller: name, error: messageOf(error) }, 'Loop failed');
        throw error;
      }
    };
    const queue = new Queue({ clock: this.clock, observer: meter, concurrency: 1, holdBackoff: true, work });
    queue.add(name);
    this.#workers.push(queue);
    return { trigger: (delay) => queue.add(name, delay) };
  }

  /**
   * A background job that starts with the controllers and must end when `signal` fires. If it throws, `run` does.
   * With `everyReplica` it runs on a standby too, as a server behind a Service must.
   */
  task(
    job: (signal: AbortSignal) => Promise<void>,
    options: { writes?: readonly Permission[]; everyReplica?: boolean } = {},
  ): void {
    this.#declare('a task', options.writes);
    this.#tasks.push({ job, everyReplica: options.everyReplica ?? false });
  }

  /** Records a Kubernetes Event in the background, merging repeats. It never throws. */
  event(object: EventSubject, note: EventNote): void {
    const { metadata } = object;
    const { apiVersion, kind } = object.kind ? object : (this.#informers.kindOf(metadata) ?? object);
    this.#recorder.record({ apiVersion, kind, metadata }, note);
  }

  /** The access that all that has been declared needs: cluster-wide, and in single namespaces. */
  rbac(): Rbac {
    const { namespace } = this.#options;
    return rbacFor(this.#permissions.map((each) => ({ ...each, namespace: each.namespace ?? namespace })));
  }

  /** @internal Whether no work is due or under way and, given a client to ask, every cache is current. */
  async isIdle(client?: Client): Promise<boolean> {
    const isQuiet = (): boolean =>
      this.#phase === 'leading' &&
      this.#recorder.isIdle &&
      this.#workers.every(({ load }) => load.depth + load.running.length === 0);
    if (!isQuiet()) return false;
    const before = this.#metrics.runs;
    const current = client
      ? await Promise.all(this.#informers.all.map((each) => each.isCurrent(client)))
      : [];
    return current.every(Boolean) && isQuiet() && this.#metrics.runs === before;
  }

  /**
   * Fills the caches, waits for the Lease if there is an election, and runs everything until `signal` fires. It then
   * fires each `ctx.signal`, waits for running work and for Events, releases the Lease, and resolves. It rejects if a
   * port or a cache cannot start, a task fails, or the Lease is lost.
   */
  async run(signal: AbortSignal): Promise<void> {
    if (this.#phase !== 'new') throw new Error(`Operator ${this.name} has run already. Make a new one.`);
    this.#phase = 'starting';
    const stop = (): void => this.#stop();
    signal.addEventListener('abort', stop);
    if (signal.aborted) stop();
    const unobserve = this.client.onWrite((kind, object, gone) => this.#informers.wrote(kind, object, gone));

    const closeEndpoints = await this.#serve().catch((error: unknown) => this.#fail(error));
    await this.#fillCaches();
    const closeWebhooks = await this.#admit().catch((error: unknown) => this.#fail(error));
    await this.#work();
    const drained = await this.#drain();
    await closeWebhooks?.();
    this.#connected.abort(this.#working.signal.reason);
    await Promise.all(this.#background);
    await this.#election?.resign(drained);
    closeEndpoints?.();

    unobserve();
    signal.removeEventListener('abort', stop);
    if (this.#failures.length > 0) throw this.#failures[0];
  }

  #serve(): Promise<() => void> {
    if (this.#options.metricsPort !== undefined) this.#metrics.addProcess();
    return serveEndpoints(this.#options, {
      metrics: this.metrics,
      log: this.log,
      unhealthy: () => (this.#entitled.signal.aborted ? 'The Lease is lost.' : undefined),
      unready: () => {
        if (this.#working.signal.aborted) return 'Stopping.';
        return this.#phase === 'starting' ? 'The caches are being filled.' : undefined;
      },
    });
  }

  /** Only once the caches are full, as a webhook may read them. */
  async #admit(): Promise<(() => Promise<void>) | undefined> {
    const { webhooks, bindAddress: host = '127.0.0.1' } = this.#options;
    if (this.#webhooks.length === 0 || this.#working.signal.aborted) return undefined;
    if (!webhooks)
      throw new Error(`Operator ${this.name} declares webhooks. Give it the option \`webhooks\`.`);
    return serveWebhooks({ ...webhooks, host }, this.#webhooks, this);
  }

  async #fillCaches(): Promise<void> {
    const { signal } = this.#working;
    const fill = async (informer: Informer): Promise<void> => {
      await informer.sync(signal, this.#patience);
      this.#background.push(informer.follow(this.#connected.signal));
    };
    await Promise.all([
      ...this.#informers.all.map((each) => fill(each).catch((error: unknown) => this.#fail(error))),
      // `acquire` reports a failure that lasts.
      this.#election?.look(signal).catch(() => undefined),
    ]);
  }

  /** Resolves when it is time to stop. */
  async #work(): Promise<void> {
    const { signal } = this.#working;
    const stopped = (): boolean => signal.aborted;
    if (stopped()) return this.#settleReady?.reject(this.#failures[0] ?? signal.reason);
    this.#phase = 'standby';
    this.#settleReady?.resolve();
    this.#startTasks(true);
    if (this.#election) {
      await this.#election.acquire(signal, this.#patience).catch((error: unknown) => this.#fail(error));
      if (stopped()) return;
      // Renewal goes on while work winds down.
      this.#background.push(this.#election.keep(this.#connected.signal));
    }
    this.#phase = 'leading';
    for (const worker of this.#workers) worker.start();
    this.#startTasks(false);
    await once(signal, 'abort');
  }

  #startTasks(everyReplica: boolean): void {
    for (const { job } of this.#tasks.filter((task) => task.everyReplica === everyReplica)) {
      const running = Promise.resolve(this.#working.signal).then(job);
      this.#runningTasks.push(running.catch((error: unknown) => this.#fail(error)));
    }
  }

  /** Returns whether all work has ended. */
  #drain(): Promise<boolean> {
    const { stopTimeout = 30_000 } = this.#options;
    // Without the Lease there is nothing that work may finish, and the sooner the process ends the sooner it is back.
    const limit = this.#entitled.signal.aborted ? Math.min(stopTimeout, 1000) : stopTimeout;
    return new Promise((resolve) => {
      const cancel = this.clock.timer(limit, () => {
        this.log.warn({ seconds: limit / 1000 }, 'Stopped without waiting longer for running work');
        resolve(false);
      });
      void Promise.all([...this.#workers.map((worker) => worker.stop()), ...this.#runningTasks])
        .then(() => this.#recorder.flush())
        .then(cancel)
        .then(() => resolve(true));
    });
  }

  get #patience(): number {
    return this.#options.startTimeout ?? 15_000;
  }

  #stop(): void {
    this.#working.abort(new Error(`Operator ${this.name} is stopping.`));
  }

  #fail(error: unknown): undefined {
    if (!this.#working.signal.aborted) this.#failures.push(error);
    this.#stop();
    return undefined;
  }

  #elect(options: LeaderElectionOptions): Election {
    const { name = this.name, namespace } = options;
    const election = new Election({ ...options, name }, this, (error) => {
      this.#failures.push(error);
      for (const controller of [this.#working, this.#entitled, this.#connected]) controller.abort(error);
      this.log.error({ error: error.message }, 'Lost the lease');
    });
    for (const { signal } of [this.#working, this.#entitled]) checkOnRead(signal, () => election.check());
    this.#permissions.push({ kind: Lease, namespace, verbs: ['get', 'create', 'patch'] });
    this.#metrics.addElection(name, () => election.leading);
    return election;
  }

  #viewOf(source: Kind<unknown> | Cache<unknown>): View {
    return viewOf('plural' in source ? this.cache(source as Kind) : source);
  }

  #addWebhook(webhook: Webhook): void {
    const { name, type } = webhook;
    this.#declare(`webhook ${name}`);
    if (
      !/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/.test(name) ||
      this.#webhooks.some((it) => it.name === name && it.type === type)
    )
      throw new Error(
        `Give the webhook ${name} a name of its own, of lower-case letters, digits and dashes.`,
      );
    this.#webhooks.push(webhook);
  }

  #declare(what: string, permissions: readonly Permission[] = []): void {
    if (this.#phase !== 'new')
      throw new Error(`Operator ${this.name} is running. Declare ${what} before run().`);
    this.#permissions.push(...permissions);
  }
}
