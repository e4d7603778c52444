import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { bin } from '../support/cli.js';
import { only, pool, template } from '../support/objects/index.js';
import { header, hour, jobsTrace, servicesTrace, traceText } from '../support/workloads/traces.js';
import { mebibytes, printTable, seconds, verdict } from './measure.js';

const peakMemory = new URL('peak-memory.js', import.meta.url);
const reportPeak = `data:text/javascript,import { peakMemory } from '${peakMemory}'; process.on('exit', () => console.error(peakMemory()));`;

/** Runs the whole command, as a user would. `trace` is a file, or the lines of one. */
function run(dir, trace, requirements = []) {
  const [pools, file] = [
    join(dir, 'pools.json'),
    typeof trace === 'string' ? trace : join(dir, 'trace.jsonl'),
  ];
  writeFileSync(pools, JSON.stringify([template(), pool('general', { requirements })]));
  if (file !== trace) writeFileSync(file, traceText(trace));
  const args = ['replay', pools, '--trace', file, '--catalog', join(dir, 'catalog.json'), '-o', 'json'];
  const start = performance.now();
  const { status, stdout, stderr } = spawnSync(process.execPath, ['--import', reportPeak, bin, ...args], {
    encoding: 'utf8',
    maxBuffer: 2 ** 28,
  });
  if (status !== 0) throw new Error(stderr);
  const bytes = Number(stderr.trim().split('\n').at(-1));
  return { time: performance.now() - start, bytes, ...JSON.parse(stdout) };
}

function speedRow(name, { time, bytes, trace, after }) {
  const minutes = trace.seconds > 24 * hour ? 4 : 2;
  return {
    trace: name,
    hours: Math.round(trace.seconds / hour),
    events: trace.events,
    seconds: seconds(time),
    MiB: mebibytes(bytes),
    target: `${minutes} min ${verdict(time < minutes * 60_000)}, 1 GiB ${verdict(bytes < 2 ** 30)}`,
    cost: after.cost.toFixed(2),
    'over the bound': (after.cost / after.lowerBound).toFixed(3),
    launches: after.launches,
    evictions: after.evictions,
    'for each mean pod': (after.evictions / after.meanPods).toFixed(2),
    'Jobs killed': after.jobsKilled,
    'pod-seconds pending': Math.round(after.pendingPodSeconds),
    exposed: `${(100 * after.exposedShare).toFixed(1)}%`,
    unschedulable: after.unschedulable.length,
  };
}

function growthRow(dir, name, [small, large], target, requirements) {
  const [a, b] = [small, large].map((trace) => run(dir, trace, requirements));
  const [events, time] = [b.trace.events / a.trace.events, b.time / a.time];
  return {
    'what grows': name,
    events: `${a.trace.events} → ${b.trace.events}`,
    seconds: `${seconds(a.time)} → ${seconds(b.time)}`,
    time: time.toFixed(1),
    MiB: `${mebibytes(a.bytes)} → ${mebibytes(b.bytes)}`,
    target: `${target(events).toFixed(1)} ${verdict(time <= target(events) && b.bytes < 2 ** 30)}`,
  };
}

export function replay({ catalog, trace: given, scale }) {
  const dir = mkdtempSync(join(tmpdir(), 'poolwright-bench-'));
  writeFileSync(join(dir, 'catalog.json'), JSON.stringify(catalog));
  try {
    const traces = given?.map((file) => [basename(file), file]) ?? [
      ['a day of 120 services', servicesTrace({ hours: 24 * scale })],
      ['a week of 1,500 Jobs', jobsTrace({ jobs: 1500 * scale })],
    ];
    const rows = traces.map(([name, trace]) => speedRow(name, run(dir, trace)));
    printTable('Replaying a trace with one default pool', rows);
    if (given) return;

    const inStep = (events) => 1.2 * events;
    const [, ...busyHour] = servicesTrace({ hours: scale });
    // Small nodes make a pool so large that the search for savings takes it in turns.
    const small = [only('poolwright.dev/instance-cpu', '4')];
    printTable('What the time of a replay grows with', [
      growthRow(
        dir,
        'the days',
        [6, 60].map((hours) => servicesTrace({ services: 24, hours: hours * scale })),
        inStep,
      ),
      growthRow(
        dir,
        'the Jobs in a week',
        [500, 5000].map((jobs) => jobsTrace({ jobs: jobs * scale })),
        inStep,
      ),
      growthRow(
        dir,
        'the services',
        [12, 120].map((services) => servicesTrace({ services, hours: 4 * scale })),
        inStep,
      ),
      growthRow(
        dir,
        'the idle days',
        [1, 100].map((days) => [header(days * 24 * hour), ...busyHour]),
        inStep,
        small,
      ),
    ]);
  } finally {
    rmSync(dir, { recursive: true });
  }
}
