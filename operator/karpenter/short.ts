// Values as a person would write them: no defaults, nothing empty, and durations in their largest units.
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { durationPattern, parseDuration } from '../../crds/duration.js';
import type { Fields } from './field.js';

const isMap = (value: unknown): value is Fields =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** Without what is undefined or equals its default, at every depth for which `defaults` has a map. */
export function without(defaults: Fields, fields: object): Fields {
  return Object.fromEntries(
    Object.entries(fields).flatMap(([key, value]: [string, unknown]) => {
      const usual = Object.hasOwn(defaults, key) ? defaults[key] : undefined;
      if (value === undefined || isDeepStrictEqual(value, usual)) return [];
      if (!isMap(value) || !isMap(usual)) return [[key, value]];
      const rest = without(usual, value);
      return Object.keys(rest).length > 0 ? [[key, rest]] : [];
    }),
  );
}

/** Unlike `formatDuration` it loses nothing: `30d`, `1d12h30s`. */
function durationText(milliseconds: number): string {
  let rest = milliseconds;
  const parts = ['d', 'h', 'm', 's', 'ms'].map((unit) => {
    const size = parseDuration(`1${unit}`);
    const count = Math.floor(rest / size);
    rest %= size;
    return count > 0 ? `${count}${unit}` : '';
  });
  return parts.join('') || '0s';
}

const shortened = (text: string): string => (text === 'Never' ? text : durationText(parseDuration(text)));

export const duration = z
  .string()
  .regex(durationPattern, 'expected a duration such as 30s, 5m or 1h30m')
  .transform(shortened);

export const durationOrNever = z
  .string()
  .refine(
    (text) => text === 'Never' || durationPattern.test(text),
    'expected Never, or a duration such as 30s or 720h',
  )
  .transform(shortened);

export const seconds = z
  .int()
  .min(0)
  .transform((count) => durationText(count * 1000));
