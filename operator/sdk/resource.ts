// Kinds and their types. Nothing here does I/O or loads more than zod, so pure code may import it.
import { z } from 'zod';
import type { CustomResourceDefinition } from './kinds.js';
import { defineKind, type Condition, type Kind, type ObjectMeta, type Reports } from './object.js';
import { leadsTo, neededFields, structuralSchema, type Schema } from './structural.js';

export * from './kinds.js';
export { defineKind };
export type {
  Condition,
  DeepReadonly,
  Kind,
  KubeObject,
  Metadata,
  ObjectMeta,
  ObjectOf,
  Wire,
} from './object.js';

/** A check that the API server makes. */
export interface CelRule {
  /** Such as `self.least <= self.most`. One that names `oldSelf` is checked only on an update. */
  rule: string;
  message?: string;
}

/** For a schema's `.meta()`: `z.object({ … }).meta(celRules({ rule, message }))`. The defaults that they read are stored. */
export const celRules = (...rules: CelRule[]): Record<string, unknown> => ({
  'x-kubernetes-validations': rules,
  [neededFields]: fieldsReadBy(rules),
});

/** Such as `.spec.size`. One that is only tested with `has` is left out, as a stored default would change the answer. */
const fieldsReadBy = (rules: readonly CelRule[]): string[] =>
  rules.flatMap(({ rule }) => rule.match(/(?<=(?<!has\()\b(?:self|oldSelf))(\.\w+)+/g) ?? []);

/** A field that holds a part of another kind, as in `embedded<NonNullable<Job['spec']>>()`. It has that type, and its content is not checked. */
export const embedded = <T extends object>(): z.ZodType<T, T> =>
  z.looseObject({}) as z.ZodType as z.ZodType<T, T>;

/** For `defineResource`. The names are those of a CustomResourceDefinition. */
export interface ResourceDefinition<Spec extends z.ZodObject, Status extends z.ZodObject> {
  group: string;
  version: string;
  kind: string;
  plural: string;
  scope: 'Cluster' | 'Namespaced';
  shortNames?: readonly string[];
  categories?: readonly string[];
  description: string;
  /** Its refinements, and unless you ask its defaults, stay out of the CRD. A controller and a validating webhook apply them. */
  spec: Spec;
  /** Whether the API server stores every default of the spec. For one field, write `.meta({ default })`. Default: false. */
  storeDefaults?: boolean;
  /** Checks of the whole object, in CEL, where `self.spec` and `self.metadata.name` can be read. For one field, use `celRules`. */
  rules?: readonly CelRule[];
  /** What a field selector may name, such as `.spec.tier`. Their defaults are stored. It needs Kubernetes 1.31. */
  selectableFields?: readonly string[];
  /** Serves `/scale`, for `kubectl scale` and autoscalers. Each is a path such as `.spec.replicas`, whose default is stored. */
  scale?: { specReplicasPath: string; statusReplicasPath: string; labelSelectorPath?: string };
  /** Your own status fields. Each is absent until a reconcile reports it. */
  status?: Status;
  /** What `kubectl get` prints. */
  columns?: readonly {
    name: string;
    type: 'string' | 'integer' | 'number' | 'boolean' | 'date';
    jsonPath: string;
    description?: string;
    priority?: number;
  }[];
}

/** An object of a kind from `defineResource`. */
export interface CustomObject<Spec, Status> extends Reports<Status> {
  apiVersion: string;
  kind: string;
  metadata: ObjectMeta;
  spec: Spec;
  status?: Partial<Status> & { observedGeneration?: number; conditions?: Condition[] };
}

/** A kind of your own, from `defineResource`. */
export interface Resource<Spec extends z.ZodObject, Status> extends Kind<
  CustomObject<z.input<Spec>, Status>,
  CustomObject<z.output<Spec>, Status>
> {
  readonly spec: Spec;
  /** @internal */
  readonly definition: ResourceDefinition<z.ZodObject, z.ZodObject>;
  /** The structural CustomResourceDefinition. Throws, naming the field, if Kubernetes cannot hold the schema. */
  crd(): CustomResourceDefinition;
  /** A draft-07 JSON Schema of a whole manifest, for editors. */
  jsonSchema(): Record<string, unknown>;
}

const condition = z.object({
  type: z.string().max(316).describe('The aspect that this condition reports.'),
  status: z.enum(['True', 'False', 'Unknown']).describe('Whether the condition holds.'),
  reason: z.string().max(1024).describe('The cause, as one CamelCase word.'),
  message: z.string().max(32768).describe('The cause, for people.'),
  lastTransitionTime: z.string().meta({ format: 'date-time', description: 'When the status last changed.' }),
  observedGeneration: z.int().optional().describe('The generation that this condition describes.'),
});

const conditions = z.array(condition).meta({
  description: 'Ready, Reconciling and Stalled follow kstatus.',
  'x-kubernetes-list-type': 'map',
  'x-kubernetes-list-map-keys': ['type'],
});

function statusSchema(own: z.ZodObject | undefined, path: string): Schema {
  const schema = own ? structuralSchema(own, path) : { type: 'object' };
  // A first reconcile that fails has only conditions to report.
  delete schema.required;
  return {
    description: 'What the controller last observed.',
    ...schema,
    // Without this, kstatus would count an object that no controller has seen as ready.
    default: { observedGeneration: -1 },
    properties: {
      ...schema.properties,
      observedGeneration: {
        type: 'integer',
        format: 'int64',
        description: 'The generation last reconciled.',
      },
      conditions: structuralSchema(conditions, `${path}.conditions`),
    },
  };
}

/** The API server accepts a path that names nothing, and then fails each request that needs it. */
function checkPaths(
  root: Schema,
  { kind, selectableFields = [], scale }: ResourceDefinition<z.ZodObject, z.ZodObject>,
): void {
  for (const path of [...selectableFields, ...Object.values(scale ?? {})]) {
    let node = root;
    for (const step of path.split('.').slice(1)) {
      const child = path.startsWith('.') ? node.properties?.[step] : undefined;
      if (!child) throw new Error(`${kind} has no field ${path}. Write a path such as .spec.replicas.`);
      if (path === scale?.specReplicasPath && child.default === undefined && !node.required?.includes(step))
        throw new Error(
          `${kind} is scaled by ${path}, which may be absent. Make it required, or give it a default.`,
        );
      node = child;
    }
  }
}

function schemaOf(definition: ResourceDefinition<z.ZodObject, z.ZodObject>): Schema {
  const { kind, description, spec, storeDefaults = false, rules, selectableFields = [], scale } = definition;
  const needed = [
    ...selectableFields,
    ...(scale ? [scale.specReplicasPath] : []),
    ...fieldsReadBy(rules ?? []),
  ];
  const storesDefault = (path: string): boolean => storeDefaults || leadsTo(path, kind, needed);
  const root = {
    type: 'object',
    description,
    required: ['spec'],
    properties: {
      apiVersion: { type: 'string' },
      kind: { type: 'string' },
      metadata: { type: 'object' },
      spec: structuralSchema(spec, `${kind}.spec`, storesDefault),
      status: statusSchema(definition.status, `${kind}.status`),
    },
    ...(rules && { 'x-kubernetes-validations': rules }),
  };
  checkPaths(root, definition);
  return root;
}

/** Defines a custom resource: one schema gives its types, its CRD, its validation and its editor schema. */
export function defineResource<Spec extends z.ZodObject, Status extends z.ZodObject = never>(
  definition: ResourceDefinition<Spec, Status>,
): Resource<Spec, [Status] extends [never] ? unknown : z.infer<Status>> {
  const { group, version, kind, plural, scope, shortNames, categories, description, spec, columns } =
    definition;
  const names = defineKind<never>({ group, version, kind, plural, namespaced: scope === 'Namespaced' });
  return {
    ...names,
    spec,
    definition,
    crd: () => ({
      apiVersion: 'apiextensions.k8s.io/v1',
      kind: 'CustomResourceDefinition',
      metadata: { name: `${plural}.${group}` },
      spec: {
        group,
        scope,
        names: {
          kind,
          listKind: `${kind}List`,
          plural,
          singular: kind.toLowerCase(),
          ...(shortNames && { shortNames: [...shortNames] }),
          ...(categories && { categories: [...categories] }),
        },
        versions: [
          {
            name: version,
            served: true,
            storage: true,
            subresources: { status: {}, ...(definition.scale && { scale: definition.scale }) },
            ...(definition.selectableFields && {
              selectableFields: definition.selectableFields.map((jsonPath) => ({ jsonPath })),
            }),
            ...(columns && { additionalPrinterColumns: columns.map((column) => ({ ...column })) }),
            schema: { openAPIV3Schema: schemaOf(definition) },
          },
        ],
      },
    }),
    jsonSchema() {
      const manifest = z.strictObject({
        apiVersion: z.literal(names.apiVersion),
        kind: z.literal(kind),
        metadata: z.looseObject({ name: z.string() }),
        spec,
        status: z.looseObject({}).optional(),
      });
      return z.toJSONSchema(manifest.meta({ title: kind, description }), { target: 'draft-7', io: 'input' });
    },
  };
}
