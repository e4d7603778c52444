import type { Command } from 'commander';
import type { Provider } from '../../../cloud/provider.js';
import { examples } from '../../flags/common.js';
import type { ImportOptions } from './action.js';

export function declareImport(program: Command, providers: readonly Provider[]): void {
  program
    .command('import')
    .description("Convert another autoscaler's manifests to templates and pools")
    .addHelpText('after', examples('import karpenter karpenter/ > pools.yaml'))
    .command('karpenter')
    .description("Print Karpenter's pools and classes as ours, and on stderr what is dropped or changes")
    .argument('<path...>', 'files, folders, or - for standard input')
    .option('--replace', "make each pool move the pods off its namesake's nodes, once it is applied")
    .addHelpText(
      'after',
      examples(
        'import karpenter karpenter/ > pools.yaml',
        'import karpenter --replace nodepool.yaml class.yaml',
      ),
    )
    .action(async (paths: string[], options: ImportOptions) =>
      (await import('./action.js')).importKarpenter(paths, options, providers),
    );
}
