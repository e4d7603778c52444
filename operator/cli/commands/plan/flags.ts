import { InvalidArgumentError, type Command } from 'commander';
import { nearest } from '../../../../gitops/load/suggest.js';
import type { Provider } from '../../../cloud/provider.js';
import { allGateNames, gateNames, parseGate, type Gate } from '../../../report/plan-gates.js';
import {
  argumentAfterList,
  examples,
  pathOrOverlay,
  readsSnapshot,
  takesBase,
  takesOverlay,
} from '../../flags/common.js';
import type { PlanOptions } from './action.js';

function addGates(list: string, earlier: Gate[] = []): Gate[] {
  const gates = list.split(',').map((text) => {
    const gate = parseGate(text.trim());
    if (gate) return gate;
    const meant = nearest(text.trim(), allGateNames);
    throw new InvalidArgumentError(
      meant
        ? `Did you mean ${meant}?`
        : `Give ${gateNames.join(', ')}, cost-increase=DOLLARS, cost-increase=PERCENT%, or one note or warning, such as SingleReplica.`,
    );
  });
  return [...earlier, ...gates];
}

export function declarePlan(program: Command, providers: readonly Provider[]): void {
  const plan = readsSnapshot(program.command('plan'), ['text', 'markdown', 'json']);
  let lastList = 'snapshot';
  for (const [flag, name] of Object.entries({
    add: 'add',
    snapshot: 'snapshot',
    'require-proved': 'requireProved',
  }))
    plan.on(`option:${flag}`, () => (lastList = name));
  takesBase(takesOverlay(plan))
    .description('Show what applying templates and pools would do to the nodes')
    .usage('<path> | -k <dir> [options]')
    .option('--add <file...>', 'workloads that do not exist yet')
    .option(
      '--require-proved <snapshot...>',
      'exit with 3 unless each of these clusters has proved each changed template',
    )
    .option('--detailed-exitcode', 'exit with 2 if something changes')
    .option(
      '--fail-on <list>',
      `exit with 3 if the change causes any of ${gateNames.join(', ')}, or the note or warning that is named; cost-increase takes =N or =N%`,
      addGates,
    )
    .addHelpText(
      'after',
      examples(
        'plan pools/',
        'plan pools/ --base origin/main --snapshot cluster.json -o markdown',
        'plan -k overlays/production --base origin/main --snapshot cluster.json',
        'plan pools/ --add release.yaml --fail-on unschedulable,cost-increase=10%',
      ),
    )
    .action(async (given: string | undefined, options: PlanOptions, command: Command) => {
      const path = pathOrOverlay(command, given, () => argumentAfterList(command, lastList));
      await (await import('./action.js')).plan(path, options, providers);
    });
}
