import { kubeletProblems } from '../../../../gitops/load/index.js';
import { refuse } from '../../../../gitops/load/problem.js';
import { preview } from '../../../preview/index.js';
import { red } from '../../../report/lines.js';
import { needsCluster, violations, type Gate } from '../../../report/plan-gates.js';
import { planMarkdown } from '../../../report/plan-markdown.js';
import { planLines } from '../../../report/plan-text.js';
import { changesSomething } from '../../../report/summary.js';
import { print, printJson } from '../../output.js';
import { baseOf, type BaseOptions } from '../../read/base-options.js';
import { readCatalog } from '../../read/catalog.js';
import { readPatched, readPatches } from '../../read/patches.js';
import { checkStandardInput } from '../../read/paths.js';
import { checkRemovals } from '../../read/removals.js';
import { readSource, readNow, type SnapshotOptions } from '../../read/snapshot.js';
import { readWorkloads } from '../../read/workloads.js';

export interface PlanOptions extends Omit<SnapshotOptions, 'output'>, BaseOptions {
  readonly output: 'text' | 'markdown' | 'json';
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
