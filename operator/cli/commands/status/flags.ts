import type { Command } from 'commander';
import { examples, findsCluster, output } from '../../flags/common.js';
import type { StatusOptions } from './action.js';

export function declareStatus(program: Command): void {
  findsCluster(program.command('status'))
    .description('Show pools, rolls, cost, overrides and waiting pods at a glance')
    .addOption(output())
    .addHelpText('after', examples('status', 'status -o json'))
    .action(async (options: StatusOptions) => (await import('./action.js')).status(options));
}
