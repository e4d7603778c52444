import type { Command } from 'commander';
import { connects, examples, logLevel } from '../../flags/common.js';
import type { SimulatorOptions } from './action.js';

export function declareSimulator(program: Command): void {
  connects(program.command('simulator'))
    .description("Turn the local cloud's machines into Nodes of any cluster, until SIGINT or SIGTERM")
    .option('--catalog <file>', 'instance types and prices; give `run` the same')
    .option('--install', 'first add the CRDs and the namespace poolwright')
    .addOption(logLevel())
    .addHelpText('after', examples('simulator --context kind-kind --install'))
    .action(async (options: SimulatorOptions) => (await import('./action.js')).simulator(options));
}
