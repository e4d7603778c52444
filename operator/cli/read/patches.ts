// `--patches`: a GitSource's patches, applied to manifests on the disk as the sync would apply them.
import { GitSource } from '../../../crds/index.js';
import {
  InputError,
  missingTemplates,
  readManifests,
  type Loaded,
  type ManifestOptions,
  type Manifests,
} from '../../../gitops/load/index.js';
import { refuse } from '../../../gitops/load/problem.js';
import { applyPatches, type PatchOptions } from '../../../gitops/patches/index.js';
import { sourceName } from './paths.js';

export type Patcher = (manifests: Loaded, options?: Pick<PatchOptions, 'allowUnmatched'>) => Loaded;

function patcherOf(file: string, { sources }: Manifests): Patcher {
  const [source] = sources;
  if (!source || sources.length > 1)
    refuse({ file }, `holds ${sources.length} GitSources`, 'give a file with exactly one');
  const { patches } = GitSource.spec.parse(source.object.spec);
  return (manifests, options) =>
    applyPatches(manifests, patches, { ...options, placeOf: (path) => source.placeOf(path) });
}

export async function readPatches(path: string): Promise<Patcher> {
  return patcherOf(sourceName(path), await readManifests(path, { hasTemplate: () => true }));
}

/** As `readManifests`. References and `check` are judged after the patches, as the sync judges them. */
export async function readPatched(
  path: string,
  patch: Patcher | undefined,
  { check, amend, kustomize }: Pick<ManifestOptions, 'check' | 'amend'> & { kustomize?: boolean } = {},
): Promise<Loaded> {
  const read = kustomize ? (await import('./overlay.js')).readOverlay : readManifests;
  if (!patch) return read(path, { check, amend });
  const manifests = patch(await read(path, { hasTemplate: () => true, amend }));
  const problems = [...missingTemplates(manifests, {}), ...(check?.(manifests) ?? [])];
  if (problems.length > 0) throw new InputError(problems);
  return manifests;
}

/** The file as a commit had it, so that an edit of the patches is planned as a change. Nothing, if it had none. */
export async function readPatchesAt(ref: string, path: string): Promise<Patcher | undefined> {
  const { readBase } = await import('./base.js');
  // A file from outside the repository has no history. A wrong ref is reported where the base is read.
  const old = await readBase(ref, path).catch((error: unknown) => {
    if (error instanceof InputError) throw error;
    return undefined;
  });
  return old && patcherOf(`${ref}:${path}`, old);
}
