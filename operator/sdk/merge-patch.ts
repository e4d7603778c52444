// JSON merge patches (RFC 7386). The Git sync uses this too. It is not part of the public API.
import { isDeepStrictEqual } from 'node:util';

type Fields = Record<string, unknown>;

const isFields = (value: unknown): value is Fields =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/**
 * The patch that turns `from` into `to`, or undefined if it would be empty. With `restate` it sets the unchanged
 * fields too, and so overwrites what was written to them since `from` was read.
 */
export function mergePatch(from: object, to: object, { restate = false } = {}): Fields | undefined {
  return difference(from as Fields, JSON.parse(JSON.stringify(to)) as Fields, restate);
}

function difference(from: Fields, to: Fields, restate: boolean): Fields | undefined {
  const [olds, news] = [new Map(Object.entries(from)), new Map(Object.entries(to))];
  const changes: [string, unknown][] = [];
  for (const key of new Set([...olds.keys(), ...news.keys()])) {
    const [old, next] = [olds.get(key) ?? null, news.get(key) ?? null];
    if (isFields(old) && isFields(next)) {
      const inner = difference(old, next, restate);
      if (inner || restate) changes.push([key, inner ?? {}]);
    } else if (restate || !isDeepStrictEqual(old, next)) changes.push([key, next]);
  }
  return changes.length > 0 ? Object.fromEntries(changes) : undefined;
}
