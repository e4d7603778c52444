import type { Command } from 'commander';
import type { Provider } from '../../../cloud/provider.js';
import { examples, labelKey, findsCluster, logLevel, toggle } from '../../flags/common.js';
import { addProviderFlags, chooseCloud, cloudOption, clusterNameHelp } from '../../flags/providers.js';
import type { RunOptions } from './action.js';
import { availabilityOptions, port } from './availability-flags.js';

export function declareRun(program: Command, providers: readonly Provider[]): void {
  const run = findsCluster(program.command('run'))
    .description('Run the operator, until SIGINT or SIGTERM')
    .addOption(cloudOption(providers, 'where machines come from; required without --observe'))
    .addOption(toggle('--observe', 'write nothing, and log and export what it would do', false))
    .option('--pools <path>', 'for --observe, pools and templates from a file or a folder')
    .option(
      '--cost-label <key>',
      'a label of pods or namespaces by which the metrics also group cost',
      labelKey,
    )
    .option('--pod-selector <selector>', 'launch only for pending pods with these labels; default: all')
    .option('--catalog <file>', "instance types and prices, in place of the cloud's own")
    .option('--cluster-name <name>', clusterNameHelp(providers), 'local');
  addProviderFlags(run, providers);
  run
    .addOption(toggle('--allow-local-git', 'let a GitSource name a repository on this machine', false))
    .option('--webhook-port <port>', "receive GitHub's and GitLab's webhooks; default: off", port)
    .option('--prometheus-url <url>', 'the Prometheus that answers the queries of rollout.analysis')
    .addOption(toggle('--steer', 'point planned pods at their node as it opens', true))
    .addOption(
      toggle('--repair-pinned-volumes', 'start provisioning for pods that bypass the scheduler', false),
    )
    .addOption(
      toggle(
        '--provisioning-requests',
        'answer ProvisioningRequests; default: unless --pod-selector is given',
      ),
    )
    .addOption(logLevel())
    .addHelpText(
      'after',
      examples(
        'run --cloud local --kubeconfig sandbox/kubeconfig --allow-local-git',
        'run --observe --pools pools/ --catalog catalog.json --pod-selector team=web',
      ),
    )
    .action(async (options: RunOptions) => {
      if (!options.observe && options.pools !== undefined)
        run.error('error: --pools is for --observe; to act on pools, apply them to the cluster');
      const chosen = options.observe ? undefined : chooseCloud(run, providers);
      await (await import('./action.js')).run(chosen, options);
    });
  for (const option of availabilityOptions()) run.addOption(option);
}
