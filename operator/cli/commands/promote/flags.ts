import type { Command } from 'commander';
import { examples } from '../../flags/common.js';
import type { PromoteOptions } from './action.js';

export function declarePromote(program: Command): void {
  program
    .command('promote')
    .description('Pin the templates in these files to the images that another cluster has proved')
    .argument('<path>', 'a file or a folder')
    .requiredOption('--from <snapshot>', 'that cluster, as `poolwright snapshot` writes it')
    .addHelpText('after', examples('promote clusters/production --from staging.json'))
    .action(async (path: string, options: PromoteOptions) =>
      (await import('./action.js')).promote(path, options),
    );
}
