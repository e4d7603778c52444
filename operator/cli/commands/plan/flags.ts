import { InvalidArgumentError, type Command } from 'commander';
import { gateNames, parseGate, type Gate } from '../../../report/plan-gates.js';
import { argumentAfterSnapshots, examples, pathHelp, readsSnapshot, takesBase } from '../../flags/common.js';
import type { PlanOptions } from './action.js';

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

export function declarePlan(program: Command): void {
  const plan = readsSnapshot(program.command('plan'), ['text', 'markdown', 'json']);
  let lastList = '';
  for (const flag of ['add', 'snapshot']) plan.on(`option:${flag}`, () => (lastList = flag));
  takesBase(plan)
    .description('Show what applying templates and pools would do to the nodes')
    .usage('<path> [options]')
    .argument('[path]', pathHelp)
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
        await (await import('./action.js')).plan(path, options);
      },
    );
}
