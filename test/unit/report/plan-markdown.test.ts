import assert from 'node:assert/strict';
import { render } from '../../../operator/report/lines.js';
import { jsonText } from '../../../operator/report/json.js';
import { commentLimit } from '../../../operator/report/markdown.js';
import { mergedMarkdown, planMarkdown } from '../../../operator/report/plan-markdown.js';
import { planLines } from '../../../operator/report/plan-text.js';
import { noClusterReason } from '../../../operator/report/summary.js';
import { plan } from './plan.js';

const saying = (text: string, pools = 1) =>
  plan({
    pools: Array.from({ length: pools }, () => ({
      name: text,
      templateHash: text,
      changes: [{ field: text, before: text, after: text }],
    })),
    edits: [
      {
        kind: 'NodePool',
        name: text,
        change: 'Changed',
        fields: [{ field: text, after: text, hashed: false }],
      },
    ],
    remove: [{ node: text, pool: text, reason: text, message: text, wave: 1 }],
    unschedulable: [{ pod: text, reason: text, message: text, pools: [] }],
    warnings: [{ object: text, reason: text, message: text }],
  });
const outsideCode = (markdown: string) =>
  markdown.replace(/^```diff\n[^]*?\n *```+ *$/gm, '').replace(/`[^`|\n]+`/g, '');

describe('a plan as a comment', () => {
  it("keeps users' text inside code, and gives no terminal or CI runner a command", () => {
    for (const evil of [
      '::error::@evil',
      '```',
      '`@evil`',
      'a|@evil',
      '\n```\n@evil </details>',
      '##[error]\u001b[2J@evil',
    ]) {
      const each = { name: evil, plan: saying(evil) };
      const comments = [planMarkdown(each.plan), mergedMarkdown([each, each])];
      for (const comment of comments) assert.doesNotMatch(outsideCode(comment), /evil|`/);
      for (const text of [...comments, jsonText(each.plan), render(planLines(each.plan), { colour: false })])
        assert.ok(!/^\s*::|##\[/m.test(text) && !text.includes('\u001b'), text);
      assert.deepEqual(JSON.parse(jsonText(each.plan)), each.plan);
    }
  });

  it('stays within the limit, keeping the summary, every section and closed fences', () => {
    const huge = saying('語'.repeat(500), 60);
    const single = planMarkdown(huge);
    assert.match(single, /### Plan: [^]*Unschedulable[^]*Warnings[^]*Pools[^]*more lines[^]*<\/details>\n$/);
    const many = (length: number, each) =>
      mergedMarkdown(Array.from({ length }, (_, n) => ({ name: `c${n}`, plan: each })));
    for (const comment of [single, many(40, huge), many(2200, saying('x'))]) {
      assert.ok(Buffer.byteLength(comment) <= commentLimit);
      assert.doesNotMatch(outsideCode(comment), /語|`/);
    }
  });

  it('is no longer than a screen before its details, which hold what was cut', () => {
    const crowded = saying('a rather long name '.repeat(8), 60);
    const workloads = Array.from({ length: 200 }, (_, n) => ({
      ...{ kind: 'Deployment', name: `shop/app-${n}`, replicas: 1, restarted: 1 },
      ...{ pods: [], notes: ['SingleReplica', 'ToSpot'] },
    }));
    const comment = planMarkdown({ ...crowded, workloads });
    const screen = comment.slice(0, comment.indexOf('<details>')).trimEnd().split('\n');
    assert.ok(screen.length <= 40, `${screen.length} lines`);
    assert.ok(screen.slice(screen.indexOf('```diff')).every((line) => line.length <= 110));
    assert.match(screen.join('\n'), /200 workloads restarted[^]*SingleReplica: all of them[^]*ToSpot/);
    assert.match(comment, /<summary>Workloads restarted<[^]*shop\/app-199/);
  });

  it('counts deleted pools in every headline, with or without a cluster', () => {
    const pools = ['a', 'b'].map((name) => ({ name, templateHash: '', change: 'Removed' as const }));
    const unread = [{ object: 'Cluster', reason: noClusterReason, message: '' }];
    const title = (comment: string) => /^### (.*)/m.exec(comment)![1]!;
    for (const [each, expected] of [
      [plan({ pools }), /^Plan: 2 pools deleted\. 0 nodes replaced/],
      [plan({ pools, warnings: unread }), /^Plan: 2 pools would be deleted, 0 pools would roll\. No cluster/],
    ] as const) {
      const cluster = { name: 'production', plan: each };
      assert.match(render(planLines(each), { colour: false }), expected);
      assert.match(title(planMarkdown(each)), expected);
      assert.match(title(mergedMarkdown([cluster])), expected);
      assert.match(title(mergedMarkdown([cluster, cluster])), /2 of 2 clusters, 4 pools deleted\./);
    }
  });

  it('gives each cluster a row, and details only where there are any', () => {
    const dearer = plan({
      pools: [{ name: 'old', templateHash: '', change: 'Removed' }],
      cost: { before: 1, after: 2 },
    });
    const comment = mergedMarkdown([
      { name: 'staging', plan: plan() },
      { name: 'production', plan: dearer },
    ]).replaceAll('\\$', '$');
    assert.match(
      comment,
      /changes in 1 of 2 clusters, 1 pool deleted\. Cost a month: \$1,460\.00 → \$2,190\.00 \(\+\$730\.00\)/,
    );
    assert.ok(
      comment.includes(
        '| `production` | 0 | 0 | 0 | 0 | $730.00 → $1,460.00 (+$730.00) |  | 1 deleted pool |\n| `staging` |',
      ),
    );
    assert.deepEqual(comment.match(/^#### .*/gm), ['#### `production`']);
  });
});
