import type { Command } from 'commander';
import type { Provider } from '../../../cloud/provider.js';
import { examples } from '../../flags/common.js';
import { addProviderFlags, chooseCloud, requiredCloud } from '../../flags/providers.js';
import type { CatalogOptions } from './action.js';

export function declareCatalog(program: Command, providers: readonly Provider[]): void {
  const catalog = program
    .command('catalog')
    .description("Write a cloud's instance types and prices, for plans without an account")
    .addOption(requiredCloud(providers))
    .option(
      '--cluster-name <name>',
      'as given to `run`, for a cloud whose types are those of one cluster; default: any',
    )
    .option('--file <file>', 'where to write; default: standard output')
    .addHelpText('after', examples('catalog --cloud aws --file catalog.json'))
    .action(async (options: CatalogOptions, command: Command) => {
      const chosen = chooseCloud(command, providers);
      await (await import('./action.js')).catalog(chosen, options);
    });
  addProviderFlags(catalog, providers, 'as given to `run`');
}
