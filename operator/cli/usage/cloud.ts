// The commands that ask a cloud, and the flags that depend on which.
import { Option, type Command } from 'commander';
import type { CatalogOptions } from '../commands/catalog.js';
import type { DoctorOptions } from '../commands/doctor.js';
import { examples, findsCluster } from './flags.js';

const cloud = (): Option =>
  new Option('--cloud <name>', 'where machines come from').choices(['local', 'aws']).makeOptionMandatory();

/** Under a default name, two clusters in one account would end each other's machines. */
export function checkCloudFlags(command: Command): void {
  const options = command.opts<{ cloud?: string; interruptionQueue?: string }>();
  if (options.cloud === 'aws' && command.getOptionValueSource('clusterName') === 'default')
    command.error("error: --cloud aws needs --cluster-name, the EKS cluster's name");
  if (options.cloud !== 'aws' && options.interruptionQueue !== undefined)
    command.error('error: --interruption-queue is for --cloud aws');
}

export function declareCatalog(program: Command): void {
  program
    .command('catalog')
    .description("Write a cloud's instance types and prices, for plans without an account")
    .addOption(cloud())
    .option('--file <file>', 'where to write; default: standard output')
    .addHelpText('after', examples('catalog --cloud aws --file catalog.json'))
    .action(async (options: CatalogOptions) => (await import('../commands/catalog.js')).catalog(options));
}

export function declareDoctor(program: Command): void {
  findsCluster(program.command('doctor'))
    .description('Check CRDs, RBAC, credentials, subnets, images and launch permission, and say what to fix')
    .addOption(cloud())
    .option('--cluster-name <name>', 'as given to `run`', 'local')
    .option('--interruption-queue <name>', 'as given to `run`')
    .option('--service-account <name>', "the operator's, whose RBAC is checked", 'poolwright')
    .hook('preAction', checkCloudFlags)
    .addHelpText(
      'after',
      examples('doctor --cloud aws --cluster-name prod --interruption-queue poolwright-prod'),
    )
    .action(async (options: DoctorOptions) => (await import('../commands/doctor.js')).doctor(options));
}
