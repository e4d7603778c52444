import { policyName } from '../../../../crds/index.js';
import { appliedOf, kubeletProblems, type Manifests } from '../../../../gitops/load/index.js';
import { capacityProblems, defaultCatalog, policyDoubts } from '../../../input/index.js';
import type { PlanWarning, Warning } from '../../../planner/types.js';
import { bootWarnings, replayOf, type SideInput } from '../../../replay/index.js';
import { replayHtml } from '../../../report/replay/html.js';
import { replayMarkdown } from '../../../report/replay/markdown.js';
import { replayLines } from '../../../report/replay/text.js';
import { print, printJson } from '../../output.js';
import { progressBar } from '../../progress-bar.js';
import { baseOf, type BaseOptions } from '../../read/base-options.js';
import { readCatalog } from '../../read/catalog.js';
import { refuseNoPools } from '../../read/no-pools.js';
import { readPatched, readPatches } from '../../read/patches.js';
import { checkStandardInput } from '../../read/paths.js';
import { withAwsStandIns } from '../../read/stand-ins.js';
import { readTrace } from '../../read/trace.js';
import { replaySides } from './threads.js';

export interface ReplayOptions extends BaseOptions {
  readonly trace: string;
  readonly catalog?: string;
  readonly boot: number;
  readonly podStart: number;
  readonly interruptions: number;
  readonly seed: number;
  readonly output: 'text' | 'markdown' | 'json' | 'html';
}

export async function replay(path: string, options: ReplayOptions): Promise<void> {
  checkStandardInput(
    path,
    options.trace,
    options.basePath,
    options.patches,
    options.basePatches,
    options.catalog,
  );
  const patch = options.patches === undefined ? undefined : await readPatches(options.patches);
  const incomplete: PlanWarning[] = [];
  const proposal = await readPatched(path, patch, {
    check: (manifests) => [...capacityProblems(manifests), ...kubeletProblems(manifests)],
    amend: withAwsStandIns(incomplete),
    kustomize: options.kustomize !== undefined,
  });
  if (proposal.pools.length === 0) refuseNoPools(path, 'NodePool', proposal);
  const { base, warning, broken } = await baseOf(path, options, patch);
  if (base?.pools.length === 0 && options.base === undefined)
    refuseNoPools(options.basePath ?? '', 'NodePool', base);
  const { catalog, warning: unpriced } =
    options.catalog === undefined
      ? defaultCatalog(proposal)
      : { catalog: await readCatalog(options.catalog) };
  const trace = await readTrace(options.trace);

  // The commit that adds the first pool, or repairs a broken one, has nothing to be compared with.
  const hasBase = Boolean(base?.pools.length);
  const warnings: Warning[] = [...incomplete, ...trace.warnings, ...(unpriced ? [unpriced] : [])];
  if (options.base !== undefined && !hasBase) {
    const why = broken
      ? `It is not valid (${broken.message.split('\n')[0] ?? ''})`
      : 'It has no pool at that path';
    const message = `${why}, so only the change is replayed.`;
    warnings.push({ object: `Base ${options.base}`, reason: warning?.reason ?? 'BasePathMissing', message });
  }

  const { boot: bootSeconds, podStart: podStartSeconds, interruptions: interruptionRate, seed } = options;
  const whatIfs = { bootSeconds, podStartSeconds, interruptionRate, seed };
  const sideOf = (manifests: Manifests): SideInput => ({
    ...{ trace, whatIfs, catalog },
    objects: appliedOf(manifests).map(({ object }) => object),
    // A commitment is paid whether or not the base knows of it.
    billedUnder: (manifests.policies[0] ?? proposal.policies[0])?.object,
  });
  const [after, before] = [sideOf(proposal), base && hasBase ? sideOf(base) : undefined];
  warnings.push(...bootWarnings(after));
  const policy = `ClusterPolicy ${policyName}`;
  for (const { cause, fix } of policyDoubts(proposal, catalog))
    warnings.push({ object: policy, reason: 'RuleMatchesNothing', message: `${cause}; ${fix}` });
  if (before?.billedUnder && base?.policies.length === 0) {
    const message = 'The base has none, so it is planned without this one and billed under it.';
    warnings.push({ object: policy, reason: 'BaseBilledUnderPolicy', message });
  }
  for (const each of before ? bootWarnings(before) : [])
    warnings.push({ ...each, object: `${each.object} of the base` });

  const bar = progressBar('Replaying');
  const sides = await replaySides(after, before, bar.update).finally(bar.end);
  const result = replayOf(after, sides, warnings);
  if (options.output === 'text') print(replayLines(result));
  else if (options.output === 'json') printJson(result);
  else process.stdout.write(options.output === 'html' ? replayHtml(result) : replayMarkdown(result));
}
