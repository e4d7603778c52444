import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { callCli } from '../../support/call-cli.js';
import { createRepo, writeFiles } from '../../support/git.js';

const head = (kind, name) => `apiVersion: poolwright.dev/v1\nkind: ${kind}\nmetadata: {name: ${name}}\n`;
const pools = `${head('NodeTemplate', 'default')}---\n${head('NodePool', 'general')}spec: {templateRef: {name: default}}\n`;
const manual = [...readFileSync('docs/gitops.md', 'utf8').matchAll(/```yaml\n(.*?)```/gs)]
  .map(([, text]) => text)
  .find((text) => text.includes('patches:'));
const source = `${manual}        - { op: add, path: /spec/labels, value: { team: a } }\n`;

describe('--patches', () => {
  let repo;
  const cli = (line) => callCli(line.split(' '), { cwd: repo.dir });
  before(() => {
    repo = createRepo();
    repo.commit({ 'pools/a.yaml': pools, 'source.yaml': source });
  });
  after(() => repo?.remove());

  it('plans an edit of the patches as a change, and the same patches as none', async () => {
    writeFiles(repo.dir, { 'source.yaml': source.replace('team: a', 'team: b') });
    const plan = 'plan pools --base HEAD --patches source.yaml --detailed-exitcode';
    const [edited, same] = await Promise.all([cli(plan), cli(`${plan} --base-patches source.yaml`)]);
    assert.deepEqual([edited.code, same.code], [2, 0], edited.stderr + same.stderr);
    assert.match(edited.stdout, /labels\.team.*a.*b/);
  });

  it('makes validate name the line of a patch that fails', async () => {
    writeFiles(repo.dir, { 'bad.yaml': source.replace('/spec/labels', '/spec/labels/team') });
    const { code, stderr } = await cli('validate pools --patches bad.yaml');
    assert.equal(code, 1);
    assert.match(stderr, /bad.yaml:11:\d+: .*fails on NodePool general: there is no \/spec\/labels/);
  });
});
