import { z } from 'zod';
import { type DeepReadonly, defineResource, type ObjectOf } from '../operator/sdk/resource.js';
import { cel, duration, objectName } from './fields.js';
import { group } from './names.js';

const refName = z
  .string()
  .max(255)
  .regex(/^[^-\s~^:?*[\\][^\s~^:?*[\\]*$/, 'expected a name such as main or release/v1');

const oneRef = 'give only one of branch, tag and commit';

const ref = z
  .strictObject({
    branch: refName.optional().describe('A branch to follow. It is main unless a tag or a commit is given.'),
    tag: refName.optional().describe('A tag to follow.'),
    commit: z
      .string()
      .max(64)
      .regex(/^[0-9a-f]{40}([0-9a-f]{24})?$/, 'expected all 40 digits of a commit id, or 64 with SHA-256')
      .optional()
      .describe('A commit to stay at.'),
  })
  .refine((given) => Object.keys(given).length <= 1, `names several refs; ${oneRef}`)
  .meta(cel(['[has(self.branch), has(self.tag), has(self.commit)].filter(x, x).size() <= 1', oneRef]));

const secretRef = z.strictObject({
  name: objectName.describe("The name of a Secret in the operator's namespace."),
});

const pointer = z
  .string()
  .max(1024)
  .regex(
    /^\/(spec|metadata\/labels|metadata\/annotations)(\/([^~/]|~[01])*)*$/,
    'expected a path under /spec, /metadata/labels or /metadata/annotations, with ~1 for a "/" in a key',
  );

const operation = z
  .strictObject({
    op: z.enum(['add', 'remove', 'replace', 'move', 'copy', 'test']).describe('What to do.'),
    path: pointer.describe('The field, as a JSON Pointer such as /spec/limits/cpu.'),
    from: pointer.optional().describe('The field to move or copy.'),
    value: z.unknown().optional().describe('The value to add, to replace with or to test for.'),
  })
  .superRefine(({ op, ...given }, context) => {
    const needed = op === 'remove' ? undefined : op === 'move' || op === 'copy' ? 'from' : 'value';
    for (const field of ['from', 'value'] as const) {
      if ((given[field] !== undefined) === (field === needed)) continue;
      const message = `${op} ${field === needed ? `needs "${field}"; add it` : `takes no "${field}"; remove it`}`;
      context.addIssue({ code: 'custom', message });
    }
  });

const patch = z.strictObject({
  target: z
    .strictObject({
      kind: z.enum(['NodePool', 'NodeTemplate', 'ClusterPolicy']).describe('The kind to patch.'),
      name: objectName.optional().describe('The object to patch. Without it, all of that kind are.'),
    })
    .describe('Which objects of the commit to patch.'),
  patch: z.array(operation).max(100).describe('JSON Patch operations (RFC 6902), applied in order.'),
});

const spec = z.strictObject({
  url: z
    .string()
    .min(1)
    .max(2048)
    .describe('The repository: https://host/repo, ssh://user@host/repo or user@host:repo.'),
  ref: ref.default({}).describe('The branch, tag or commit to apply.'),
  path: z
    .string()
    .max(1024)
    .default('.')
    .describe('The folder or file that holds the manifests, from the root of the repository.'),
  kustomize: z
    .strictObject({})
    .optional()
    .describe('Give {} to render the path as an overlay, from the files of the commit alone.'),
  timeout: duration
    .optional()
    .describe('How long each fetch and each render may take: 1m unless set, and from 1s to 1h.'),
  interval: duration.default('1m').describe('How often to ask for a new commit. Less than 1s counts as 1s.'),
  secretRef: secretRef.optional().describe("Credentials and certificates for the URL, under Flux's keys."),
  verify: z
    .strictObject({
      secretRef: secretRef.describe('Public keys, under names that end in .asc (PGP) or .sshpub (SSH).'),
    })
    .optional()
    .describe('Apply only commits that one of these keys has signed.'),
  webhook: z
    .strictObject({ secretRef: secretRef.describe('The shared secret, under the key token.') })
    .optional()
    .describe('Lets GitHub, GitLab, Gitea or Bitbucket ask for a sync at /hook/NAME.'),
  patches: z
    .array(patch)
    .max(100)
    .default([])
    .describe("This cluster's changes to the commit's templates and pools, applied in order."),
  prune: z.boolean().default(true).describe('Whether to delete the templates and pools that leave Git.'),
  allowEmpty: z
    .boolean()
    .default(false)
    .describe('Whether a commit with no template and no pool is accepted, which prunes all of them.'),
  suspend: z.boolean().default(false).describe('Whether to stop fetching, applying and undoing hand edits.'),
});

const entry = z.object({
  kind: z.string().describe('NodeTemplate, NodePool or ClusterPolicy.'),
  name: z.string().describe('The name of the object.'),
  file: z.string().optional().describe('The file that declared it, from spec.path.'),
  location: z.string().optional().describe('A digest of the URL and the path that it was read from.'),
  state: z
    .enum(['Removed', 'Moving', 'Kept'])
    .optional()
    .describe(
      'Absent while Git declares it. Removed: it is to be deleted. Moving: another source declares it, or may. Kept: it is never pruned.',
    ),
});

export const sourceStatus = z.object({
  lastAppliedCommit: z.string().optional().describe('The last commit that was applied in full.'),
  lastAppliedPath: z.string().optional().describe('The path that it was read from.'),
  lastAppliedKustomize: z.boolean().optional().describe('True if that path was rendered as an overlay.'),
  lastAppliedPatches: z.string().optional().describe('A digest of the patches that it was applied with.'),
  lastAppliedLocation: z
    .string()
    .optional()
    .describe('A digest of the URL and the path that it was read from.'),
  lastAppliedRef: z.string().optional().describe('The branch, tag or commit that named it.'),
  lastAppliedSkipped: z
    .array(z.string())
    .optional()
    .describe(
      'Digests of what it held that could not be read. While those stay as they are, they stop no pruning.',
    ),
  lastAttemptedCommit: z.string().optional().describe('The commit that the ref named when last asked.'),
  lastHandledSyncRequest: z
    .string()
    .optional()
    .describe(`The last value of the annotation ${group}/sync-requested-at that led to a sync.`),
  inventory: z
    .array(entry)
    .optional()
    .describe('The objects that this source manages. No others are ever pruned.'),
  // Apart from the inventory, as release 0.1.0 would prune them after a rollback.
  retained: z
    .array(entry)
    .optional()
    .describe('Objects that it applied and Git now lacks, but that are not known to be removed.'),
});

const ready = '.status.conditions[?(@.type=="Ready")]';

/** The URL is left out, as it may hold a token. */
export const sourceColumns = [
  { name: 'Commit', type: 'string', jsonPath: '.status.lastAppliedCommit' },
  { name: 'Ready', type: 'string', jsonPath: `${ready}.status` },
  { name: 'Reason', type: 'string', jsonPath: `${ready}.reason` },
  { name: 'Message', type: 'string', jsonPath: `${ready}.message`, priority: 1 },
  { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
] as const;

/** A Git repository whose templates and pools are applied to the cluster. */
export const GitSource = defineResource({
  group,
  version: 'v1',
  kind: 'GitSource',
  plural: 'gitsources',
  scope: 'Cluster',
  shortNames: ['pwg'],
  categories: ['poolwright'],
  description: 'A Git repository whose templates and pools are applied to the cluster.',
  spec,
  status: sourceStatus,
  columns: sourceColumns,
});

export type GitSource = ObjectOf<typeof GitSource>;
/** A source's spec with its defaults applied. Its patches may be for any kinds. */
export type SourceSpec = DeepReadonly<
  Omit<z.output<typeof spec>, 'patches'> & {
    patches: { target: { kind: string; name?: string }; patch: z.output<typeof operation>[] }[];
  }
>;
