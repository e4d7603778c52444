import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { labels } from '../../../crds/index.js';
import { localCatalog } from '../../../operator/cloud/local/catalog.js';
import { bin, neutralEnv, runCli, useFolders } from '../../support/cli.js';
import { only, policy, pool, spotToo, template } from '../../support/objects/index.js';
import { header, hour, service, traceText } from '../../support/workloads/traces.js';

describe('poolwright replay', function () {
  this.timeout(60_000);
  const folder = useFolders();
  const pools = (spec) => JSON.stringify([template(), pool('general', spec)]);
  const ofType = (type) => pools({ requirements: [only(labels.instanceType, type)] });
  const trace = traceText([header(hour), { at: 0, apply: service('web', 2, { cpu: '500m' }) }]);
  const files = (more = {}) =>
    folder({
      'pools/all.json': ofType('compute.small'),
      'old/all.json': ofType('memory.large'),
      'catalog.json': JSON.stringify(localCatalog),
      'trace.jsonl': trace,
      ...more,
    });
  const replay = (cwd, flags = [], options = {}) =>
    runCli(['replay', 'pools', '--trace', 'trace.jsonl', '--catalog', 'catalog.json', ...flags], {
      cwd,
      ...options,
    });
  async function json(cwd, flags = [], options = {}) {
    const { code, stdout, stderr } = await replay(cwd, [...flags, '-o', 'json'], options);
    assert.deepEqual([code, stderr], [0, '']);
    return JSON.parse(stdout);
  }
  const cents = ({ cost }) => Math.round(100 * cost);

  it('prints what its page says', async () => {
    const [, command, shown] = /```sh\npoolwright (.*)\n[^]*?```text\n([^]*?)```/.exec(
      readFileSync('docs/replay.md', 'utf8'),
    );
    assert.deepEqual(await runCli(command.split(' ')), { code: 0, stdout: shown, stderr: '' });
  });

  it('has the documented fields in its JSON, and no `before` without a base', async () => {
    const committed = policy({ commitments: [{ name: 'compute', hourly: 0.01, discount: '28%' }] });
    const result = await json(files({ 'pools/policy.json': JSON.stringify(committed) }));
    assert.deepEqual(Object.keys(result), ['apiVersion', 'kind', 'trace', 'whatIfs', 'after', 'warnings']);
    const page = readFileSync('docs/replay.md', 'utf8');
    const documented = [
      ...page
        .split('## What is measured')[1]
        .split('\n## ')[0]
        .matchAll(/^\| `(\w+)/gm),
    ];
    assert.deepEqual(Object.keys(result.after).sort(), documented.map(([, field]) => field).sort());
  });

  it('compares with a folder, and gives the same bytes in any locale and time zone', async () => {
    const dir = files();
    const { before, after } = await json(dir, ['--base-path', 'old']);
    assert.deepEqual([cents(before), cents(after)], [52, 8]);
    for (const format of ['text', 'markdown', 'html']) {
      const [first, second] = await Promise.all(
        [{ TZ: 'UTC' }, { TZ: 'Asia/Kathmandu', LC_ALL: 'de_DE.UTF-8' }].map((env) =>
          replay(dir, ['--base-path', 'old', '-o', format], { env }),
        ),
      );
      assert.deepEqual(second, first);
      assert.match(first.stdout, /0\.08 and not .{1,2}0\.52/);
    }
  });

  it('compares with a commit, and says so where that has nothing to compare with', async () => {
    const dir = files({ 'pools/all.json': ofType('memory.large') });
    const git = (...args) =>
      execFileSync('git', ['-c', 'user.name=a', '-c', 'user.email=a@example.test', ...args], { cwd: dir });
    git('init', '-q');
    git('commit', '-qm', 'Begin', '--allow-empty');
    git('add', 'pools');
    git('commit', '-qm', 'Add a pool');
    const same = await json(dir, ['--base', 'HEAD']);
    assert.deepEqual([same.before, cents(same.after)], [same.after, 52]);
    const first = await json(dir, ['--base', 'HEAD~']);
    assert.deepEqual(
      [first.before, first.warnings.map(({ reason }) => reason)],
      [undefined, ['BasePathMissing']],
    );
  });

  it('takes its what-ifs', async () => {
    const dir = files({
      'pools/all.json': pools({ requirements: [spotToo] }),
      'trace.jsonl': trace.replace('3600', '86400'),
    });
    const { whatIfs, after } = await json(dir, [
      '--boot',
      '2m',
      '--pod-start',
      '5',
      '--interruptions',
      '900%',
      '--seed',
      '7',
    ]);
    assert.deepEqual(whatIfs, { bootSeconds: 120, podStartSeconds: 5, interruptionRate: 9, seed: 7 });
    assert.ok(after.interruptions > 0 && after.pendingPodSeconds >= 2 * 122);
  });

  it('warns of a pool that gives its machines up before they have booted', async () => {
    const { warnings, after } = await json(
      files({ 'pools/all.json': pools({ startup: { timeout: '30s' } }) }),
    );
    assert.equal(after.meanPods, 0);
    assert.deepEqual(
      warnings.map(({ object, reason }) => [object, reason]),
      [['NodePool general', 'BootOverTimeout']],
    );
  });

  it('reads a trace from standard input, as Windows saves it, and cut off', async () => {
    const dir = files({ 'saved.jsonl': Buffer.from(`\uFEFF${trace.replaceAll('\n', '\r\n')}`, 'utf16le') });
    const clean = await json(dir);
    assert.deepEqual(await json(dir, ['--trace', 'saved.jsonl']), clean);
    const cut = await json(dir, ['--trace', '-'], { input: `${trace}{"at": 5, "sca` });
    assert.deepEqual([cut.after, cut.warnings[0].reason], [clean.after, 'LastLineCutOff']);
  });

  it('refuses bad input with its place and the next step, and prints nothing else', async () => {
    const dir = files({
      'bad.jsonl': `${trace}{"at": 5}\n`,
      'huge.jsonl': trace,
      'none/all.json': JSON.stringify(template()),
    });
    truncateSync(join(dir, 'huge.jsonl'), 2 ** 33);
    for (const [flags, message] of [
      [['--trace', 'bad.jsonl'], /^bad.jsonl:3: it has none of apply, scale and delete; give exactly one\n$/],
      [['--trace', 'huge.jsonl'], /^huge.jsonl: larger than the limit of 64 MiB; keep its first lines/],
      [['--trace', 'pools'], /^pools: this is a folder; name the file/],
      [['--base-path', 'none'], /^none: holds no NodePool/],
      [['--boot', 'soon'], /Give a duration of at most 1h/],
      [['--interruptions', '0.05'], /Give a percentage/],
    ]) {
      const { code, stdout, stderr } = await replay(dir, flags);
      assert.deepEqual([code, stdout], [1, '']);
      assert.match(stderr, message);
    }
  });

  it('draws a progress bar on a terminal, and takes it away again', () => {
    const command = `'${process.execPath}' '${bin}' replay pools --trace trace.jsonl > result.txt`;
    const env = { ...process.env, ...neutralEnv, TERM: 'xterm' };
    const shown = execFileSync('script', ['-qec', command, '/dev/null'], {
      cwd: files(),
      env,
      encoding: 'utf8',
    });
    const frames = shown.split('\r\u001b[2K');
    assert.match(frames[1], /^Replaying \[-+\] 0%$/);
    assert.match(frames.at(-2), /^Replaying \[#+-+\] \d+%$/);
    assert.equal(frames.at(-1), '');
  });
});
