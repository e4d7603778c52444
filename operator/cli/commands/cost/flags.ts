import { InvalidArgumentError, type Command } from 'commander';
import type { Grouping } from '../../../planner/types.js';
import { examples, labelKey, readsSnapshot } from '../../flags/common.js';
import type { CostOptions } from './action.js';

function grouping(text: string): Grouping {
  if (text === 'namespace' || text === 'workload' || text === 'pool') return text;
  if (text.startsWith('label:')) return `label:${labelKey(text.slice('label:'.length))}`;
  throw new InvalidArgumentError('Give namespace, workload, pool or label:KEY.');
}

export function declareCost(program: Command): void {
  readsSnapshot(program.command('cost'), ['text', 'json', 'csv'])
    .description("Show who uses what the pools' nodes cost, and how much is idle")
    .option('--by <what>', 'namespace, workload, pool or label:KEY', grouping, 'namespace')
    .addHelpText(
      'after',
      examples('cost', 'cost --by label:team -o csv', 'cost --by workload --snapshot cluster.json'),
    )
    .action(async (options: CostOptions) => (await import('./action.js')).cost(options));
}
