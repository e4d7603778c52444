// Objects that name others. Pure.
import type { Manifest } from './manifest-file.js';
import { quote, type Problem } from './problem.js';
import { entryOf } from './removals.js';
import { nearest } from './suggest.js';

/** An object that another cannot do without. */
export interface Reference {
  readonly kind: string;
  /** As `NAMESPACE/NAME`, if its kind is namespaced. */
  readonly name: string;
  /** The field that names it, such as `['spec', 'layout']`. */
  readonly path: readonly PropertyKey[];
}

export type References = (object: {
  readonly kind: string;
  readonly metadata: { readonly namespace?: string; readonly annotations?: Readonly<Record<string, string>> };
}) => readonly Reference[];

/** The references that name neither one of `manifests` nor something that `exists`. */
export function missingReferences(
  manifests: readonly Manifest<unknown>[],
  referencesOf: References,
  exists: (reference: Reference) => boolean,
): Problem[] {
  const names = new Map<string, Set<string>>();
  for (const { kind, name } of manifests.map(({ object }) => entryOf(object)))
    names.set(kind, (names.get(kind) ?? new Set<string>()).add(name));
  return manifests.flatMap((manifest) =>
    referencesOf(manifest.object).flatMap((reference) => {
      const { kind, name, path } = reference;
      if (names.get(kind)?.has(name) || exists(reference)) return [];
      const meant = nearest(name, names.get(kind) ?? []);
      return {
        ...manifest.placeOf(path),
        cause: `${manifest.object.kind} ${quote(entryOf(manifest.object).name)} refers to ${kind} ${quote(name)}, which is missing`,
        fix: meant ? `did you mean ${quote(meant)}?` : 'add it or correct the reference',
      };
    }),
  );
}
