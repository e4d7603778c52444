// npm run bench -- [CATALOG.json] [--karpenter OUTPUT] [--chart FILE.svg] [--only NAME,NAME] [--trace FILE]...
//                  [--scale FRACTION] [--peers NAME,NAME] [--nodes COUNT] [--churn MINUTES] [--node-flags=FLAGS]
import { readFileSync } from 'node:fs';
import { cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { generatedCatalog } from '../support/workloads/catalogs.js';
import { consolidation, packing } from './cost.js';
import { devices } from './devices.js';
import { incremental, roll, tenfold } from './growth.js';
import { loading } from './loading.js';
import { money } from './money.js';
import { monorepo } from './monorepo.js';
import { pools } from './pools.js';
import { catalogSchema } from './product.js';
import { replay } from './replay.js';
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
  devices,
  pools,
  command,
  tenfold,
  incremental,
  roll,
  loading,
  monorepo,
  steering,
  replay,
  ...sdk,
};
/** These take ten minutes or more, and run only when they are named. */
const long = {
  money,
  limits: async (options) => (await import('./limits/index.js')).limits(options),
  scale: async (options) => (await import('./scale/index.js')).scale(options),
};
const all = { ...benchmarks, ...long };
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    karpenter: { type: 'string' },
    chart: { type: 'string' },
    only: { type: 'string' },
    trace: { type: 'string', multiple: true },
    scale: { type: 'string', default: '1' },
    peers: { type: 'string' },
    nodes: { type: 'string', default: '500' },
    churn: { type: 'string', default: '20' },
    'node-flags': { type: 'string', default: '' },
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
const names = choose(
  'benchmark',
  only ?? (values.trace ? ['replay'] : Object.keys(benchmarks)),
  Object.keys(all),
);
const [ours, ...allPeers] = contestants;
const peers = choose(
  'peer',
  values.peers?.split(',').filter(Boolean),
  allPeers.map(({ name }) => name),
);
const scale = Number(values.scale);
if (!(scale > 0 && scale < Infinity))
  refuse(`--scale is ${values.scale}; give a number above 0, such as 0.1.`);
const [nodes, minutes] = [Number(values.nodes), Number(values.churn)];
if (!(nodes > 0 && nodes % 10 === 0))
  refuse(`--nodes is ${values.nodes}; give a multiple of 10, such as 100.`);
if (!(minutes >= 0 && minutes < Infinity)) refuse(`--churn is ${values.churn}; give minutes, or 0 for none.`);
const nodeFlags = values['node-flags'].split(' ').filter(Boolean);

const catalog = catalogSchema.parse(
  positionals[0] ? JSON.parse(readFileSync(positionals[0], 'utf8')) : generatedCatalog(),
);
console.log(
  `Catalog ${catalog.metadata.name}, ${catalog.instanceTypes.length} types. Node ${process.version} on ${cpus().length} × ${cpus()[0].model}.`,
);
const chosen = [ours, ...allPeers.filter(({ name }) => peers.includes(name))];
for (const name of names)
  await all[name]({ ...values, catalog, scale, nodes, minutes, nodeFlags, contestants: chosen });
