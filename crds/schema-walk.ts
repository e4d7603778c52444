import { z } from 'zod';

/** A field's schema without its optional and default wrappers, and what those said. */
export interface Field {
  readonly schema: z.ZodType;
  readonly description: string | undefined;
  readonly required: boolean;
  /** The value that an absent field takes. */
  readonly absent: unknown;
  readonly hashed: boolean;
  readonly quantity: boolean;
  readonly set: boolean;
  readonly secret: boolean;
  readonly perCluster: boolean;
}

const fields = new WeakMap<z.ZodType, Field>();

export function fieldOf(outer: z.ZodType): Field {
  const known = fields.get(outer);
  if (known) return known;
  let schema = outer;
  let meta = { ...schema.meta() };
  while (
    schema instanceof z.ZodOptional ||
    schema instanceof z.ZodDefault ||
    schema instanceof z.ZodPrefault
  ) {
    schema = schema.unwrap() as z.ZodType;
    meta = { ...schema.meta(), ...meta };
  }
  const absent = outer.safeParse(undefined);
  const field = {
    schema,
    description: meta.description,
    required: !absent.success,
    absent: meta.assumed ?? absent.data,
    hashed: meta.hashed !== false,
    quantity: meta.quantity === true,
    set: meta.set === true,
    secret: meta.secret === true,
    perCluster: meta.perCluster === true,
  };
  fields.set(outer, field);
  return field;
}

export function membersOf(schema: z.ZodType): [string, z.ZodType][] {
  return schema instanceof z.ZodObject ? Object.entries(schema.shape as Record<string, z.ZodType>) : [];
}

/** The schema of a list's items or a map's values. */
export function elementOf(schema: z.ZodType): z.ZodType | undefined {
  if (schema instanceof z.ZodArray) return schema.element as z.ZodType;
  return schema instanceof z.ZodRecord ? (schema.valueType as z.ZodType) : undefined;
}

/** The schema of the field at the path, without its wrappers. Nothing, if there is no such field. */
export function schemaAt(root: z.ZodType, path: readonly PropertyKey[]): z.ZodType | undefined {
  let schema: z.ZodType | undefined = root;
  for (const step of path) {
    const outer: z.ZodType | undefined =
      schema && (elementOf(schema) ?? membersOf(schema).find(([name]) => name === step)?.[1]);
    schema = outer && fieldOf(outer).schema;
  }
  return schema;
}
