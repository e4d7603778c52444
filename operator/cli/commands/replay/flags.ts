import { InvalidArgumentError, Option, type Command } from 'commander';
import { durationPattern, parseDuration } from '../../../../crds/duration.js';
import { examples, output, pathOrOverlay, takesBase, takesOverlay } from '../../flags/common.js';
import type { ReplayOptions } from './action.js';

const longestSeconds = 3600;

/** A number alone counts as seconds, as in a trace. */
function seconds(given: string): number {
  const text = /^[\d.]+$/.test(given) ? `${given}s` : given;
  const value = durationPattern.test(text) ? parseDuration(text) / 1000 : NaN;
  if (value <= longestSeconds) return value;
  throw new InvalidArgumentError('Give a duration of at most 1h, such as 90s.');
}

function rate(text: string): number {
  const percent = /^(\d+(\.\d+)?%|0)$/.test(text) ? parseFloat(text) : NaN;
  if (percent <= 1000) return percent / 100;
  throw new InvalidArgumentError('Give a percentage of at most 1000%, such as 5%.');
}

function wholeNumber(text: string): number {
  if (/^\d{1,15}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number, such as 7.');
}

const whatIf = (flag: string, help: string, parse: (text: string) => number, byDefault: string): Option =>
  new Option(flag, help).argParser(parse).default(parse(byDefault), byDefault);

export function declareReplay(program: Command): void {
  const replay = takesOverlay(program.command('replay'))
    .description('Show what a recorded day or week would have cost with these templates and pools')
    .usage('<path> | -k <dir> [options]')
    .requiredOption('--trace <file>', 'the workloads over time, as `poolwright record` writes them');
  takesBase(replay)
    .option('--catalog <file>', 'instance types and prices, or a snapshot file that holds them')
    .addOption(whatIf('--boot <duration>', 'from a launch until its node is Ready', seconds, '60s'))
    .addOption(whatIf('--pod-start <duration>', 'how long a pod takes to start, and to stop', seconds, '0s'))
    .addOption(whatIf('--interruptions <percent>', 'spot machines taken back in a day', rate, '0%'))
    .addOption(whatIf('--seed <number>', 'picks the machines that are taken back', wholeNumber, '1'))
    .addOption(output(['text', 'markdown', 'json', 'html']))
    .addHelpText(
      'after',
      examples(
        'replay pools/ --trace week.jsonl --catalog cluster.json',
        'replay pools/ --trace week.jsonl --catalog cluster.json --base origin/main -o html > replay.html',
      ),
    )
    .action(async (given: string | undefined, options: ReplayOptions, command: Command) => {
      const path = pathOrOverlay(command, given);
      await (await import('./action.js')).replay(path, options);
    });
}
