// An operator's one run: ports, webhooks, caches, the Lease and then the work, and the same backwards.
import { once } from 'node:events';
import { Registry } from 'prom-client';
import { issuedCertificate } from './admission/certificates.js';
import type { Webhook } from './admission/review.js';
import { certificateIn, serveWebhooks } from './admission/server.js';
import type { Client } from './client.js';
import { checkOnRead, sharedAbortController, systemClock } from './clock.js';
import type { Context } from './context.js';
import { serveEndpoints } from './endpoints.js';
import { Recorder, type EventNote, type EventSubject } from './events.js';
import type { Informer } from './informer.js';
import { Informers } from './informers.js';
import { Election, type LeaderElectionOptions } from './lease.js';
import { stderrLogger } from './log.js';
import { Metrics } from './metrics.js';
import type { OperatorOptions } from './options.js';
import type { Queue } from './queue.js';
import { Runtime } from './runtime.js';
import type { Versions } from './versions/define.js';

export class Lifecycle {
  /** These are filled by the Operator's declarations, before `run`. */
  readonly informers: Informers;
  readonly workers: Pick<Queue, 'start' | 'stop' | 'load'>[] = [];
  readonly webhooks: Webhook[] = [];
  readonly conversions: Versions[] = [];
  readonly finalizers: string[] = [];
  readonly tasks: { job: (signal: AbortSignal) => Promise<void>; everyReplica: boolean }[] = [];

  readonly registry = new Registry();
  readonly metrics = new Metrics(this.registry);
  /** Its client outlasts a stop, which that of `runtime` does not. */
  readonly around: Pick<Context, 'client' | 'clock' | 'log'>;
  readonly runtime: Runtime;
  readonly ready: Promise<void>;

  readonly #options: OperatorOptions;
  readonly #runningTasks: Promise<void>[] = [];
  /** Watches and the Lease's renewal. */
  readonly #background: Promise<void>[] = [];
  readonly #failures: unknown[] = [];
  readonly #election: Election | undefined;
  /** Controllers stop first. Caches and Events go on until those have ended. */
  readonly #working = sharedAbortController();
  readonly #connected = sharedAbortController();
  /** Fires only when the Lease is lost, and ends every request. */
  readonly #entitled = sharedAbortController();
  readonly #recorder: Recorder;
  #settleReady: { resolve: () => void; reject: (error: unknown) => void } | undefined;
  #isConverting = false;
  readonly #filled = new Set<Informer>();
  #phase: 'new' | 'starting' | 'standby' | 'leading' = 'new';

  constructor(options: OperatorOptions) {
    const { name, clock = systemClock, log = stderrLogger() } = options;
    const host = options.client.server.replace(/^\w+:\/\/([^/]*).*/, '$1');
    const client = (options.readOnly ? options.client.readOnly() : options.client)
      .with({ fieldManager: name, signal: this.#entitled.signal })
      .observed(
        (method, code) => this.metrics.countRequest(host, method, code),
        (warning) => log.warn({ warning }, 'The API server warns'),
      );
    this.#options = options;
    this.around = { client, clock, log };
    this.informers = new Informers({ client, clock: client.clock, log });
    this.#election = options.leaderElection && this.#elect(options.leaderElection);
    this.#recorder = new Recorder(name, {
      client: client.with({ signal: this.#connected.signal }),
      clock,
      log,
    });
    this.runtime = new Runtime({
      ...this.around,
      signal: this.#working.signal,
      event: this.record.bind(this),
    });
    this.ready = new Promise((resolve, reject) => (this.#settleReady = { resolve, reject }));
    // `run` reports the same failure, so nobody has to wait for this.
    this.ready.catch(() => undefined);
  }

  get hasStarted(): boolean {
    return this.#phase !== 'new';
  }

  get leading(): boolean {
    return this.#phase === 'leading' && !this.#working.signal.aborted;
  }

  record(object: EventSubject, note: EventNote): void {
    const { metadata } = object;
    const { apiVersion, kind } = object.kind ? object : (this.informers.kindOf(metadata) ?? object);
    this.#recorder.record({ apiVersion, kind, metadata }, note);
  }

  /** Whether no work is due or under way and, given a client to ask, every cache is current. */
  async isIdle(client?: Client): Promise<boolean> {
    const isQuiet = (): boolean =>
      this.#phase === 'leading' &&
      this.#recorder.isIdle &&
      this.workers.every(({ load }) => load.depth + load.running.length === 0);
    if (!isQuiet()) return false;
    const before = this.metrics.runs;
    const current = client ? await Promise.all(this.informers.all.map((each) => each.isCurrent(client))) : [];
    return current.every(Boolean) && isQuiet() && this.metrics.runs === before;
  }

  async run(signal: AbortSignal): Promise<void> {
    if (this.#phase !== 'new')
      throw new Error(`Operator ${this.#options.name} has run already. Make a new one.`);
    this.#phase = 'starting';
    const stop = (): void => this.#stop();
    signal.addEventListener('abort', stop);
    if (signal.aborted) stop();
    const unobserve = this.around.client.onWrite((kind, object, gone) =>
      this.informers.wrote(kind, object, gone),
    );

    const closeEndpoints = await this.#serve().catch((error: unknown) => this.#fail(error));
    const closeWebhooks = await this.#admit().catch((error: unknown) => this.#fail(error));
    this.#isConverting = this.conversions.length > 0 && closeWebhooks !== undefined;
    await this.#fillCaches();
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
    if (this.#options.metricsPort !== undefined) this.metrics.addProcess();
    return serveEndpoints(this.#options, {
      metrics: this.registry,
      log: this.around.log,
      unhealthy: () => (this.#entitled.signal.aborted ? 'The Lease is lost.' : undefined),
      unready: () => {
        if (this.#working.signal.aborted) return 'Stopping.';
        return this.#phase === 'starting' && !this.#waitsOnlyForConversions()
          ? 'The caches are being filled.'
          : undefined;
      },
    });
  }

  /** Those caches may need its own conversions, which reach only a pod that is ready. */
  #waitsOnlyForConversions(): boolean {
    const isConverted = ({ kind }: Informer): boolean =>
      this.conversions.some((it) => it.group === kind.group && it.plural === kind.plural);
    return this.#isConverting && this.informers.all.every((it) => this.#filled.has(it) || isConverted(it));
  }

  async #admit(): Promise<(() => Promise<void>) | undefined> {
    const { webhooks, bindAddress: host = '127.0.0.1' } = this.#options;
    if (
      this.webhooks.length + this.conversions.length === 0 ||
      webhooks === false ||
      this.#working.signal.aborted
    )
      return undefined;
    if (!webhooks)
      throw new Error(`Operator ${this.#options.name} declares webhooks. Give it the option \`webhooks\`.`);
    const { conversions, finalizers } = this;
    const served = { webhooks: this.webhooks, conversions, finalizers, cachesFull: this.ready };
    const certificate =
      'service' in webhooks
        ? issuedCertificate(webhooks, { ...served, name: this.#options.name }, this.around)
        : certificateIn(webhooks);
    return serveWebhooks({ port: webhooks.port, host, certificate }, served, this.around);
  }

  async #fillCaches(): Promise<void> {
    const { signal } = this.#working;
    const fill = async (informer: Informer): Promise<void> => {
      await informer.sync(signal, this.#patience);
      this.#filled.add(informer);
      this.#background.push(informer.follow(this.#connected.signal));
    };
    await Promise.all([
      ...this.informers.all.map((each) => fill(each).catch((error: unknown) => this.#fail(error))),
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
    for (const worker of this.workers) worker.start();
    this.#startTasks(false);
    await once(signal, 'abort');
  }

  #startTasks(everyReplica: boolean): void {
    for (const { job } of this.tasks.filter((task) => task.everyReplica === everyReplica)) {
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
      const cancel = this.around.clock.timer(limit, () => {
        this.around.log.warn({ seconds: limit / 1000 }, 'Stopped without waiting longer for running work');
        resolve(false);
      });
      void Promise.all([...this.workers.map((worker) => worker.stop()), ...this.#runningTasks])
        .then(() => this.#recorder.flush())
        .then(cancel)
        .then(() => resolve(true));
    });
  }

  get #patience(): number {
    return this.#options.startTimeout ?? 15_000;
  }

  #stop(): void {
    this.#working.abort(new Error(`Operator ${this.#options.name} is stopping.`));
  }

  #fail(error: unknown): undefined {
    if (!this.#working.signal.aborted) this.#failures.push(error);
    this.#stop();
    return undefined;
  }

  #elect(options: LeaderElectionOptions): Election {
    const { name = this.#options.name } = options;
    const election = new Election({ ...options, name }, this.around, (error) => {
      this.#failures.push(error);
      for (const controller of [this.#working, this.#entitled, this.#connected]) controller.abort(error);
      this.around.log.error({ error: error.message }, 'Lost the lease');
    });
    for (const { signal } of [this.#working, this.#entitled]) checkOnRead(signal, () => election.check());
    this.metrics.addElection(name, () => election.leading);
    return election;
  }
}
