// Which snapshots the example repository's ci/plan.sh plans with. It must use them all, or fail and leave no plan.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { chmodSync, existsSync, readdirSync, readFileSync } from 'node:fs';
import { devNull } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { parse } from 'yaml';
import { bin, useFolders } from '../../support/cli.js';
import { createRepo, writeFiles, type Repo } from '../../support/git.js';

const example = resolve('examples/pools-repo');
const read = (...path: string[]) => readFileSync(join(...path), 'utf8');
const snapshot = (cluster?: string) => ({
  'snapshot.json': JSON.stringify({ ...JSON.parse(read('examples/snapshot.json')), cluster }),
});

describe('the CI script, on a pull request that deletes a pool', function () {
  this.timeout(180_000);
  const folder = useFolders();
  let origin: Repo;
  let checkout: Repo;
  beforeEach(() => {
    [origin, checkout] = [createRepo(), createRepo()];
    origin.commit({});
    for (const name of readdirSync(join(example, 'pools')))
      writeFiles(checkout.dir, { [`pools/${name}`]: read(example, 'pools', name) });
    checkout.commit({});
    checkout.git('remote', 'add', 'origin', origin.url);
    writeFiles(checkout.dir, { 'pools/general.yaml': null });
  });
  afterEach(() => [origin, checkout].forEach((repo) => repo.remove()));

  function publish(name: string, files: Parameters<Repo['commit']>[0] = snapshot()) {
    origin.commit(files);
    origin.git('branch', `snapshots/${name}`);
  }
  /** `before` is shell code that runs ahead of each call of poolwright. */
  function environment(before = '') {
    const tools = folder({ poolwright: `#!/bin/sh\n${before}\nexec '${process.execPath}' '${bin}' "$@"\n` });
    chmodSync(join(tools, 'poolwright'), 0o755);
    return {
      PATH: tools + delimiter + process.env.PATH,
      KUBECONFIG: join(tools, 'none'),
      GIT_CONFIG_GLOBAL: devNull,
    };
  }
  function script(variables: object = {}, before = '') {
    const env = { ...environment(before), ...variables };
    return promisify(execFile)('sh', [join(example, 'ci/plan.sh'), 'main'], { cwd: checkout.dir, env });
  }
  /** What the step of comment.yaml makes of the files that the script left. */
  async function workflowComment() {
    const { steps } = parse(read(example, '.github/workflows/comment.yaml')).jobs.comment;
    const { run } = steps.find((step) => step.run?.includes('merge-plans'));
    const cwd = folder();
    await promisify(execFile)('bash', ['-ec', run], {
      cwd,
      env: { ...environment(), RUNNER_TEMP: checkout.dir },
    });
    return read(cwd, 'plan.md');
  }
  const comment = () => read(checkout.dir, 'plan.md');
  const plans = () => readdirSync(join(checkout.dir, 'plans')).sort();
  const rows = () => [...comment().matchAll(/^\| `(.*?)` /gm)].map(([, name]) => name).sort();
  const failsCheck = (running: Promise<unknown>) => assert.rejects(running, { code: 3 });
  async function leavesNoPlan(running: Promise<unknown>, stderr: RegExp) {
    await assert.rejects(running, { code: 1, stderr });
    assert.deepEqual(
      ['plans', 'plan.md'].filter((name) => existsSync(join(checkout.dir, name))),
      [],
    );
  }

  it('uses a snapshot whose name has a slash', async () => {
    publish('eu/prod');
    await failsCheck(script());
    assert.match(comment(), /### Plan: 1 pool deleted\. .* blocked/);
  });

  it('gives each branch its own file and row, even where names or cluster names are alike', async () => {
    publish('eu/prod', snapshot('prod'));
    publish('eu-prod', snapshot('prod'));
    publish('-x/$(id){');
    publish('staging', snapshot('test'));
    await failsCheck(script());
    assert.deepEqual(plans(), ['-x~$(id){.json', 'eu-prod.json', 'eu~prod.json', 'staging.json']);
    assert.deepEqual(rows(), ['-x~$(id){', 'eu-prod', 'eu~prod', 'test']);
  });

  it('forgets a branch that is gone, whose name is now a folder', async () => {
    publish('eu');
    checkout.git('fetch', 'origin');
    origin.git('branch', '--move', 'snapshots/eu', 'snapshots/eu/prod');
    await failsCheck(script());
    assert.deepEqual(plans(), ['eu~prod.json']);
  });

  it('uses the snapshots of a shallow mirror, which a plain fetch passes over', async () => {
    publish('production');
    const mirror = folder();
    origin.git('clone', '--bare', '--depth=1', '--no-single-branch', `file://${origin.dir}`, mirror);
    checkout.git('remote', 'set-url', 'origin', mirror);
    await failsCheck(script());
    assert.deepEqual(plans(), ['production.json']);
  });

  it('fails when the fetch does', async () => {
    checkout.git('remote', 'set-url', 'origin', join(origin.dir, 'gone'));
    await leavesNoPlan(script(), /Cannot fetch the snapshots/);
  });

  for (const [fault, content] of [
    ['missing', null],
    ['empty', ''],
  ] as const)
    it(`fails when one branch's snapshot is ${fault}`, async () => {
      publish('a');
      publish('b', { 'snapshot.json': content });
      await leavesNoPlan(script(), /Cannot .* the branch snapshots\/b\./);
    });

  it('fails when one plan is killed', async () => {
    publish('a');
    publish('b');
    await leavesNoPlan(script({}, 'case "$*" in plan*/a.json*) kill -KILL $$ ;; esac'), /snapshots\/a/);
  });

  it('fails when a cluster of $CLUSTERS has no branch', async () => {
    publish('eu/prod');
    await leavesNoPlan(script({ CLUSTERS: 'eu/prod eu' }), /no branch snapshots\/eu,/);
    await failsCheck(script({ CLUSTERS: 'eu/prod' }));
  });

  it('says that there is no snapshot, counts the pool, and still checks pool-removed', async () => {
    assert.match((await script()).stderr, /no branch snapshots\/NAME/);
    assert.match(comment(), /### Plan: 1 pool would be deleted, 0 pools would roll/);
    await failsCheck(script({ FAIL_ON: 'blocked,pool-removed' }));
    assert.deepEqual(plans(), ['pools.json']);
  });

  describe('with a trace', () => {
    const trace = [
      {
        apiVersion: 'poolwright.dev/v1',
        kind: 'Trace',
        version: 1,
        start: '2026-12-01T00:00:00Z',
        seconds: 3600,
      },
      {
        at: 0,
        apply: {
          apiVersion: 'v1',
          kind: 'Pod',
          metadata: { name: 'web', namespace: 'shop' },
          spec: { containers: [{ name: 'web', resources: { requests: { cpu: '1' } } }] },
        },
      },
    ];
    function record(name: string, text = trace.map((line) => `${JSON.stringify(line)}\n`).join('')) {
      origin.commit({ 'trace.jsonl': text });
      origin.git('branch', `traces/${name}`);
    }

    it("adds that cluster's replay to the comment, and the comment's workflow makes the same from the JSON", async () => {
      publish('eu/prod', snapshot('europe'));
      publish('staging');
      record('eu/prod');
      await failsCheck(script());
      assert.match(
        comment(),
        /### Plan: [^]*\*\*Replay for\*\* `europe`\n\n### Over these 60 minutes the change would have cost [^]*! Pod shop\/web \(only after/,
      );
      assert.deepEqual(readdirSync(join(checkout.dir, 'plans/replays')), ['eu~prod.json']);
      assert.equal(await workflowComment(), comment());
    });

    it('keeps the plan, and fails, when a trace is broken or has no snapshot', async () => {
      publish('a');
      record('a', 'not a trace\n');
      record('b');
      await assert.rejects(script(), {
        code: 1,
        stderr: /Cannot replay .* traces\/a\.\n.*traces\/b has no branch snapshots\/b/,
      });
      assert.deepEqual(plans(), ['a.json']);
      assert.equal(await workflowComment(), comment());
    });
  });
});
