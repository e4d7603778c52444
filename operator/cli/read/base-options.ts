// The templates and pools before a change, as `--base`, `--base-path` and the patches name them.
import { InputError, type Loaded } from '../../../gitops/load/index.js';
import type { PlanWarning } from '../../planner/types.js';
import { readPatched, readPatches, readPatchesAt, type Patcher } from './patches.js';
import { withAwsStandIns } from './stand-ins.js';

export interface BaseOptions {
  readonly base?: string;
  readonly basePath?: string;
  readonly patches?: string;
  readonly basePatches?: string;
  /** Set if the path is an overlay. */
  readonly kustomize?: string;
}

/** A base commit that is not valid is returned as `broken`, since the change may be its repair. */
export async function baseOf(
  path: string,
  { base: ref, basePath, patches, basePatches, kustomize }: BaseOptions,
  patch: Patcher | undefined,
): Promise<{ base?: Loaded; warning?: PlanWarning; broken?: InputError }> {
  if (basePatches !== undefined && (ref ?? basePath) === undefined)
    throw new Error('--base-patches has no base to patch; give --base or --base-path');
  const given = basePatches === undefined ? undefined : await readPatches(basePatches);
  async function patched(base: Loaded): Promise<Loaded> {
    const inGit = ref !== undefined && patches !== undefined && patches !== '-';
    const old = given ?? (inGit ? await readPatchesAt(ref, patches) : undefined) ?? patch;
    // The base may lack a pool that this change adds along with its patch.
    return old ? old(base, { allowUnmatched: true }) : base;
  }
  const options = { amend: withAwsStandIns(), kustomize: kustomize !== undefined };
  if (ref === undefined) {
    if (basePath === undefined) return {};
    const isRendered = options.kustomize && (await import('./overlay.js')).isOverlay(basePath);
    return {
      base: await patched(await readPatched(basePath, undefined, { ...options, kustomize: isRendered })),
    };
  }
  const oldPath = basePath ?? path;
  if (oldPath === '-')
    throw new Error(
      '--base cannot find standard input in Git; render the old commit too, and give that as --base-path',
    );
  const object = `Base ${ref}`;
  try {
    const base = await (await import('./base.js')).readBase(ref, oldPath, options);
    if (base) return { base: await patched(base) };
    const message = `It has no ${oldPath}, so no pool is planned as deleted. If the files moved, give their old path as --base-path.`;
    return {
      base: { templates: [], pools: [], policies: [], sources: [], skipped: [] },
      warning: { object, reason: 'BasePathMissing', message },
    };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    const message = `It is not valid, so the cluster's own pools stand in for it: ${error.message.split('\n')[0] ?? ''}`;
    return { broken: error, warning: { object, reason: 'BaseInvalid', message } };
  }
}
