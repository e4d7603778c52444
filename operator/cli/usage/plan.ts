// The commands of a pull request's checks.
import { InvalidArgumentError, Option, type Command } from 'commander';
import type { Provider } from '../../cloud/provider.js';
import { gateNames, parseGate, type Gate } from '../../report/plan-gates.js';
import type { PlanOptions } from '../commands/plan.js';
import type { ExportOptions } from '../commands/snapshot.js';
import type { ValidateOptions } from '../commands/validate.js';
import { argumentAfterSnapshots, examples, findsCluster, readsSnapshot } from './flags.js';

const pathHelp = 'a file, a folder, or - for standard input';
const patchesHelp = 'a GitSource whose patches are applied first';

function addGates(list: string, earlier: Gate[] = []): Gate[] {
  const gates = list.split(',').map((text) => {
    const gate = parseGate(text.trim());
    if (gate) return gate;
    throw new InvalidArgumentError(
      `Give ${gateNames.join(', ')}, cost-increase=DOLLARS or cost-increase=PERCENT%.`,
    );
  });
  return [...earlier, ...gates];
}

export function declarePlan(program: Command, providers: readonly Provider[]): void {
  const plan = readsSnapshot(program.command('plan'), ['text', 'markdown', 'json']);
  let lastList = '';
  for (const flag of ['add', 'snapshot']) plan.on(`option:${flag}`, () => (lastList = flag));
  plan
    .description('Show what applying templates and pools would do to the nodes')
    .usage('<path> [options]')
    .argument('[path]', pathHelp)
    .option('--base <ref>', 'the Git commit that holds the templates and pools before the change')
    .option('--base-path <path>', 'the templates and pools before the change; with --base, their path then')
    .option('--patches <file>', patchesHelp)
    .option(
      '--base-patches <file>',
      'that GitSource before the change; default: as --base has it, or the same',
    )
    .option('--add <file...>', 'workloads that do not exist yet')
    .option('--detailed-exitcode', 'exit with 2 if something changes')
    .option(
      '--fail-on <list>',
      `exit with 3 if the change causes any of ${gateNames.join(', ')}[=N[%]]`,
      addGates,
    )
    .addHelpText(
      'after',
      examples(
        'plan pools/',
        'plan pools/ --base origin/main --snapshot cluster.json -o markdown',
        'plan pools/ --add release.yaml --fail-on unschedulable,cost-increase=10%',
      ),
    )
    .action(
      async (given: string | undefined, options: PlanOptions & { add?: string[] }, command: Command) => {
        // Like --snapshot, --add takes every word after it.
        const afterAdd = !given && lastList === 'add' && options.add?.[1] ? options.add.pop() : undefined;
        const path = given ?? afterAdd ?? argumentAfterSnapshots(command);
        await (await import('../commands/plan.js')).plan(path, options);
      },
    );

  program
    .command('validate')
    .description('Report every mistake in templates and pools, with no cluster')
    .argument('<path>', pathHelp)
    .option('--catalog <file>', 'a catalog or a snapshot, to check that instance types meet the requirements')
    .option('--patches <file>', patchesHelp)
    .addHelpText('after', examples('validate pools/', 'validate pools/ --catalog cluster.json'))
    .action(async (path: string, options: ValidateOptions) =>
      (await import('../commands/validate.js')).validate(path, options, providers),
    );

  const from = new Option(
    '--from <file...>',
    'read what `kubectl get -o json|yaml` printed, not the cluster',
  );
  findsCluster(program.command('snapshot'))
    .description('Write what the planner reads, and no secrets, so that plan needs no credentials')
    .option('--file <file>', 'where to write it; default: standard output')
    .option('--cluster-name <name>', 'names the cluster in plans')
    .option('--catalog <file>', "instance types and prices; default: the cluster's")
    .addOption(from.conflicts(['kubeconfig', 'context', 'namespace']))
    .option('--now <time>', 'the time to record; default: the present')
    .addHelpText('after', examples('snapshot --cluster-name production --file cluster.json'))
    .action(async (options: ExportOptions) => (await import('../commands/snapshot.js')).snapshot(options));

  program
    .command('merge-plans')
    .description("Join clusters' JSON plans into one Markdown comment, with a row for each")
    .argument('<file...>', 'what `plan -o json` printed')
    .addHelpText('after', examples('merge-plans staging.json production.json'))
    .action(async (paths: string[]) => (await import('../commands/merge-plans.js')).mergePlans(paths));
}
