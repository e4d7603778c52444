import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import type { Replay } from '../../../operator/replay/types.js';
import { render } from '../../../operator/report/lines.js';
import { commentLimit } from '../../../operator/report/markdown.js';
import { chartsOf } from '../../../operator/report/replay/charts.js';
import { replayHtml } from '../../../operator/report/replay/html.js';
import { leastRoom, replayMarkdown } from '../../../operator/report/replay/markdown.js';
import { replayLines } from '../../../operator/report/replay/text.js';
import { busyReplay, hostileNames, replay, sample, side, workload } from '../../support/replays.js';

const text = (shown: Replay) => render(replayLines(shown), { colour: false });
const many = (length: number, name = 'name') => Array.from({ length }, (_, index) => `${index}-${name}`);
const withoutSeries = (names: string[]): Replay => {
  const each = side({
    jobsKilled: names.length,
    workloads: names.map((name) => workload(name, { evictions: 1, jobsKilled: 1 })),
    unschedulable: names.map((name) => ({ kind: 'Job', name, message: name })),
  });
  return replay({
    before: each,
    after: each,
    warnings: names.map((name) => ({ object: name, reason: name, message: name })),
  });
};

const small = replay({
  before: side({
    cost: 3900,
    evictions: 20,
    workloads: [workload('shop/cart', { evictions: 15 }), workload('shop/web', { evictions: 5 })],
    unschedulable: [{ kind: 'Pod', name: 'ml/old', message: 'No pool has it.' }],
  }),
  after: side({
    cost: 3120,
    evictions: 12,
    jobsKilled: 1,
    workloads: [
      workload('shop/web', { evictions: 11, pendingPodSeconds: 300 }),
      workload('shop/web', { kind: 'Job', evictions: 1, jobsKilled: 1 }),
    ],
    unschedulable: [
      { kind: 'Pod', name: 'ml/old', message: 'No pool has it.' },
      { kind: 'Job', name: 'ml/train', message: 'No pool has a GPU.' },
    ],
  }),
  warnings: [{ object: 'NodePool web', reason: 'Odd', message: 'It is odd.' }],
});

describe('a replay as text', () => {
  it('leads with the sentence and the alerts, and matches the workloads of both sides', () => {
    assert.equal(
      text(small),
      `Over these 7 days the change would have cost $3,120 and not $3,900, with 40% fewer evictions, but left 1 other workload unschedulable.
! After the change, 2 workloads had pods that no pool could take, against 1 before. Pods that never run cost nothing, so they make pools look cheaper than they are.
! After the change, 1 Job pod would have been killed, against none before. A Job pod that is evicted, or loses its machine, loses its work.

Totals
                      Before  After   Change
  Cost                $3,900  $3,120  -20%
  Lower bound         $0      $0
  Launches            0       0
  Evictions           20      12      -40%
  Repeated evictions  0       0
  Job pods killed     0       1       +1
  Time pending        0 s     0 s
  Exposed workloads   0%      0%
  Mean running pods   0       0

Unschedulable: 2 workloads
  ! Job ml/train (only after the change)
      No pool has a GPU.
  ! Pod ml/old (with or without the change)
      No pool has it.

Job pods killed
  ! Job shop/web: 0 → 1

Disturbed most
  Evictions  Repeated  Job pods killed  Time pending  Workload
  15 → 0     0         0                0 s           Deployment shop/cart
  5 → 11     0         0                0 s → 5 min   Deployment shop/web
  0 → 1      0         0 → 1            0 s           Job shop/web

Assumptions
  The trace has 12,345 events, from 2026-12-01 00:00 to 2026-12-08 00:00 UTC.
  A machine boots in 60 seconds, and a pod starts in 10 seconds.
  The cloud takes back no spot machine.
  Machines are billed at list prices, from launch to end.

Warnings
  ! NodePool web (Odd)
      It is odd.
`,
    );
  });

  it('stays within a few screens for thousands of workloads, and counts what it leaves out', () => {
    const lines = text(withoutSeries(many(5000))).split('\n');
    assert.ok(lines.length < 120, `${lines.length} lines`);
    assert.equal(lines.filter((line) => line.includes('and 4,990 more')).length, 4);
  });

  it('lets no name steer a terminal or a CI runner', () => {
    assert.doesNotMatch(text(busyReplay(hostileNames)), /[^\P{Cc}\n]|\u202e|^\s*::|##\[|^# title/mu);
  });
});

describe('a replay as Markdown', () => {
  it('leads with the sentence and the alerts, and folds away only the disturbed workloads', () => {
    const [open, folded] = replayMarkdown(small).split('<details>');
    assert.match(
      open,
      /^### Over these 7 days the change would have cost \\\$3,120 and not \\\$3,900.*\n\n> \[!WARNING\]\n/,
    );
    assert.match(
      open,
      /\| Cost \| \\\$3,900 \| \\\$3,120 \| -20% \|[^]*! Job ml\/train[^]*! Job shop\/web: 0 → 1/,
    );
    assert.match(
      folded,
      /\| `Deployment shop\/cart` \| 15 → 0 \| 0 \| 0 \| 0 s \|[^]*<\/details>[^]*It is odd/,
    );
  });

  it("has users' text only in code", () => {
    const outsideCode = (name: string) =>
      replayMarkdown(busyReplay([name]))
        .replace(/^```diff\n[^]*?\n *```+ *$/gm, '')
        .replace(/`[^`|\n]+`/g, '');
    for (const name of hostileNames) assert.equal(outsideCode(name), outsideCode('web'), name);
  });

  it('fits the room that it is given, and keeps the alerts and the totals', () => {
    const huge = withoutSeries(many(300, '語|'.repeat(500)));
    for (const room of [leastRoom, 3000, 5000, 10_000, 20_000, undefined]) {
      const comment = replayMarkdown(huge, room);
      assert.ok(Buffer.byteLength(comment) <= (room ?? commentLimit), `in ${room}`);
      assert.match(comment, /300 Job pods would have been killed[^]*Mean running pods/);
      assert.equal(comment.includes('The rest does not fit'), !comment.includes('**Warnings**'));
    }
  });
});

describe('a replay as a page', () => {
  it("carries the chart library's licence", () => {
    assert.ok(replayHtml(small).includes(readFileSync('node_modules/uplot/LICENSE', 'utf8')));
  });

  it('stays small for thousands of workloads, and counts what it leaves out', () => {
    const page = replayHtml(withoutSeries(many(5000)));
    assert.ok(page.length < 400_000, `${page.length} characters`);
    assert.equal(page.match(/4,800 others/g).length, 4);
  });

  it('stacks a hundred types as ten and the rest, which add up to the nodes', () => {
    const shown = busyReplay(many(100));
    const { series } = chartsOf(shown).charts.find(({ id }) => id === 'types').panels[1];
    assert.deepEqual(
      series.map(({ name }) => name),
      [...many(10), '90 other types'],
    );
    const top = series.reduce((sum, { values }) => sum + values[5], 0);
    assert.ok(Math.abs(top - shown.after.series[5].nodes) < 0.01);
  });

  it('gives a type one colour on both sides, and lists it only where it ran', () => {
    const running = (nodesByType: Record<string, number>) => side({ series: [sample(0, { nodesByType })] });
    const { charts } = chartsOf(
      replay({ before: running({ constructor: 3, b: 1 }), after: running({ b: 1 }) }),
    );
    assert.deepEqual(
      charts
        .find(({ id }) => id === 'types')
        .panels.map(({ series }) => series.map(({ name, colour, values }) => `${name} ${colour} ${values}`)),
      [['b layer-0 1', 'constructor layer-1 3'], ['b layer-0 1']],
    );
  });
});

describe('every format of a replay', () => {
  it('has the same bytes in another locale and time zone', () => {
    const program = `const from = (name) => import('./operator/report/replay/' + name + '.js');
      const shown = (await import('./test/support/replays.js')).busyReplay(['z', 'ä', 'A']);
      const formats = [(await from('text')).replayLines, (await from('markdown')).replayMarkdown, (await from('html')).replayHtml];
      process.stdout.write(JSON.stringify(formats.map((format) => format(shown))));`;
    const abroad = execFileSync(process.execPath, ['--import=tsx', '--input-type=module', '-e', program], {
      env: { ...process.env, LC_ALL: 'sv_SE.UTF-8', TZ: 'Pacific/Chatham' },
      encoding: 'utf8',
    });
    const shown = busyReplay(['z', 'ä', 'A']);
    assert.deepEqual(JSON.parse(abroad), [replayLines(shown), replayMarkdown(shown), replayHtml(shown)]);
  });
});
