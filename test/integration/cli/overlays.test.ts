// `-k` with the real kustomize and git, and what the real Helm prints.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { join, resolve } from 'node:path';
import { callCli } from '../../support/call-cli.js';
import { createRepo, writeFiles } from '../../support/git.js';
import { findPrograms, runProgram } from '../../support/programs.js';

const snapshot = ['--snapshot', resolve('examples/snapshot.json')];
const pools = `apiVersion: poolwright.dev/v1
kind: NodeTemplate
metadata: { name: default }
spec: { disks: [{ size: 20Gi }] }
---
apiVersion: poolwright.dev/v1
kind: NodePool
metadata: { name: general }
spec: { templateRef: { name: default } }
`;
const overlay = (kind, path, value) => `resources: [../base]
patches:
  - target: { kind: ${kind} }
    patch: |
      - { op: add, path: ${path}, value: ${value} }
`;
const disks = (size) => overlay('NodeTemplate', '/spec/disks/0/size', size);

describe('an overlay', function () {
  this.timeout(300_000);
  let repo;
  const cli = (...args) => callCli(args, { cwd: repo.dir });
  async function changes(...args) {
    const { code, stdout, stderr } = await cli('plan', ...args, ...snapshot, '-o', 'json');
    assert.equal(code, 0, stderr);
    const plan = JSON.parse(stdout);
    const fields = plan.pools.find(({ name }) => name === 'general').changes;
    return { ...plan, fields: fields?.map(({ before, after }) => `${before} to ${after}`) };
  }
  before(() => findPrograms(['kustomize', 'helm']));
  beforeEach(() => {
    repo = createRepo();
    repo.commit({
      'base/pools.yaml': pools,
      'base/kustomization.yaml': 'resources: [pools.yaml]',
      'prod/kustomization.yaml': disks('30Gi'),
      '.gitattributes': 'base/** export-ignore',
    });
  });
  afterEach(() => repo.remove());

  it('is rendered for the change and for its base commit, and the checkout stays as it is', async () => {
    writeFiles(repo.dir, { 'prod/kustomization.yaml': disks('40Gi') });
    const status = repo.git('status', '--porcelain');
    const plan = await changes('-k', 'prod', '--base', 'main');
    assert.deepEqual([plan.fields, plan.remove.length], [['30Gi to 40Gi'], 3]);
    assert.equal(repo.git('status', '--porcelain'), status);
    assert.deepEqual((await changes('-k', 'prod', '--base-path', 'base')).fields, ['20Gi to 40Gi']);
    assert.deepEqual((await changes('-k', 'prod', '--base-path', 'base/pools.yaml')).fields, [
      '20Gi to 40Gi',
    ]);
  });

  it('takes the files that it names from the base commit too', async () => {
    writeFiles(repo.dir, {
      'base/pools.yaml': pools.replace('{ name: default } }', '{ name: default }, labels: { a: b } }'),
    });
    assert.deepEqual((await changes('-k', 'prod', '--base', 'main')).fields, ['undefined to b']);
  });

  it('fetches only what it names from the base commit of a sparse, blobless clone, as a plain folder does', async () => {
    repo.allowFilters();
    repo.commit({ 'apps/web.yaml': 'web', 'base/pools.yaml': `# Older.\n${pools}` });
    repo.commit({
      'base/pools.yaml': pools.replace('20Gi', '25Gi'),
      'prod/kustomization.yaml': disks('40Gi'),
    });
    repo.git('clone', '--sparse', '--filter=blob:none', `file://${repo.dir}`, 'clone');
    repo.git('-C', 'clone', 'sparse-checkout', 'set', 'base', 'prod');
    assert.deepEqual((await changes('-k', 'clone/prod', '--base', 'HEAD^')).fields, ['30Gi to 40Gi']);
    assert.deepEqual((await changes('clone/base', '--base', 'HEAD^')).fields, ['20Gi to 25Gi']);
    const missing = repo.git('-C', 'clone', 'rev-list', '--objects', '--missing=print', 'HEAD');
    assert.ok(missing.includes(`?${repo.git('rev-parse', 'HEAD:apps/web.yaml')}`));
  });

  it("is planned in a linked worktree's commit hook as in a shell, and so is a plain folder", async () => {
    repo.git('worktree', 'add', '-b', 'next', 'linked');
    const cwd = join(repo.dir, 'linked');
    writeFiles(cwd, {
      'base/pools.yaml': pools.replace('20Gi', '25Gi'),
      'apps/old.yaml': pools.replaceAll('general', 'old'),
    });
    writeFiles(repo.dir, { '.git/hooks/pre-commit': '#!/bin/sh\nenv | grep ^GIT_ >&2\nexit 1\n' });
    execFileSync('chmod', ['+x', join(repo.dir, '.git/hooks/pre-commit')]);
    let env;
    assert.throws(
      () => repo.git('-C', 'linked', 'commit', '--all', '--message', 'Next'),
      ({ stderr }) =>
        (env = Object.fromEntries([...stderr.matchAll(/^(\w+)=(.*)/gm)].map((it) => it.slice(1)))).GIT_DIR !==
        undefined,
    );
    for (const path of [['base'], ['-k', 'prod']]) {
      const args = ['plan', ...path, '--base', 'main', ...snapshot];
      const inShell = await callCli(args, { cwd });
      assert.equal(inShell.code, 0, inShell.stderr);
      assert.deepEqual(await callCli(args, { cwd, env }), inShell);
    }
  });

  it('may be new, or broken, in the base commit', async () => {
    writeFiles(repo.dir, { 'next/kustomization.yaml': disks('40Gi') });
    const reasons = async () =>
      (await changes('-k', 'next', '--base', 'main')).warnings.map(({ reason }) => reason);
    assert.ok((await reasons()).includes('BasePathMissing'));
    repo.commit({ 'next/kustomization.yaml': 'resources: [gone.yaml]' });
    writeFiles(repo.dir, { 'next/kustomization.yaml': disks('40Gi') });
    assert.ok((await reasons()).includes('BaseInvalid'));
  });

  it('is validated as it renders', async () => {
    assert.match((await cli('validate', '-k', 'prod')).stdout, /^Valid: 1 template, 1 pool/);
    for (const [text, error] of [
      [
        overlay('NodePool', '/spec/expireAfter', '30 days'),
        /<kustomize build prod>:\d+:\d+: spec.expireAfter is "30 days"/,
      ],
      ['resources: [gone.yaml]', /prod: kustomize failed: .*gone\.yaml.*; correct the overlay/],
      ['resources: []', /empty/],
    ]) {
      writeFiles(repo.dir, { 'prod/kustomization.yaml': text });
      const { code, stderr } = await cli('validate', '-k', 'prod');
      assert.equal(code, 1);
      assert.match(stderr, error);
      assert.doesNotMatch(stderr, /\n +at /);
    }
    assert.match((await cli('validate', '-k', '.')).stderr, /no folder with a kustomization\.yaml/);
    assert.match((await cli('validate', 'base', '-k', 'prod')).stderr, /a path or -k, and not both/);
  });

  it('is never ignored in a plain folder', async () => {
    writeFiles(repo.dir, { 'eu/kustomization.yaml': 'resources: [../prod]\nnamePrefix: eu-' });
    for (const command of ['validate', 'plan']) {
      const { code, stderr } = await cli(command, '.');
      assert.equal(code, 1);
      for (const folder of ['prod', 'eu'])
        assert.match(stderr, new RegExp(`poolwright ${command} -k ${folder}\\b`));
    }
  });

  it("does not stop a plain folder if it changes nothing, or is another tool's", async () => {
    writeFiles(repo.dir, {
      'prod/kustomization.yaml': 'resources: [../base]',
      'apps/kustomization.yaml': 'resources: [web.yaml]\nnamePrefix: x-',
      'apps/web.yaml': 'apiVersion: v1\nkind: ConfigMap\nmetadata: { name: web }',
    });
    assert.match((await cli('validate', '.')).stdout, /^Valid/);
  });

  it('may be a chart, rendered to standard input', async () => {
    writeFiles(repo.dir, {
      'chart/Chart.yaml': 'apiVersion: v2\nname: pools\nversion: 1.0.0',
      'chart/values.yaml': 'size: 20Gi',
      'chart/templates/pools.yaml': pools.replace('20Gi', '{{ .Values.size }}'),
      'chart/templates/off.yaml': '# Left out.\n{{- if false }}\nkind: NodePool\n{{- end }}',
      'chart/templates/hook.yaml':
        'apiVersion: v1\nkind: ConfigMap\nmetadata: { name: a, annotations: { helm.sh/hook: test } }',
    });
    const render = (size) => runProgram('helm', ['template', `${repo.dir}/chart`, '--set', `size=${size}`]);
    writeFiles(repo.dir, { 'old.out': await render('30Gi') });
    const args = ['plan', '-', '--base-path', 'old.out', ...snapshot];
    const { stdout, stderr } = await callCli(args, { cwd: repo.dir, input: await render('40Gi') });
    assert.match(stdout, /size: 30Gi → 40Gi/, stderr);
  });
});
