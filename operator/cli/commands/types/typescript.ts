// CustomResourceDefinitions as a TypeScript module. Pure.
import { z } from 'zod';

const schema = z.object({
  type: z.string().nullish(),
  description: z.string().nullish(),
  nullable: z.boolean().nullish(),
  enum: z.array(z.unknown()).nullish(),
  default: z.unknown().optional(),
  required: z.array(z.string()).nullish(),
  'x-kubernetes-int-or-string': z.boolean().nullish(),
  'x-kubernetes-preserve-unknown-fields': z.boolean().nullish(),
  'x-kubernetes-embedded-resource': z.boolean().nullish(),
  get items() {
    return schema.nullish();
  },
  get properties() {
    return z.record(z.string(), schema).nullish();
  },
  get additionalProperties() {
    return z.union([z.boolean(), schema]).nullish();
  },
});
type Schema = z.output<typeof schema>;

export const crdSchema = z.object({
  apiVersion: z.literal('apiextensions.k8s.io/v1'),
  spec: z.object({
    group: z.string(),
    scope: z.enum(['Namespaced', 'Cluster']),
    names: z.object({ kind: z.string().regex(/^[A-Za-z][A-Za-z\d-]*$/), plural: z.string() }),
    versions: z
      .array(
        z.object({
          name: z.string(),
          served: z.boolean(),
          storage: z.boolean(),
          schema: z.object({ openAPIV3Schema: schema }),
        }),
      )
      .min(1),
  }),
});
type Crd = z.output<typeof crdSchema>;

const literal = (value: unknown): string => JSON.stringify(value);
const capitalised = (text: string): string =>
  text.replace(/(?:^|[^A-Za-z\d]+)(.?)/g, (_, first: string) => first.toUpperCase());

function commentOf(text: string | null | undefined, indent: string): string {
  const lines = text
    ?.trim()
    .replaceAll('*/', '*\\/')
    .split(/\r\n|[\n\r\u2028\u2029]/)
    .map((line) => line.replace(/\p{Cc}/gu, ' '));
  if (!lines?.[0]) return '';
  return lines.length === 1
    ? `${indent}/** ${lines[0]} */\n`
    : `${indent}/**\n${lines.map((line) => `${`${indent} * ${line}`.trimEnd()}\n`).join('')}${indent} */\n`;
}

function membersOf({ properties, required }: Schema, indent: string): string {
  return Object.entries(properties ?? {})
    .map(([name, field]) => {
      // The server fills a default in, so a writer may leave it out.
      const isRequired = required?.includes(name) && field.default === undefined;
      const key = /^[A-Za-z_]\w*$/.test(name) ? name : literal(name);
      return `${commentOf(field.description, indent)}${indent}${key}${isRequired ? '' : '?'}: ${typeOf(field, indent)};\n`;
    })
    .join('');
}

function objectOf(node: Schema, indent: string): string {
  const { additionalProperties: values, properties } = node;
  if (Object.keys(properties ?? {}).length === 0)
    return `Record<string, ${typeof values === 'object' && values ? typeOf(values, indent) : 'unknown'}>`;
  const isOpen =
    node['x-kubernetes-preserve-unknown-fields'] ?? node['x-kubernetes-embedded-resource'] ?? values;
  return `{\n${membersOf(node, `${indent}  `)}${isOpen ? `${indent}  [field: string]: unknown;\n` : ''}${indent}}`;
}

function typeOf(node: Schema, indent: string): string {
  if (node.nullable) return `${typeOf({ ...node, nullable: false }, indent)} | null`;
  if (node.enum?.length) return node.enum.map(literal).join(' | ');
  if (node['x-kubernetes-int-or-string']) return 'number | string';
  if (node.type === 'array') return `Array<${node.items ? typeOf(node.items, indent) : 'unknown'}>`;
  if (node.type === 'object') return objectOf(node, indent);
  if (node.type === 'integer') return 'number';
  return ['string', 'number', 'boolean'].find((it) => it === node.type) ?? 'unknown';
}

/** The stored version gets the kind's name, and each other that name and its own, such as `CertificateV1beta1`. */
export function moduleOf(crds: readonly Crd[]): string {
  const declarations = crds.flatMap(({ spec: { group, scope, names, versions } }) => {
    const isTaken =
      ['Array', 'Record', 'Object', 'ObjectMeta'].includes(names.kind) ||
      crds.some(({ spec }) => spec.names.kind === names.kind && spec.group !== group);
    const served = versions.filter((it) => it.served);
    return served.map(({ name: version, storage, schema: { openAPIV3Schema: root } }) => {
      const name = capitalised(
        `${names.kind} ${isTaken ? group : ''} ${storage || served.length === 1 ? '' : version}`,
      );
      const own = Object.entries(root.properties ?? {}).filter(
        ([field]) => !['apiVersion', 'kind', 'metadata'].includes(field),
      );
      const members = membersOf({ ...root, properties: Object.fromEntries(own) }, '  ');
      const open =
        root['x-kubernetes-preserve-unknown-fields'] && own.length === 0
          ? '  spec?: Record<string, unknown>;\n  status?: Record<string, unknown>;\n'
          : '';
      const where = Object.entries({ group, version, ...names, namespaced: scope === 'Namespaced' }).map(
        ([key, value]) => `  ${key}: ${literal(value)},\n`,
      );
      return [
        `${commentOf(root.description, '')}export interface ${name} {\n  apiVersion?: string;\n  kind?: string;\n  metadata: ObjectMeta;\n${members}${open}}\n`,
        `export const ${name} = defineKind<${name}>({\n${where.join('')}});\n`,
      ].join('');
    });
  });
  return [
    '// Generated by `poolwright types`.\nimport { defineKind, type ObjectMeta } from "poolwright/sdk";\n',
    ...declarations,
  ].join('\n');
}
