// Finds the field at fault in an object that could not be read. This runs only after a failure, so valid objects stay fast.
import { describeBadQuantity, QuantityError } from '../../crds/quantity.js';
import { pathText } from '../../gitops/load/issues.js';
import { quote, type Problem } from '../../gitops/load/problem.js';

/** A copy as the API server would store it: a field or an item with no value is absent. */
export function withoutNulls<T>(value: T): T {
  if (Array.isArray(value)) return value.filter((item) => item !== null).map(withoutNulls) as T;
  if (typeof value !== 'object' || value === null) return value;
  const entries = Object.entries(value as Record<string, unknown>).filter(([, member]) => member !== null);
  return Object.fromEntries(entries.map(([key, member]) => [key, withoutNulls(member)])) as T;
}

/** Thrown by a check that already knows the cause and the fix. */
export class Malformed extends Error {
  constructor(
    cause: string,
    readonly fix: string,
  ) {
    super(cause);
  }
}

/**
 * Reads the object again while noting each field that is touched, so that the last one names the fault.
 * That spares keeping a second description of Kubernetes' types beside the code that reads them.
 */
export function diagnose<T extends object>(
  object: T,
  read: (object: T) => void,
  fix = 'give the object as kubectl get prints it',
): Pick<Problem, 'cause' | 'fix'> {
  const touched: { path: PropertyKey[]; value: unknown }[] = [];
  const watch = (target: object, at: PropertyKey[]): object =>
    new Proxy(target, {
      get(_target, key) {
        const value: unknown = Reflect.get(target, key);
        if (typeof key === 'symbol' || key === 'toJSON') return value;
        if (key in Array.prototype && (Array.isArray(target) || !Object.hasOwn(target, key))) return value;
        const path = [...at, Array.isArray(target) ? Number(key) : key];
        touched.push({ path, value });
        return typeof value === 'object' && value !== null ? watch(value, path) : value;
      },
    });
  try {
    read(watch(object, []) as T);
  } catch (error) {
    if (error instanceof Malformed) return { cause: error.message, fix: error.fix };
    if (error instanceof QuantityError) {
      const { message } = error;
      const field = touched.findLast(
        ({ value }) =>
          (typeof value === 'string' || typeof value === 'number') &&
          describeBadQuantity(String(value)) === message,
      );
      const at = message.lastIndexOf('; ');
      if (field)
        return { cause: `${pathText(field.path)}: ${message.slice(0, at)}`, fix: message.slice(at + 2) };
    }
  }
  const last = touched.at(-1);
  if (!last) return { cause: 'it cannot be read', fix };
  const found =
    typeof last.value === 'object' ? (Array.isArray(last.value) ? 'a list' : 'a map') : quote(last.value);
  return {
    cause: `${pathText(last.path)} ${last.value === undefined ? 'is missing' : `cannot be ${found}`}`,
    fix,
  };
}
