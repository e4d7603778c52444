import { Option, type Command } from 'commander';
import type { Provider } from '../../../cloud/provider.js';
import { examples, findsCluster } from '../../flags/common.js';
import { addProviderFlags, chooseCloud, cloudOption } from '../../flags/providers.js';
import type { ReleaseOptions } from './action.js';

export function declareRelease(program: Command, providers: readonly Provider[]): void {
  const release = findsCluster(program.command('release'))
    .description('With the operator gone, let go of every node and finalizer. Machines and pods run on')
    .addOption(cloudOption(providers, 'as given to `run`'))
    .option('--cluster-name <name>', 'as given to `run`', 'local')
    .addOption(new Option('--skip-cloud', "leave the machines marked as this cluster's").conflicts('cloud'))
    .option('--yes', 'do it; without this, only say what would be done')
    .addHelpText('after', examples('release --cloud local', 'release --cloud local --yes'))
    .action(async (options: ReleaseOptions, command: Command) => {
      if (!options.cloud && !options.skipCloud) command.error('error: give --cloud <name>, or --skip-cloud');
      const chosen = options.skipCloud ? undefined : chooseCloud(command, providers);
      await (await import('./action.js')).release(chosen, options);
    });
  addProviderFlags(release, providers, 'as given to `run`');
}
