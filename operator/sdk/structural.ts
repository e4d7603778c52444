// zod to the subset of OpenAPI that a CustomResourceDefinition accepts.
import { z } from 'zod';

export interface Schema {
  [keyword: string]: unknown;
  type?: string;
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
  items?: Schema;
  required?: string[];
  anyOf?: Schema[];
  oneOf?: Schema[];
  allOf?: Schema[];
  pattern?: string;
  $ref?: string;
}

/** Keywords that pass through as they are. `default` is not one: a stored default freezes into every object, so it is asked for. */
const kept = new Set(
  `type description title format enum pattern nullable required minimum maximum exclusiveMinimum exclusiveMaximum
   multipleOf minLength maxLength minItems maxItems minProperties maxProperties`.split(/\s+/),
);
const notJson = new Set(
  'bigint custom date file function map nan never set symbol undefined void'.split(' '),
);
const refusal = '$refusal';
const stored = '$stored';
/** The key, in a schema's meta, of the fields under it whose defaults the API server must store. */
export const neededFields = '$needs';

/** Whether `path` is, or holds, one of the `fields` under `root`. */
export const leadsTo = (path: string, root: string, fields: readonly string[]): boolean =>
  fields.some((it) => `${root}${it}.`.startsWith(`${path}.`));

/** Converts `schema`, or throws an error that names the field, starting from `path`, that a CRD cannot hold. */
export function structuralSchema(
  schema: z.ZodType,
  path: string,
  storesDefault: (path: string) => boolean = () => false,
): Schema {
  const root = z.toJSONSchema(schema, {
    target: 'openapi-3.0',
    io: 'input',
    unrepresentable: 'any',
    override({ zodSchema, jsonSchema }) {
      const problem = whyNot(zodSchema);
      if (problem) jsonSchema[refusal] = problem;
      if (z.globalRegistry.get(zodSchema)?.default !== undefined) jsonSchema[stored] = true;
    },
  }) as Schema;
  const definitions = (root.definitions ?? root.$defs ?? {}) as Record<string, Schema>;
  return convert(root, path, { definitions, storesDefault });
}

function whyNot(schema: z.core.$ZodTypes): string | undefined {
  const { type, checks = [] } = schema._zod.def;
  if (type === 'date') return 'a Date is not JSON; use z.iso.datetime()';
  if (notJson.has(type)) return `z.${type}() has no JSON form; use a string, number, boolean, list or object`;
  if (type === 'tuple') return 'all items of a list must have one type; use z.array() or an object';
  const flags = checks.map((check) => (check._zod.def as { pattern?: RegExp }).pattern?.flags ?? '').join('');
  return /[ims]/.test(flags) ? 'regular expression flags are lost; spell them out in the pattern' : undefined;
}

function refuse(path: string, problem: string): never {
  throw new Error(`Kubernetes cannot hold ${path}: ${problem}.`);
}

interface Scope {
  /** The named schemas that are not being expanded, so a missing one is a cycle. */
  definitions: Record<string, Schema>;
  storesDefault: (path: string) => boolean;
}

function convert(node: Schema, path: string, scope: Scope): Schema {
  if (typeof node[refusal] === 'string') refuse(path, node[refusal]);
  if (node.$ref !== undefined) {
    const { $ref, ...own } = node;
    const { [$ref.split('/').at(-1) ?? '']: target, ...others } = scope.definitions;
    if (!target) refuse(path, 'the schema is recursive; give it a fixed depth, or use z.unknown()');
    return convert({ ...target, ...own }, path, { ...scope, definitions: others });
  }
  if (node.allOf) {
    const { allOf, ...own } = node;
    if (allOf.length > 1)
      refuse(
        path,
        'it must match several schemas at once; use .extend() for objects and one pattern for strings',
      );
    return convert({ ...allOf[0], ...own }, path, scope);
  }

  const out: Schema = {};
  for (const [keyword, value] of Object.entries(node))
    if (kept.has(keyword) || keyword.startsWith('x-kubernetes-')) out[keyword] = value;
  if (node.default !== undefined && (node[stored] || scope.storesDefault(path))) out.default = node.default;
  if (out.maximum === Number.MAX_SAFE_INTEGER) delete out.maximum;
  if (out.minimum === Number.MIN_SAFE_INTEGER) delete out.minimum;
  if (out.pattern !== undefined && /\(\?<?[=!]|\\[1-9]/.test(out.pattern.replaceAll('\\\\', '')))
    refuse(path, 'its pattern uses lookaround or a back reference, which the API server lacks; rewrite it');

  const members = (node.anyOf ?? node.oneOf)?.map((member) => convert(member, path, scope));
  if (members) return union(out, members, path);

  const needed = (node[neededFields] ?? []) as string[];
  const inner = {
    ...scope,
    storesDefault: (it: string) => scope.storesDefault(it) || leadsTo(it, path, needed),
  };
  if (node.items) out.items = convert(node.items, `${path}[]`, scope);
  const properties = Object.entries(node.properties ?? {});
  if (properties.length > 0)
    out.properties = Object.fromEntries(
      properties.map(([name, property]) => [name, convert(property, `${path}.${name}`, inner)]),
    );
  if (node.additionalProperties) {
    const values = node.additionalProperties === true ? {} : node.additionalProperties;
    const converted = convert(values, `${path}.*`, scope);
    if (!converted.type && !converted['x-kubernetes-int-or-string'])
      out['x-kubernetes-preserve-unknown-fields'] = true;
    else if (out.properties) refuse(path, 'it has both named fields and typed extra ones; split it in two');
    else out.additionalProperties = converted;
  }
  if (!out.type && !out['x-kubernetes-int-or-string']) out['x-kubernetes-preserve-unknown-fields'] = true;
  return out;
}

function union(own: Schema, members: Schema[], path: string): Schema {
  const types = [...new Set(members.map((member) => member.type))].sort().join();
  if (own['x-kubernetes-int-or-string'] || types === 'integer,string') {
    // Each bound applies only to values of its own type, so those of one number and one string can share a node.
    const bounds = members.filter((a) => !members.some((b) => a !== b && a.type === b.type));
    const merged = Object.assign({}, ...bounds, own, { 'x-kubernetes-int-or-string': true }) as Schema;
    delete merged.type;
    delete merged.enum;
    return merged;
  }
  if (!['string', 'number', 'integer', 'boolean'].includes(types))
    refuse(
      path,
      types === 'number,string'
        ? "a field is a number or a string, not both; use z.int(), or add the meta 'x-kubernetes-int-or-string'"
        : 'a field has one type; use one object with optional members and a CEL rule',
    );
  if (members.every((member) => member.enum))
    return { ...own, type: types, enum: members.flatMap((m) => m.enum) };
  const isCheck = ([key]: [string, unknown]): boolean =>
    !/^(type|description|title|nullable|default|x-.*)$/.test(key);
  return {
    ...own,
    type: types,
    anyOf: members.map((m) => Object.fromEntries(Object.entries(m).filter(isCheck))),
  };
}
