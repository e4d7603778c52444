import { once } from 'node:events';
import { Registry } from 'prom-client';
import { keyOf, View, viewOf, type Cache, type Indexer } from './cache.js';
import type { Client, Selection } from './client.js';
import { checkOnRead, sharedAbortController, systemClock, type Clock } from './clock.js';
import type { ControllerHandle, ControllerOptions, Loop, LoopOptions } from './context.js';
import { Controller, type Subject } from './controller.js';
import { serveEndpoints, type EndpointOptions } from './endpoints.js';
import { Recorder, type EventNote, type EventSubject } from './events.js';
import { Informer } from './informer.js';
import { Event, Lease } from './kinds.js';
import { Election, type LeaderElectionOptions } from './lease.js';
import { messageOf, stderrLogger, type Logger } from './log.js';
import { Metrics } from './metrics.js';
import type { DeepReadonly, Kind, KubeObject } from './object.js';
import { Queue } from './queue.js';
import { rbacFor, type Permission, type Rbac } from './rbac.js';
import { Runtime } from './runtime.js';

export interface OperatorOptions extends EndpointOptions {
  /** The field manager of its writes and the source of its Events. */
  name: string;
  client: Client;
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
  readonly #informers = new Map<string, Informer>();
  readonly #plainViews = new Map<Informer, View>();
  readonly #workers: Pick<Queue, 'start' | 'stop'>[] = [];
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
    const client = (options.readOnly ? options.client.readOnly() : options.client).with({
      fieldManager: name,
      signal: this.#entitled.signal,
      onAnswer: (method, code) => this.#metrics.countRequest(host, method, code),
    });
    this.#options = options;
    this.name = name;
    this.client = client;
    this.clock = clock;
    this.log = log;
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

  /** Caches of one kind and selection share one watch, whatever their transforms and indexes. */
  cache<T extends KubeObject, V = T, Index extends string = never>(
    kind: Kind<T>,
    options: CacheOptions<T, V, Index> = {},
  ): Cache<V, Index> {
    const { namespace, labelSelector, fieldSelector, transform, indexes } = options;
    const id = JSON.stringify([kind.apiVersion, kind.plural, namespace, labelSelector, fieldSelector]);
    const informer =
      this.#informers.get(id) ?? new Informer(kind, { namespace, labelSelector, fieldSelector }, this);
    const plain = !transform && !indexes;
    let view = plain ? this.#plainViews.get(informer) : undefined;
    if (!view) {
      this.#declare(`a cache of ${kind.plural}`, [{ kind, namespace, verbs: ['get', 'list', 'watch'] }]);
      view = new View(kind, options as ConstructorParameters<typeof View>[1], this.log);
      informer.store.views.push(view);
      this.#informers.set(id, informer);
      if (plain) this.#plainViews.set(informer, view);
    }
    return view as Cache<V, Index>;
  }

  /** Reconciles each object of a kind, or of a cache. */
  controller<T extends DeepReadonly<KubeObject>>(options: ControllerOptions<T>): ControllerHandle {
    const view = viewOf('plural' in options.for ? this.cache(options.for as Kind) : options.for);
    const { kind } = view;
    const { namespace } = this.#informerOf(view)?.selection ?? {};
    const status = options.status ?? 'crd' in kind;
    this.#declare(`controller ${options.name}`, options.writes);
    if (status) this.#permissions.push({ kind, namespace, subresource: 'status', verbs: ['patch'] });
    if (options.finalizer) this.#permissions.push({ kind, namespace, verbs: ['patch'] });
    const general = options as unknown as ControllerOptions<Subject>;
    const meter = this.#metrics.meter(options.name);
    const controller = new Controller({ ...general, status, meter }, view, this.#runtime);
    this.#workers.push(controller);
    return { trigger: (name, namespace) => controller.queue.add(view.keyOf(name, namespace)) };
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
    const key = keyOf(metadata.name, metadata.namespace);
    // A transform may have dropped the kind, but the informer that holds the uid knows it.
    const holder = (informer: Informer): boolean =>
      !!metadata.uid && informer.store.uidAt(key) === metadata.uid;
    const { apiVersion, kind } = object.kind
      ? object
      : ([...this.#informers.values()].find(holder)?.kind ?? object);
    this.#recorder.record({ apiVersion, kind, metadata }, note);
  }

  /** The access that all that has been declared needs: cluster-wide, and in single namespaces. */
  rbac(): Rbac {
    return rbacFor(this.#permissions);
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
    const unobserve = this.client.onWrite((kind, object, gone) => {
      for (const informer of this.#informers.values()) informer.wrote(kind, object, gone);
    });

    const closeEndpoints = await this.#serve().catch((error: unknown) => this.#fail(error));
    await this.#fillCaches();
    await this.#work();
    const drained = await this.#drain();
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

  async #fillCaches(): Promise<void> {
    const { signal } = this.#working;
    const fill = async (informer: Informer): Promise<void> => {
      await informer.sync(signal, this.#patience);
      this.#background.push(informer.follow(this.#connected.signal));
    };
    await Promise.all([
      ...[...this.#informers.values()].map((each) => fill(each).catch((error: unknown) => this.#fail(error))),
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

  #informerOf(view: View): Informer | undefined {
    return [...this.#informers.values()].find(({ store }) => store.views.includes(view));
  }

  #declare(what: string, permissions: readonly Permission[] = []): void {
    if (this.#phase !== 'new')
      throw new Error(`Operator ${this.name} is running. Declare ${what} before run().`);
    this.#permissions.push(...permissions);
  }
}
