import { costReports, managedNodesOf, Prices, type Grouping } from '../../../planner/index.js';
import { costCsv, costLines } from '../../../report/cost.js';
import { count } from '../../../report/words.js';
import { print, printJson, printWarnings } from '../../output.js';
import { readPricedSnapshot, type SnapshotOptions } from '../../read/snapshot.js';

export interface CostOptions extends Omit<SnapshotOptions, 'output'> {
  readonly by: Grouping;
  readonly output: 'text' | 'json' | 'csv';
}

export async function cost(options: CostOptions): Promise<void> {
  const { snapshot, warnings } = await readPricedSnapshot(options);
  const prices = new Prices(snapshot);
  const unpriced = managedNodesOf(snapshot).filter(
    ({ pool, offering }) => prices.of(pool, offering).net === 0,
  );
  if (unpriced[0]) {
    const message = `It has no price for ${count(unpriced.length, 'node')}, such as ${unpriced[0].name}, so the cost leaves those out. Give another --catalog.`;
    warnings.push({ object: 'Catalog', reason: 'PriceUnknown', message });
  }
  printWarnings(warnings);
  for (const report of costReports(snapshot, [options.by]))
    if (options.output === 'text') print(costLines(report));
    else if (options.output === 'json') printJson(report);
    else process.stdout.write(costCsv(report));
}
