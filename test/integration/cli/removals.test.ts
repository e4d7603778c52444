import assert from 'node:assert/strict';
import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { callCli } from '../../support/call-cli.js';
import {
  commentedOut,
  damages,
  otherToolsFiles,
  poolYaml,
  replacements,
  templateYaml,
  under,
  unreadableFiles,
} from '../../support/damage.js';
import { createRepo, writeFiles } from '../../support/git.js';

describe('validate and plan, for a file that may hide a pool', () => {
  let repo, good;
  const batch = poolYaml('batch');
  const cli = (...args) => callCli(args, { cwd: repo.dir });
  const validate = () => cli('validate', 'pools');
  const plan = () => cli('plan', 'pools', '--base', good);
  const forgetHistory = () => rmSync(join(repo.dir, '.git'), { recursive: true });
  async function assertRefused(result, file, cause) {
    const { code, stderr } = await result;
    assert.equal(code, 1, stderr);
    assert.match(stderr, new RegExp(`pools/${file}[:\\d]*: .+; .+`));
    assert.match(stderr, cause);
  }
  async function assertPasses(result) {
    const { code, stdout, stderr } = await result;
    assert.equal(code, 0, stderr);
    return stdout;
  }

  beforeEach(() => {
    repo = createRepo();
    const files = {
      't.yaml': templateYaml('default'),
      'general.yaml': poolYaml('general'),
      'more/batch.yaml': batch,
    };
    good = repo.commit(under('pools', { ...files, ...otherToolsFiles() }));
  });
  afterEach(() => repo.remove());

  for (const [name, [damage, cause]] of Object.entries({ ...damages, ...replacements })) {
    it(`refuses ${name}`, async () => {
      writeFiles(repo.dir, { 'pools/more/batch.yaml': damage(batch) });
      await assertRefused(validate(), 'more/batch.yaml', cause);
      repo.commit({});
      await assertRefused(validate(), 'more/batch.yaml', cause);
      await assertRefused(plan(), 'more/batch.yaml', cause);
      repo.commit({ 'pools/README.md': 'A later commit' });
      await assertRefused(validate(), 'more/batch.yaml', cause);
      if (name in replacements) return;
      forgetHistory();
      await assertRefused(validate(), 'more/batch.yaml', cause);
      await assertRefused(cli('plan', 'pools'), 'more/batch.yaml', cause);
    });
  }

  it('refuses a lost separator in a file too large for the careful parser', async () => {
    const map = `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: big}\ndata: {a: ${'x'.repeat(200_000)}}\n`;
    repo.commit({ 'pools/more/batch.yaml': batch + map });
    await assertRefused(validate(), 'more/batch.yaml', /two objects share one document/);
  });

  it('refuses two exported lists with no separator', async () => {
    const list = (name) =>
      `apiVersion: v1\nitems:\n- ${poolYaml(name).trim().replaceAll('\n', '\n  ')}\nkind: List\n`;
    repo.commit({ 'pools/more/batch.yaml': list('batch') + list('other') });
    await assertRefused(validate(), 'more/batch.yaml', /two objects share one document/);
  });

  it("names a template's damaged file, and not only the pools that miss it", async () => {
    repo.commit({ 'pools/t.yaml': '' });
    await assertRefused(validate(), 't.yaml', /is empty/);
  });

  it('refuses a dangling folder link, and a kustomization that lists a missing file', async () => {
    for (const [files, file, cause] of [
      [{ 'pools/more': { link: '../gone' } }, 'more', /leads nowhere/],
      [
        { 'pools/more': null, 'pools/more/kustomization.yaml': 'resources: [batch.yaml]\n' },
        'more/kustomization.yaml',
        /missing/,
      ],
    ]) {
      repo.commit(files);
      await assertRefused(validate(), file, cause);
      await assertRefused(plan(), file, cause);
    }
  });

  for (const isCheckedOut of [true, false]) {
    it(`refuses a folder that became a submodule, ${isCheckedOut ? 'with' : 'without'} its files`, async () => {
      repo.git('rm', '-r', 'pools/more');
      repo.git('update-index', '--add', '--cacheinfo', `160000,${good},pools/more`);
      repo.git('commit', '--message', 'Make a submodule');
      mkdirSync(join(repo.dir, 'pools/more'));
      if (isCheckedOut) writeFiles(repo.dir, { 'pools/more/batch.yaml': batch });
      await assertRefused(validate(), 'more', /submodule/);
      await assertRefused(plan(), 'more', /submodule/);
    });
  }

  it('refuses a linked folder that became a submodule', async () => {
    good = repo.commit({ 'pools/more': { link: '../base' }, 'base/batch.yaml': batch });
    repo.git('rm', '-r', '--cached', 'base');
    repo.git('update-index', '--add', '--cacheinfo', `160000,${good},base`);
    repo.git('commit', '--message', 'Make a submodule');
    await assertRefused(validate(), 'more', /submodule/);
    await assertRefused(plan(), 'more', /submodule/);
  });

  it("still refuses a pool's own file many commits later, and forgets another tool's", async () => {
    const moveOn = () => [1, 2, 3, 4, 5, 6].map((n) => repo.commit({ 'pools/README.md': `Later ${n}` }));
    repo.commit({ 'pools/more/batch.yaml': null, 'pools/placeholder.yaml': '' });
    await assertPasses(cli('plan', 'pools', '--base', 'HEAD'));
    moveOn();
    await assertPasses(validate());
    repo.commit({ 'pools/general.yaml': '' });
    moveOn();
    await assertRefused(validate(), 'general.yaml', /NodePool general would be lost/);
  });

  it('refuses a file that only the checkout shows in plain text', async () => {
    repo.commit({
      'pools/more/batch.yaml': damages['a Git LFS pointer'][0](batch),
      '.gitattributes': 'batch.yaml filter=lfs\n',
    });
    writeFiles(repo.dir, { 'pools/more/batch.yaml': batch });
    await assertRefused(plan(), 'more/batch.yaml', /LFS/);
  });

  it("passes ordinary removals beside other tools' files, even unreadable ones", async () => {
    repo.commit(under('pools', unreadableFiles));
    await assertPasses(validate());
    good = repo.git('rev-parse', 'HEAD');
    for (const content of [commentedOut(batch), null]) {
      repo.commit(under('pools', { 'more/batch.yaml': content, ...otherToolsFiles(2) }));
      await assertPasses(validate());
      const { pools } = JSON.parse(await assertPasses(cli('plan', 'pools', '--base', good, '-o', 'json')));
      assert.equal(pools.find(({ name }) => name === 'batch').change, 'Removed');
    }
  });

  it("passes other tools' readable files with no history", async () => {
    forgetHistory();
    assert.match(await assertPasses(validate()), /1 template, 2 pools/);
  });
});
