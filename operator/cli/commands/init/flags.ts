import type { Command } from 'commander';
import { examples } from '../../flags/common.js';

export function declareInit(program: Command): void {
  program
    .command('init')
    .description('Start a project')
    .addHelpText('after', examples('init operator sites'))
    .command('operator')
    .description('Write a small operator on the SDK that builds, tests and deploys')
    .argument('<dir>', "a new or empty folder, whose name becomes the operator's")
    .addHelpText('after', examples('init operator sites'))
    .action(async (dir: string) => (await import('./action.js')).initOperator(dir));
}
