// A hint that is false sends its reader the wrong way.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { callCli } from '../../support/call-cli.js';
import { useFolders } from '../../support/cli.js';
import { pendingPod, pool, template } from '../../support/objects/index.js';

const snapshot = 'examples/snapshot.json';
const cli = (args, ...objects) => callCli(args, { input: JSON.stringify(objects) });

describe('a hint', () => {
  const folder = useFolders();

  it('offers spec.labels only for a label that can stand there', async () => {
    const hintFor = async (...requirements) =>
      (await cli(['validate', '-', '--catalog', snapshot], template(), pool('general', { requirements })))
        .stderr;
    const exists = (key) => ({ key, operator: 'Exists' });
    assert.match(await hintFor(exists('example.com/team')), /write it under spec\.labels/);
    for (const key of ['poolwright.dev/instance-local-nvme', 'karpenter.k8s.aws/instance-nitro-enclaves'])
      assert.match(await hintFor(exists(key)), /the catalog does not say that of any type/);
    const compute = { key: 'poolwright.dev/instance-category', operator: 'In', values: ['c'] };
    assert.match(await hintFor(compute, exists('poolwright.dev/instance-gpu-count')), /widen them/);
  });

  it('names the kinds of a file that holds only others, and does not doubt its path', async () => {
    const rollout = { apiVersion: 'argoproj.io/v1alpha1', kind: 'Rollout', metadata: { name: 'web' } };
    const karpenter = 'examples/karpenter/karpenter.yaml';
    for (const [args, hint] of [
      [['plan', 'examples/pools', '--add', '-'], /only argoproj\.io\/v1alpha1 Rollout; .*as a Deployment/],
      [['import', 'karpenter', '-'], /only argoproj\.io\/v1alpha1 Rollout; no other kind is converted/],
      [['validate', '-'], /only argoproj\.io\/v1alpha1 Rollout/],
      [['plan', karpenter], /poolwright import karpenter/],
      [['replay', karpenter, '--trace', 'examples/trace.jsonl'], /poolwright import karpenter/],
    ]) {
      const { code, stderr } = await cli(args, rollout);
      assert.match(stderr, hint);
      assert.deepEqual([code, stderr.includes('check the path')], [1, false]);
    }
  });

  it('of explain gives a CI runner no command', async () => {
    const pod = pendingPod('web-0', { nodeSelector: { team: '##[error]x' } });
    const { stdout } = await cli(['explain', 'pod/default/web-0', '--snapshot', snapshot, '-'], pod);
    assert.match(stdout, /error\]x/);
    assert.doesNotMatch(stdout, /##\[/);
  });

  it('for a misspelt gate is the nearest note or warning', async () => {
    const { code, stderr } = await cli(['plan', 'examples/pools', '--fail-on', 'UndoLiftd']);
    assert.equal(code, 1);
    assert.match(stderr, /Did you mean UndoLifted/);
  });

  it('is a warning in a plan, and an error in validate, for an import that lacks its profile and subnets', async () => {
    const theirs = [
      {
        ...{ apiVersion: 'karpenter.sh/v1', kind: 'NodePool', metadata: { name: 'general' } },
        spec: {
          template: {
            spec: { nodeClassRef: { group: 'karpenter.k8s.aws', kind: 'EC2NodeClass', name: 'a' } },
          },
        },
      },
      {
        ...{ apiVersion: 'karpenter.k8s.aws/v1', kind: 'EC2NodeClass', metadata: { name: 'a' } },
        spec: {
          amiSelectorTerms: [{ alias: 'al2023@latest' }],
          securityGroupSelectorTerms: [{ id: 'sg-1' }],
        },
      },
    ];
    const file = join(folder(), 'pools.yaml');
    writeFileSync(file, (await cli(['import', 'karpenter', '-'], ...theirs)).stdout);
    const cluster = [
      '--snapshot',
      'examples/karpenter/cluster.yaml',
      '--catalog',
      'examples/karpenter/catalog.json',
    ];
    const { code, stdout, stderr } = await cli(['plan', file, ...cluster]);
    assert.equal(code, 0, stderr);
    assert.match(stdout, /under poolwright[^]*It lacks aws\.role and aws\.subnets, so it cannot be applied/);
    assert.equal((await cli(['plan', file, ...cluster, '--fail-on', 'TemplateIncomplete'])).code, 3);
    assert.equal((await cli(['validate', file])).code, 1);
  });
});
