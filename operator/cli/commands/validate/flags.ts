import type { Command } from 'commander';
import type { Provider } from '../../../cloud/provider.js';
import { examples, patchesHelp, pathHelp } from '../../flags/common.js';
import type { ValidateOptions } from './action.js';

export function declareValidate(program: Command, providers: readonly Provider[]): void {
  program
    .command('validate')
    .description('Report every mistake in templates and pools, with no cluster')
    .argument('<path>', pathHelp)
    .option('--catalog <file>', 'a catalog or a snapshot, to check that instance types meet the requirements')
    .option('--patches <file>', patchesHelp)
    .addHelpText('after', examples('validate pools/', 'validate pools/ --catalog cluster.json'))
    .action(async (path: string, options: ValidateOptions) =>
      (await import('./action.js')).validate(path, options, providers),
    );
}
