// The flags and help of every command. A command's code is imported only when it runs.
import { readFileSync } from 'node:fs';
import { Command, Option } from 'commander';
import type { Provider } from '../cloud/provider.js';
import { providers as builtIn } from '../cloud/providers.js';
import type { DemoOptions } from './commands/demo.js';
import type { ExplainOptions } from './commands/explain.js';
import type { SandboxOptions } from './commands/sandbox.js';
import { packagePath } from './package-path.js';
import { declareCatalog, declareDoctor } from './usage/cloud.js';
import { argumentAfterSnapshots, examples, readsSnapshot } from './usage/flags.js';
import { declareImport } from './usage/import.js';
import { declareRelease, declareSimulator } from './usage/install.js';
import { declarePlan } from './usage/plan.js';
import { declareRollout, declareStatus } from './usage/rollout.js';
import { declareRun } from './usage/run.js';

const machines = (): Option =>
  new Option('--machines <kind>', 'real ones are kubelets and containers on this host, and need root')
    .choices(['simulated', 'real'])
    .default('simulated');

export function createProgram(providers: readonly Provider[] = builtIn): Command {
  const { version } = JSON.parse(readFileSync(packagePath('package.json'), 'utf8')) as { version: string };
  const program = new Command('poolwright')
    .description('Node capacity for Kubernetes, changed by pull request.')
    .version(version)
    .exitOverride()
    .showHelpAfterError('Add --help for the usage and an example.')
    .addHelpText('after', examples('demo', 'plan --help'));

  program
    .command('demo')
    .description(
      'Show a commit becoming nodes, a change rolling out and a bad one halted, on a local cluster',
    )
    .addOption(machines())
    .option('--keep', 'leave the cluster up afterwards, until Ctrl-C')
    .addHelpText('after', examples('demo --keep', 'demo --machines real'))
    .action(async (options: DemoOptions) => (await import('./commands/demo.js')).demo(options));

  declarePlan(program, providers);

  readsSnapshot(program.command('explain'))
    .description('Say where a pod will run or why it cannot, or why a node came, stays or went')
    .usage('<subject> [options]')
    .argument('[subject]', 'pod/NAMESPACE/NAME or node/NAME')
    .option('--pools <path>', "templates and pools to use in place of the snapshot's")
    .addHelpText(
      'after',
      examples('explain pod/default/web-0', 'explain node/general-x7k2p --snapshot cluster.json'),
    )
    .action(async (given: string | undefined, options: ExplainOptions, command: Command) => {
      const subject = given ?? argumentAfterSnapshots(command);
      await (await import('./commands/explain.js')).explain(subject, options);
    });

  declareImport(program, providers);
  declareStatus(program);
  declareRollout(program);
  declareRun(program, providers);
  declareCatalog(program, providers);
  declareDoctor(program, providers);
  declareRelease(program, providers);
  declareSimulator(program);

  program
    .command('sandbox')
    .description('Run a real control plane with simulated or real machines, until SIGINT or SIGTERM')
    .requiredOption('--dir <folder>', 'where its kubeconfig, data and logs go')
    .option('--catalog <file>', 'instance types and prices; give `run` the same')
    .addOption(machines())
    .option(
      '--image <file>',
      'an image archive for real machines to have; may be repeated',
      (file: string, earlier: string[] | undefined) => [...(earlier ?? []), file],
    )
    .addHelpText(
      'after',
      examples('sandbox --dir sandbox', 'sandbox --dir sandbox --machines real --image app.tar'),
    )
    .action(async (options: SandboxOptions) => (await import('./commands/sandbox.js')).sandbox(options));

  program
    .command('crds')
    .description('Print the CustomResourceDefinitions')
    .addHelpText('after', examples('crds | kubectl apply --server-side -f -'))
    .action(async () => (await import('./commands/crds.js')).crds());

  return program;
}
