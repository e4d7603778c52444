import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { parseManifests } from '../../../gitops/load/index.js';
import { createProgram } from '../../../operator/cli/program.js';
import { callCli } from '../../support/call-cli.js';

describe('the guide to moving from Karpenter', () => {
  const page = readFileSync('docs/karpenter.md', 'utf8');

  it('compares the sample cluster with its imported pools', async () => {
    const [, cwd, first, second] = /^cd (.*)\npoolwright (.*) \| poolwright (.*)$/m.exec(page);
    const imported = await callCli(first.split(' '), { cwd });
    const { stdout } = await callCli(second.split(' '), { cwd, input: imported.stdout });
    assert.match(stdout, /nodes cost \$750.44 a month now, and would cost \$575.24/);
    assert.match(stdout, /blocked on 4 nodes/);
  });

  it('uses only flags that exist', () => {
    const lines = [...page.matchAll(/poolwright (catalog|snapshot|plan|run) ([^`|>\n]*)/g)];
    assert.ok(lines.length >= 5);
    for (const [, name, rest] of lines) {
      const { options } = createProgram().commands.find((command) => command.name() === name);
      for (const [flag] of rest.matchAll(/--[-a-z]+/g))
        assert.ok(
          options.some(({ long }) => long === flag),
          flag,
        );
    }
  });

  it('shows a pool that loads', () => {
    const yaml = /```yaml\n([^]*?)```/.exec(page)[1].replace(/^ {3}/gm, '');
    const template =
      'apiVersion: poolwright.dev/v1\nkind: NodeTemplate\nmetadata: {name: default}\nspec: {}\n---\n';
    const { pools } = parseManifests([{ path: 'pool.yaml', bytes: Buffer.from(template + yaml) }]);
    assert.deepEqual(pools[0].object.spec.replaces, { matchLabels: { 'karpenter.sh/nodepool': 'default' } });
  });
});
