import type { DeepReadonly, ObjectMeta } from '../../crds/kubernetes.js';

export function timeOf(timestamp: string | undefined): number | undefined {
  const time = timestamp ? Date.parse(timestamp) : NaN;
  return Number.isNaN(time) ? undefined : time;
}

export const namespaceOf = (metadata: DeepReadonly<ObjectMeta>): string => metadata.namespace || 'default';

export const namespacedName = (metadata: DeepReadonly<ObjectMeta>): string =>
  `${namespaceOf(metadata)}/${metadata.name}`;

/** Takes namespace/name apart, in the order that a cache's `get` wants. A name alone has no namespace. */
export function splitName(namespaced: string): [name: string, namespace: string | undefined] {
  const [name = '', namespace] = namespaced.split('/').reverse();
  return [name, namespace];
}

/** By code unit, so that the order is the same in every locale. */
export const compareText = (a: string, b: string): number => (a < b ? -1 : a > b ? 1 : 0);

export const byName = (a: { readonly name: string }, b: { readonly name: string }): number =>
  compareText(a.name, b.name);

/** What to allow when a creation time is compared with a time of ours. It is in whole seconds, and from another clock. */
export const clockSkewMs = 5000;
