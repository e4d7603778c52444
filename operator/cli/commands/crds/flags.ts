import type { Command } from 'commander';
import { examples } from '../../flags/common.js';

export function declareCrds(program: Command): void {
  program
    .command('crds')
    .description('Print the CustomResourceDefinitions')
    .addHelpText('after', examples('crds | kubectl apply --server-side -f -'))
    .action(async () => (await import('./action.js')).crds());
}
