import type { Command } from 'commander';
import type { Provider } from '../../../cloud/provider.js';
import { examples, findsCluster } from '../../flags/common.js';
import { addProviderFlags, chooseCloud, requiredCloud } from '../../flags/providers.js';
import type { DoctorOptions } from './action.js';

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
      await (await import('./action.js')).doctor(chosen, options);
    });
}
