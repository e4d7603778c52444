// The templates and pools before a change, as `--base`, `--base-path` and the patches name them.
import { InputError, readManifests, type Loaded } from '../../../gitops/load/index.js';
import type { Warning } from '../../planner/types.js';
import { readPatches, readPatchesAt, type Patcher } from './patches.js';

export interface BaseOptions {
  readonly base?: string;
  readonly basePath?: string;
  readonly patches?: string;
  readonly basePatches?: string;
}

/** A base commit that is not valid is returned as `broken`, since the change may be its repair. */
export async function baseOf(
  path: string,
  { base: ref, basePath, patches, basePatches }: BaseOptions,
  patch: Patcher | undefined,
): Promise<{ base?: Loaded; warning?: Warning; broken?: InputError }> {
  if (basePatches !== undefined && (ref ?? basePath) === undefined)
    throw new Error('--base-patches has no base to patch; give --base or --base-path');
  const given = basePatches === undefined ? undefined : await readPatches(basePatches);
  async function patched(base: Loaded): Promise<Loaded> {
    const inGit = ref !== undefined && patches !== undefined && patches !== '-';
    const old = given ?? (inGit ? await readPatchesAt(ref, patches) : undefined) ?? patch;
    // The base may lack a pool that this change adds along with its patch.
    return old ? old(base, { allowUnmatched: true }) : base;
  }
  if (ref === undefined)
    return basePath === undefined ? {} : { base: await patched(await readManifests(basePath)) };
  const oldPath = basePath ?? path;
  if (oldPath === '-')
    throw new Error(
      '--base cannot find standard input in Git; render the old commit too, and give that as --base-path',
    );
  const object = `Base ${ref}`;
  try {
    const base = await (await import('./base.js')).readBase(ref, oldPath);
    if (base) return { base: await patched(base) };
    const message = `It has no ${oldPath}, so no pool is planned as deleted. If the files moved, give their old path as --base-path.`;
    return {
      base: { templates: [], pools: [], sources: [], skipped: [] },
      warning: { object, reason: 'BasePathMissing', message },
    };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    const message = `It is not valid, so the cluster's own pools stand in for it: ${error.message.split('\n')[0] ?? ''}`;
    return { broken: error, warning: { object, reason: 'BaseInvalid', message } };
  }
}
