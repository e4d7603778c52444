// JSON Schemas for editors and for readers of plans, and the OpenAPI document that kustomize takes.
import { format } from 'prettier';
import { z } from 'zod';
import { catalogSchema, ClusterPolicy, GitSource, NodePool, NodeTemplate } from '../crds/index.js';
import { planSchema } from '../operator/report/plan-schema.js';

const authored = [NodeTemplate, NodePool, GitSource, ClusterPolicy];

/** A list that a patch changes item by item. Without this, a patch replaces the whole list. */
const mergedBy = (...keys: string[]): object => ({
  type: 'array',
  items: { type: 'object' },
  'x-kubernetes-patch-strategy': 'merge',
  'x-kubernetes-patch-merge-key': keys[0],
  'x-kubernetes-list-type': 'map',
  'x-kubernetes-list-map-keys': keys,
});

const poolLists = {
  // One label may have two requirements, as for a range.
  requirements: mergedBy('key', 'operator'),
  taints: mergedBy('key', 'effect'),
  startupTaints: mergedBy('key', 'effect'),
};

function kustomizeSchema(): object {
  const kindOf = ({ group, version, kind }: (typeof authored)[number]): object => ({ group, version, kind });
  return {
    swagger: '2.0',
    info: { title: 'poolwright', version: 'v1' },
    // A path without a namespace is how kustomize learns that a kind is cluster-scoped.
    paths: Object.fromEntries(
      authored.map((each) => [
        `/apis/${each.apiVersion}/${each.plural}`,
        { get: { 'x-kubernetes-group-version-kind': kindOf(each) } },
      ]),
    ),
    definitions: Object.fromEntries(
      authored.map((each) => [
        `dev.poolwright.v1.${each.kind}`,
        {
          type: 'object',
          properties: { spec: { type: 'object', properties: each === NodePool ? poolLists : {} } },
          'x-kubernetes-group-version-kind': [kindOf(each)],
        },
      ]),
    ),
  };
}

export async function schemaFiles(): Promise<Record<string, string>> {
  const options = { target: 'draft-7', io: 'input' } as const;
  const schemas = {
    ...Object.fromEntries(
      authored.map((each) => [`deploy/schemas/${each.kind.toLowerCase()}.json`, each.jsonSchema()]),
    ),
    'deploy/schemas/catalog.json': z.toJSONSchema(catalogSchema, options),
    'deploy/schemas/plan.json': z.toJSONSchema(planSchema, options),
    'deploy/kustomize/openapi.json': kustomizeSchema(),
  };
  const files: Record<string, string> = {};
  for (const [path, schema] of Object.entries(schemas))
    files[path] = await format(JSON.stringify(schema), { parser: 'json', printWidth: 110 });
  return files;
}
