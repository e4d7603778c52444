import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createProgram } from '../../../operator/cli/program.js';
import { chooseCloud } from '../../../operator/cli/flags/providers.js';
import { localCatalog } from '../../../operator/cloud/local/index.js';
import type { Provider } from '../../../operator/cloud/provider.js';
import { providers } from '../../../operator/cloud/providers.js';
import { useFolders } from '../../support/cli.js';

const catalog = { ...localCatalog, instanceTypes: localCatalog.instanceTypes.slice(0, 1) };
let closed = 0;

const acme: Provider = {
  name: 'acme',
  flags: {
    clusterName: "the rack's name",
    own: [{ name: '--acme-project', value: 'id', help: 'the project that pays' }],
  },
  connect: async () => ({
    cloud: () => assert.fail('no test here has a cluster'),
    catalog: async () => catalog,
    close: () => void closed++,
  }),
  async checkTemplate() {
    // Mocha loads this file with require(), so a static import would give another class than `validate` has.
    const { TemplateRejected } = await import('../../../operator/cloud/cloud.js');
    return (template) => {
      if (template.disks.length > 1)
        throw new TemplateRejected('acme has one disk', { path: ['disks', 1], fix: 'remove this one' });
    };
  },
};

const twoDisks = `apiVersion: poolwright.dev/v1
kind: NodeTemplate
metadata: {name: a}
spec:
  disks:
    - {size: 20Gi}
    - {size: 20Gi, device: /dev/xvdb}
`;

describe('a provider that is added to the list', () => {
  const folder = useFolders();
  const all = [...providers, acme];
  const command = (name: string) =>
    createProgram(all)
      .commands.find((each) => each.name() === name)!
      .configureOutput({ writeErr: () => undefined })
      .configureHelp({ helpWidth: 200 });
  const choose = (name: string, line: string) => {
    const parsed = command(name);
    parsed.parseOptions(line.split(' '));
    return chooseCloud(parsed, all);
  };

  it('is in the help of every command that takes --cloud', () => {
    for (const name of ['run', 'doctor', 'catalog', 'release'])
      assert.match(command(name).helpInformation(), /choices: "local", "aws", "cluster-api", "acme"/, name);
    assert.match(command('run').helpInformation(), /--cluster-name .*; for acme, the rack's name/);
    assert.match(command('run').helpInformation(), /--acme-project <id> +for acme, the project that pays/);
  });

  for (const name of ['run', 'doctor']) {
    it(`gets its own flags from ${name}, and no other provider's`, () => {
      const rack = '--cloud acme --cluster-name r1';
      assert.deepEqual(choose(name, `${rack} --acme-project p7`), {
        provider: acme,
        flags: { '--acme-project': 'p7' },
      });
      for (const [line, message] of [
        ['--cloud acme', "error: --cloud acme needs --cluster-name, the rack's name"],
        ['--cloud local --acme-project p7', 'error: --acme-project is for --cloud acme'],
        [`${rack} --interruption-queue q`, 'error: --interruption-queue is for --cloud aws'],
      ])
        assert.throws(() => choose(name, line), { message });
    });
  }

  it('has validate report its rejection at the field', async () => {
    const file = join(folder({ 'a.yaml': twoDisks }), 'a.yaml');
    await assert.rejects(command('validate').parseAsync([file], { from: 'user' }), {
      message: /a\.yaml:7:\d+: acme has one disk; remove this one$/,
    });
  });

  it('is asked for its catalog, and then closed', async () => {
    const file = join(folder(), 'catalog.json');
    await command('catalog').parseAsync(['--cloud', 'acme', '--file', file], { from: 'user' });
    assert.deepEqual([JSON.parse(readFileSync(file, 'utf8')), closed], [catalog, 1]);
  });
});
