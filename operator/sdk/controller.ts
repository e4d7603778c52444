// Runs one reconcile function for the objects of one cache: finalizer, tracked reads, and the status write.
import { topics, viewOf, type Change, type View } from './cache.js';
import { Children } from './children.js';
import type { Client } from './client.js';
import type { Context, ControllerOptions, Predicate, ReconcileContext } from './context.js';
import { Departures } from './departures.js';
import { messageOf } from './log.js';
import { mergePatch } from './merge-patch.js';
import type { Meter } from './metrics.js';
import type { Kind, KubeObject } from './object.js';
import {
  stalled,
  statusAfter,
  unservedFieldsIn,
  withConditions,
  withoutFields,
  type Outcome,
  type StoredStatus,
  type Verdict,
} from './outcome.js';
import { Queue } from './queue.js';
import type { Runtime } from './runtime.js';
import { checkSpec } from './spec.js';
import { hasCode } from './transport.js';

export type Subject = KubeObject & { status?: StoredStatus };

/** One reconcile of one object. */
interface Run {
  key: string;
  /** As it was handed to the reconcile. */
  object: Subject;
  /** It has left the cache's selector, and only its cleanup is to run. */
  hasLeft: boolean;
  /** No watch tells of it or of one of its children, so it must be run again by the clock. */
  isUnwatched: boolean;
  /** What `ctx.writeStatus` has stored so far. */
  written: object;
  /** `ctx.writeStatus` calls take turns. */
  writing: Promise<unknown>;
}

/** The object was deleted during its run, so there is nothing left to report on. */
class Vanished extends Error {}

const attempts = 5;
const unwatchedPeriod = 60_000;
/** No object has this key. */
const earlierDepartures = ' departures';

type Settings = Omit<ControllerOptions<Subject>, 'owns'> & {
  status: boolean;
  meter: Meter;
  owns: readonly View[];
};

/** The start of a deletion is always news, or a finalizer's cleanup would wait for ever. */
function isNews({ before, after }: Change, when: Predicate<unknown> | undefined): boolean {
  if (!when || before === undefined || after === undefined) return true;
  const deletion = (object: unknown): unknown =>
    (object as Partial<Subject> | null)?.metadata?.deletionTimestamp;
  return deletion(before) !== deletion(after) || when(before, after);
}

export class Controller {
  readonly queue: Queue;
  readonly #options: Settings;
  readonly #view: View;
  readonly #kind: Kind<Subject>;
  readonly #runtime: Runtime;
  readonly #children: Children;
  readonly #departures: Departures | undefined;
  /** Which of the SDK's own status fields the kind's CRD lacks. */
  readonly #unserved = new Set<string>();
  readonly #watches: { view: View; listener: (change: Change) => void }[] = [];
  /** For each key, how to end the subscriptions of its last run. */
  readonly #subscriptions = new Map<string, (() => void)[]>();
  /** For each key with an own write in flight, the versions of it that arrived meanwhile. */
  readonly #echoes = new Map<string, (string | undefined)[]>();

  constructor(options: Settings, view: View, runtime: Runtime) {
    const { name, concurrency = 4 } = options;
    if (!(concurrency >= 1)) throw new Error(`Controller ${name} needs a concurrency of 1 or more.`);
    this.#options = options;
    this.#view = view;
    this.#kind = view.kind as Kind<Subject>;
    this.#runtime = runtime;
    this.queue = new Queue({
      clock: runtime.clock,
      observer: options.meter,
      concurrency,
      work: (key, failures) => this.#work(key, failures),
    });
    if (options.finalizer && view.isFiltered) this.#departures = new Departures(options.finalizer.name, view);
    this.#children = new Children(name, view.kind, options.owns);
    for (const owned of options.owns) this.watch(owned, (child) => this.#children.ownerKeyOf(child) ?? []);
  }

  watch(
    view: View,
    keysOf: (object: unknown) => string | readonly string[],
    when?: Predicate<unknown>,
  ): void {
    const listener = (change: Change): void => {
      if (!isNews(change, when)) return;
      for (const object of [change.before, change.after])
        for (const key of object === undefined ? [] : [keysOf(object)].flat()) this.#wake(key, change);
    };
    this.#watches.push({ view, listener });
  }

  /** Changes are followed only from now on, or a standby would gather the key of every object there ever was. */
  start(): void {
    const when = this.#options.when as Predicate<unknown> | undefined;
    this.#view.follow(topics.all, (change) => {
      if (change.after === undefined) this.#departures?.left(change.key, change.before as Subject);
      if (isNews(change, when)) this.#wake(change.key, change);
    });
    if (this.#departures) this.queue.add(earlierDepartures);
    for (const { view, listener } of this.#watches) view.follow(topics.all, listener);
    for (const key of this.#view.keys()) this.queue.addRoutine(key);
    this.queue.start();
  }

  get load(): Queue['load'] {
    return this.queue.load;
  }

  stop(): Promise<void> {
    return this.queue.stop();
  }

  #wake(key: string, change: Change): void {
    const own = change.key === key && change.kind.plural === this.#kind.plural;
    const echoes = own ? this.#echoes.get(key) : undefined;
    if (echoes) echoes.push(change.resourceVersion);
    else this.queue.add(key);
  }

  async #work(key: string, failures: number): Promise<number | undefined> {
    for (const unsubscribe of this.#subscriptions.get(key) ?? []) unsubscribe();
    this.#subscriptions.delete(key);
    if (key === earlierDepartures) {
      for (const found of (await this.#departures?.findEarlier(this.#runtime.client)) ?? [])
        this.queue.add(found);
      return undefined;
    }
    const cached = this.#view.at(key) as Subject | undefined;
    const object = cached ?? (this.#departures && (await this.#departures.read(this.#runtime.client, key)));
    if (!object) return undefined;

    const { name, status, meter } = this.#options;
    const { signal, client } = this.#runtime;
    const run: Run = {
      key,
      object,
      hasLeft: !cached,
      isUnwatched: !cached,
      written: {},
      writing: Promise.resolve(),
    };
    const fields = { controller: name, object: key };
    try {
      const outcome = await this.#runtime.attempt(fields, this.#options, (ctx) => this.#step(run, ctx));
      if (outcome?.type === 'stalled') meter.stalled();
      if (outcome && outcome.type !== 'again') await this.#report(run, outcome, client);
      return run.isUnwatched ? Math.min(outcome?.after ?? Infinity, unwatchedPeriod) : outcome?.after;
    } catch (error) {
      if (error instanceof Vanished || signal.aborted) return undefined;
      // Losing a race for an object is routine, and worth reporting only if it keeps happening.
      const routine = hasCode(error, 409) && error.reason === 'Conflict' && failures < 3;
      const message = messageOf(error);
      this.#runtime.log[routine ? 'debug' : 'error']({ ...fields, error: message }, 'Reconcile failed');
      if (status && !routine)
        await this.#report(run, { type: 'progressing', reason: 'ReconcileError', message }, client).catch(
          (cause: unknown) =>
            this.#runtime.log.debug({ ...fields, error: messageOf(cause) }, 'Status not written'),
        );
      throw error;
    }
  }

  async #step(run: Run, base: Context): Promise<Outcome<object> | undefined> {
    const { finalizer } = this.#options;
    const ctx = this.#context(run, base);
    // The garbage collector may be deleting its children, which a reconcile would make again.
    if (!finalizer && run.object.metadata.deletionTimestamp && this.#children.views.length > 0)
      return undefined;
    if (!finalizer) return this.#reconcile(run, ctx);

    const { name } = finalizer;
    const holds = ({ metadata }: Subject): boolean => metadata.finalizers?.includes(name) ?? false;
    const mark = this.#departures?.mark;
    const isMarked = (object: Subject): boolean => this.#departures?.isMarked(object) ?? true;
    const isTakenOver = ({ metadata }: Subject): boolean =>
      run.hasLeft && (metadata.annotations?.[name] ?? mark) !== mark;
    const setFinalizer = (wanted: boolean): Promise<Subject> =>
      this.#update(run, base.client, (current, lock) => {
        const isNeedless = wanted
          ? (holds(current) && isMarked(current)) || current.metadata.deletionTimestamp
          : !holds(current) || isTakenOver(current);
        if (isNeedless) return undefined;
        const others = (current.metadata.finalizers ?? []).filter((other) => other !== name);
        const finalizers = wanted ? [...others, name] : others;
        const marked = mark !== undefined && { annotations: { [name]: wanted ? mark : null } };
        return base.client.patch(this.#kind, current, { metadata: { finalizers, ...marked } }, lock);
      });

    const isEnding = (): boolean => run.hasLeft || run.object.metadata.deletionTimestamp !== undefined;
    if (!isEnding() && !(holds(run.object) && isMarked(run.object))) run.object = await setFinalizer(true);
    if (!holds(run.object)) return undefined;
    if (!isEnding()) return this.#reconcile(run, ctx);
    const outcome = await finalizer.cleanup(run.object, ctx);
    if (outcome && outcome.type !== 'ready') return outcome;
    await setFinalizer(false);
    return undefined;
  }

  async #reconcile({ object }: Run, ctx: ReconcileContext<Subject>): Promise<Outcome<object> | undefined> {
    const { for: source, status, reconcile } = this.#options;
    const checked = 'plural' in source ? checkSpec(source, object) : object;
    if (typeof checked !== 'string') return (await reconcile(checked, ctx)) ?? undefined;
    if (status) return stalled('InvalidSpec', checked);
    ctx.log.warn({ error: checked }, 'Skipped an object with an invalid spec');
    return undefined;
  }

  #context(run: Run, base: Context): ReconcileContext<Subject> {
    const listener = (change: Change): void => this.#wake(run.key, change);
    const track = (cache: unknown, topic: string): void => {
      const subscriptions = this.#subscriptions.get(run.key) ?? [];
      subscriptions.push(viewOf(cache).follow(topic, listener));
      this.#subscriptions.set(run.key, subscriptions);
    };
    return {
      ...base,
      get(cache, name, namespace) {
        track(cache, topics.object(viewOf(cache).keyOf(name, namespace)));
        return cache.get(name, namespace);
      },
      list(cache) {
        track(cache, topics.all);
        return cache.list();
      },
      byIndex(cache, index, value) {
        track(cache, topics.index(index, value));
        return cache.byIndex(index, value);
      },
      apply: async (kind, child) => {
        const stored = await this.#children.apply(base.client, run.object, kind, child as KubeObject);
        run.isUnwatched ||= !this.#children.isWatched(kind, stored);
        return stored as never;
      },
      writeStatus: (fields, updates = []) => {
        const write = run.writing.then(async () => {
          const moment = { now: base.clock.now(), generation: run.object.metadata.generation };
          const stored = await this.#writeStatus(run, base.client, (current) => ({
            ...current,
            ...fields,
            observedGeneration: current.observedGeneration,
            conditions: updates.length
              ? withConditions(current.conditions ?? [], updates, moment)
              : current.conditions,
          }));
          run.written = { ...run.written, ...fields };
          return stored;
        });
        run.writing = write.catch(() => undefined);
        return write;
      },
    };
  }

  async #report(run: Run, verdict: Verdict<object>, client: Client): Promise<void> {
    await run.writing;
    const moment = { now: this.#runtime.clock.now(), generation: run.object.metadata.generation };
    const status = verdict.status && { ...run.written, ...verdict.status };
    await this.#writeStatus(run, client, (current) => statusAfter(current, { ...verdict, status }, moment));
  }

  async #writeStatus(
    run: Run,
    client: Client,
    next: (current: StoredStatus) => StoredStatus,
  ): Promise<Subject> {
    if (!this.#options.status)
      throw new Error(
        `Controller ${this.#options.name} writes no status. Return again(ms) or nothing, or set \`status\`.`,
      );
    const known = this.#unserved.size;
    try {
      return await this.#update(run, client, (current, lock) => {
        const patch = mergePatch(
          current.status ?? {},
          withoutFields(next(current.status ?? {}), this.#unserved),
        );
        return patch && client.patchStatus(this.#kind, current, patch, lock);
      });
    } catch (error) {
      for (const field of unservedFieldsIn(messageOf(error))) this.#unserved.add(field);
      if (this.#unserved.size === known) throw error;
      return this.#writeStatus(run, client, next);
    }
  }

  /**
   * Makes one write, if `write` finds any to make, on the latest version of the run's object, and never on a
   * successor of the same name. The lock means that the stored version holds this change alone, so its echo is
   * no reason to run again, while any other version is.
   */
  async #update(
    run: Run,
    client: Client,
    write: (current: Subject, lock: { resourceVersion: string }) => Promise<Subject> | undefined,
  ): Promise<Subject> {
    const { key } = run;
    const { name, namespace, uid } = run.object.metadata;
    const vanished = (): Error => new Vanished(`${this.#kind.kind} ${key} no longer exists.`);
    let current = (this.#view.at(key) as Subject | undefined) ?? (run.hasLeft ? run.object : undefined);
    let overtaken = false;
    for (let attempt = 1; ; attempt++) {
      if (!current || current.metadata.uid !== uid) throw vanished();
      const { resourceVersion } = current.metadata;
      if (!resourceVersion)
        throw new Error(`The cache of controller ${this.#options.name} must keep metadata whole.`);
      const writing = write(current, { resourceVersion });
      if (!writing) return current;

      const echoes: (string | undefined)[] = [];
      let own: string | undefined | null = null;
      this.#echoes.set(key, echoes);
      try {
        const stored = await writing;
        own = stored.metadata.resourceVersion;
        if (overtaken) this.queue.add(key);
        const cached = this.#view.at(key) as Subject | undefined;
        return cached && cached.metadata.uid === uid ? cached : stored;
      } catch (error) {
        if (!hasCode(error, 404) && (!hasCode(error, 409) || attempt === attempts)) throw error;
        current = await client.get(this.#kind, name, namespace);
        if (current && error.code === 404) throw error;
        if (!current) throw vanished();
        // The next write will carry the cache past someone else's change, which the watch then never announces.
        overtaken = true;
      } finally {
        this.#echoes.delete(key);
        if (echoes.some((version) => version !== own)) this.queue.add(key);
      }
    }
  }
}
