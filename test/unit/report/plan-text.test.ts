import assert from 'node:assert/strict';
import type { Launch, Plan, Removal } from '../../../operator/planner/types.js';
import { explanationLines } from '../../../operator/report/explanation-text.js';
import { render } from '../../../operator/report/lines.js';
import { planLines } from '../../../operator/report/plan-text.js';
import { changesSomething } from '../../../operator/report/summary.js';
import { plan } from './plan.js';

const launch = (parts: Partial<Launch>): Launch => ({
  name: 'general-1',
  pool: 'general',
  reason: 'Drifted',
  wave: 1,
  replaces: [],
  instanceType: 'large',
  zone: 'a',
  capacityType: 'spot',
  price: 0.1,
  labels: {},
  taints: [],
  allocatable: {},
  pods: ['default/web'],
  ...parts,
});
const removal = (node: string, parts: Partial<Removal> = {}): Removal => ({
  node,
  pool: 'general',
  reason: 'Drifted',
  message: '',
  wave: 1,
  ...parts,
});
const text = (parts: Partial<Plan>, colour = false) => render(planLines(plan(parts)), { colour });

describe('a plan as text', () => {
  it('leads with the sum, then gives workloads, risks, causes and waves, and last what would happen anyway', () => {
    const report = text({
      pools: [
        { name: 'batch', templateHash: 'b', change: 'Removed' },
        { name: 'calm', templateHash: 'c', changes: [] },
        {
          name: 'general',
          templateHash: 'g',
          trial: { architectures: ['amd64'], canary: 1, soak: '5m' },
          changes: [
            { field: 'template.disks[0].size', before: '20Gi', after: '30Gi' },
            { field: 'template.userData', before: '', after: 'redacted:abc' },
            { field: 'pool.taints', before: [], after: [{ key: 'team', value: 'a', effect: 'NoSchedule' }] },
          ],
        },
      ],
      workloads: [
        {
          kind: 'Deployment',
          name: 'default/web',
          replicas: 1,
          restarted: 1,
          pods: ['default/web'],
          notes: ['SingleReplica'],
        },
      ],
      launch: [launch({ wave: 2, replaces: ['n1', 'n2'] }), launch({ reason: 'MinNodes', pods: [] })],
      remove: [
        removal('c1', { pool: 'calm', reason: 'Empty', anyway: true }),
        removal('n1', { wave: 2 }),
        removal('n2', { wave: 2 }),
        removal('b1', { pool: 'batch', reason: 'PoolRemoved', message: 'its pool is deleted' }),
        removal('n3', {
          wave: undefined,
          blockedBy: [{ kind: 'PodDisruptionBudget', name: 'default/db', message: 'allows no eviction' }],
        }),
      ],
      unschedulable: [{ pod: 'default/big', reason: 'TooLarge', message: 'needs 900 cpu', pools: [] }],
      warnings: [{ object: 'Pod default/pinned', reason: 'Pinned', message: 'its claim waits' }],
      cost: { before: 2, after: 1.5 },
    });
    assert.equal(
      report,
      `Plan: 1 pool deleted. 1 workload restarted, 2 nodes replaced by 1, 1 added, 1 removed, 1 blocked. Cost a month: $1,460.00 → $1,095.00 (-$365.00). 1 warning.
The cost is an estimate for machines alone, at list prices.
A blocked node keeps running with its pods, and its pool cannot finish the change.
Even without this change: 1 node removed.

Workloads restarted
  ~ Deployment default/web  1 of 1 pod  SingleReplica

Risks
  ! SingleReplica: Deployment default/web (down until its only pod is Ready again)

Blocked: 1 node
  ! n3 (Drifted)
      PodDisruptionBudget default/db: allows no eviction

Unschedulable: 1 pod
  ! default/big
      needs 900 cpu

Warnings
  ! Pod default/pinned (Pinned)
      its claim waits

Pools
  - batch is deleted
  ~ general rolls, because of
      template.disks[0].size: 20Gi → 30Gi
      template.userData: changed (not shown, as it may hold secrets)
      pool.taints: (none) → team=a:NoSchedule
      A canary goes first: 1 new node must hold healthy pods for 5m on amd64, or no more pods move.

Nodes
  + 2 spot amd64 nodes in pool general: large; in a
  - 2 nodes of pool general, Drifted
  - 1 node of pool batch, PoolRemoved: its pool is deleted

Wave 1
  + 1 × large  a  spot  $0.10/h  pool general, MinNodes
  - b1  pool batch, PoolRemoved: its pool is deleted

Wave 2
  + 1 × large  a  spot  $0.10/h  pool general, for 1 pod
  - n1, n2  pool general, Drifted

Even without this change
  Wave 1
    - c1  pool calm, Empty
`,
    );
  });

  it('is one line when nothing changes', () => {
    const calm = {
      pools: [{ name: 'calm', templateHash: 'c', changes: [] }],
      cost: { before: 0.1 + 0.2, after: 0.3 },
    };
    assert.equal(
      text(calm),
      'Plan: 0 nodes replaced, 0 added, 0 removed. Cost a month: $219.00 → $219.00.\n',
    );
    assert.equal(changesSomething(plan(calm)), false);
  });

  it('stays within a few screens for thousands of nodes, and counts what it leaves out', () => {
    const many = <T>(make: (n: number) => T) => Array.from({ length: 5000 }, (_, n) => make(n));
    const report = text({
      launch: many((n) => launch({ wave: 1 + (n % 100), instanceType: `type-${n}`, replaces: [`n${n}`] })),
      remove: many((n) => removal(`n${n}`, { wave: 1 + (n % 100) })),
      unschedulable: many((n) => ({
        pod: `default/p${n}`,
        reason: 'Claim',
        message: `claim ${n} is missing`,
        pools: [],
      })),
    });
    assert.ok(report.split('\n').length < 100);
    assert.match(report, /^Plan: 5,000 nodes replaced, /);
    assert.match(report, /Waves 4 to 100\n[^]*and 4,840 more new nodes[^]*and 4,847 more/);
    assert.match(report, /and 4,990 more pods; -o json lists all/);
  });

  it('lets no name or message steer a terminal or start a line', () => {
    const evil = '##[error]x\u001b[2J\u009b\r\n::error::\u202e';
    const parts = {
      pools: [
        {
          name: evil,
          templateHash: evil,
          overrides: [evil],
          changes: [{ field: evil, before: evil, after: { evil } }],
        },
      ],
      launch: [launch({ pool: evil, instanceType: evil, zone: evil, capacityType: evil })],
      remove: [
        removal(evil, { message: evil }),
        removal(evil, { blockedBy: [{ kind: evil, name: evil, message: evil }] }),
      ],
      unschedulable: [{ pod: evil, reason: evil, message: evil, pools: [] }],
      warnings: [{ object: evil, reason: evil, message: evil }],
    };
    const explanation = explanationLines({
      subject: evil,
      summary: evil,
      details: [{ topic: evil, message: evil, fix: evil }],
    });
    for (const report of [text(parts), render(explanation, { colour: false })]) {
      assert.doesNotMatch(report.replaceAll('\n', ''), /[\p{Cc}\p{Bidi_Control}]/u);
      assert.doesNotMatch(report, /^\s*::|##\[/m);
      assert.ok(report.includes('x\\u001b[2J'));
    }
    assert.ok(!text(parts, true).includes('\u001b[2J'));
    assert.ok(text(parts, true).includes('\u001b[1mPlan: '));
  });
});
