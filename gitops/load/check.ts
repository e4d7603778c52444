// One parsed object: is it ours, and would the API server and the operator both accept it?
import { z } from 'zod';
import {
  annotations,
  apiVersion,
  GitSource,
  group,
  NodeClaim,
  NodePool,
  NodeTemplate,
  poolOverrides,
} from '../../crds/index.js';
import { schemaAt } from '../../crds/schema-walk.js';
import { explainIssues, pathText, valueAt, type Finding } from './issues.js';
import { quote } from './problem.js';
import { nearest } from './suggest.js';
import { isFields, type Fields, type Path } from './values.js';

const subdomain = '[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*';
const word = '[A-Za-z0-9]([-\\w.]{0,61}[A-Za-z0-9])?';
const wordRule = 'at most 63 letters, digits, "-", "_" or ".", with a letter or digit at each end';
const key = z
  .string()
  .regex(
    new RegExp(`^((?=[^/]{1,253}/)${subdomain}/)?${word}$`),
    `not a valid key; after any prefix/, use ${wordRule}`,
  );

function manifestSchema(spec: z.ZodType, longestName: number): z.ZodType {
  const metadata = z.strictObject({
    name: z
      .string()
      .max(longestName, `too long; use at most ${longestName} characters`)
      .regex(new RegExp(`^${subdomain}$`), 'not a valid name; use lower-case letters, digits, "-" and "."'),
    labels: z
      .record(key, z.string().regex(new RegExp(`^(${word})?$`), `not a valid label value; use ${wordRule}`))
      .optional(),
    annotations: z.record(key, z.string()).optional(),
  });
  return z.strictObject({ apiVersion: z.string(), kind: z.string(), metadata, spec });
}

const schemas = new Map([
  [NodeTemplate.kind, manifestSchema(NodeTemplate.spec, 253)],
  // A pool's name becomes a label value on its nodes.
  [NodePool.kind, manifestSchema(NodePool.spec, 63)],
  [GitSource.kind, manifestSchema(GitSource.spec, 253)],
]);

/** What our own commands write. Such files may lie beside the pools. */
const outputKinds = ['Catalog', 'Snapshot', 'Plan'];

const text = (value: unknown): string => (typeof value === 'string' ? value : '');

/** Whether an object is meant as a manifest of ours, even if its kind or apiVersion is wrong or missing. */
export function isOurs(value: unknown): value is Fields {
  if (!isFields(value)) return false;
  const kind = text(value.kind);
  const [itsGroup = ''] = text(value.apiVersion).split('/');
  if (outputKinds.includes(kind)) return false;
  if (kind === NodeClaim.kind && isFields(value.metadata) && 'uid' in value.metadata) return false;
  if (nearest(itsGroup, [group]) || itsGroup.startsWith('poolwright')) return true;
  // Karpenter has a NodePool too, in a group of its own.
  return schemas.has(kind) && !itsGroup.includes('.');
}

const serverMetadata = new Set([
  ...['uid', 'resourceVersion', 'generation', 'creationTimestamp', 'managedFields', 'selfLink', 'namespace'],
  ...['deletionTimestamp', 'deletionGracePeriodSeconds', 'finalizers', 'ownerReferences'],
]);

/** The annotations that the Git sync writes on the objects that it applies. */
export const syncAnnotations = {
  source: annotations.gitSource,
  commit: annotations.commit,
  digest: `${group}/content-digest`,
} as const;

const serverAnnotations = new Set<string>([
  'kubectl.kubernetes.io/last-applied-configuration',
  ...Object.values(syncAnnotations),
]);

/** These belong to one cluster at one time. Exported into Git, they could never be lifted by hand. */
const overrides = new Set(poolOverrides);

function without(fields: Fields, names: ReadonlySet<string>): Fields {
  return Object.fromEntries(Object.entries(fields).filter(([name]) => !names.has(name)));
}

/** A copy with each scalar passed through `visit`, and without null fields, which the API server drops too. */
function tidy(value: unknown, path: Path, visit: (value: unknown, path: Path) => unknown): unknown {
  if (Array.isArray(value)) return value.map((item, index) => tidy(item, [...path, index], visit));
  if (!isFields(value)) return visit(value, path);
  const entries = Object.entries(value).filter(([, child]) => child !== null);
  return Object.fromEntries(entries.map(([name, child]) => [name, tidy(child, [...path, name], visit)]));
}

function authored(value: Fields): Fields {
  const object = tidy(without(value, new Set(['status'])), [], (leaf) => leaf) as Fields;
  object.spec ??= {};
  if (isFields(object.metadata)) {
    const metadata = without(object.metadata, serverMetadata);
    if (isFields(metadata.annotations)) {
      const kept = without(metadata.annotations, serverAnnotations);
      metadata.annotations = 'uid' in object.metadata ? without(kept, overrides) : kept;
    }
    for (const name of ['labels', 'annotations']) {
      if (isFields(metadata[name]) && Object.keys(metadata[name]).length === 0) metadata[name] = null;
    }
    object.metadata = tidy(metadata, [], (leaf) => leaf);
  }
  return object;
}

function checkType(value: Fields): Finding[] {
  const findings: Finding[] = [];
  if (value.apiVersion !== apiVersion) {
    const cause = `apiVersion is ${value.apiVersion ? quote(value.apiVersion) : 'missing'}`;
    findings.push({ path: ['apiVersion'], cause, fix: `write "apiVersion: ${apiVersion}"` });
  }
  if (value.kind === NodeClaim.kind) {
    findings.push({
      path: ['kind'],
      cause: 'only the operator writes NodeClaims',
      fix: 'remove this object',
    });
  } else if (!schemas.has(text(value.kind))) {
    const meant = nearest(text(value.kind), schemas.keys());
    findings.push({
      path: ['kind'],
      cause: value.kind ? `unknown kind ${quote(value.kind)}` : 'kind is missing',
      fix: meant ? `did you mean "${meant}"?` : `use ${[...schemas.keys()].join(' or ')}`,
    });
  }
  return findings;
}

/** Gives the object as it is to be applied, without defaults, and all that is wrong with it. */
export function checkObject(
  value: Fields,
  spellingOf: (path: Path) => string | undefined,
): { object: Fields; findings: Finding[] } {
  const findings = checkType(value);
  const written = authored(value);
  const kind = nearest(text(value.kind), schemas.keys()) ?? '';
  const schema = schemas.get(kind);
  if (!schema) return { object: written, findings };

  // Fields that take text alone still refuse a number: `version: 1.30` is not "1.3".
  const typed = { ...written, apiVersion, kind };
  const mistyped = new Set(
    (schema.safeParse(typed).error?.issues ?? [])
      .filter(({ code }) => code === 'invalid_type')
      .map(({ path }) => pathText(path)),
  );
  const object = tidy(typed, [], (leaf, path) => {
    if (typeof leaf === 'string' && leaf.includes('\uFFFD')) {
      findings.push({ path, cause: `${pathText(path)} is not valid UTF-8`, fix: 'save the file as UTF-8' });
    }
    // The API server takes a quantity as a whole number or as text. Only a field for numbers takes a fraction.
    const fraction = typeof leaf === 'number' && !Number.isSafeInteger(leaf);
    return fraction && !(schemaAt(schema, path) instanceof z.ZodNumber) && !mistyped.has(pathText(path))
      ? String(leaf)
      : leaf;
  }) as Fields;
  const guard = ['metadata', 'annotations', annotations.prune];
  const prune = valueAt(object, guard);
  if (typeof prune === 'string' && !['disabled', 'enabled'].includes(prune)) {
    const cause = `${annotations.prune} is ${quote(prune)}`;
    findings.push({ path: guard, cause, fix: 'expected disabled, or enabled' });
  }
  findings.push(...explainIssues(schema.safeParse(object).error?.issues ?? [], schema, object, spellingOf));
  return { object, findings };
}
