// Whether an object that an input lacks was removed by its author. The sync, `plan` and `validate` all ask here.
import { posix } from 'node:path';
import { digest } from '../../crds/index.js';
import type { Manifest } from './manifest-file.js';
import type { Problem } from './problem.js';
import type { Skipped } from './skipped.js';

/** An object, and the file that declares it, as a path from the root of the input. */
export interface Declaration {
  kind: string;
  name: string;
  file: string;
}

export const titleOf = ({ kind, name }: Pick<Declaration, 'kind' | 'name'>): string => `${kind} ${name}`;

/** The name of a namespaced object is `NAMESPACE/NAME`. */
export const entryOf = ({
  kind,
  metadata: { name, namespace },
}: {
  readonly kind: string;
  readonly metadata: { readonly name: string; readonly namespace?: string };
}): Pick<Declaration, 'kind' | 'name'> => ({ kind, name: namespace ? `${namespace}/${name}` : name });

export const declarationsOf = (manifests: readonly Manifest<unknown>[]): Declaration[] =>
  manifests.map(({ object, fileName }) => ({ ...entryOf(object), file: fileName }));

/** Each of these paths from the root of an input, and each folder above them. */
export function withFolders(names: readonly string[]): Set<string> {
  const all = new Set(['.']);
  for (let name of names) for (; !all.has(name); name = posix.dirname(name)) all.add(name);
  return all;
}

/** Whether `file` is what was skipped, or lies under it. */
export const covers = ({ name }: Pick<Skipped, 'name'>, file: string): boolean =>
  name === '.' || file === name || file.startsWith(`${name}/`);

/** Any object may have moved into what cannot be read. Another tool's file can only have replaced our own. */
function thatMayHold(skipped: readonly Skipped[], objects: readonly Declaration[]): Skipped[] {
  const places = withFolders(objects.map(({ file }) => file));
  return objects.length > 0
    ? skipped.filter(({ category, name }) => category !== 'foreign' || places.has(name))
    : [];
}

export const digestOfSkipped = ({ name, version }: Skipped): string => digest([name, version], 12);

/** What to remember of an input's skipped parts, so that `unprovedRemovals` can tell which of a later one's are new. */
export function skippedDigests(skipped: readonly Skipped[], declared: readonly Declaration[]): string[] {
  return [...new Set(thatMayHold(skipped, declared).map(digestOfSkipped))].sort();
}

/**
 * A problem for each skipped part of an input that may hold one of the `missing` objects. No problem is the proof
 * that all of them were removed. What was skipped unchanged while they were still declared does not hold them, so
 * other tools' encrypted or empty files stop nothing.
 */
export function unprovedRemovals(
  missing: readonly Declaration[],
  skipped: readonly Skipped[],
  skippedBefore: readonly string[],
): Problem[] {
  const unchanged = new Set(skippedBefore);
  return thatMayHold(skipped, missing).flatMap((it) => {
    if (unchanged.has(digestOfSkipped(it))) return [];
    const isNamesake = (name: string): boolean => (it.objectName ?? name) === name;
    const own = missing.filter(({ file, name }) => covers(it, file) && isNamesake(name.replace(/^.*\//, '')));
    const [first, ...rest] = own.length > 0 || it.objectName !== undefined ? own : missing;
    if (!first) return [];
    const objects = `${titleOf(first)}${rest.length > 0 ? ` and ${rest.length} more` : ''}`;
    const otherwise = own.length > 0 ? '' : '; if it holds none of them, land it before the removal';
    const { file, line, column } = it;
    return {
      file,
      line,
      column,
      cause: `${it.cause}, and ${objects} would be lost`,
      fix: it.fix + otherwise,
    };
  });
}
