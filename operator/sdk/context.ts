// What users of the SDK write, and what it hands them.
import type { Cache } from './cache.js';
import type { Client } from './client.js';
import type { Draft } from './client-types.js';
import type { Clock } from './clock.js';
import type { EventNote, EventSubject } from './events.js';
import type { Logger } from './log.js';
import type { DeepReadonly, Kind, KubeObject, ObjectMeta, ReportedOf } from './object.js';
import type { ConditionUpdate, Outcome } from './outcome.js';
import type { Permission } from './rbac.js';

/** The status fields of `T` that a reconcile reports. The SDK keeps the other two. */
export type StatusOf<T> = T extends { status?: infer Status }
  ? DeepReadonly<Omit<ReportedOf<T, NonNullable<Status>>, 'conditions' | 'observedGeneration'>>
  : never;

/** What a reconcile or a loop works with, for the length of one run. */
export interface Context {
  /** Fires on timeout, on shutdown, and when the lead is lost. */
  readonly signal: AbortSignal;
  /** Refuses every request once `signal` has fired. */
  readonly client: Client;
  readonly clock: Clock;
  readonly log: Logger;
  /** Records a Kubernetes Event in the background, merging repeats. It never throws. */
  readonly event: (object: EventSubject, note: EventNote) => void;
}

/** Its reads are tracked: when what one returned changes, or an absent object appears, this object is run again. */
export interface ReconcileContext<T> extends Context {
  readonly get: <V>(cache: Cache<V>, name: string, namespace?: string) => DeepReadonly<V> | undefined;
  readonly list: <V>(cache: Cache<V>) => DeepReadonly<V>[];
  readonly byIndex: <V, Index extends string>(
    cache: Cache<V, Index>,
    index: NoInfer<Index>,
    value: string,
  ) => DeepReadonly<V>[];
  /**
   * Applies a child server-side, with this object as its controlling owner, and returns it as stored. Its kind must
   * be in `owns`. Its name and namespace default to the owner's, and `generateName` gives each owner one lasting name. It is not sent again while nothing has changed, if
   * the cache in `owns` holds it whole. It throws, and changes nothing, if an object of that name has another owner or
   * none. The API server enforces that, so it holds whatever the cache shows.
   */
  readonly apply: <Child extends KubeObject>(
    kind: Kind<Child>,
    child: NoInfer<Omit<Draft<Child>, 'metadata'> & { metadata?: DeepReadonly<Partial<ObjectMeta>> }>,
  ) => Promise<DeepReadonly<Child>>;
  /**
   * Stores these status fields and conditions now, to write first and then act, and returns the object as stored.
   * Other fields stay. The outcome's `status` keeps what was written here unless it names the same field.
   */
  readonly writeStatus: (
    fields: Partial<StatusOf<T>>,
    conditions?: readonly ConditionUpdate[],
  ) => Promise<DeepReadonly<T>>;
}

// eslint-disable-next-line @typescript-eslint/no-invalid-void-type -- a function with no `return` must qualify
type Returns<T> = T | void | Promise<T | void>;

type Step<T, Given = T> = (
  object: DeepReadonly<Given>,
  ctx: ReconcileContext<T>,
) => Returns<Outcome<StatusOf<T>>>;

/** Whether a change to an object is worth a run. Creations and deletions always are. */
export type Predicate<T> = (before: DeepReadonly<T>, after: DeepReadonly<T>) => boolean;

/** `Checked` is the object with its spec's defaults applied. */
export interface ControllerOptions<T, Checked = T> {
  name: string;
  /**
   * With a kind from `defineResource`, `reconcile` gets the spec with its defaults, and an object whose spec the
   * schema refuses is stalled as `InvalidSpec`. A cache hands objects over as it holds them; its transform must keep
   * `metadata`, and `status` too if the controller writes it.
   */
  for: Kind<T, Checked> | Cache<T>;
  /** The kinds of its children, or caches of them. A change to a child runs its owner. See `ctx.apply`. */
  owns?: readonly (Kind<unknown> | Cache<DeepReadonly<KubeObject>>)[];
  /** Leaves out changes to the object itself, such as all that keep `metadata.generation`. */
  when?: NoInfer<Predicate<T>>;
  /** How many objects are reconciled at once. Default: 4. One object never is twice at once. */
  concurrency?: number;
  /** Milliseconds until `ctx.signal` fires and the run counts as failed. Default: two minutes. */
  timeout?: number;
  /**
   * Whether this controller writes the object's status. Default: true for a kind from `defineResource`. When false,
   * a reconcile returns nothing or `again(ms)`, and its errors are only logged.
   */
  status?: boolean;
  /**
   * Added before the first reconcile. Once the object is being deleted, `cleanup` runs in place of `reconcile`.
   * It also runs for an object that leaves the selector of the cache in `for`.
   * Return nothing to let the object go. `progressing`, `stalled`, `again` or an error keeps the finalizer.
   */
  finalizer?: { name: string; cleanup: NoInfer<Step<T>> };
  /** For `operator.rbac()`. */
  writes?: readonly Permission[];
  /**
   * Runs for each object at the start, and whenever it, a child or a tracked read changes, its own status write aside.
   * Changes go ahead of objects that still wait for their first run.
   * An error gives Ready=False and a retry with backoff, and keeps the rest of the status.
   */
  reconcile: NoInfer<Step<T, Checked>>;
}

/** Adds triggers to a controller. */
export interface ControllerHandle {
  /**
   * Runs the objects that `affected` names, for the old and the new version of each object of `source` that changes.
   * Reading through `ctx` does this by itself; this is for what a reconcile does not read.
   */
  readonly watch: <V>(
    source: Kind<V> | Cache<V>,
    affected: (object: DeepReadonly<V>) => readonly { name: string; namespace?: string }[],
    when?: Predicate<NoInfer<V>>,
  ) => void;
  /** Runs one object again, for news that no cache carries. An object that does not exist is ignored. */
  readonly trigger: (name: string, namespace?: string) => void;
}

/** For `operator.loop`. */
export interface LoopOptions {
  name: string;
  /** Milliseconds until `ctx.signal` fires and the run counts as failed. Default: two minutes. */
  timeout?: number;
  /** For `operator.rbac()`. */
  writes?: readonly Permission[];
  /** Runs at the start and when triggered. Returns the milliseconds until it should run again, or nothing. */
  run: (ctx: Context) => Returns<number | undefined>;
}

/** A handle on what `operator.loop` runs. */
export interface Loop {
  /**
   * Asks for a run within `delay` milliseconds (default 0). The earliest request wins, so a delay batches a burst.
   * Requests during a run earn one more. After an error, the loop waits out its backoff regardless.
   */
  readonly trigger: (delay?: number) => void;
}
