// A GitSource of another operator: the same resource as ours, in that operator's group and for its kinds.
import { z } from 'zod';
import { GitSource, sourceColumns, sourceStatus } from '../../crds/git-source.js';
import { defineResource, type Kind, type Resource, type Versions } from '../../operator/sdk/index.js';
import { syncKeysOf } from '../load/kinds.js';

const { shape } = GitSource.spec;
const patch = shape.patches.unwrap().element;

const spec = GitSource.spec.extend({
  patches: z
    .array(
      patch.extend({
        target: patch.shape.target.extend({ kind: z.string().describe('The kind to patch.') }),
      }),
    )
    .max(100)
    .default([])
    .describe("This cluster's changes to the commit's objects, applied in order."),
  prune: shape.prune.describe('Whether to delete the objects that leave Git.'),
  allowEmpty: shape.allowEmpty.describe(
    'Whether a commit with no object is accepted, which prunes all of them.',
  ),
});

/** The spec of a GitSource. docs/gitops.md describes its fields. */
export type GitSourceSchema = typeof spec;

/** From `defineGitSource`. */
export interface GitSourceResource extends Resource<GitSourceSchema, z.infer<typeof sourceStatus>> {
  /** What it syncs, in the order in which they are applied. */
  readonly kinds: readonly Kind<unknown>[];
  /** Of those among them that have several. A file may be in any, and is applied as the hub. */
  readonly versions: readonly Versions[];
}

/** Defines the cluster-scoped kind GitSource in your group. Each of its objects syncs `kinds` from a repository. */
export function defineGitSource({
  group,
  kinds: given,
}: {
  group: string;
  kinds: readonly Kind<unknown>[];
}): GitSourceResource {
  const hasVersions = (kind: Kind<unknown>): kind is Versions => 'all' in kind;
  const versions = given.filter(hasVersions);
  const kinds = given.flatMap((kind) => (hasVersions(kind) ? kind.all.slice(0, 1) : [kind]));
  const names = kinds.map(({ kind }) => kind);
  const twice = names.find((name, at) => name === 'GitSource' || names.indexOf(name) < at);
  if (names.length === 0) throw new Error('A GitSource needs a kind to sync. List one in `kinds`.');
  if (twice)
    throw new Error(
      `A GitSource cannot sync ${twice === 'GitSource' ? 'GitSources' : `two kinds named ${twice}. For several versions, pass what defineVersions returns`}.`,
    );
  const entry = sourceStatus.shape.inventory.unwrap().element.extend({
    kind: z.string().describe(`${names.join(' or ')}.`),
    name: z.string().describe('The name of the object, after any namespace and a slash.'),
  });
  const status = sourceStatus.extend({
    lastHandledSyncRequest: z
      .string()
      .optional()
      .describe(`The last value of the annotation ${syncKeysOf(group).request} that led to a sync.`),
    inventory: z
      .array(entry)
      .optional()
      .describe('The objects that this source manages. No others are ever pruned.'),
    retained: z
      .array(entry)
      .optional()
      .describe('Objects that it applied and Git now lacks, but that are kept.'),
  });
  const description = `A Git repository whose objects of the kind ${names.join(' or ')} are applied to the cluster.`;
  const definition = {
    group,
    version: 'v1',
    kind: 'GitSource',
    plural: 'gitsources',
    description,
    columns: sourceColumns,
  };
  return { ...defineResource({ ...definition, scope: 'Cluster', spec, status }), kinds, versions };
}
