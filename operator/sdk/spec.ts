// Holds an object of a kind from `defineResource` to the parts of its schema that a CRD cannot carry. Pure.
import type { z } from 'zod';
import type { Kind, KubeObject } from './object.js';

/** The object with its spec's defaults applied, or what is wrong with the spec. Other kinds pass as they are. */
export function checkSpec<T extends KubeObject>(kind: Kind<unknown>, object: T): T | string {
  if (!('spec' in kind)) return object;
  const { data, error } = (kind.spec as z.ZodType).safeParse((object as { spec?: unknown }).spec);
  return error
    ? error.issues
        .map(({ path, message }) => `${['spec', ...path.map(String)].join('.')}: ${message}`)
        .join('\n')
    : { ...object, spec: data };
}

export function specProblem(kind: Kind<unknown>, object: KubeObject): string | undefined {
  const checked = checkSpec(kind, object);
  return typeof checked === 'string' ? checked : undefined;
}
