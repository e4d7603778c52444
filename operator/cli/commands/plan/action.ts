import { minorVersionOf } from '../../../../crds/index.js';
import { appliedOf } from '../../../../gitops/load/index.js';
import type { Provider } from '../../../cloud/provider.js';
import { capacityProblems, templateProblems } from '../../../input/index.js';
import type { PlanWarning } from '../../../planner/types.js';
import { preview } from '../../../preview/index.js';
import { red } from '../../../report/lines.js';
import { needOf, violations, type Gate } from '../../../report/plan-gates.js';
import { planMarkdown } from '../../../report/plan-markdown.js';
import { planLines } from '../../../report/plan-text.js';
import { changesSomething } from '../../../report/summary.js';
import { unprovedTemplates } from '../../../rollout/index.js';
import { print, printJson } from '../../output.js';
import { baseOf, type BaseOptions } from '../../read/base-options.js';
import { readCatalog } from '../../read/catalog.js';
import { refuseNoPools } from '../../read/no-pools.js';
import { readPatched, readPatches } from '../../read/patches.js';
import { checkStandardInput } from '../../read/paths.js';
import { checkRemovals } from '../../read/removals.js';
import { readEvidence, readSource, readNow, type SnapshotOptions } from '../../read/snapshot.js';
import { withAwsStandIns } from '../../read/stand-ins.js';
import { readWorkloads } from '../../read/workloads.js';
import { loadTemplateChecks } from '../../template-checks.js';

export interface PlanOptions extends Omit<SnapshotOptions, 'output'>, BaseOptions {
  readonly output: 'text' | 'markdown' | 'json';
  readonly add?: readonly string[];
  readonly requireProved?: readonly string[];
  readonly failOn?: readonly Gate[];
  readonly detailedExitcode?: boolean;
}

export async function plan(
  path: string,
  options: PlanOptions,
  providers: readonly Provider[],
): Promise<void> {
  const { add = [], failOn = [], requireProved = [] } = options;
  checkStandardInput(
    path,
    options.basePath,
    options.patches,
    options.basePatches,
    options.catalog,
    ...(options.snapshot ?? []),
    ...add,
    ...requireProved,
  );
  // The small inputs come first, so that a typo is reported before a large cluster is read.
  const now = readNow(options.now);
  const patch = options.patches === undefined ? undefined : await readPatches(options.patches);
  const kustomize = options.kustomize !== undefined;
  const warnings: PlanWarning[] = [];
  const checks = await loadTemplateChecks(providers.filter(({ checksPlans }) => checksPlans));
  const proposal = await readPatched(path, patch, {
    check: (manifests) => [...capacityProblems(manifests), ...templateProblems(manifests, checks)],
    amend: withAwsStandIns(warnings),
    kustomize,
  });
  const { base, warning, broken } = await baseOf(path, options, patch);
  if (warning) warnings.push(warning);
  await checkRemovals(
    kustomize ? '-' : path,
    proposal,
    base && { manifests: base, isCommit: options.base !== undefined },
  );
  const workloads = await readWorkloads(add);
  const catalog = options.catalog === undefined ? undefined : await readCatalog(options.catalog);
  const loaded = await readSource(options);

  // A broken commit was never applied, so the cluster's pools are the ones that its repair changes.
  if (broken && !loaded?.cluster.pools.size) throw broken;
  // Where there are pools, an empty folder is a change that deletes them. Elsewhere it is a wrong path.
  const known = appliedOf(proposal).length + (base?.pools.length ?? 0);
  if (known === 0 && (base || !loaded?.cluster.pools.size))
    refuseNoPools(path, 'NodePool or NodeTemplate', proposal);
  const blind = failOn.find(
    (gate) => !loaded && (needOf(gate) === 'cluster' ? add.length === 0 : needOf(gate) && !base),
  );
  if (blind)
    throw new Error(`--fail-on ${blind.name} has no cluster to judge; give --snapshot or --kubeconfig`);

  const forecast = preview({ proposal, base, workloads, loaded, catalog, now });
  // One cluster at a time is in memory.
  const unproved: PlanWarning[] = [];
  for (const file of requireProved)
    unproved.push(
      ...unprovedTemplates(
        forecast,
        proposal,
        await readEvidence(file),
        minorVersionOf(loaded?.kubernetesVersion),
      ),
    );
  const result = { ...forecast, warnings: [...unproved, ...warnings, ...forecast.warnings] };
  const failures = [
    ...unproved.map(({ object, message }) => `require-proved: ${object}: ${message}`),
    ...violations(result, failOn),
  ];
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
