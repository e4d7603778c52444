import type { Command } from 'commander';
import { examples, machines } from '../../flags/common.js';
import type { SandboxOptions } from './action.js';

export function declareSandbox(program: Command): void {
  program
    .command('sandbox')
    .description('Run a real control plane with simulated or real machines, until SIGINT or SIGTERM')
    .requiredOption('--dir <folder>', 'where its kubeconfig, data and logs go')
    .option('--catalog <file>', 'instance types and prices; give `run` the same')
    .addOption(machines())
    .option(
      '--image <file>',
      'an image archive for real machines to have; may be repeated',
      (file: string, earlier: string[] | undefined) => [...(earlier ?? []), file],
    )
    .addHelpText(
      'after',
      examples('sandbox --dir sandbox', 'sandbox --dir sandbox --machines real --image app.tar'),
    )
    .action(async (options: SandboxOptions) => (await import('./action.js')).sandbox(options));
}
