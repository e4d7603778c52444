import { usageIn } from '../../../planner/index.js';
import { topLines } from '../../../report/top.js';
import { print, printJson, printWarnings } from '../../output.js';
import { readPricedSnapshot, type SnapshotOptions } from '../../read/snapshot.js';

export async function top(options: SnapshotOptions): Promise<void> {
  const isLive =
    process.stdout.isTTY && process.env.TERM !== 'dumb' && options.output === 'text' && !options.snapshot;
  if (isLive) return (await import('./live.js')).watch(options);
  const { snapshot, warnings } = await readPricedSnapshot(options);
  printWarnings(warnings);
  if (options.output === 'json') printJson(usageIn(snapshot));
  else print(topLines(usageIn(snapshot)));
}
