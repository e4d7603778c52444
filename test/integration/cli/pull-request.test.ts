import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { delimiter, join, resolve } from 'node:path';
import { json } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { parse } from 'yaml';
import { z } from 'zod';
import { parseManifests, parseObjects } from '../../../gitops/load/index.js';
import { readBase } from '../../../operator/cli/read/base.js';
import { readSource } from '../../../operator/cli/read/snapshot.js';
import { commentMarker } from '../../../operator/report/plan-markdown.js';
import { bin, runCli, useFolders } from '../../support/cli.js';
import { createRepo, writeFiles, type Repo } from '../../support/git.js';
import { findPrograms } from '../../support/programs.js';

const run = promisify(execFile);
const example = resolve('examples/pools-repo');
const snapshot = resolve('examples/snapshot.json');
const read = (...path: string[]) => readFileSync(join(...path), 'utf8');

describe('a pull request to the example repository', function () {
  this.timeout(180_000);
  const folder = useFolders();
  let repo: Repo;
  before(() => {
    repo = createRepo();
    for (const cluster of ['production', 'staging']) {
      repo.commit({ 'snapshot.json': read(snapshot).replace('"production"', `"${cluster}"`) });
      repo.git('branch', `snapshots/${cluster}`);
    }
    repo.git('remote', 'add', 'origin', repo.dir);
    cpSync(example, repo.dir, { recursive: true });
    repo.commit({ 'pools/typo.yaml': 'apiVersion: poolwright.dev/v1\nkind: NodePol' });
    repo.commit({ 'pools/typo.yaml': null });
    writeFiles(repo.dir, {
      'pools/template.yaml': read(example, 'pools/template.yaml').replace('20Gi', '50Gi'),
      'pools/batch.yaml': null,
    });
  });
  after(() => repo.remove());

  it("runs git with the user's settings, and logs none of the environment", async () => {
    const env = {
      DEBUG: '*',
      TOKEN: 'not-for-the-log',
      EDITOR: 'vi',
      GIT_SSH_COMMAND: 'ssh -oBatchMode=yes',
      GIT_CONFIG_PARAMETERS: "'core.pager=cat'",
      GIT_CONFIG_COUNT: '2',
      GIT_CONFIG_KEY_0: 'credential.helper',
      GIT_CONFIG_VALUE_0: 'cache',
      GIT_CONFIG_KEY_1: 'safe.directory',
      GIT_CONFIG_VALUE_1: repo.dir,
      GIT_TRACE: join(folder(), 'trace'),
    };
    const args = ['plan', 'pools', '--base', 'main', '--snapshot', snapshot];
    const { code, stderr } = await runCli(args, { cwd: repo.dir, env });
    assert.equal(code, 0, stderr);
    assert.match(read(env.GIT_TRACE), /cat-file/);
    assert.doesNotMatch(stderr, /not-for-the-log|Warning/);
  });

  it('says so when git is not installed', async () => {
    const args = ['plan', 'pools', '--base', 'main', '--snapshot', snapshot];
    const { stderr } = await runCli(args, { cwd: repo.dir, env: { PATH: folder() } });
    assert.match(stderr, /: git is not installed; give --base-path/);
  });

  it('reads the base from Git, and leaves the work tree as it is', async () => {
    const status = repo.git('status', '--porcelain');
    const base = (ref: string, path: string) => readBase(ref, join(repo.dir, path));
    assert.equal((await base('main', 'pools'))!.pools.length, 2);
    assert.deepEqual((await base('main', 'pools/template.yaml'))!.templates[0]!.object.spec, {
      disks: [{ size: '20Gi' }],
    });
    assert.equal(await base('main', 'new/folder'), undefined);
    await assert.rejects(base('main~1', 'pools'), /main~1:pools\/typo.yaml:2:1: unknown kind/);
    for (const ref of ['absent', '--output=x']) await assert.rejects(base(ref, 'pools'), /names no commit/);
    assert.equal(repo.git('status', '--porcelain'), status);
  });

  it("plans the repair of a broken base against the cluster's pools, within the published schema", async () => {
    const { code, stdout, stderr } = await runCli(
      ['plan', 'pools', '--base', 'main~1', '--snapshot', snapshot, '-o', 'json', '--detailed-exitcode'],
      { cwd: repo.dir },
    );
    assert.equal(stderr, '');
    const plan = JSON.parse(stdout);
    z.fromJSONSchema(JSON.parse(read('deploy/schemas/plan.json'))).parse(plan);
    assert.deepEqual([code, plan.warnings[0].reason, plan.pools[0].change], [2, 'BaseInvalid', 'Removed']);
  });

  it("plans at a snapshot's own time, and warns when it is old", async () => {
    const time = Date.parse(JSON.parse(read(snapshot)).time);
    const after = (hours?: number) =>
      readSource({
        snapshot: [snapshot],
        namespace: '',
        now: hours ? new Date(time + hours * 3_600_000).toISOString() : undefined,
      });
    assert.equal((await after())!.replayAt, time);
    assert.deepEqual((await after(23))!.warnings, []);
    assert.match((await after(50))!.warnings[0]!.message, /over (2d|48h) old/);
  });

  it('gets one comment for all clusters from the CI script, even when a check fails', async () => {
    const tools = folder({ poolwright: `#!/bin/sh\nexec '${process.execPath}' '${bin}' "$@"\n` });
    chmodSync(join(tools, 'poolwright'), 0o755);
    const env = {
      PATH: tools + delimiter + process.env.PATH,
      KUBECONFIG: join(tools, 'none'),
      FAIL_ON: 'pool-removed',
    };
    await assert.rejects(run('sh', ['ci/plan.sh', 'main'], { cwd: repo.dir, env }), {
      code: 3,
      stderr: /pool-removed: 1 pool would be deleted/,
    });
    assert.match(
      read(repo.dir, 'plan.md'),
      /\| `production` \| 2 \| 3 \|.*\n\| `staging` \| 2 \| 3 \|[^]*- batch is deleted[^]*size: 20Gi → 50Gi/,
    );
  });

  it('keeps one comment, found by its marker and author on any page', async () => {
    const comments = Array.from({ length: 150 }, (_, id) => ({
      id,
      user: { login: 'someone' },
      body: commentMarker,
    }));
    const pulls = [
      { number: 6, head: { sha: 'other' } },
      { number: 7, head: { sha: 'abc' } },
    ];
    const server = createServer(async (request, response) => {
      const { pathname, searchParams } = new URL(request.url!, 'http://127.0.0.1');
      const page = (items) => items.slice((Number(searchParams.get('page')) - 1) * 100).slice(0, 100);
      const routes = {
        'GET pulls': () => page(pulls),
        'GET issues/7/comments': () => page(comments),
        'POST issues/7/comments': async () =>
          comments.push({
            id: 900,
            user: { login: 'github-actions[bot]' },
            ...((await json(request)) as { body: string }),
          }),
        'PATCH issues/comments/900': async () => Object.assign(comments[150]!, await json(request)),
      };
      const route =
        request.headers.authorization === 'Bearer t' &&
        routes[`${request.method} ${pathname.replace('/repos/o/r/', '')}`];
      response.writeHead(route ? 200 : 403).end(JSON.stringify(route ? await route() : {}));
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const GITHUB_API_URL = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    const post = (files, GITHUB_TOKEN = 't') =>
      run(process.execPath, [join(repo.dir, 'ci/comment.js')], {
        cwd: folder(files),
        env: { GITHUB_API_URL, GITHUB_TOKEN, GITHUB_REPOSITORY: 'o/r', HEAD_SHA: 'abc', RUN_URL: 'run' },
      });
    try {
      await post({ 'plan.md': `${commentMarker}\nfirst` });
      assert.match(comments[150]!.body, /first\nPlanned at abc/);
      await post({});
      assert.equal(comments.length, 151);
      assert.match(comments[150]!.body, /No plan/);
      await assert.rejects(post({}, 'wrong'), { code: 1, stderr: /answered 403/ });
    } finally {
      server.close();
    }
  });

  it("plans against the target branch in GitLab's merged-results pipelines, and against the merge base in others", async () => {
    const line = parse(readFileSync('examples/pools-repo/.gitlab-ci.yml', 'utf8')).plan.script.at(-1);
    const baseWith = async (target: string) => {
      const env = { CI_MERGE_REQUEST_TARGET_BRANCH_SHA: target, CI_MERGE_REQUEST_DIFF_BASE_SHA: 'fork' };
      return (await run('/bin/sh', ['-c', line.replace('sh ci/plan.sh', 'echo')], { env })).stdout;
    };
    assert.deepEqual([await baseWith('target'), await baseWith('')], ['target\n', 'fork\n']);
  });

  describe('with real tools', () => {
    let programs: Record<'actionlint' | 'kustomize', string>;
    before(async function () {
      this.timeout(15 * 60_000);
      programs = await findPrograms(['actionlint', 'kustomize']);
    });

    it('has workflows that actionlint accepts', async () => {
      assert.equal((await run(programs.actionlint, [], { cwd: repo.dir })).stdout, '');
    });

    it("accepts this project's own workflows too, which test on the oldest Node.js and on the image's", async () => {
      const files = readdirSync('.github/workflows').map((name) => `.github/workflows/${name}`);
      assert.equal((await run(programs.actionlint, files)).stdout, '');
      const lines = [
        /"node": ">=(\d+)/.exec(readFileSync('package.json', 'utf8')),
        /node:(\d+)/.exec(readFileSync('Containerfile', 'utf8')),
      ];
      assert.deepEqual(
        parse(readFileSync('.github/workflows/ci.yaml', 'utf8')).jobs.ci.strategy.matrix.node,
        lines.map((it) => Number(it[1])),
      );
    });

    it('keeps templateRef whole under namePrefix, and merges a patch by key and operator', async () => {
      const requirement = (operator: string, value: string) => ({
        key: 'poolwright.dev/instance-cpu',
        operator,
        values: [value],
      });
      const patch = (...requirements: object[]) => ({
        patch: JSON.stringify({
          apiVersion: 'poolwright.dev/v1',
          kind: 'NodePool',
          metadata: { name: 'general' },
          spec: { requirements },
        }),
      });
      const dir = folder();
      cpSync(join(example, 'pools'), dir, { recursive: true });
      cpSync('deploy/kustomize', join(dir, 'poolwright'), { recursive: true });
      const kustomization = {
        resources: ['general.yaml', 'template.yaml'],
        components: ['poolwright'],
        namePrefix: 'eu-',
        namespace: 'x',
        patches: [patch(requirement('Gt', '1'), requirement('Lt', '9')), patch(requirement('Gt', '3'))],
      };
      writeFileSync(join(dir, 'kustomization.yaml'), JSON.stringify(kustomization));
      const file = {
        path: 'out',
        bytes: Buffer.from((await run(programs.kustomize, ['build', dir])).stdout),
      };
      const { spec } = parseManifests([file]).pools[0]!.object;
      assert.equal(spec.templateRef.name, 'eu-default');
      assert.deepEqual(spec.requirements!.map(({ operator, values }) => `${operator} ${values}`).sort(), [
        'Gt 3',
        'In c,m',
        'Lt 9',
      ]);
      assert.deepEqual(
        parseObjects(file).map(({ metadata }) => Object.keys(metadata as object)),
        [['name'], ['name']],
      );
    });
  });
});
