// What our own sync puts right in a manifest, and kubectl, Flux or Argo CD would fail on. Pure.
import { pathText, valueAt, type Finding } from './issues.js';
import { isFields, type Fields, type Path } from './values.js';

function* leavesOf(value: unknown, path: Path): Generator<[Path, unknown]> {
  if (Array.isArray(value))
    for (const [index, item] of value.entries()) yield* leavesOf(item, [...path, index]);
  else if (isFields(value))
    for (const [name, child] of Object.entries(value)) yield* leavesOf(child, [...path, name]);
  else yield [path, value];
}

/** `checked` is what the sync would apply for `written`. */
export function unappliable(written: Fields, checked: Fields): Finding[] {
  if (written.spec === undefined || written.spec === null)
    return [
      { path: ['spec'], cause: 'spec has no value, which the API server refuses', fix: 'write "spec: {}"' },
    ];
  return [...leavesOf(written.spec, ['spec'])].flatMap(([path, value]) => {
    const field = pathText(path);
    if (value === null)
      return {
        path,
        cause: `${field} has no value, which a server-side apply refuses`,
        fix: 'give it one, or remove it',
      };
    if (typeof value === 'number' && typeof valueAt(checked, path) === 'string')
      return {
        path,
        cause: `${field} is a number that the API server takes only as text`,
        fix: 'put it in quotes',
      };
    return [];
  });
}
