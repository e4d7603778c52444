import { Option, type Command } from 'commander';
import type { RunOptions } from '../commands/run.js';
import { availabilityOptions, port } from './availability.js';
import { checkCloudFlags } from './cloud.js';
import { examples, findsCluster, logLevel, toggle } from './flags.js';

function checkFlags(command: Command): void {
  const { observe, cloud, pools } = command.opts<RunOptions>();
  if (observe) return;
  if (pools !== undefined)
    command.error('error: --pools is for --observe; to act on pools, apply them to the cluster');
  if (cloud === undefined) command.error("error: required option '--cloud <name>' not specified");
  checkCloudFlags(command);
}

export function declareRun(program: Command): void {
  const run = findsCluster(program.command('run'))
    .description('Run the operator, until SIGINT or SIGTERM')
    .addOption(
      new Option('--cloud <name>', 'where machines come from; required without --observe').choices([
        'local',
        'aws',
      ]),
    )
    .addOption(toggle('--observe', 'write nothing, and log and export what it would do', false))
    .option('--pools <path>', 'for --observe, pools and templates from a file or a folder')
    .option('--pod-selector <selector>', 'launch only for pending pods with these labels; default: all')
    .option('--catalog <file>', "instance types and prices, in place of the cloud's own")
    .option(
      '--cluster-name <name>',
      "marks this cluster's machines; for aws, the EKS cluster's name",
      'local',
    )
    .option('--interruption-queue <name>', 'for aws, the SQS queue with notices of interruptions')
    .hook('preAction', checkFlags)
    .addOption(toggle('--allow-local-git', 'let a GitSource name a repository on this machine', false))
    .option('--webhook-port <port>', "receive GitHub's and GitLab's webhooks; default: off", port)
    .addOption(toggle('--steer', 'point planned pods at their node as it opens', true))
    .addOption(
      toggle('--repair-pinned-volumes', 'start provisioning for pods that bypass the scheduler', false),
    )
    .addOption(logLevel())
    .addHelpText(
      'after',
      examples(
        'run --cloud local --kubeconfig sandbox/kubeconfig --allow-local-git',
        'run --observe --pools pools/ --catalog catalog.json --pod-selector team=web',
      ),
    )
    .action(async (options: RunOptions) => (await import('../commands/run.js')).run(options));
  for (const option of availabilityOptions()) run.addOption(option);
}
