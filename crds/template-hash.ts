import { createHash } from 'node:crypto';
import { z } from 'zod';
import type { DeepReadonly } from './kubernetes.js';
import { NodePool, type PoolSpec } from './node-pool.js';
import { NodeTemplate, type TemplateSpec } from './node-template.js';
import { parseQuantity, type Quantity } from './quantity.js';
import { elementOf, fieldOf, membersOf, type Field } from './schema-walk.js';

/**
 * Leads every hash. A new field needs no new version, since a default is hashed as an absent value;
 * changing a default or the canonical form does.
 */
const hashVersion = 'v1';

/** Everything that a node is built from. */
export interface Blueprint extends Pick<PoolSpec, 'labels' | 'taints' | 'startupTaints'> {
  readonly template: TemplateSpec;
}

export function blueprintOf({ labels, taints, startupTaints }: PoolSpec, template: TemplateSpec): Blueprint {
  return { template, labels, taints, startupTaints };
}

export function templateHash({ template, ...pool }: Blueprint): string {
  const form = { pool: canonical(NodePool.spec, pool), template: canonical(NodeTemplate.spec, template) };
  return `${hashVersion}-${digest(form, 12)}`;
}

/** Equal for equal values of one of a template's fields, however they are spelt. Nothing for a default. */
export function canonicalField(template: TemplateSpec, field: keyof TemplateSpec): unknown {
  const schema = NodeTemplate.spec.shape[field];
  const form = canonical(schema, template[field]);
  return same(form, canonical(schema, fieldOf(schema).absent)) ? undefined : form;
}

/** The template, with the fields that are not hashed as `current` has them. */
export const withUnhashedOf = (template: TemplateSpec, current: DeepReadonly<TemplateSpec>): TemplateSpec =>
  takeUnhashed(NodeTemplate.spec, template, current) as TemplateSpec;

function takeUnhashed(outer: z.ZodType, own: unknown, current: unknown): unknown {
  const { schema, hashed } = fieldOf(outer);
  if (!hashed) return current;
  if (own === undefined || !(schema instanceof z.ZodObject)) return own;
  const [a, b] = [own, current ?? {}] as [Record<string, unknown>, Record<string, unknown>];
  const members = membersOf(schema).map(([key, member]) => [key, takeUnhashed(member, a[key], b[key])]);
  return Object.fromEntries(members.filter(([, value]) => value !== undefined));
}

/** A hash of another version says nothing about drift. */
export function isOtherHashVersion(hash: string): boolean {
  return /^v[0-9]+-[0-9a-f]{12,}$/.test(hash) && !hash.startsWith(`${hashVersion}-`);
}

export function digest(value: unknown, length: number): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, length);
}

/** Stands for text that may hold secrets, and hashes as that text does. */
export function redact(text: string): string {
  return text === '' || /^redacted:[0-9a-f]{64}$/.test(text) ? text : `redacted:${digest(text, 64)}`;
}

export const byKey = ([a]: readonly [string, unknown], [b]: readonly [string, unknown]): number =>
  a < b ? -1 : a > b ? 1 : 0;

/** One spelling for all equal values. Objects and maps become sorted pairs, which no key can disturb. */
function canonical(outer: z.ZodType, value: unknown): unknown {
  if (value === undefined) return undefined;
  const { schema, quantity, set, secret } = fieldOf(outer);
  if (secret) return redact(value as string);
  if (quantity)
    return typeof value === 'string' && value.endsWith('%')
      ? `${parseFloat(value)}%`
      : String(parseQuantity(value as Quantity));
  if (schema instanceof z.ZodUnknown) return JSON.stringify(value, withSortedKeys);
  if (typeof value !== 'object') return value;
  const element = elementOf(schema);
  if (!element) {
    return membersOf(schema)
      .filter(([, member]) => fieldOf(member).hashed)
      .map(
        ([key, member]) => [key, canonical(member, (value as Record<string, unknown>)[key]), member] as const,
      )
      .filter(
        ([, form, member]) => form !== undefined && !same(form, canonical(member, fieldOf(member).absent)),
      )
      .map(([key, form]) => [key, form] as const)
      .sort(byKey);
  }
  if (!Array.isArray(value))
    return Object.entries(value as object)
      .map(([key, item]) => [key, canonical(element, item)] as const)
      .sort(byKey);
  const items = value.map((item) => canonical(element, item));
  return set ? items.map((item) => JSON.stringify(item)).sort() : items;
}

const withSortedKeys = (_key: string, value: unknown): unknown =>
  typeof value === 'object' && value !== null && !Array.isArray(value)
    ? Object.fromEntries(Object.entries(value).sort(byKey))
    : value;

const same = (a: unknown, b: unknown): boolean => JSON.stringify(a) === JSON.stringify(b);

/** A field whose value differs. */
export interface FieldChange {
  /** Such as `template.disks[0].size` or `pool.labels.team`. */
  readonly field: string;
  readonly before?: unknown;
  readonly after?: unknown;
}

/** The hashed fields in which the templates of two clusters differ, besides those that always do. */
export const changesAcrossClusters = (before: TemplateSpec, after: TemplateSpec): FieldChange[] =>
  changes(NodeTemplate.spec, before, after, 'template', ({ perCluster }) => !perCluster);

/** The hashed fields that differ: empty exactly when the hashes are equal. */
export function blueprintChanges(before: Blueprint, after: Blueprint): FieldChange[] {
  return [
    ...changes(NodeTemplate.spec, before.template, after.template, 'template'),
    ...changes(NodePool.spec, before, after, 'pool'),
  ];
}

function changes(
  outer: z.ZodType,
  before: unknown,
  after: unknown,
  field: string,
  counts: (field: Field) => boolean = () => true,
): FieldChange[] {
  const { schema, hashed, set, secret, absent } = fieldOf(outer);
  const [old, next] = [before ?? absent, after ?? absent] as [
    Record<string, unknown>,
    Record<string, unknown>,
  ];
  if (!hashed || !counts(fieldOf(outer)) || same(canonical(outer, old), canonical(outer, next))) return [];
  if (secret) return [{ field, before: redact(before as string), after: redact(after as string) }];
  if (set || schema instanceof z.ZodUnknown || typeof old !== 'object' || typeof next !== 'object')
    return [{ field, before, after }];
  const element = elementOf(schema);
  const members = element
    ? Object.keys({ ...old, ...next }).map((key) => [key, element] as const)
    : membersOf(schema);
  const own = (object: Record<string, unknown>, key: string): unknown =>
    Object.hasOwn(object, key) ? object[key] : undefined;
  return members.flatMap(([key, member]) =>
    changes(
      member,
      own(old, key),
      own(next, key),
      Array.isArray(before) ? `${field}[${key}]` : `${field}.${key}`,
      counts,
    ),
  );
}
