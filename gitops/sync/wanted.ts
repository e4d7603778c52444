// A manifest as it is applied, and whether the cluster has it so. Pure.
import { isDeepStrictEqual } from 'node:util';
import { byKey, digest } from '../../crds/index.js';
import type { Authored, Manifest } from '../load/index.js';
import { isFields, type Fields } from '../load/values.js';
import { withoutMarks, type Live } from './ownership.js';
import type { Rules } from './rules.js';

/** Its spec, or for a kind such as ConfigMap, what stands in place of one. */
export const bodyOf = (object: object): Fields =>
  Object.fromEntries(
    Object.entries(object).filter(([name]) => !['apiVersion', 'kind', 'metadata', 'status'].includes(name)),
  );

export function digestOf(value: unknown): string {
  const sorted = (_key: string, child: unknown): unknown =>
    isFields(child) ? Object.fromEntries(Object.entries(child).sort(byKey)) : child;
  return digest(JSON.stringify(value, sorted), 32);
}

/** Whoever can read a Secret's metadata could test guesses against a digest of its values. */
const digestible = (object: Authored<unknown>): Fields =>
  object.kind === 'Secret'
    ? { ...bodyOf(object), data: Object.keys(bodyOf(object).data ?? {}).sort() }
    : bodyOf(object);

/** The object to apply. It keeps the commit that last changed it, so a commit touches only what it edits. */
export function stamped(
  { object }: Manifest<unknown>,
  live: Live | undefined,
  { rules, source, commit }: { rules: Rules; source: string; commit: string },
): Authored<unknown> {
  const { keys } = rules.manifests;
  const labels = withoutMarks(object.metadata.labels);
  const annotations = withoutMarks(object.metadata.annotations);
  const content = digestOf({ labels, annotations, ...digestible(object) });
  const before = live?.metadata.annotations ?? {};
  annotations[keys.source] = source;
  annotations[keys.digest] = content;
  annotations[keys.commit] = before[keys.digest] === content ? (before[keys.commit] ?? commit) : commit;
  const { name, namespace } = object.metadata;
  return {
    ...object,
    metadata: {
      name,
      ...(namespace && { namespace }),
      annotations,
      ...(Object.keys(labels).length > 0 && { labels }),
    },
  };
}

/** Whether `live` has all that `wanted` does. The server adds defaults, and other controllers add fields. */
function holds(live: unknown, wanted: unknown): boolean {
  if (Array.isArray(wanted)) {
    const items: unknown = live ?? [];
    return (
      Array.isArray(items) &&
      items.length === wanted.length &&
      wanted.every((item, at) => holds(items[at], item))
    );
  }
  if (!isFields(wanted)) return live === wanted;
  return Object.entries(wanted).every(([name, value]) =>
    holds(isFields(live) ? live[name] : undefined, value),
  );
}

/** Labels and annotations are shared, so only Git's own are compared. A field that leaves Git changes the digest among them. */
export function matches(live: Live, object: Authored<unknown>, { ownsSpec }: Rules): boolean {
  const { labels, annotations } = object.metadata;
  return (
    (ownsSpec ? isDeepStrictEqual(live.spec, object.spec) : holds(live, bodyOf(object))) &&
    holds(live.metadata, { labels: labels ?? {}, annotations: annotations ?? {} })
  );
}
