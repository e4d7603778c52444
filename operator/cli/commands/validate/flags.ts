import type { Command } from 'commander';
import type { Provider } from '../../../cloud/provider.js';
import { examples, patchesHelp, pathOrOverlay, takesOverlay } from '../../flags/common.js';
import type { ValidateOptions } from './action.js';

export function declareValidate(program: Command, providers: readonly Provider[]): void {
  takesOverlay(program.command('validate'))
    .description('Report every mistake in templates and pools, with no cluster')
    .usage('<path> | -k <dir> [options]')
    .option('--catalog <file>', 'a catalog or a snapshot, to check that instance types meet the requirements')
    .option('--patches <file>', patchesHelp)
    .addHelpText(
      'after',
      examples(
        'validate pools/',
        'validate pools/ --catalog cluster.json',
        'validate -k overlays/production',
      ),
    )
    .action(async (given: string | undefined, options: ValidateOptions, command: Command) => {
      const path = pathOrOverlay(command, given);
      await (await import('./action.js')).validate(path, options, providers);
    });
}
