// Replays with invented figures, for the tests of reports.
import type { Replay, ReplaySide, Sample, WorkloadTotals } from '../../operator/replay/types.js';

const week = 7 * 86_400;

export const side = (fields: Partial<ReplaySide> = {}): ReplaySide => ({
  cost: 0,
  lowerBound: 0,
  launches: 0,
  evictions: 0,
  repeatedEvictions: 0,
  jobsKilled: 0,
  interruptions: 0,
  meanPods: 0,
  pendingPodSeconds: 0,
  exposedShare: 0,
  series: [],
  workloads: [],
  unschedulable: [],
  lost: [],
  ...fields,
});

export const replay = (fields: Partial<Replay> = {}): Replay => ({
  apiVersion: 'poolwright.dev/v1',
  kind: 'Replay',
  trace: { start: '2026-12-01T00:00:00Z', seconds: week, events: 12_345 },
  whatIfs: { bootSeconds: 60, podStartSeconds: 10, interruptionRate: 0, seed: 1 },
  after: side(),
  warnings: [],
  ...fields,
});

export const workload = (name: string, fields: Partial<WorkloadTotals> = {}): WorkloadTotals => ({
  kind: 'Deployment',
  name,
  evictions: 0,
  repeatedEvictions: 0,
  jobsKilled: 0,
  pendingPodSeconds: 0,
  ...fields,
});

export const sample = (at: number, fields: Partial<Sample> = {}): Sample => ({
  at,
  hourlyCost: 0,
  hourlyLowerBound: 0,
  nodes: 0,
  nodesByType: {},
  nodesByPool: {},
  pendingPods: 0,
  evictions: 0,
  ...fields,
});

/** A week of hours, whose load peaks each day. Every name and message in it is one of `names`. */
function busySide(scale: number, names: readonly string[]): ReplaySide {
  const series = Array.from({ length: 168 }, (_, hour) => {
    const load = 1 - 0.4 * Math.cos((2 * Math.PI * hour) / 24);
    const shares = Object.fromEntries(names.map((name, index) => [name, (scale * load * 10) / (index + 1)]));
    return sample(3600 * hour, {
      hourlyCost: 23 * scale * load,
      hourlyLowerBound: 15 * load,
      nodes: Object.values(shares).reduce((a, b) => a + b),
      nodesByType: shares,
      nodesByPool: shares,
      pendingPods: Math.round(scale * ((hour * 7) % 23)),
      evictions: Math.round(scale * ((hour * 5) % 13)),
    });
  });
  return side({
    cost: 3900 * scale,
    lowerBound: 2520,
    launches: 400 * scale,
    evictions: 1000 * scale,
    jobsKilled: names.length,
    pendingPodSeconds: 90_000 * scale,
    series,
    workloads: names.map((name, index) =>
      workload(name, {
        evictions: Math.round((300 * scale) / (index + 1)),
        jobsKilled: 1,
        pendingPodSeconds: 9000 * scale,
      }),
    ),
    unschedulable: names.map((name) => ({ kind: name, name, message: name })),
    lost: names.map((name) => ({ kind: name, name, message: name })),
  });
}

export const busyReplay = (names: readonly string[] = ['alpha', 'beta', 'gamma']): Replay =>
  replay({
    before: busySide(1, names),
    after: busySide(0.8, names),
    warnings: names.map((name) => ({ object: name, reason: name, message: name })),
  });

/** Each would act, or be lost, in at least one of a terminal, a CI runner, Markdown, HTML or a record. */
export const hostileNames = [
  '</script><script>document.title = "run"</script>',
  '<!--<script>',
  '"><img src=x onerror="document.title = \'run\'">',
  '__proto__',
  'constructor',
  '@octocat | `a` ``` **b** &amp;',
  '::error::a ##[error]b',
  '\u001b[2J\n# title\u202e',
  'long'.repeat(200),
];
