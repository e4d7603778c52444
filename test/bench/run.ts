// npm run bench -- [CATALOG.json] [--karpenter OUTPUT] [--chart FILE.svg] [--only NAME,NAME]
import { readFileSync } from 'node:fs';
import { cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { generatedCatalog } from '../support/workloads/catalogs.js';
import { consolidation, packing } from './cost.js';
import { incremental, roll, tenfold } from './growth.js';
import { loading } from './loading.js';
import { catalogSchema } from './product.js';
import { command, throughput } from './speed.js';
import { steering } from './steering.js';

const benchmarks = {
  throughput,
  packing,
  consolidation,
  command,
  tenfold,
  incremental,
  roll,
  loading,
  steering,
};
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { karpenter: { type: 'string' }, chart: { type: 'string' }, only: { type: 'string' } },
});
const names = values.only?.split(',') ?? Object.keys(benchmarks);
const unknown = names.find((name) => !(name in benchmarks));
if (unknown) {
  console.error(`There is no benchmark ${unknown}; choose from ${Object.keys(benchmarks).join(', ')}.`);
  process.exit(1);
}

const catalog = catalogSchema.parse(
  positionals[0] ? JSON.parse(readFileSync(positionals[0], 'utf8')) : generatedCatalog(),
);
console.log(
  `Catalog ${catalog.metadata.name}, ${catalog.instanceTypes.length} types. Node ${process.version} on ${cpus().length} × ${cpus()[0].model}.`,
);
for (const name of names) await benchmarks[name]({ ...values, catalog });
