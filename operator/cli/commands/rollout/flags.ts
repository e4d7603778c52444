import type { Command } from 'commander';
import { duration, examples, findsCluster, output, toggle } from '../../flags/common.js';
import type { ClusterOptions } from '../../read/live-cluster.js';
import type { FreezeOptions, HistoryOptions, RolloutStatusOptions, UndoOptions } from './action.js';

export function declareRollout(program: Command): void {
  const load = (): Promise<typeof import('./action.js')> => import('./action.js');
  const rollout = program
    .command('rollout')
    .description("Follow a pool's roll, or override it without a commit")
    .addHelpText('after', examples('rollout status general', 'rollout undo general'));
  const add = (usage: string, description: string, ...uses: string[]): Command =>
    findsCluster(rollout.command(usage))
      .description(description)
      .addHelpText('after', examples(...uses.map((use) => `rollout ${use}`)));

  add(
    'status <pool>',
    'Follow the roll. Exits 0 once rolled out, 1 on a stall, and 2 if it is still under way',
    'status general --timeout 30m',
    'status general --proved',
    'status general --watch=false',
  )
    .addOption(toggle('--watch', 'wait for the roll to end', true))
    .option('--proved', 'wait until its nodes have held healthy pods for the soak, and not for the last node')
    .option('--timeout <duration>', 'how long to wait; 0 is no limit', duration, '0')
    .action(async (pool: string, options: RolloutStatusOptions) => (await load()).status(pool, options));

  add('history <pool>', 'List the revisions, each with its commit, verdict and changes', 'history general')
    .addOption(output())
    .action(async (pool: string, options: HistoryOptions) => (await load()).history(pool, options));

  for (const [verb, description] of [
    ['pause', 'Start no further replacement of outdated nodes'],
    ['resume', 'Lift a pause'],
    ['retry', 'Give a failed revision another canary, and end any backoff or wait for moved pods'],
    ['restart', 'Replace every node, within the budgets and windows, with no change in Git'],
  ] as const) {
    add(`${verb} <pool>`, description, `${verb} general`).action(
      async (pool: string, options: ClusterOptions) => (await load())[verb](pool, options),
    );
  }

  add(
    'undo <pool>',
    "Roll back to an earlier revision, until a commit changes the pool's hash",
    'undo general',
    'undo general --to 3 --now',
  )
    .option('--to <revision>', 'its name or number; default: the last good one')
    .option('--now', 'skip canary and windows, but no budget and no PodDisruptionBudget')
    .action(async (pool: string, options: UndoOptions) => (await load()).undo(pool, options));

  add('freeze', 'Stop all voluntary disruption, in every pool', 'freeze --reason "Sale until Monday"')
    .option('--reason <text>', 'shown wherever the freeze is')
    .action(async (options: FreezeOptions) => (await load()).freeze(options));

  add('unfreeze', 'Lift the freeze', 'unfreeze').action(async (options: ClusterOptions) =>
    (await load()).unfreeze(options),
  );
}
