import type { Command } from 'commander';
import { examples, readsSnapshot } from '../../flags/common.js';
import type { SnapshotOptions } from '../../read/snapshot.js';

export function declareTop(program: Command): void {
  readsSnapshot(program.command('top'))
    .description('Watch the nodes, their use, price and state, and the pending pods; once, if piped')
    .addHelpText('after', examples('top', 'top | grep spot'))
    .action(async (options: SnapshotOptions) => (await import('./action.js')).top(options));
}
