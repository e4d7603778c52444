import type { DeepReadonly, ObjectMeta } from '../../crds/kubernetes.js';

export function timeOf(timestamp: string | undefined): number | undefined {
  const time = timestamp ? Date.parse(timestamp) : NaN;
  return Number.isNaN(time) ? undefined : time;
}

export const namespaceOf = (metadata: DeepReadonly<ObjectMeta>): string => metadata.namespace || 'default';

export const namespacedName = (metadata: DeepReadonly<ObjectMeta>): string =>
  `${namespaceOf(metadata)}/${metadata.name}`;

/** By code unit, so that the order is the same in every locale. */
export const compareText = (a: string, b: string): number => (a < b ? -1 : a > b ? 1 : 0);

export const byName = (a: { readonly name: string }, b: { readonly name: string }): number =>
  compareText(a.name, b.name);
