import { relative, resolve } from 'node:path';
import { InputError, readObjects, type Problem } from '../../../../gitops/load/index.js';
import { formatPlace, printable } from '../../../../gitops/load/problem.js';
import type { Provider } from '../../../cloud/provider.js';
import {
  capacityProblems,
  checkSkew,
  kubernetesVersionIn,
  onlyCatalog,
  orderProblems,
  policyDoubts,
  requirementProblems,
  templateDoubts,
  templateProblems,
} from '../../../input/index.js';
import { dim, green } from '../../../report/lines.js';
import { count } from '../../../report/words.js';
import { print } from '../../output.js';
import { refuseNoPools } from '../../read/no-pools.js';
import { readPatched, readPatches } from '../../read/patches.js';
import { checkStandardInput } from '../../read/paths.js';
import { checkRemovals } from '../../read/removals.js';
import { loadTemplateChecks } from '../../template-checks.js';

export interface ValidateOptions {
  readonly catalog?: string;
  readonly patches?: string;
  /** Set if the path is an overlay. */
  readonly kustomize?: string;
}

export async function validate(
  path: string,
  options: ValidateOptions,
  providers: readonly Provider[],
): Promise<void> {
  checkStandardInput(path, options.catalog, options.patches);
  try {
    const beside = options.catalog === undefined ? [] : await readObjects(options.catalog);
    const catalog = options.catalog === undefined ? undefined : onlyCatalog(options.catalog, beside);
    const patch = options.patches === undefined ? undefined : await readPatches(options.patches);
    const checks = await loadTemplateChecks(providers);
    const kustomize = options.kustomize !== undefined;
    const manifests = await readPatched(path, patch, {
      kustomize,
      check: (manifests) => [
        ...requirementProblems(manifests, catalog),
        ...capacityProblems(manifests),
        ...orderProblems(manifests),
        ...templateProblems(manifests, checks),
      ],
    });
    if (manifests.unappliable) throw new InputError(manifests.unappliable);
    checkSkew(manifests, kubernetesVersionIn(beside));
    await checkRemovals(kustomize ? '-' : path, manifests);
    const { templates, pools, policies, sources } = manifests;
    if (templates.length + pools.length + policies.length + sources.length === 0)
      refuseNoPools(path, 'NodePool, NodeTemplate or GitSource', manifests);
    for (const doubt of [...templateDoubts(manifests, checks), ...policyDoubts(manifests, catalog)])
      process.stderr.write(`${printable(`${formatPlace(doubt)}: warning: ${doubt.cause}; ${doubt.fix}`)}\n`);
    const found = [count(templates.length, 'template'), count(pools.length, 'pool')];
    if (policies.length > 0) found.push('the cluster policy');
    if (sources.length > 0) found.push(count(sources.length, 'Git source'));
    const unchecked =
      !catalog && pools.length > 0
        ? ' Give --catalog to check that instance types meet the requirements.'
        : '';
    print([[green('Valid: '), `${found.join(', ')}.`, dim(unchecked)]]);
  } catch (error) {
    if (error instanceof InputError && process.env.GITHUB_ACTIONS === 'true')
      process.stdout.write(annotations(error.problems, process.env.GITHUB_WORKSPACE ?? '.'));
    throw error;
  }
}

/** GitHub shows this many errors for a step. */
const mostAnnotations = 10;

/** Workflow commands that mark each problem in the pull request's diff. */
export function annotations(problems: readonly Problem[], workspace: string): string {
  const data = (text: string): string => printable(text).replaceAll('%', '%25');
  const lines = problems.slice(0, mostAnnotations).map(({ file, line, column, cause, fix }) => {
    const path = data(relative(workspace, resolve(file)))
      .replaceAll(':', '%3A')
      .replaceAll(',', '%2C');
    const place = /^<.*>$/.test(file) ? '' : ` file=${path}${line ? `,line=${line},col=${column ?? 1}` : ''}`;
    return `::error${place}::${data(`${cause}; ${fix}`)}\n`;
  });
  const rest = problems.length - lines.length;
  return lines.join('') + (rest > 0 ? `::notice::The log has ${count(rest, 'more problem')}.\n` : '');
}
