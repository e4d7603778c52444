// json-patch behind a guard. Alone, it follows prototypes, shares what it copies, and takes "1x" or "-1" for an index.
import { isDeepStrictEqual } from 'node:util';
import jsonPatch from 'json-patch';
import type { SourceSpec } from '../../crds/git-source.js';

export type Operation = SourceSpec['patches'][number]['patch'][number];

export class OperationError extends Error {
  constructor(
    message: string,
    readonly fix: string,
  ) {
    super(message);
  }
}

/** The API server stores no more. Copies into their own source would double an object each time. */
const largestObject = 1536 * 1024;
const forbidden = new Set(['__proto__', 'constructor', 'prototype']);

const stepsOf = (pointer: string): string[] =>
  pointer
    .split('/')
    .slice(1)
    .map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~'));

const isIndex = (step: string): boolean => /^(0|[1-9]\d*)$/.test(step);
const isContainer = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null;

function valueAt(document: unknown, pointer: string): unknown {
  return stepsOf(pointer).reduce((parent, step) => {
    if (isContainer(parent) && Object.hasOwn(parent, step) && (!Array.isArray(parent) || isIndex(step)))
      return parent[step];
    throw new OperationError(`there is no ${pointer}`, 'correct the path, or add that field first');
  }, document);
}

function add(document: object, path: string, value: unknown): void {
  const cut = path.lastIndexOf('/');
  const [parentPath, last] = [path.slice(0, cut), path.slice(cut + 1)];
  const parent = valueAt(document, parentPath);
  const fits = Array.isArray(parent)
    ? last === '-' || (isIndex(last) && Number(last) <= parent.length)
    : isContainer(parent);
  if (!fits) throw new OperationError(`${parentPath} has no place "${last}"`, 'correct the path');
  jsonPatch.apply(document, [{ op: 'add', path, value: structuredClone(value) }]);
}

/** A manifest's fractional quantities are text by now, as the API server takes them in no other form. */
const asLoaded = (value: unknown): unknown =>
  JSON.parse(JSON.stringify(value), (_key, leaf: unknown) =>
    typeof leaf === 'number' && !Number.isSafeInteger(leaf) ? String(leaf) : leaf,
  );

/** Changes `document` in place, and may leave it half changed when it throws. */
export function applyOperation(document: object, { op, path, from = '', value }: Operation): void {
  const step = [...stepsOf(path), ...stepsOf(from)].find((name) => forbidden.has(name));
  if (step) throw new OperationError(`a path may not hold "${step}"`, 'use another name');

  if (op === 'add') add(document, path, value);
  else if (op === 'copy') add(document, path, valueAt(document, from));
  else if (op === 'move') {
    if (path.startsWith(`${from}/`))
      throw new OperationError(`${from} cannot move into itself`, 'correct the path');
    const moved = valueAt(document, from);
    jsonPatch.apply(document, [{ op: 'remove', path: from }]);
    add(document, path, moved);
  } else {
    const present = valueAt(document, path);
    if (op === 'remove') jsonPatch.apply(document, [{ op, path }]);
    else if (op === 'replace') jsonPatch.apply(document, [{ op, path, value: structuredClone(value) }]);
    // Neither value is shown, as it may be user data.
    else if (!isDeepStrictEqual(asLoaded(present), asLoaded(value)))
      throw new OperationError(`${path} has another value than the test expects`, 'correct one of the two');
  }
  if (op === 'copy' && JSON.stringify(document).length > largestObject)
    throw new OperationError('the object grows past 1.5 MiB', 'copy less');
}
