import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { stringify } from 'yaml';
import { parseDocuments } from '../../../gitops/load/documents.js';
import { toYaml } from '../../../operator/cli/commands/import/yaml.js';
import { callCli } from '../../support/call-cli.js';
import { useFolders } from '../../support/cli.js';
import { nodeClass, pool } from './objects.js';

const sample = readFileSync('examples/karpenter/karpenter.yaml', 'utf8');
const fromInput = (input: string) => callCli(['import', 'karpenter', '-'], { input });
const validate = (input: string) => callCli(['validate', '-'], { input });

describe('poolwright import karpenter', () => {
  const folder = useFolders();

  it('prints valid manifests, and the notes that its manual shows', async () => {
    const page = readFileSync('docs/import.md', 'utf8');
    const [, line = ''] = /```sh\npoolwright (.*) > /.exec(page) ?? [];
    const { code, stdout, stderr } = await callCli(line.split(' '));
    assert.equal(code, 0);
    assert.ok(page.includes(`\`\`\`text\n${stderr}\`\`\``), stderr);
    assert.match((await validate(stdout)).stdout, /^Valid: 1 template, 2 pools/);
    const replacing = await callCli([...line.split(' '), '--replace']);
    assert.match(replacing.stdout, /replaces:\n +matchLabels:\n +karpenter.sh\/nodepool: batch/);
    assert.equal((await validate(replacing.stdout)).code, 0);
  });

  it("reads a dump as it reads the source, silent on the server's fields", async () => {
    const items = parseDocuments('sample', sample).map(({ value }) => {
      const object = value as { metadata: object };
      const annotations = {
        'karpenter.sh/nodepool-hash-version': 'v3',
        'karpenter.k8s.aws/ec2nodeclass-hash': '1',
        'kubectl.kubernetes.io/last-applied-configuration': '{}',
      };
      const metadata = { ...object.metadata, uid: 'u', managedFields: [{ manager: 'm' }], annotations };
      return { ...object, metadata, status: { conditions: [{ type: 'Ready' }] } };
    });
    const other = { apiVersion: 'karpenter.sh/v1', kind: 'NodeClaim', metadata: { name: 'x' } };
    const text = JSON.stringify({ kind: 'List', items: [...items, other] }, null, 2).replaceAll('\n', '\r\n');
    const cwd = folder({ 'dump.json': `\uFEFF${text}` });
    const [dump, source] = await Promise.all([
      callCli(['import', 'karpenter', '.'], { cwd }),
      fromInput(sample),
    ]);
    assert.equal(dump.stdout, source.stdout);
    assert.match(dump.stderr, /^dump.json:\d+:\d+: NodeClaim x: skipped/m);
    assert.equal(dump.stderr.split('\n').length, source.stderr.split('\n').length + 1);
  });

  it('gives the line of each malformed value, and prints no manifest', async () => {
    const broken = sample
      .replace('720h', '30 days')
      .replace("['3']", '[3]')
      .replace('      duration: 10h', '      duration: 10h\n        duration: 9h');
    assert.deepEqual(await fromInput(broken), {
      code: 1,
      stdout: '',
      stderr:
        '<stdin>:38:9: spec.disruption.budgets[1].duration is already set on line 37; keep one of the two\n',
    });
    const { code, stdout, stderr } = await fromInput(broken.replace('\n        duration: 9h', ''));
    assert.deepEqual([code, stdout], [1, '']);
    assert.match(
      stderr,
      /^<stdin>:26:7: .*expireAfter is "30 days"; expected Never.*\n<stdin>:63:\d+: .*must be text, not 3; put it in quotes\n$/,
    );
  });

  it('refuses joined objects, a misspelt kind, and input with nothing to convert', async () => {
    assert.match((await fromInput(sample.replace('---\n', ''))).stderr, /two objects share one document/);
    assert.match(
      (await fromInput(sample.replace('kind: NodePool', 'kind: Nodepool'))).stderr,
      /^<stdin>:3:1: .*"NodePool"\?\n$/,
    );
    const { code, stderr } = await fromInput('kind: ConfigMap');
    assert.equal(code, 1);
    assert.match(stderr, /holds none of Karpenter's/);
  });

  it('names all that validate would refuse', async () => {
    const requirements = ['Gt', 'Lt'].map((operator) => ({
      key: 'karpenter.k8s.aws/instance-cpu',
      operator,
      values: ['8'],
    }));
    const objects = [
      pool({}, { requirements }),
      nodeClass({ subnetSelectorTerms: [], userData: 'echo secret' }),
    ];
    const { code, stdout, stderr } = await fromInput(stringify(objects));
    assert.equal(code, 0);
    assert.equal((await validate(stdout)).code, 1);
    assert.match(stderr, /to do: NodePool web: in the new NodePool web, no value meets both/);
    assert.match(
      stderr,
      /to do: EC2NodeClass base: in the new NodeTemplate base, userData: its kind is unknown/,
    );
    assert.match(stderr, /fill in spec.aws.subnets[^]*3 things to do/);
    assert.doesNotMatch(stderr, /secret/);
  });

  it('writes any text so that it reads back byte for byte, and cannot steer a terminal', () => {
    const unit = fc.constantFrom(
      ...' \t\n\n\r#:-"\'\\|a0.e_\u001b\u0085\u00a0\u2028\ufeffé'.split(''),
      '---',
      'no',
      '0o7',
      '<<',
      '#!/bin/sh\n',
    );
    fc.assert(
      fc.property(fc.string({ unit, maxLength: 12 }), (text) => {
        const object = { spec: { tags: { [text]: text }, values: [text], userData: text } };
        const yaml = toYaml(object);
        assert.deepEqual(
          parseDocuments('out', `${yaml}---\n${yaml}`).map(({ value }) => value),
          [object, object],
        );
        assert.doesNotMatch(yaml, /[^\P{Cc}\n\t]|\u2028/u);
      }),
      { seed: 1, numRuns: 1200 },
    );
  });
});
