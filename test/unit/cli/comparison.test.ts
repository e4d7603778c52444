import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { readObjects } from '../../../gitops/load/index.js';
import type { Plan } from '../../../operator/planner/types.js';
import { render } from '../../../operator/report/lines.js';
import { commentLimit } from '../../../operator/report/markdown.js';
import { mergedMarkdown, planMarkdown } from '../../../operator/report/plan-markdown.js';
import { planSchema } from '../../../operator/report/plan-schema.js';
import { planLines } from '../../../operator/report/plan-text.js';
import { callCli } from '../../support/call-cli.js';
import { useFolders } from '../../support/cli.js';

const text = (plan: Plan) => render(planLines(plan), { colour: false });

describe('the plan of a cluster that Karpenter runs', function () {
  this.timeout(60_000);
  const folder = useFolders();
  const dump = 'examples/karpenter/cluster.yaml';
  let args: string[], json: string, plan: Plan;
  before(async () => {
    const manual = readFileSync('docs/pull-requests.md', 'utf8');
    args = /^poolwright (plan .*examples\/karpenter.*)$/m.exec(manual)![1].split(' ');
    const imported = await callCli(/^poolwright (import .*) > /m.exec(manual)![1].split(' '));
    args[1] = join(folder({ [args[1]]: imported.stdout }), args[1]);
    const run = await callCli([...args, '-o', 'json', '--base-path', args[1], '--detailed-exitcode']);
    assert.deepEqual([run.code, run.stderr], [0, '']);
    plan = JSON.parse((json = run.stdout));
  });

  it('has a comparison in the published schema, which is no change and no part of the cost', () => {
    assert.deepEqual(planSchema.parse(plan), plan);
    assert.deepEqual([plan.cost.before, plan.cost.after], [0, 0]);
    assert.equal(plan.comparison!.before.cost, 1.028);
    assert.deepEqual(
      plan.comparison!.blocked.flatMap(({ blockedBy }) => blockedBy.map(({ name }) => name)),
      ['monitoring/grafana-84c7fd-h3n6x', 'shop/postgres', 'data/nightly-report-w5r8k', 'shop/debug'],
    );
  });

  it('gives both costs, their limits and the blockers, also after merge-plans', async () => {
    const cwd = folder({ 'a.json': json, 'b.json': json });
    const { stdout: merged } = await callCli(['merge-plans', 'a.json', 'b.json'], { cwd });
    for (const report of [text(plan), planMarkdown(plan), merged]) {
      assert.match(report, /same 10 pods, nodes cost \\?\$750\.44 a month now, and would cost \\?\$\d/);
      assert.doesNotMatch(report, /packing alone/);
      assert.match(report, /only after consolidation/);
      assert.match(report, /! ip-10-0-3-47.ec2.internal\n +Pod shop\/debug: .* no controller/);
    }
  });

  it('says when pods change capacity type or architecture', () => {
    const comparison = { ...plan.comparison!, switched: { capacityType: 3, architecture: 1 } };
    assert.match(
      text({ ...plan, comparison }),
      /not from packing alone: it changes the capacity type for 3 pods and the architecture for 1 pod\./,
    );
  });

  it('compares nothing for a dump without pods', async () => {
    const nodes = (await readObjects(dump)).filter(({ kind }) => kind === 'Node');
    const file = join(folder({ 'nodes.json': JSON.stringify(nodes) }), 'nodes.json');
    const { stdout } = await callCli(args.map((arg) => (arg === dump ? file : arg)));
    assert.match(stdout, /holds no Pod/);
    assert.doesNotMatch(stdout, /under poolwright/);
  });

  it('fits a comment, and keeps hostile names out of its prose', () => {
    const name = (index) => `@team-${index}-${'é'.repeat(250)}`;
    const many = <T>(length, make: (index: number) => T) => Array.from({ length }, (_, index) => make(index));
    const blockedBy = many(30, (index) => ({ kind: 'Pod', name: name(index), message: name(index) }));
    const comparison = {
      ...plan.comparison!,
      blocked: many(1000, (index) => ({ node: name(index), blockedBy })),
      unpriced: many(1000, (index) => ({ node: name(index), message: name(index) })),
    };
    const large = { ...plan, comparison };
    for (const comment of [
      planMarkdown(large),
      mergedMarkdown(many(30, (index) => ({ name: `c${index}`, plan: large }))),
    ]) {
      assert.ok(Buffer.byteLength(comment) <= commentLimit);
      assert.doesNotMatch(comment.replace(/```diff\n[^]*?\n```/g, ''), /@team/);
    }
  });

  it('shows drained nodes as left to their owner, and sets their price against the rise', () => {
    const drained = { pool: 'general', reason: 'Drifted', message: '', foreign: true } as const;
    const blockedBy = [{ kind: 'Pod', name: 'a/b', message: 'it has no controller' }];
    const migration = (price?: number): Plan => ({
      ...plan,
      comparison: undefined,
      cost: { before: 0, after: 0.1 },
      launch: [
        {
          pool: 'general',
          reason: 'Drifted',
          wave: 1,
          replaces: ['k1'],
          instanceType: 'small',
          zone: 'a',
          capacityType: 'spot',
          price: 0.1,
          labels: {},
          pods: [],
        } as never,
      ],
      remove: [
        { ...drained, node: 'k1', wave: 1, price: 0.2 },
        { ...drained, node: 'k2', wave: 1, price },
        { ...drained, node: 'k3', price: 5, blockedBy },
      ],
    });
    const report = text(migration(0.1));
    assert.deepEqual(report.split('\n').slice(0, 2), [
      'Plan: 0 nodes replaced, 1 added, 0 removed, 2 drained, 1 blocked. Cost a month: $0.00 → $73.00 (+$73.00), against $219.00 for the drained nodes.',
      'Drained nodes are left to their owner, and cost money until it removes them. Then the net change is -$146.00 a month.',
    ]);
    assert.match(report, /~ k1, k2 +drained for pool general, and left to the owner/);
    assert.match(report, /! k3 \(another owner's, to be drained for pool general\)/);
    assert.match(text(migration()), /against over \$146\.00 .*\n.* no price for 1 of them/);
    const merged = mergedMarkdown(['a', 'b'].map((name) => ({ name, plan: migration(0.1) })));
    assert.match(merged, /### .* against \\\$438\.00 for the drained nodes/);
    assert.match(merged, /\| `a` .* against \\\$219\.00 .* 2 drained nodes/);
  });
});
