// Lists the commands. Each has a folder in `commands/`: `flags.ts` holds its flags and help, and imports `action.ts`
// only when the command runs, so that `--help` stays fast. `read/` gets input from files, Git and the cluster.
import { readFileSync } from 'node:fs';
import { Command } from 'commander';
import type { Provider } from '../cloud/provider.js';
import { providers as builtIn } from '../cloud/providers.js';
import { declareCatalog } from './commands/catalog/flags.js';
import { declareCost } from './commands/cost/flags.js';
import { declareCrds } from './commands/crds/flags.js';
import { declareDemo } from './commands/demo/flags.js';
import { declareDoctor } from './commands/doctor/flags.js';
import { declareExplain } from './commands/explain/flags.js';
import { declareImport } from './commands/import/flags.js';
import { declareInit } from './commands/init/flags.js';
import { declareMergePlans } from './commands/merge-plans/flags.js';
import { declareNode } from './commands/node/flags.js';
import { declarePlan } from './commands/plan/flags.js';
import { declarePromote } from './commands/promote/flags.js';
import { declareRecord } from './commands/record/flags.js';
import { declareRelease } from './commands/release/flags.js';
import { declareReplay } from './commands/replay/flags.js';
import { declareRestore } from './commands/restore/flags.js';
import { declareRollout } from './commands/rollout/flags.js';
import { declareRun } from './commands/run/flags.js';
import { declareSandbox } from './commands/sandbox/flags.js';
import { declareSimulator } from './commands/simulator/flags.js';
import { declareSnapshot } from './commands/snapshot/flags.js';
import { declareStatus } from './commands/status/flags.js';
import { declareTop } from './commands/top/flags.js';
import { declareTypes } from './commands/types/flags.js';
import { declareValidate } from './commands/validate/flags.js';
import { declareWake } from './commands/wake/flags.js';
import { examples } from './flags/common.js';
import { packagePath } from './package-path.js';

export function createProgram(providers: readonly Provider[] = builtIn): Command {
  const { version } = JSON.parse(readFileSync(packagePath('package.json'), 'utf8')) as { version: string };
  const program = new Command('poolwright')
    .description('Node capacity for Kubernetes, changed by pull request.')
    .version(version)
    .exitOverride()
    .showHelpAfterError('Add --help for the usage and an example.')
    .addHelpText('after', examples('demo', 'plan --help'));

  // In the order of `--help`.
  declareDemo(program);
  declarePlan(program, providers);
  declareReplay(program);
  declareValidate(program, providers);
  declareSnapshot(program);
  declarePromote(program);
  declareRecord(program);
  declareMergePlans(program);
  declareExplain(program);
  declareImport(program, providers);
  declareStatus(program);
  declareTop(program);
  declareCost(program);
  declareRollout(program);
  declareWake(program);
  declareNode(program);
  declareRestore(program);
  declareRun(program, providers);
  declareCatalog(program, providers);
  declareDoctor(program, providers);
  declareRelease(program, providers);
  declareSimulator(program);
  declareSandbox(program);
  declareCrds(program);
  declareInit(program);
  declareTypes(program);
  return program;
}
