// Cached objects are frozen, so equal parts of them can be stored once. Pure but for the value handed in.

type Parts = Record<string, unknown>;

/** Deeper parts are left as they are, which also ends the walk of a value that holds itself. */
const deepest = 12;

/** Maps, Sets and instances of classes can be neither frozen to any effect nor compared by their fields. */
const isPlain = (value: unknown): value is Parts =>
  typeof value === 'object' &&
  value !== null &&
  (Array.isArray(value) || Object.getPrototypeOf(value) === Object.prototype);

export function freeze<T>(value: T): T {
  if (!isPlain(value) || Object.isFrozen(value)) return value;
  for (const part of Object.values(Object.freeze(value))) freeze(part);
  return value;
}

/**
 * Replaces each part of `value` that equals the part at the same place in `model`, key order included, by that one.
 * Returns whether the two are equal throughout. No table of values is kept, so nothing outlives its last object.
 */
export function shareParts(value: unknown, model: unknown, depth = 0): boolean {
  if (Object.is(value, model)) return true;
  if (!isPlain(value) || !isPlain(model) || depth === deepest) return false;
  if (Array.isArray(value) !== Array.isArray(model)) return false;
  const [keys, modelKeys] = [Object.keys(value), Object.keys(model)];
  let equal = keys.length === modelKeys.length;
  for (const [at, key] of keys.entries()) {
    const inPlace = key === modelKeys[at];
    const same = (inPlace || Object.hasOwn(model, key)) && shareParts(value[key], model[key], depth + 1);
    // This does nothing to a part that another cache has frozen.
    if (same) Reflect.set(value, key, model[key]);
    equal &&= same && inPlace;
  }
  return equal;
}

/** A deep copy of JSON, several times as fast as `structuredClone`. */
export function copyOf<T>(value: T): T {
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map(copyOf) as T;
  // A spread makes a key named __proto__ an own one, which an assignment then finds first.
  const copy: Parts = { ...(value as Parts) };
  for (const key of Object.keys(copy)) copy[key] = copyOf(copy[key]);
  return copy as T;
}
