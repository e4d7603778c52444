// Reads and rewrites records that a later release may have written, or that may be damaged. Pure.
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { elementOf, fieldOf, membersOf } from './schema-walk.js';

type Fields = Record<string, unknown>;
type Path = readonly PropertyKey[];

/** What reading a record gave. It has neither field if there was no record. */
export interface Stored<T> {
  readonly value?: T;
  /** The paths of the fields that the schema lacks, sorted. They are left out of `value`. */
  readonly unknownFields?: readonly string[];
  /** Why the record, or a part of it, cannot be read. It quotes no value, as one may be secret. */
  readonly fault?: string;
}

const isFields = (value: unknown): value is Fields =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

const pathText = (path: Path): string =>
  path
    .map((key) => (typeof key === 'number' ? `[${key}]` : `.${String(key)}`))
    .join('')
    .replace(/^\./, '');

/** The schema of each field of an object or a map, by name. Nothing, for a schema of neither. */
function fieldSchemasOf(schema: z.ZodType): ((key: string) => z.ZodType | undefined) | undefined {
  if (schema instanceof z.ZodObject) {
    const members = new Map(membersOf(schema));
    return (key) => members.get(key);
  }
  if (!(schema instanceof z.ZodRecord)) return undefined;
  const { keyType } = schema;
  return (key) =>
    keyType instanceof z.ZodEnum && !keyType.options.includes(key) ? undefined : elementOf(schema);
}

function withoutUnknown(outer: z.ZodType, value: unknown, path: Path, unknownFields: string[]): unknown {
  const { schema } = fieldOf(outer);
  if (Array.isArray(value)) {
    const element = schema instanceof z.ZodArray && elementOf(schema);
    return element
      ? value.map((item, at) => withoutUnknown(element, item, [...path, at], unknownFields))
      : value;
  }
  const schemaOf = fieldSchemasOf(schema);
  if (!schemaOf || !isFields(value)) return value;
  const known: [string, unknown][] = [];
  for (const [key, item] of Object.entries(value)) {
    const member = schemaOf(key);
    if (member) known.push([key, withoutUnknown(member, item, [...path, key], unknownFields)]);
    else unknownFields.push(pathText([...path, key]));
  }
  return Object.fromEntries(known);
}

function faultOf({ issues: [first, ...others] }: z.ZodError): string {
  const text = [pathText(first?.path ?? []), first?.message].filter(Boolean).join(': ');
  return others.length > 0 ? `${text}, and ${others.length} more` : text;
}

/** Checks a value as its schema does, except that an unknown field, at any depth, is no fault. */
export function readStored<T>(schema: z.ZodType<T>, value: unknown): Stored<T> {
  const unknownFields: string[] = [];
  const { data, error } = schema.safeParse(withoutUnknown(schema, value, [], unknownFields));
  if (error) return { fault: faultOf(error) };
  return { value: data, ...(unknownFields.length > 0 && { unknownFields: unknownFields.sort() }) };
}

/** Nothing, for text that is not JSON. */
function parseJson(json: string | undefined): unknown {
  try {
    return JSON.parse(json ?? '');
  } catch {
    return undefined;
  }
}

/** As `readStored`, for the text of an annotation or a ConfigMap. Empty text is no record. */
export function readStoredJson<T>(schema: z.ZodType<T>, json: string | undefined): Stored<T> {
  if (!json) return {};
  const value = parseJson(json);
  return value === undefined ? { fault: 'it is not JSON' } : readStored(schema, value);
}

/** The record without the fields, and the entries of its lists and maps, that the schema refuses. */
function soundPartOf(schema: z.ZodType, json: string | undefined): Fields {
  const record = parseJson(json);
  if (!isFields(record)) return {};
  const paths = schema.safeParse(record).error?.issues.map(({ path }) => path) ?? [];
  // In another version of the format, no field need mean what it does in this one.
  if (paths.some(([field]) => field === 'version')) return {};
  const refused = new Set(paths.map((path) => JSON.stringify(path.slice(0, 2))));
  const isSound = (...path: Path): boolean => !refused.has(JSON.stringify(path));
  const soundEntries = (field: string, value: unknown): unknown => {
    if (Array.isArray(value)) return value.filter((_, at) => isSound(field, at));
    if (!isFields(value)) return value;
    return Object.fromEntries(Object.entries(value).filter(([key]) => isSound(field, key)));
  };
  return Object.fromEntries(
    Object.entries(record)
      .filter(([field]) => isSound(field))
      .map(([field, value]) => [field, soundEntries(field, value)]),
  );
}

/** For a record whose fields all have defaults: a damaged entry costs only itself, and there is always a value. */
export function salvage<T>(
  schema: z.ZodType<T>,
  json: string | undefined,
): Stored<T> & { readonly value: T } {
  const { value, fault } = readStoredJson(schema, json);
  return { value: value ?? schema.safeParse(soundPartOf(schema, json)).data ?? schema.parse({}), fault };
}

/** `next`, with the unknown fields of `old`. Those of an entry last as long as it does: by key, or in a list by value. */
function withUnknown(outer: z.ZodType, old: unknown, next: unknown): unknown {
  const { schema } = fieldOf(outer);
  const element = elementOf(schema);
  if (element && Array.isArray(old) && Array.isArray(next)) {
    const extended = old.flatMap((item: unknown) => {
      const { value, unknownFields } = readStored(element, item);
      return unknownFields ? [{ item, value }] : [];
    });
    return next.map(
      (item: unknown) => extended.find(({ value }) => isDeepStrictEqual(value, item))?.item ?? item,
    );
  }
  const schemaOf = fieldSchemasOf(schema);
  if (!schemaOf || !isFields(old) || !isFields(next)) return next;
  return Object.fromEntries([
    ...Object.entries(old).filter(([key]) => !schemaOf(key)),
    ...Object.entries(next).map(([key, item]): [string, unknown] => {
      const member = schemaOf(key);
      return [key, member && Object.hasOwn(old, key) ? withUnknown(member, old[key], item) : item];
    }),
  ]);
}

/** A ConfigMap holds 1 MiB. A copy that would not fit must not keep the record itself from being written. */
const roomBytes = 1_000_000;

/**
 * The `data` of a ConfigMap that is to hold `next`. Unknown fields stay. Text that could not be read in full moves to
 * the key `unreadable`, and stays there until someone removes it or other such text takes its place.
 */
export function rewritten<T>(
  schema: z.ZodType<T>,
  old: Readonly<Record<string, string>> | undefined,
  next: T,
): Record<string, string> {
  const json = JSON.stringify(withUnknown(schema, soundPartOf(schema, old?.json), next));
  const unreadable = readStoredJson(schema, old?.json).fault === undefined ? old?.unreadable : old?.json;
  if (unreadable === undefined) return { json };
  const encoder = new TextEncoder();
  const room = new Uint8Array(Math.max(0, roomBytes - encoder.encode(json).length));
  return { json, unreadable: unreadable.slice(0, encoder.encodeInto(unreadable, room).read) };
}
