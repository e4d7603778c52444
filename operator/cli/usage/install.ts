// The commands that an installation needs beside `run`.
import { Option, type Command } from 'commander';
import type { Provider } from '../../cloud/provider.js';
import type { ReleaseOptions } from '../commands/release.js';
import type { SimulatorOptions } from '../commands/simulator.js';
import { connects, examples, findsCluster, logLevel } from './flags.js';
import { chooseCloud, cloudOption } from './providers.js';

export function declareRelease(program: Command, providers: readonly Provider[]): void {
  findsCluster(program.command('release'))
    .description('With the operator gone, let go of every node and finalizer. Machines and pods run on')
    .addOption(cloudOption(providers, 'as given to `run`'))
    .option('--cluster-name <name>', 'as given to `run`', 'local')
    .addOption(new Option('--skip-cloud', "leave the machines marked as this cluster's").conflicts('cloud'))
    .option('--yes', 'do it; without this, only say what would be done')
    .addHelpText('after', examples('release --cloud local', 'release --cloud local --yes'))
    .action(async (options: ReleaseOptions, command: Command) => {
      if (!options.cloud && !options.skipCloud) command.error('error: give --cloud <name>, or --skip-cloud');
      const chosen = options.skipCloud ? undefined : chooseCloud(command, providers);
      await (await import('../commands/release.js')).release(chosen, options);
    });
}

export function declareSimulator(program: Command): void {
  connects(program.command('simulator'))
    .description("Turn the local cloud's machines into Nodes of any cluster, until SIGINT or SIGTERM")
    .option('--catalog <file>', 'instance types and prices; give `run` the same')
    .option('--install', 'first add the CRDs and the namespace poolwright')
    .addOption(logLevel())
    .addHelpText('after', examples('simulator --context kind-kind --install'))
    .action(async (options: SimulatorOptions) =>
      (await import('../commands/simulator.js')).simulator(options),
    );
}
