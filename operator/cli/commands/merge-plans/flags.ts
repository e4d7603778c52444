import type { Command } from 'commander';
import { examples } from '../../flags/common.js';

export function declareMergePlans(program: Command): void {
  program
    .command('merge-plans')
    .description("Join clusters' JSON plans into one Markdown comment, with a row for each")
    .argument('<file...>', 'what `plan -o json` printed, and any `replay -o json` to add below')
    .addHelpText('after', examples('merge-plans staging.json production.json'))
    .action(async (paths: string[]) => (await import('./action.js')).mergePlans(paths));
}
