import type { Command } from 'commander';
import { argumentAfterList, examples, readsSnapshot } from '../../flags/common.js';
import type { ExplainOptions } from './action.js';

export function declareExplain(program: Command): void {
  readsSnapshot(program.command('explain'))
    .description(
      'Say where a pod will run or why it cannot, why a node came, stays or went, or what a pool has learned and waits for',
    )
    .usage('<subject> [options]')
    .argument('[subject]', 'pod/NAMESPACE/NAME, node/NAME or pool/NAME')
    .option('--pools <path>', "templates and pools to use in place of the snapshot's")
    .addHelpText(
      'after',
      examples(
        'explain pod/default/web-0',
        'explain pool/general',
        'explain node/general-x7k2p --snapshot cluster.json',
      ),
    )
    .action(async (given: string | undefined, options: ExplainOptions, command: Command) => {
      const subject = given ?? argumentAfterList(command);
      await (await import('./action.js')).explain(subject, options);
    });
}
