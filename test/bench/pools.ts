// What the number of pools costs, where each has the whole catalog and pods of its own.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pool, template } from '../support/objects/index.js';
import { servicesAndBatch } from '../support/workloads/mixes.js';
import { jsonWriter, mebibytes, printTable, seconds, usageOf, verdict } from './measure.js';

const podCount = 600;

export function pools({ catalog }) {
  const dir = mkdtempSync(join(tmpdir(), 'poolwright-bench-'));
  const write = jsonWriter(dir);
  const planFor = (count) => {
    const teams = Array.from({ length: count }, (_, index) => `team${index}`);
    const pods = servicesAndBatch(podCount, 1).map((pod, index) => ({
      ...pod,
      spec: { ...pod.spec, nodeSelector: { team: teams[Math.floor((index * count) / podCount)] } },
    }));
    const args = [
      ...[
        'plan',
        write('pools.json', [template(), ...teams.map((team) => pool(team, { labels: { team } }))]),
      ],
      ...['--snapshot', write('pods.json', pods), '--catalog', write('catalog.json', catalog), '-o', 'json'],
    ];
    const [best] = [1, 2, 3].map(() => usageOf(args)).sort((a, b) => a.cpu - b.cpu);
    if (JSON.parse(best.output).unschedulable.length > 0) throw new Error('Not all pods were placed');
    return best;
  };
  try {
    const [few, many] = [10, 100].map(planFor);
    const row = (count, { cpu, peak }, target = '') => ({
      pools: count,
      'CPU, s': seconds(cpu),
      ratio: (cpu / few.cpu).toFixed(1),
      'peak memory, MiB': mebibytes(peak),
      target,
    });
    printTable(`The plan command for ${podCount} pods`, [
      row(10, few),
      row(
        100,
        many,
        `3 times ${verdict(many.cpu <= 3 * few.cpu)}; 400 MiB ${verdict(mebibytes(many.peak) <= 400)}`,
      ),
    ]);
  } finally {
    rmSync(dir, { recursive: true });
  }
}
