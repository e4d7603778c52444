// poolwright's own manifests: templates, pools, the policy and sources.
import type { z } from 'zod';
import { ClusterPolicy, GitSource, NodePool, NodeTemplate } from '../../crds/index.js';
import { readInput, type Folder, type InputFile } from './files.js';
import { valueAt } from './issues.js';
import { limits } from './limits.js';
import type { FileContent, Manifest } from './manifest-file.js';
import { ownKinds } from './own-kinds.js';
import { InputError, type Problem } from './problem.js';
import { missingReferences, type References } from './references.js';
import { scan } from './scan.js';
import type { Skipped } from './skipped.js';
import type { Fields } from './values.js';

/** Each list is sorted by name. */
export interface Manifests {
  templates: Manifest<z.input<typeof NodeTemplate.spec>>[];
  pools: Manifest<z.input<typeof NodePool.spec>>[];
  policies: Manifest<z.input<typeof ClusterPolicy.spec>>[];
  sources: Manifest<z.input<typeof GitSource.spec>>[];
}

/** Those that a sync applies. */
export const appliedOf = ({ policies, templates, pools }: Manifests): Manifest<unknown>[] => [
  ...policies,
  ...templates,
  ...pools,
];

/** The objects of an input, and the parts of it that may hide more. */
export interface Loaded extends Manifests {
  skipped: Skipped[];
  /** What our own sync puts right, and kubectl, Flux or Argo CD would fail on. */
  unappliable?: Problem[];
  /** Of the objects that are not ours, as `GROUP/VERSION KIND`. */
  otherKinds?: string[];
}

export interface ManifestOptions {
  /** Whether a pool may refer to this template although the input lacks it. By default it may not. */
  hasTemplate?: (name: string) => boolean;
  /** Further problems, to report along with the rest. The objects that it sees may be faulty. */
  check?: (manifests: Manifests) => Problem[];
  /** Changes each of our objects before it is checked. */
  amend?: (object: Fields) => Fields;
  /** Given to the loads of several commits, it spares parsing again the files that they share. */
  parsed?: Map<string, FileContent>;
}

export const templateOf: References = (object) => {
  const path = ['spec', 'templateRef', 'name'];
  const name = valueAt(object, path);
  return object.kind === NodePool.kind && typeof name === 'string'
    ? [{ kind: NodeTemplate.kind, name, path }]
    : [];
};

/** The pools that refer to a template which is neither among `manifests` nor known to `hasTemplate`. */
export function missingTemplates(
  { templates, pools }: Manifests,
  { hasTemplate }: ManifestOptions,
): Problem[] {
  return missingReferences([...templates, ...pools], templateOf, ({ name }) => hasTemplate?.(name) ?? false);
}

function load(input: Folder, options: ManifestOptions, isFolder: boolean): Loaded {
  const { manifests, problems, skipped, unappliable, otherKinds, isComplete } = scan(input, {
    ...options,
    kinds: ownKinds,
    isFolder,
  });
  const ofKind = <Spec>(kind: string): Manifest<Spec>[] =>
    manifests
      .filter(({ object }) => object.kind === kind)
      .sort((a, b) => (a.object.metadata.name < b.object.metadata.name ? -1 : 1)) as Manifest<Spec>[];
  const result: Loaded = {
    templates: ofKind(NodeTemplate.kind),
    pools: ofKind(NodePool.kind),
    policies: ofKind(ClusterPolicy.kind),
    sources: ofKind(GitSource.kind),
    skipped,
    ...(unappliable.length > 0 && { unappliable }),
    ...(otherKinds.length > 0 && { otherKinds }),
  };
  const missing = isComplete ? missingTemplates(result, options) : [];
  const all = problems.concat(
    missing,
    // The template is most likely in one of these.
    missing.length > 0 ? skipped.filter(({ category }) => category === 'unreadable') : [],
    options.check?.(result) ?? [],
  );
  if (all.length > 0) throw new InputError(all);
  return result;
}

/** Checks the files of a folder or a commit as one whole. Throws one InputError with every problem. */
export function parseManifests(input: Folder | InputFile[], options: ManifestOptions = {}): Loaded {
  return load(Array.isArray(input) ? { files: input, skipped: [] } : input, options, true);
}

/** As `parseManifests`, for what a tool has printed. */
export function parseRendered(output: InputFile, options: ManifestOptions = {}): Loaded {
  return load({ files: [{ ...output, name: '.' }], skipped: [] }, options, false);
}

/** As `parseManifests`, from a file, a folder, or `-` for standard input. */
export async function readManifests(path: string, options: ManifestOptions = {}): Promise<Loaded> {
  const input = await readInput(path, limits.folderBytes);
  return load(input, options, input.folder);
}
