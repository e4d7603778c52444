import type { Command } from 'commander';
import { examples, findsCluster } from '../../flags/common.js';
import type { ClusterOptions } from '../../read/live-cluster.js';

export function declareWake(program: Command): void {
  findsCluster(program.command('wake'))
    .description("End a pool's sleep early; it sleeps again at its schedule's next start")
    .argument('<pool>', 'a NodePool')
    .addHelpText('after', examples('wake staging'))
    .action(async (name: string, options: ClusterOptions) =>
      (await import('../rollout/action.js')).wake(name, options),
    );
}
