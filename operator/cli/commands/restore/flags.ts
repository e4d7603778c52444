import type { Command } from 'commander';
import { examples, findsCluster } from '../../flags/common.js';
import type { ClusterOptions } from '../../read/live-cluster.js';

export function declareRestore(program: Command): void {
  findsCluster(program.command('restore'))
    .description('Take back the deletion of a pool or a template that is still terminating')
    .argument('<subject>', 'pool/NAME or template/NAME')
    .addHelpText('after', examples('restore pool/general', 'restore template/default'))
    .action(async (subject: string, options: ClusterOptions) =>
      (await import('./action.js')).restore(subject, options),
    );
}
