// The shapes that every Kubernetes object shares, and `Kind`, which names a type of object to the SDK.
import type { V1ObjectMeta } from '@kubernetes/client-node';

type Dashed<S> = S extends `${infer Head}_${infer Tail}` ? `${Head}-${Dashed<Tail>}` : S;
type WireKey<K> = K extends `_${infer Word}` ? Word : K extends `x_kubernetes_${string}` ? Dashed<K> : K;

/** A client-node model as plain JSON: times are strings, and `_default` and its like have their real names. */
export type Wire<T> = unknown extends T
  ? unknown
  : T extends Date
    ? string
    : T extends readonly (infer Item)[]
      ? Wire<Item>[]
      : T extends object
        ? { [K in keyof T as WireKey<K>]: Wire<T[K]> }
        : T;

/** What caches hand out: every reader shares the one copy. */
export type DeepReadonly<T> = T extends string | number | boolean | bigint | ((...args: never[]) => unknown)
  ? T
  : T extends ReadonlyMap<infer K, infer V>
    ? ReadonlyMap<K, DeepReadonly<V>>
    : T extends ReadonlySet<infer V>
      ? ReadonlySet<DeepReadonly<V>>
      : T extends object
        ? { readonly [K in keyof T]: DeepReadonly<T[K]> }
        : T;

/** The `metadata` of an object, which always has a name. */
export type ObjectMeta = Omit<Wire<V1ObjectMeta>, 'name'> & { name: string };

/** What every object has. */
export interface KubeObject {
  apiVersion?: string;
  kind?: string;
  metadata: ObjectMeta;
}

/** What a metadata-only cache holds of an object. */
export type Metadata = Required<KubeObject>;

/** An entry of `status.conditions`, as stored. */
export interface Condition {
  type: string;
  status: 'True' | 'False' | 'Unknown';
  reason: string;
  message: string;
  lastTransitionTime: string;
  observedGeneration?: number;
}

declare const objectType: unique symbol;
declare const checkedType: unique symbol;

declare const reportedType: unique symbol;

/** Carries, for the compiler alone, the status that a reconcile must report. A stored one may lack any field. */
export interface Reports<Status> {
  readonly [reportedType]?: Status;
}

export type ReportedOf<T, Otherwise> = typeof reportedType extends keyof T
  ? NonNullable<T[typeof reportedType]>
  : Otherwise;

/** Where objects of type `T` live in the API. A reconcile gets them as `Checked`. */
export interface Kind<T = KubeObject, Checked = unknown> {
  /** Empty for the core group. */
  readonly group: string;
  readonly version: string;
  readonly apiVersion: string;
  readonly kind: string;
  readonly plural: string;
  readonly namespaced: boolean;
  /** These carry the types for the compiler, and are never set. */
  readonly [objectType]?: T;
  readonly [checkedType]?: Checked;
}

/** The type of a kind's objects: `type Site = ObjectOf<typeof Site>`. */
export type ObjectOf<K> = K extends Kind<infer T> ? T : never;

/** Names a kind that the cluster already serves. For a kind of your own, use `defineResource`. */
export function defineKind<T extends KubeObject = KubeObject>(names: {
  group: string;
  version: string;
  kind: string;
  plural: string;
  namespaced: boolean;
}): Kind<T, T> {
  const { group, version, kind, plural, namespaced } = names;
  return { group, version, apiVersion: group ? `${group}/${version}` : version, kind, plural, namespaced };
}
