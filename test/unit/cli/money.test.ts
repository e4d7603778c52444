import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse, stringify } from 'yaml';
import { annotations, labels } from '../../../crds/index.js';
import { usageIn } from '../../../operator/planner/index.js';
import { plain } from '../../../operator/report/lines.js';
import { topScreen } from '../../../operator/report/top.js';
import { callCli } from '../../support/call-cli.js';
import { useFolders } from '../../support/cli.js';
import { holding, snapshotOf } from '../../support/objects/holding.js';
import * as o from '../../support/objects/index.js';
import { localCatalog } from '../../../operator/cloud/local/catalog.js';

const yaml = (...objects) => objects.map((it) => stringify(it)).join('---\n');
const inNamespace = (namespace, pod) => ({ ...pod, metadata: { ...pod.metadata, namespace } });
const cluster = [
  o.template(),
  o.pool(),
  { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'shop', labels: { team: 'sales' } } },
  ...holding('a', 'general.small', [o.pendingPod('web-0', { labels: { team: '=cmd(),"x"' } })]),
  ...holding('b', 'gpu.large', [inNamespace('shop', o.pendingPod('db-0', { cpu: '2', memory: '8Gi' }))]),
  o.node('foreign', { cpu: '4' }),
];

describe('the commands about money', () => {
  const folder = useFolders();
  const run = (line, files) => {
    const dir = folder({ 'catalog.json': JSON.stringify(localCatalog), ...files });
    return callCli(line.split(' ').map((word) => (word.startsWith('@') ? join(dir, word.slice(1)) : word)));
  };
  const cost = (flags, ...more) =>
    run(`cost --snapshot @s.yaml --catalog @catalog.json ${flags}`, { 's.yaml': yaml(...cluster, ...more) });

  it('give rows and idle cost that add up, in every grouping', async () => {
    const names = {
      namespace: ['shop', 'default'],
      workload: ['ReplicaSet shop/db', 'ReplicaSet default/web'],
      pool: ['general'],
      'label:app': ['db', '(none)'],
      'label:constructor': ['(none)'],
    };
    for (const [by, expected] of Object.entries(names)) {
      const { hourlyCost, idle, rows } = JSON.parse((await cost(`--by ${by} -o json`)).stdout);
      assert.deepEqual([rows.map(({ name }) => name), hourlyCost], [expected, 1.1]);
      assert.ok(Math.abs(rows.reduce((sum, row) => sum + row.hourlyCost, idle) - 1.1) < 1e-9);
      // The GPU is most of its node, and no pod asks for it.
      assert.ok(idle > 0.95 && idle < 1, String(idle));
    }
  });

  it("count at the policy's prices, and tell of its commitments", async () => {
    const policy = o.policy({
      prices: [{ adjust: '-50%' }],
      commitments: [{ name: 'c', hourly: 1, discount: '0%' }],
    });
    const { stdout } = await cost('--by pool', policy);
    assert.match(
      stdout,
      /^Cost: \$0.55\/h, .* for 2 nodes of the pools.\nThe commitments are 55.0% used. With them, the bill is \$1.00\/h/,
    );
  });

  it("keep a label's value as text in CSV, and take that of the namespace where a pod has none", async () => {
    const { stdout } = await cost('--by label:team -o csv');
    assert.match(
      stdout,
      /^name,hourlyCost\nsales,0\.\d{6}\n"'=cmd\(\),"{2}x"{3},0\.\d{6}\n\(idle\),0\.\d{6}\n$/,
    );
  });

  it('refuse an unknown grouping', async () => {
    for (const by of ['team', 'label:']) assert.match((await cost(`--by ${by}`)).stderr, /is invalid\. Give/);
  });

  const mistakes = [
    [o.policy({ prices: [{ adjust: '28%' }] }), /:7:7: .*with its sign/],
    [o.policy({ prices: [{ adjust: '-100%' }] }), /:7:7: .*less than 100% off/],
    [o.policy({ prices: [{ price: -1 }] }), /:7:7: .*above zero/],
    [o.policy({ prices: [{ price: 1, adjust: '-1%' }] }), /:7:7: .*either adjust or price/],
    [o.policy({ commitments: [{ name: 'c', hourly: 4, discount: '120%' }] }), /:9:7: .*under 100%/],
    [o.policy({ limits: { hourlyCost: '4Gi' } }), /:7:5: .*no unit/],
    [o.policy({ limits: { hourlycost: 4 } }), /:7:5: .*did you mean "hourlyCost"/],
    [{ ...o.policy(), metadata: { name: 'prod' } }, /:4:3: .*name it default/],
    [o.pool('a', { capacity: { spotPercent: 170 } }), /:9:5: .*from 0 to 100/],
    [o.pool('a', { capacity: { maxPerOffering: '0%' } }), /:9:5: .*from 1% to 100%/],
    [o.pool('a', { capacity: { maxPerOffering: '25%' } }), /:9:5: .*allow none; add spot/],
    [
      o.pool('a', { capacity: { onDemandBase: 1 }, requirements: [o.only(labels.capacityType, 'spot')] }),
      /:9:5: .*add on-demand/,
    ],
    ...[
      [{ schedule: '0 0 30 2 *', sleep: true }, /:10:7: .*that can fire/],
      [{ timeZone: 'CEST', sleep: true }, /:12:7: .*IANA/],
      [{ duration: '0s', sleep: true }, /:11:7: .*a minute or more/],
      [{}, /:9:7: .*it changes nothing/],
      [{ sleep: true, minNodes: 1 }, /:9:7: .*sleeps has no nodes/],
      [{ minNodes: 5, limits: { nodes: 3 } }, /:12:7: .*asks for 5 nodes, and the limit is 3/],
    ].map(([fields, message]) => [
      o.pool('a', { schedules: [{ name: 's', schedule: '@daily', duration: '1h', ...fields }] }),
      message,
    ]),
  ];
  for (const [object, message] of mistakes)
    it(`refuse ${JSON.stringify({ ...object.spec, templateRef: undefined })} with its line`, async () => {
      const { code, stderr } = await run('validate @.', {
        'a.yaml': yaml(object),
        't.yaml': yaml(o.template()),
      });
      assert.match(stderr, new RegExp(`a\\.yaml${message.source}`));
      assert.equal(code, 1);
    });

  it('accept the examples of their page', async () => {
    const blocks = [...readFileSync('docs/money.md', 'utf8').matchAll(/```yaml\n([^]*?)```/g)].map(
      ([, it]) => it,
    );
    const { stdout, stderr } = await run('validate @a.yaml --catalog @catalog.json', {
      'a.yaml': [yaml(o.template()), ...blocks].join('---\n'),
    });
    assert.deepEqual([stdout, stderr], ['Valid: 1 template, 2 pools, the cluster policy.\n', '']);
  });

  it('warn of a rule that matches no offering, with its line', async () => {
    const policy = o.policy({ prices: [{ requirements: [o.only(labels.family, 'm5')], price: 1 }] });
    const { code, stderr } = await run('validate @a.yaml --catalog @catalog.json', {
      'a.yaml': yaml(policy),
    });
    assert.deepEqual([code, /a\.yaml:7:7: warning: prices\[0\] matches no offering/.test(stderr)], [0, true]);
  });

  const planOf = async (live, proposal, base?) => {
    const files = {
      's.yaml': yaml(...cluster, ...live),
      'new.yaml': yaml(o.template(), o.pool(), ...proposal),
      'old.yaml': yaml(o.template(), o.pool(), ...(base ?? [])),
    };
    const { stdout } = await run(
      `plan @new.yaml --snapshot @s.yaml --catalog @catalog.json -o json${base ? ' --base-path @old.yaml' : ''}`,
      files,
    );
    const { edits, bill } = JSON.parse(stdout);
    return [edits.map(({ kind, change }) => `${kind} ${change}`), bill?.before];
  };

  it('fail the gate on cost where only the bill rises', async () => {
    const files = {
      's.yaml': yaml(...cluster),
      'new.yaml': yaml(
        o.template(),
        o.pool(),
        o.policy({ commitments: [{ name: 'c', hourly: 40, discount: '28%' }] }),
      ),
    };
    const { code } = await run(
      'plan @new.yaml --snapshot @s.yaml --catalog @catalog.json --fail-on cost-increase',
      files,
    );
    assert.equal(code, 3);
  });

  it('plan a policy that comes, changes, goes or is kept elsewhere', async () => {
    const [half, tenth] = ['-50%', '-90%'].map((adjust) => o.policy({ prices: [{ adjust }] }));
    const synced = {
      ...half,
      metadata: { name: 'default', annotations: { [annotations.gitSource]: 'pools' } },
    };
    assert.deepEqual(await planOf([], [half]), [['ClusterPolicy Added'], 1.1]);
    assert.deepEqual(await planOf([half], [tenth]), [['ClusterPolicy Changed'], 0.55]);
    assert.deepEqual(await planOf([half], [], [half]), [['ClusterPolicy Removed'], 0.55]);
    assert.deepEqual(await planOf([synced], []), [['ClusterPolicy Removed'], 0.55]);
    assert.deepEqual(await planOf([half], []), [[], 0.55]);
    assert.deepEqual(await planOf([synced], [], []), [[], 0.55]);
  });

  it("convert Karpenter's overlays, heaviest first, and name what is left to do", async () => {
    const overlay = (name, spec) => ({
      apiVersion: 'karpenter.sh/v1alpha1',
      kind: 'NodeOverlay',
      metadata: { name },
      spec,
    });
    const overlays = [
      overlay('all', { requirements: [], priceAdjustment: '-.5%' }),
      overlay('m5', {
        weight: 9,
        price: '0.05',
        requirements: [
          o.only('karpenter.k8s.aws/instance-family', 'm5'),
          o.only('karpenter.sh/nodepool', 'web'),
        ],
      }),
      overlay('free', { priceAdjustment: '-100%' }),
      overlay('fuse', { capacity: { 'example.com/fuse': 1 } }),
    ];
    const { stdout, stderr } = await run('import karpenter @k.yaml', { 'k.yaml': yaml(...overlays) });
    assert.deepEqual(
      parse(stdout),
      o.policy({
        prices: [
          { requirements: [o.only(labels.family, 'm5'), o.only(labels.pool, 'web')], price: 0.05 },
          { requirements: [], adjust: '-0.5%' },
        ],
      }),
    );
    assert.match(
      stderr,
      /to do: NodeOverlay free: .*add a commitment\n.*to do: NodeOverlay fuse: .*planning.resources/,
    );
  });

  it('print top once for a snapshot, with nodes of others and pending pods', async () => {
    const { stdout } = await run('top --snapshot @s.yaml --catalog @catalog.json', {
      's.yaml': yaml(...cluster, o.pendingPod('late-0')),
    });
    assert.match(
      stdout,
      /^3 nodes, \$1.10\/h .*, 1 pending\n\nNODE .*\na +Ready +general +general.small .* 52% .*\$0.10\/h.*\nb .*\nforeign +Ready +- [^]*\ndefault\/late-0 /,
    );
  });

  it('fit top to any screen, and scroll to its last node', () => {
    const nodes = Array.from({ length: 40 }, (_, index) =>
      holding(`ip-10-0-0-${100 + index}.eu-central-1.compute.internal`, 'general.small', []),
    );
    const usage = usageIn(snapshotOf([...nodes.flat(), ...o.pendingPods('late', 30)]));
    for (const [columns, rows] of [
      [200, 50],
      [79, 24],
      [39, 12],
      [5, 2],
    ]) {
      const lines = topScreen(usage, { columns, rows, offset: Infinity }).lines.map(plain);
      assert.ok(lines.length <= rows && lines.every((line) => line.length <= columns), lines.join('\n'));
      if (columns > 70) assert.match(lines.join('\n'), /ip-10-0-0-139.*\$0.10\/h[^]*PENDING[^]*-40 of 40/);
    }
  });
});
