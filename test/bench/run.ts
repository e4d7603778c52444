// npm run bench -- [CATALOG.json] [--karpenter OUTPUT] [--chart FILE.svg] [--only NAME,NAME]
//                  [--scale FRACTION] [--peers NAME,NAME]
import { readFileSync } from 'node:fs';
import { cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { generatedCatalog } from '../support/workloads/catalogs.js';
import { consolidation, packing } from './cost.js';
import { incremental, roll, tenfold } from './growth.js';
import { loading } from './loading.js';
import { catalogSchema } from './product.js';
import { contestants } from './sdk/contestants.js';
import { converge } from './sdk/converge.js';
import { memory } from './sdk/memory.js';
import { restart } from './sdk/restart.js';
import { command, throughput } from './speed.js';
import { steering } from './steering.js';

const sdk = { 'sdk-converge': converge, 'sdk-memory': memory, 'sdk-restart': restart };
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
  ...sdk,
};
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    karpenter: { type: 'string' },
    chart: { type: 'string' },
    only: { type: 'string' },
    scale: { type: 'string', default: '1' },
    peers: { type: 'string' },
  },
});

function refuse(message) {
  console.error(message);
  process.exit(1);
}

function choose(what, given, known) {
  const unknown = given?.find((name) => !known.includes(name));
  if (unknown !== undefined) refuse(`There is no ${what} ${unknown}; choose from ${known.join(', ')}.`);
  return given ?? known;
}

const only = values.only?.split(',').flatMap((name) => (name === 'sdk' ? Object.keys(sdk) : name));
const names = choose('benchmark', only, Object.keys(benchmarks));
const [ours, ...allPeers] = contestants;
const peers = choose(
  'peer',
  values.peers?.split(',').filter(Boolean),
  allPeers.map(({ name }) => name),
);
const scale = Number(values.scale);
if (!(scale > 0 && scale < Infinity))
  refuse(`--scale is ${values.scale}; give a number above 0, such as 0.1.`);

const catalog = catalogSchema.parse(
  positionals[0] ? JSON.parse(readFileSync(positionals[0], 'utf8')) : generatedCatalog(),
);
console.log(
  `Catalog ${catalog.metadata.name}, ${catalog.instanceTypes.length} types. Node ${process.version} on ${cpus().length} × ${cpus()[0].model}.`,
);
const chosen = [ours, ...allPeers.filter(({ name }) => peers.includes(name))];
for (const name of names) await benchmarks[name]({ ...values, catalog, scale, contestants: chosen });
