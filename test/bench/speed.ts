import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { linearCatalog } from '../support/workloads/catalogs.js';
import { topologyMix } from '../support/workloads/mixes.js';
import { now, pool, spotToo, template } from '../support/objects/index.js';
import { fastest, jsonWriter, printTable, verdict } from './measure.js';
import { Cluster, plan } from './product.js';

/** Reads the output of `go test -bench` on Karpenter's scheduling benchmark: by size, its best rate and fewest nodes. */
function readKarpenter(file) {
  const results = new Map();
  for (const [, size, metrics] of readFileSync(file, 'utf8').matchAll(
    /^BenchmarkScheduling(\d+)\S*\s(.*)$/gm,
  )) {
    const metric = (unit) => Number(new RegExp(`([\\d.]+) ${unit}(\\s|$)`).exec(metrics)?.[1]);
    const best = results.get(Number(size)) ?? { rate: 0, nodes: Infinity };
    results.set(Number(size), {
      rate: Math.max(best.rate, metric('pods/sec')),
      nodes: Math.min(best.nodes, metric('nodes')),
    });
  }
  if (results.size === 0)
    throw new Error(`${file} has no BenchmarkScheduling line; give it the output of go test -bench`);
  return results;
}

export function throughput({ karpenter }) {
  const theirs = karpenter && readKarpenter(karpenter);
  const fixed = [
    template(),
    pool('general', { requirements: [spotToo], limits: { cpu: 10_000_000, memory: '10000000Gi' } }),
  ];
  const catalog = linearCatalog();
  const rows = [20_000, 5000, 1000].map((count) => {
    const objects = [...fixed, ...topologyMix(count)];
    const { time, result } = fastest(
      3,
      (cluster) => plan({ cluster, catalog, now }),
      () => Cluster.of(objects),
    );
    if (result.placements.length < count)
      throw new Error(`Only ${result.placements.length} of ${count} pods were placed`);
    const rate = Math.round((1000 * count) / time);
    const peer = theirs?.get(count);
    const beside = peer && {
      "Karpenter's pods/s": Math.round(peer.rate),
      "Karpenter's nodes": peer.nodes,
      ratio: (rate / peer.rate).toFixed(1),
      target: `10 ${verdict(rate >= 10 * peer.rate && result.launch.length <= peer.nodes)}`,
    };
    return { pods: count, 'pods/s': rate, nodes: result.launch.length, ...beside };
  });
  printTable("Planning the mix of Karpenter's benchmark", rows.reverse());
}

export function command({ catalog }) {
  const dir = mkdtempSync(join(tmpdir(), 'poolwright-bench-'));
  const write = jsonWriter(dir);
  const list = (items) => ({ apiVersion: 'v1', kind: 'List', items });
  const files = [
    write('pools.json', list([template(), pool('general', { requirements: [spotToo] })])),
    write('snapshot.json', list(topologyMix(50_000))),
    write('catalog.json', catalog),
  ];
  const run = (args) => fastest(3, () => execFileSync(process.execPath, args, { maxBuffer: 2 ** 30 }));
  try {
    const parse = run([
      '-e',
      'for (const f of process.argv.slice(1)) JSON.parse(fs.readFileSync(f, "utf8"))',
      ...files,
    ]).time;
    const { time, result } = run([
      'dist/operator/cli/main.js',
      'plan',
      files[0],
      '--snapshot',
      files[1],
      '--catalog',
      files[2],
      '-o',
      'json',
    ]);
    if (JSON.parse(result).unschedulable.length > 0) throw new Error('Some pods were not placed');
    const ratio = time / parse;
    printTable('The whole plan command on 50,000 pods of that mix', [
      {
        'plan, ms': Math.round(time),
        'parsing alone, ms': Math.round(parse),
        ratio: ratio.toFixed(1),
        target: `6 ${verdict(ratio <= 6)}`,
      },
    ]);
  } finally {
    rmSync(dir, { recursive: true });
  }
}
