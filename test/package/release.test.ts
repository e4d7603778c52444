// `npm run release`, in a copy of the present files.
import assert from 'node:assert/strict';
import { execFile, execFileSync } from 'node:child_process';
import { cpSync, existsSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { objectsIn } from '../support/chart.js';
import { useFolders } from '../support/cli.js';
import { useControlPlane } from '../support/control-plane.js';
import { runProgram } from '../support/programs.js';

const { version } = JSON.parse(readFileSync('package.json', 'utf8'));
const image = 'registry.example.com/acme/poolwright';

describe('a release', function () {
  this.timeout(15 * 60_000); // The first run on a machine installs the programs.
  const plane = useControlPlane({ scheduler: false, controllerManager: false });
  const folder = useFolders();
  let cwd: string;
  const run = (program: string, ...args: string[]) => promisify(execFile)(program, args, { cwd });
  const release = (...more: string[]) =>
    run('npm', 'run', '-s', 'release', '--', 'out', '--image', image, ...more);
  const read = (path: string) => readFileSync(join(cwd, path), 'utf8');

  before(() => {
    cwd = folder();
    const files = execFileSync('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'], {
      encoding: 'utf8',
    });
    for (const file of files.split('\0').filter((it) => existsSync(it))) cpSync(file, join(cwd, file));
    symlinkSync(resolve('node_modules'), join(cwd, 'node_modules'));
    writeFileSync(join(cwd, 'CHANGELOG.md'), `# Changelog\n\n## ${version}\n`);
  });

  it('refuses versions that disagree, and writes nothing', async () => {
    await assert.rejects(release('--tag', 'v9.9.9'), { stderr: /the tag has 9\.9\.9/ });
    for (const [file, from, to, stderr] of [
      [
        'deploy/chart/Chart.yaml',
        /^appVersion: .*/m,
        'appVersion: 9.9.9',
        /appVersion in deploy\/chart\/Chart\.yaml has 9\.9\.9/,
      ],
      ['CHANGELOG.md', version, 'Unreleased', /CHANGELOG\.md has Unreleased/],
    ]) {
      const text = read(file);
      writeFileSync(join(cwd, file), text.replace(from, to));
      await assert.rejects(release('--tag', `v${version}`), { stderr });
      writeFileSync(join(cwd, file), text);
    }
    assert.deepEqual(
      readdirSync(cwd).filter((name) => name.startsWith('out')),
      [],
    );
  });

  it('builds the package, the chart and manifests that install, with checksums', async () => {
    await release('--tag', `v${version}`);
    const out = join(cwd, 'out');
    const { stdout } = await promisify(execFile)('sha256sum', ['--check', 'SHA256SUMS'], { cwd: out });
    const [pack, chart] = [`poolwright-${version}.tgz`, `poolwright-chart-${version}.tgz`];
    assert.deepEqual(stdout.match(/^.*(?=: OK)/gm), [
      'crds.yaml',
      'install-aws.yaml',
      'install-local.yaml',
      pack,
      chart,
    ]);
    assert.match(
      (await run('tar', '-tf', join(out, pack))).stdout,
      /^package\/dist\/operator\/cli\/main\.js$/m,
    );

    const operatorIn = (text) =>
      objectsIn(text).find(({ kind }) => kind === 'Deployment').spec.template.spec.containers[0];
    const fromChart = operatorIn(
      await runProgram('helm', ['template', join(out, chart), '-n', 'poolwright', '--set', 'cloud=local']),
    );
    assert.equal(fromChart.image, `${image}:${version}`);
    assert.deepEqual(operatorIn(read('out/install-local.yaml')), fromChart);

    const values = { CLUSTER_NAME: 'prod', AWS_REGION: 'eu-west-1', INTERRUPTION_QUEUE: 'queue' };
    const aws = read('out/install-aws.yaml').replace(
      /\$\{(\w+)\}/g,
      (_, name) => values[name] ?? assert.fail(name),
    );
    const { args, env } = operatorIn(aws);
    assert.deepEqual(
      [args.slice(1, 4), env[0].value],
      [['--cloud=aws', '--cluster-name=prod', '--interruption-queue=queue'], 'eu-west-1'],
    );
    for (const input of [read('out/install-local.yaml'), aws, read('out/crds.yaml')])
      await runProgram('kubectl', ['apply', '--server-side', '-f', '-'], {
        kubeconfig: plane().kubeconfig,
        input,
      });
    await assert.rejects(release(), { stderr: /out is not empty/ });
  });
});
