import { Option, type Command } from 'commander';
import type { RunOptions } from '../commands/run.js';
import { availabilityOptions, port } from './availability.js';
import { checkCloudFlags } from './cloud.js';
import { examples, findsCluster, toggle } from './flags.js';

export function declareRun(program: Command): void {
  const run = findsCluster(program.command('run'))
    .description('Run the operator, until SIGINT or SIGTERM')
    .addOption(
      new Option('--cloud <name>', 'where machines come from')
        .choices(['local', 'aws'])
        .makeOptionMandatory(),
    )
    .option('--catalog <file>', "instance types and prices, in place of the cloud's own")
    .option(
      '--cluster-name <name>',
      "marks this cluster's machines; for aws, the EKS cluster's name",
      'local',
    )
    .option('--interruption-queue <name>', 'for aws, the SQS queue with notices of interruptions')
    .hook('preAction', checkCloudFlags)
    .addOption(toggle('--allow-local-git', 'let a GitSource name a repository on this machine', false))
    .option('--webhook-port <port>', "receive GitHub's and GitLab's webhooks; default: off", port)
    .addOption(toggle('--steer', 'point planned pods at their node as it opens', true))
    .addOption(
      toggle('--repair-pinned-volumes', 'start provisioning for pods that bypass the scheduler', false),
    )
    .addOption(
      new Option('--log-level <level>', 'the least that is logged')
        .choices(['debug', 'info', 'warn', 'error'])
        .default('info'),
    )
    .addHelpText('after', examples('run --cloud local --kubeconfig sandbox/kubeconfig --allow-local-git'))
    .action(async (options: RunOptions) => (await import('../commands/run.js')).run(options));
  for (const option of availabilityOptions()) run.addOption(option);
}
