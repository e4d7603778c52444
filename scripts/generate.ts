// Writes the files that follow from the schemas in crds/ and from the public API. Run it with `npm run generate`.
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { format } from 'prettier';
import { z } from 'zod';
import { durationPattern } from '../crds/duration.js';
import { ClusterPolicy, GitSource, NodeClaim, NodePool, NodeTemplate, resources } from '../crds/index.js';
import { elementOf, fieldOf, membersOf, type Field } from '../crds/schema-walk.js';
import { crdYaml } from '../operator/cli/crd-yaml.js';
import { readApi } from './api/exports.js';
import { apiFiles } from './api/files.js';
import { pagesWithComments } from './example-comment.js';
import { exampleReplay } from './example-replay.js';
import { schemaFiles } from './schemas.js';
import { deployFiles } from './generate-deploy.js';

const code = (text: unknown): string => `\`${String(text)}\``;

function typeOf({ schema, quantity }: Field): string {
  const element = elementOf(schema);
  if (element) return `${schema instanceof z.ZodArray ? 'list' : 'map'} of ${typeOf(fieldOf(element))}`;
  if (schema instanceof z.ZodEnum) return schema.options.map(code).join(', ');
  if (schema instanceof z.ZodUnion) {
    const percent = schema.safeParse('10%').success ? ' or percentage' : '';
    return (quantity ? 'quantity' : 'count') + percent;
  }
  if (schema instanceof z.ZodNumber) return schema.safeParse(1.5).success ? 'number' : 'integer';
  if (schema instanceof z.ZodString && z.toJSONSchema(schema).pattern?.includes(durationPattern.source))
    return schema.safeParse('Never').success ? 'duration or `Never`' : 'duration';
  return schema.type;
}

function defaultOf({ required, absent }: Field): string {
  if (required) return 'required';
  if (Array.isArray(absent)) return absent.length > 0 ? 'one, with the defaults below' : '';
  return absent === undefined || absent === '' || typeof absent === 'object' ? '' : code(absent);
}

/** Fields outside the hash that can replace nodes all the same. */
const indirectly: Readonly<Record<string, string>> = {
  templateRef: 'if the content differs',
  requirements: 'those that no longer meet them',
  expireAfter: 'those that are older',
};

function rows(parent: z.ZodType, prefix: string, inherited: string | undefined): string[][] {
  return membersOf(parent).flatMap(([key, member]) => {
    const field = fieldOf(member);
    const path = prefix + key;
    const replaces = inherited && (field.hashed ? inherited : (indirectly[path] ?? 'no'));
    const element = elementOf(field.schema);
    const cells = [code(path), typeOf(field), defaultOf(field), replaces, field.description ?? ''];
    return [
      cells.filter((cell) => cell !== undefined),
      ...(element
        ? rows(fieldOf(element).schema, `${path}[].`, replaces)
        : rows(field.schema, `${path}.`, replaces)),
    ];
  });
}

function section(resource: (typeof resources)[number]): string {
  const hashed = resource === NodeTemplate || resource === NodePool;
  const head = ['Field', 'Type', 'Default', ...(hashed ? ['Replaces nodes'] : []), 'Meaning'];
  const { names, versions } = resource.crd().spec;
  const table = [head, head.map(() => '---'), ...rows(resource.spec, '', hashed ? 'yes' : undefined)];
  return [
    `## ${resource.kind}`,
    `${versions[0]?.schema?.openAPIV3Schema?.description} Its short name is ${code(names.shortNames?.[0])}.`,
    table.map((cells) => `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`).join('\n'),
  ].join('\n\n');
}

const introduction = `<!-- Generated from crds/ by \`npm run generate\`. -->

# Fields

The fields under \`spec\` of each resource of \`poolwright.dev/v1\`. All are cluster-scoped, and \`kubectl get poolwright\`
lists them. An unknown field is an error. Defaults are applied by the operator and are not stored.

A field marked "yes" is part of the template hash, so a change to it rolls the pool. Only the value counts: \`30Gi\` equals
\`30720Mi\`, a spelled-out default equals an absent field, and taints may stand in any order.

A quantity is written as in Kubernetes (\`2\`, \`500m\`, \`4Gi\`), and a duration as \`30s\`, \`1h30m\` or \`30d\`.`;

/** Contents by path, from the root of the repository. */
export async function generatedFiles(): Promise<Record<string, string>> {
  const notice = '# Generated from crds/ by `npm run generate`.\n';
  const page = [
    introduction,
    ...[NodeTemplate, NodePool, ClusterPolicy, GitSource, NodeClaim].map(section),
  ].join('\n\n');
  return {
    ...Object.fromEntries(
      resources.map((each) => [`deploy/crds/${each.plural}.yaml`, notice + crdYaml(each)]),
    ),
    ...(await deployFiles()),
    'docs/fields.md': await format(page, { parser: 'markdown' }),
    ...(await schemaFiles()),
    ...(await pagesWithComments()),
    ...(await exampleReplay()),
  };
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const at = (path: string): URL => new URL(`../${path}`, import.meta.url);
  const files = { ...(await generatedFiles()), ...(await apiFiles(readApi())) };
  rmSync(at('deploy/crds'), { recursive: true, force: true });
  mkdirSync(at('deploy/crds'), { recursive: true });
  for (const [path, text] of Object.entries(files)) writeFileSync(at(path), text);
}
