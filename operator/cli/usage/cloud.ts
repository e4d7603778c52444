// The commands that ask a cloud.
import type { Command, Option } from 'commander';
import type { Provider } from '../../cloud/provider.js';
import type { CatalogOptions } from '../commands/catalog.js';
import type { DoctorOptions } from '../commands/doctor.js';
import { examples, findsCluster } from './flags.js';
import { addProviderFlags, chooseCloud, cloudOption } from './providers.js';

const requiredCloud = (providers: readonly Provider[]): Option =>
  cloudOption(providers, 'where machines come from').makeOptionMandatory();

export function declareCatalog(program: Command, providers: readonly Provider[]): void {
  program
    .command('catalog')
    .description("Write a cloud's instance types and prices, for plans without an account")
    .addOption(requiredCloud(providers))
    .option('--file <file>', 'where to write; default: standard output')
    .addHelpText('after', examples('catalog --cloud aws --file catalog.json'))
    .action(async (options: CatalogOptions, command: Command) => {
      const chosen = chooseCloud(command, providers);
      await (await import('../commands/catalog.js')).catalog(chosen, options);
    });
}

export function declareDoctor(program: Command, providers: readonly Provider[]): void {
  const doctor = findsCluster(program.command('doctor'))
    .description('Check CRDs, RBAC, credentials, subnets, images and launch permission, and say what to fix')
    .addOption(requiredCloud(providers))
    .option('--cluster-name <name>', 'as given to `run`', 'local');
  addProviderFlags(doctor, providers, 'as given to `run`');
  doctor
    .option('--service-account <name>', "the operator's, whose RBAC is checked", 'poolwright')
    .addHelpText(
      'after',
      examples('doctor --cloud aws --cluster-name prod --interruption-queue poolwright-prod'),
    )
    .action(async (options: DoctorOptions) => {
      const chosen = chooseCloud(doctor, providers);
      await (await import('../commands/doctor.js')).doctor(chosen, options);
    });
}
