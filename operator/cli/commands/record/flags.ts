import type { Command } from 'commander';
import { connects, duration, examples } from '../../flags/common.js';
import type { RecordFlags } from './action.js';

export function declareRecord(program: Command): void {
  connects(program.command('record'))
    .description("Write a trace of any cluster's workloads, and no secrets, with read access only")
    .requiredOption('--file <file>', 'the trace; one that was recorded before is continued')
    .option('--for <duration>', 'how long to record; 0 is until it is stopped', duration, '0')
    .addHelpText('after', examples('record --file week.jsonl --for 7d'))
    .action(async (options: RecordFlags) => (await import('./action.js')).record(options));
}
