import type { Command } from 'commander';
import { examples } from '../../flags/common.js';

export function declareTypes(program: Command): void {
  program
    .command('types')
    .description("Print the SDK's types and kinds for another project's CustomResourceDefinitions")
    .argument('<path>', 'a file or folder of CRDs, or - for standard input')
    .addHelpText('after', examples('types cert-manager.crds.yaml > cert-manager.ts'))
    .action(async (path: string) => (await import('./action.js')).types(path));
}
