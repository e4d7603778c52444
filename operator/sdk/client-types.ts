// What the methods of a Client take and give.
import type { Clock } from './clock.js';
import type { DeepReadonly, KubeObject, ObjectMeta } from './object.js';

/** An object, or anything with its metadata; for a cluster-scoped kind, also just a name. */
export type Target =
  | string
  | { readonly metadata: Readonly<Pick<ObjectMeta, 'name' | 'namespace' | 'uid' | 'resourceVersion'>> };

/** A JSON merge patch of `T`: objects merge, lists are replaced whole, and null removes a field. */
export type Patch<T> = T extends readonly unknown[]
  ? DeepReadonly<T>
  : T extends object
    ? { readonly [K in keyof T]?: Patch<T[K]> | null }
    : T;

/** Which objects a listing or a cache holds. */
export interface Selection {
  /** Default: all namespaces. */
  namespace?: string;
  /** As for kubectl, such as `app=web,tier in (a,b),!canary`. */
  labelSelector?: string;
  /** As for kubectl, such as `status.phase!=Succeeded`. */
  fieldSelector?: string;
}

/** A selection, and whether the server is to send metadata alone. */
export type Feed = Selection & { metadataOnly?: boolean };

/** How `client.evict` ended. */
export type Eviction =
  | { type: 'evicted' }
  /** The pod no longer exists, or its name now belongs to another. */
  | { type: 'gone' }
  /** A PodDisruptionBudget forbids it for now, the server is throttling, or its namespace is being deleted. Try again later. */
  | { type: 'blocked'; message: string };

export interface WriteOptions {
  /** Have the server check the write and store nothing. */
  dryRun?: boolean;
  fieldManager?: string;
}

export interface PatchOptions extends WriteOptions {
  /** Fail with a 409 unless the object is still at this version. Use it whenever the patch holds a list. */
  resourceVersion?: string;
}

/** An object to write: without `apiVersion` and `kind`, and with only the metadata that you choose. */
export type Draft<T extends KubeObject> = DeepReadonly<
  Omit<T, keyof KubeObject> & Omit<KubeObject, 'metadata'> & { metadata: Partial<T['metadata']> }
>;
type Some<T> = T extends readonly (infer Item)[]
  ? readonly Some<Item>[]
  : T extends object
    ? { readonly [K in keyof T]?: Some<T[K]> }
    : T;

/** What a server-side apply holds: the metadata, and any of the other fields. */
export type Applied<T extends KubeObject> = Some<Omit<T, 'metadata'>> & {
  readonly metadata: DeepReadonly<Partial<T['metadata']>>;
};

/** For `connect` and `new Client`. */
export interface ClientOptions {
  clock?: Clock;
  /** Bounds each request. Default: 30 s. */
  timeout?: number;
  /** Also its User-Agent. Default: `operator`. */
  fieldManager?: string;
  /** Hears each of the server's warnings once. Default: a line on stderr. An Operator logs them. */
  onWarning?: (message: string) => void;
}
