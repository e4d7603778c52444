import { InputError, kubeletProblems, readManifests, type Loaded } from '../../../../gitops/load/index.js';
import { refuse } from '../../../../gitops/load/problem.js';
import type { Warning } from '../../../planner/types.js';
import { preview } from '../../../preview/index.js';
import { red } from '../../../report/lines.js';
import { needsCluster, violations, type Gate } from '../../../report/plan-gates.js';
import { planMarkdown } from '../../../report/plan-markdown.js';
import { planLines } from '../../../report/plan-text.js';
import { changesSomething } from '../../../report/summary.js';
import { print, printJson } from '../../output.js';
import { readCatalog } from '../../read/catalog.js';
import { readPatched, readPatches, readPatchesAt, type Patcher } from '../../read/patches.js';
import { checkStandardInput } from '../../read/paths.js';
import { checkRemovals } from '../../read/removals.js';
import { readSource, readNow, type SnapshotOptions } from '../../read/snapshot.js';
import { readWorkloads } from '../../read/workloads.js';

export interface PlanOptions extends Omit<SnapshotOptions, 'output'> {
  readonly output: 'text' | 'markdown' | 'json';
  readonly base?: string;
  readonly basePath?: string;
  readonly patches?: string;
  readonly basePatches?: string;
  readonly add?: readonly string[];
  readonly failOn?: readonly Gate[];
  readonly detailedExitcode?: boolean;
}

export async function plan(path: string, options: PlanOptions): Promise<void> {
  const { add = [], failOn = [] } = options;
  checkStandardInput(
    path,
    options.basePath,
    options.patches,
    options.basePatches,
    options.catalog,
    ...(options.snapshot ?? []),
    ...add,
  );
  // The small inputs come first, so that a typo is reported before a large cluster is read.
  const now = readNow(options.now);
  const patch = options.patches === undefined ? undefined : await readPatches(options.patches);
  const proposal = await readPatched(path, patch, { check: kubeletProblems });
  const { base, warning, broken } = await baseOf(path, options, patch);
  await checkRemovals(path, proposal, base && { manifests: base, isCommit: options.base !== undefined });
  const workloads = await readWorkloads(add);
  const catalog = options.catalog === undefined ? undefined : await readCatalog(options.catalog);
  const loaded = await readSource(options);

  // A broken commit was never applied, so the cluster's pools are the ones that its repair changes.
  if (broken && !loaded?.cluster.pools.size) throw broken;
  // Where there are pools, an empty folder is a change that deletes them. Elsewhere it is a wrong path.
  const known = proposal.pools.length + proposal.templates.length + (base?.pools.length ?? 0);
  if (known === 0 && (base || !loaded?.cluster.pools.size))
    refuse({ file: path }, 'holds no NodePool or NodeTemplate of poolwright.dev/v1', 'check the path');
  const blind = failOn.find((gate) => !loaded && (needsCluster(gate) ? add.length === 0 : !base));
  if (blind)
    throw new Error(`--fail-on ${blind.name} has no cluster to judge; give --snapshot or --kubeconfig`);

  const forecast = preview({ proposal, base, workloads, loaded, catalog, now });
  const result = warning ? { ...forecast, warnings: [warning, ...forecast.warnings] } : forecast;
  const failures = violations(result, failOn);
  if (failures.length > 0) process.exitCode = 3;
  else if (options.detailedExitcode && changesSomething(result)) process.exitCode = 2;
  if (options.output === 'text') print(planLines(result));
  else if (options.output === 'json') printJson(result);
  else process.stdout.write(planMarkdown(result));
  if (failures.length > 0)
    print(
      failures.map((failure) => [red('failed: '), failure]),
      process.stderr,
    );
}

async function baseOf(
  path: string,
  { base: ref, basePath, patches, basePatches }: PlanOptions,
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
    const base = await (await import('../../read/base.js')).readBase(ref, oldPath);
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
