// What an operator is made of. lifecycle.ts starts and stops it.
import type { Registry } from 'prom-client';
import { permissionsToIssue } from './admission/certificates.js';
import {
  configurationsOf,
  type WebhookAddress,
  type WebhookConfigurations,
} from './admission/configuration.js';
import type { MutatorOptions, ValidatorOptions, Webhook } from './admission/review.js';
import { viewOf, type Cache, type View } from './cache.js';
import type { Client } from './client.js';
import type { Selection } from './client-types.js';
import type { Clock } from './clock.js';
import type { ControllerHandle, ControllerOptions, Loop, LoopOptions, Predicate } from './context.js';
import { Controller, type Subject } from './controller.js';
import type { EventNote, EventSubject } from './events.js';
import type { Shape } from './informers.js';
import { Event, Lease, type CustomResourceDefinition } from './kinds.js';
import { Lifecycle } from './lifecycle.js';
import { messageOf, type Logger } from './log.js';
import type { DeepReadonly, Kind, KubeObject, Metadata } from './object.js';
import type { CacheOptions, OperatorOptions } from './options.js';
import { Queue } from './queue.js';
import { rbacFor, type Permission, type Rbac } from './rbac.js';
import type { Versions } from './versions/define.js';
import { migrationOf } from './versions/migration.js';

type Defined = Kind<unknown> & { crd(address?: WebhookAddress): CustomResourceDefinition };

/** Declare caches, controllers, loops and tasks, then call `run` once. */
export class Operator {
  readonly name: string;
  /** The one namespace that it keeps to, if any. */
  readonly namespace: string | undefined;
  /** The namespace in which it keeps Secrets of its own. */
  readonly home: string;
  /** Its writes are in the caches, and have reached `onChange` handlers, before they resolve. A lost Lease ends it. */
  readonly client: Client;
  readonly clock: Clock;
  readonly log: Logger;
  /** Add your own with `new Gauge({ name, help, registers: [operator.metrics] })` from prom-client. */
  readonly metrics: Registry;
  /** Resolves once the caches are full, on a standby too. Rejects if `run` ends before that. */
  readonly ready: Promise<void>;

  readonly #options: OperatorOptions;
  readonly #lifecycle: Lifecycle;
  readonly #permissions: Permission[] = [];
  readonly #reconciled: Kind<unknown>[] = [];

  constructor(options: OperatorOptions) {
    const lifecycle = new Lifecycle(options);
    this.#options = options;
    this.#lifecycle = lifecycle;
    this.name = options.name;
    this.namespace = options.namespace;
    this.home = options.home ?? options.leaderElection?.namespace ?? options.namespace ?? 'default';
    ({ client: this.client, clock: this.clock, log: this.log } = lifecycle.around);
    this.metrics = lifecycle.registry;
    this.ready = lifecycle.ready;
    if (!options.readOnly) this.#permissions.push({ kind: Event, verbs: ['create', 'patch'] });
    const { namespace } = options.leaderElection ?? {};
    if (options.leaderElection)
      this.#permissions.push({ kind: Lease, namespace, verbs: ['get', 'create', 'patch'] });
  }

  /** Whether its controllers run now. False on a standby. */
  get leading(): boolean {
    return this.#lifecycle.leading;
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
    const { transform, indexes, optional, ...feed } = options as Shape & Selection;
    const namespace = kind.namespaced ? (feed.namespace ?? this.#options.namespace) : undefined;
    return this.#lifecycle.informers.view(
      kind as Kind,
      { ...feed, namespace },
      { transform, indexes, optional },
      () =>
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
    if (options.finalizer) {
      this.#permissions.push({ kind, namespace, verbs: ['patch'] });
      this.#lifecycle.finalizers.push(options.finalizer.name);
    }
    this.#reconciled.push(kind, ...owns.map((it) => it.kind));
    for (const { kind, namespace } of owns)
      this.#permissions.push({ kind, namespace, verbs: ['create', 'patch', 'delete'] });
    // Events about a cluster-scoped object go to the default namespace.
    if (!kind.namespaced && this.#options.namespace && !this.#options.readOnly)
      this.#permissions.push({ kind: Event, namespace: 'default', verbs: ['create', 'patch'] });

    const general = options as unknown as ControllerOptions<Subject>;
    const meter = this.#lifecycle.metrics.meter(options.name);
    const controller = new Controller({ ...general, owns, status, meter }, view, this.#lifecycle.runtime);
    this.#lifecycle.workers.push(controller);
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

  /**
   * Serves the conversions between these versions, with the same needs. When their `storage` changes, it also rewrites the
   * stored objects, unless the operator keeps to one namespace.
   */
  convert(versions: Versions): void {
    this.#declare(`the conversion of ${versions.plural}`);
    this.#lifecycle.conversions.push(versions);
    if (!this.#options.readOnly && !(this.namespace && versions.namespaced)) this.loop(migrationOf(versions));
  }

  /** The CRDs of the kinds from `defineResource` that it reconciles or owns, and of those that it converts, at `address`. */
  crds(address?: WebhookAddress): CustomResourceDefinition[] {
    const own = [
      ...this.#reconciled.filter((kind): kind is Defined => 'crd' in kind),
      ...this.#lifecycle.conversions,
    ];
    return [...new Map(own.map((it) => [`${it.plural}.${it.group}`, it])).values()].map((it) =>
      it.crd(address),
    );
  }

  /** The objects that tell the API server of all that `validate` and `mutate` have declared. */
  webhookConfigurations(address: WebhookAddress): WebhookConfigurations {
    return configurationsOf(this.#options, this.#lifecycle.webhooks, address);
  }

  /** A controller of no object in particular: one run at a time, with backoff after an error. */
  loop({ name, timeout, writes, run }: LoopOptions): Loop {
    this.#declare(`loop ${name}`, writes);
    const meter = this.#lifecycle.metrics.meter(name);
    const work = async (): Promise<number | undefined> => {
      try {
        return (
          (await this.#lifecycle.runtime.attempt({ controller: name }, { timeout, meter }, run)) ?? undefined
        );
      } catch (error) {
        if (!this.#lifecycle.runtime.signal.aborted)
          this.log.error({ controller: name, error: messageOf(error) }, 'Loop failed');
        throw error;
      }
    };
    const queue = new Queue({ clock: this.clock, observer: meter, concurrency: 1, holdBackoff: true, work });
    queue.add(name);
    this.#lifecycle.workers.push(queue);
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
    this.#lifecycle.tasks.push({ job, everyReplica: options.everyReplica ?? false });
  }

  /** Records a Kubernetes Event in the background, merging repeats. It never throws. */
  event(object: EventSubject, note: EventNote): void {
    this.#lifecycle.record(object, note);
  }

  /** The access that all that has been declared needs: cluster-wide, and in single namespaces. */
  rbac(): Rbac {
    const { name, namespace, webhooks: serving } = this.#options;
    const { webhooks, conversions } = this.#lifecycle;
    const issues = serving && 'service' in serving && webhooks.length + conversions.length > 0;
    const all = [
      ...this.#permissions,
      ...(issues ? permissionsToIssue(serving, { name, webhooks, conversions }) : []),
    ];
    return rbacFor(all.map((each) => ({ ...each, namespace: each.namespace ?? namespace })));
  }

  /** @internal Whether no work is due or under way and, given a client to ask, every cache is current. */
  isIdle(client?: Client): Promise<boolean> {
    return this.#lifecycle.isIdle(client);
  }

  /**
   * Fills the caches, waits for the Lease if there is an election, and runs everything until `signal` fires, or without
   * one until SIGINT or SIGTERM. It then fires each `ctx.signal`, waits for running work and for Events, releases the
   * Lease, and resolves. It rejects if a port or a cache cannot start, a task fails, or the Lease is lost.
   */
  async run(signal?: AbortSignal): Promise<void> {
    if (signal) return this.#lifecycle.run(signal);
    const stopping = new AbortController();
    const stop = (): void => stopping.abort();
    process.once('SIGINT', stop).once('SIGTERM', stop);
    await this.#lifecycle
      .run(stopping.signal)
      .finally(() => process.off('SIGINT', stop).off('SIGTERM', stop));
  }

  #viewOf(source: Kind<unknown> | Cache<unknown>): View {
    return viewOf('plural' in source ? this.cache(source as Kind) : source);
  }

  #addWebhook(webhook: Webhook): void {
    const { name, type } = webhook;
    this.#declare(`webhook ${name}`);
    if (
      !/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/.test(name) ||
      this.#lifecycle.webhooks.some((it) => it.name === name && it.type === type)
    )
      throw new Error(
        `Give the webhook ${name} a name of its own, of lower-case letters, digits and dashes.`,
      );
    this.#lifecycle.webhooks.push(webhook);
  }

  #declare(what: string, permissions: readonly Permission[] = []): void {
    if (this.#lifecycle.hasStarted)
      throw new Error(`Operator ${this.name} is running. Declare ${what} before run().`);
    this.#permissions.push(...permissions);
  }
}
