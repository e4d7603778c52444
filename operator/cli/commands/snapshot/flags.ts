import { Option, type Command } from 'commander';
import { examples, findsCluster } from '../../flags/common.js';
import type { ExportOptions } from './action.js';

export function declareSnapshot(program: Command): void {
  const from = new Option(
    '--from <file...>',
    'read what `kubectl get -o json|yaml` printed, not the cluster',
  );
  findsCluster(program.command('snapshot'))
    .description('Write what the planner reads, and no secrets, so that plan needs no credentials')
    .option('--file <file>', 'where to write it; default: standard output')
    .option('--cluster-name <name>', 'names the cluster in plans')
    .option('--catalog <file>', "instance types and prices; default: the cluster's")
    .addOption(from.conflicts(['kubeconfig', 'context', 'namespace']))
    .option('--now <time>', 'the time to record; default: the present')
    .addHelpText('after', examples('snapshot --cluster-name production --file cluster.json'))
    .action(async (options: ExportOptions) => (await import('./action.js')).snapshot(options));
}
