import type { Command } from 'commander';
import { examples, findsCluster } from '../../flags/common.js';
import type { ClusterOptions } from '../../read/live-cluster.js';

export function declareNode(program: Command): void {
  const help = examples('node replace general-x7k2p');
  const node = program.command('node').description('Act on one node').addHelpText('after', help);
  findsCluster(node.command('replace'))
    .description("Replace a node: its replacement first, within the pool's budgets, with no change in Git")
    .argument('<name>', 'a Node or its NodeClaim')
    .addHelpText('after', help)
    .action(async (name: string, options: ClusterOptions) =>
      (await import('./action.js')).replace(name, options),
    );
}
