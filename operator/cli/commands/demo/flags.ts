import type { Command } from 'commander';
import { examples, machines } from '../../flags/common.js';
import type { DemoOptions } from './action.js';

export function declareDemo(program: Command): void {
  program
    .command('demo')
    .description(
      'Show a commit becoming nodes, a change rolling out and a bad one halted, on a local cluster',
    )
    .addOption(machines())
    .option('--keep', 'leave the cluster up afterwards, until Ctrl-C')
    .addHelpText('after', examples('demo --keep', 'demo --machines real'))
    .action(async (options: DemoOptions) => (await import('./action.js')).demo(options));
}
