// The package as a stranger gets it: built from a commit of the present files, and installed outside the checkout.
import assert from 'node:assert/strict';
import { execFile, spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { cpSync, existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { publint } from 'publint';
import { formatMessage } from 'publint/utils';
import { replayHtml } from '../../operator/report/replay/html.js';
import { installResources } from '../../operator/sandbox/index.js';
import { connect, Deployment } from '../../operator/sdk/index.js';
import { useFolders } from '../support/cli.js';
import { eventually, useControlPlane } from '../support/control-plane.js';
import { deployOperator } from '../support/deployed-operator.js';
import { createRepo, writeFiles } from '../support/git.js';
import { runProgram } from '../support/programs.js';
import { replay } from '../support/replays.js';
import { pageFrom } from './page.js';

const { devDependencies } = JSON.parse(readFileSync('package.json', 'utf8'));

// `npm run` adds the checkout's programs to PATH, and its own state to the environment.
const env = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(
      ([name]) => !/^npm_(package|lifecycle|command|config_local)/.test(name),
    ),
  ),
  PATH: process.env.PATH.split(':')
    .filter((dir) => !dir.includes('node_modules/.bin'))
    .join(':'),
  KUBECONFIG: '/nonexistent',
  KUBERNETES_SERVICE_HOST: undefined,
};

async function run(cwd: string, program: string, ...args: string[]): Promise<string> {
  const { stdout } = await promisify(execFile)(program, args, { cwd, env }).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
  return stdout;
}

const npm = (cwd: string, ...args: string[]) =>
  run(cwd, 'npm', ...args, '--engine-strict', '--prefer-offline', '--no-audit', '--no-fund');
const installed = (project: string) => join(project, 'node_modules/poolwright');
const poolwright = (project: string, line: string) =>
  run(project, join(project, 'node_modules/.bin/poolwright'), ...line.split(' '));

/** The mode and the digest of each of the package's files, by path. */
function contentsOf(project: string): Record<string, string> {
  const dir = installed(project);
  return Object.fromEntries(
    readdirSync(dir, { recursive: true, encoding: 'utf8' })
      .filter((path) => !path.startsWith('node_modules') && statSync(join(dir, path)).isFile())
      .map((path) => {
        const digest = createHash('sha256').update(readFileSync(join(dir, path)));
        return [path, `${statSync(join(dir, path)).mode} ${digest.digest('hex')}`];
      }),
  );
}

describe('the installed package', function () {
  this.timeout(15 * 60_000); // The first run on a machine fetches the dependencies and the control plane.
  let demo: Promise<string> | undefined;
  // First, as the folders must outlive the demo.
  after(() => demo?.catch(() => undefined));
  const folder = useFolders();
  const plane = useControlPlane({ scheduler: false, controllerManager: false });
  const repo = createRepo();
  after(() => repo.remove());
  let [fromTarball, fromGit] = ['', ''];
  let ciBuilt: boolean;

  async function install(...packages: string[]) {
    const project = folder({ 'package.json': JSON.stringify({ private: true, type: 'module' }) });
    await npm(project, 'install', ...packages);
    return project;
  }

  async function packAndInstall() {
    await npm(repo.dir, 'ci');
    ciBuilt = existsSync(join(repo.dir, 'dist'));
    writeFiles(repo.dir, { 'dist/operator/stale.js': '' });
    const tarball = (await npm(repo.dir, 'pack')).trim().split('\n').at(-1);
    const types = ['node', 'mocha'].map((name) => `@types/${name}@${devDependencies[`@types/${name}`]}`);
    fromTarball = await install(join(repo.dir, tarball), 'zod', ...types);
    // It mostly waits, so it runs beside the other tests.
    demo = poolwright(fromTarball, 'demo');
    demo.catch(() => undefined);
  }

  before(async () => {
    const listing = await run('.', 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard');
    for (const path of listing.split('\0').filter(existsSync)) cpSync(path, join(repo.dir, path));
    repo.commit({});
    const installs = [packAndInstall(), install(`git+file://${repo.dir}`).then((dir) => (fromGit = dir))];
    await Promise.allSettled(installs);
    await Promise.all(installs);
  });

  it('is not built by npm ci, after which npm start and npm test build it', () => {
    assert.equal(ciBuilt, false);
  });

  it('says what to do where it cannot be built', async () => {
    const bare = folder({ 'package.json': readFileSync('package.json') });
    cpSync('scripts', join(bare, 'scripts'), { recursive: true });
    await assert.rejects(npm(bare, 'pack'), /without its development packages.*npm ci && npm pack/);
  });

  it('is the same from a tarball and from Git', () => {
    assert.deepEqual(contentsOf(fromGit), contentsOf(fromTarball));
  });

  it('holds no stale file, source, test or unreachable type', () => {
    const paths = Object.keys(contentsOf(fromTarball));
    const isBuilt = (path: string) => existsSync(path.replace(/^dist\/(.*)\.(js|d\.ts)$/, '$1.ts'));
    const isNeeded = (path: string) =>
      path.startsWith('dist/')
        ? isBuilt(path) &&
          !/^dist\/(gitops\/(git|load)|operator\/(cli|cloud\/[\w-]+|controllers))\/.*\.d\.ts$/.test(path)
        : /^(package\.json|README\.md|deploy\/.*|operator\/sandbox\/real\/scripts\/.*\.sh|operator\/report\/replay\/page\/.*\.(css|js)|examples\/.*\.(yaml|jsonl?)|examples\/operator\/.*\.ts)$/.test(
            path,
          );
    assert.ok(paths.includes('deploy/chart/Chart.yaml'));
    assert.ok(paths.includes('operator/sandbox/real/scripts/boot.sh'));
    assert.deepEqual(
      paths.filter((path) => !isNeeded(path)),
      [],
    );
  });

  it('passes publint', async () => {
    const { messages, pkg } = await publint({ pkgDir: installed(fromTarball), pack: false, strict: true });
    assert.deepEqual(
      messages.map((message) => formatMessage(message, pkg)),
      [],
    );
  });

  it('plans, from either install', async () => {
    const examples = 'node_modules/poolwright/examples';
    for (const project of [fromTarball, fromGit]) {
      const line = `plan ${examples}/pools --add ${examples}/workloads/web.yaml -o json`;
      const { launch, unschedulable } = JSON.parse(await poolwright(project, line));
      assert.deepEqual([launch.flatMap(({ pods }) => pods).length, unschedulable], [6, []]);
    }
  });

  it("writes a replay's page, with the files that are not compiled", async () => {
    assert.equal(await pageFrom(installed(fromTarball)), replayHtml(replay()));
  });

  it("compiles the example operator with the user's own zod, and runs the examples of docs/library.md", async () => {
    const examples = [...readFileSync('docs/library.md', 'utf8').matchAll(/```ts\n([^]*?)```/g)];
    assert.equal(examples.length, 2);
    cpSync('examples/operator', join(fromTarball, 'operator'), { recursive: true });
    const compilerOptions = { module: 'nodenext', strict: true, types: ['node', 'mocha'] };
    writeFiles(fromTarball, {
      'tsconfig.json': JSON.stringify({ compilerOptions }),
      ...Object.fromEntries(examples.map(([, code], index) => [`example-${index}.ts`, code])),
    });
    // Without skipLibCheck, which would hide a type that our declarations name and the package lacks.
    const errors = await run(fromTarball, resolve('node_modules/.bin/tsc')).catch(({ message }) => message);
    assert.deepEqual(
      errors
        .split('\n')
        .filter((line) => /error TS/.test(line) && !/^node_modules\/(?!poolwright\/)/.test(line)),
      [],
    );

    for (const [index, [, code]] of examples.entries()) {
      const promised = [...code.matchAll(/^console\.log.* \/\/ (.*\n)/gm)].map(([, line]) => line);
      assert.equal(await run(fromTarball, process.execPath, `example-${index}.js`), promised.join(''));
    }
    const program = `await import('poolwright/testing');
      console.log((await import('./operator/site.js')).Site.crd().metadata.name);`;
    assert.equal(
      await run(fromTarball, process.execPath, '--input-type=module', '-e', program),
      'sites.example.com\n',
    );
  });

  it('compiles and runs the provider of docs/providers.md', async () => {
    const guide = readFileSync('docs/providers.md', 'utf8');
    const blocks = [...guide.matchAll(/```(?:ts\n\/\/|yaml\n#) (\S+)\n([^]*?)```/g)];
    assert.equal(blocks.length, 4);
    const dir = join(fromTarball, 'node_modules/.guide');
    const compilerOptions = { module: 'nodenext', strict: true, skipLibCheck: true, types: ['node'] };
    writeFiles(dir, {
      ...Object.fromEntries(blocks.map(([, name, text]) => [name, text])),
      'package.json': '{"type":"module"}',
      'tsconfig.json': JSON.stringify({ compilerOptions }),
      'bad.yaml': blocks[0][2].replace('image:', 'imgae:'),
    });
    await run(dir, resolve('node_modules/.bin/tsc'));
    const node = (line: string) => run(dir, process.execPath, ...line.split(' ').slice(1));
    const [compile, contract, validate, catalog, operate] = /```sh\n([^]*?)\n```/.exec(guide)[1].split('\n');
    assert.equal(compile, 'npx tsc');
    assert.match(await node(contract), /pass 8\n.*fail 0/);
    await node(validate);
    await assert.rejects(node('node main.js validate bad.yaml'), /bad.yaml:6:.*provider.image/);
    await node(catalog);
    assert.match(readFileSync(join(dir, 'catalog.json'), 'utf8'), /"name":"medium"/);

    const { kubeconfig } = plane();
    const client = await connect({ kubeconfig });
    await installResources(client).finally(() => client.close());
    await runProgram('kubectl', ['apply', '-f', join(dir, 'pools.yaml')], { kubeconfig });
    const child = spawn(process.execPath, [...operate.split(' ').slice(1), '--kubeconfig', kubeconfig], {
      cwd: dir,
      env,
      stdio: 'ignore',
    });
    const ended = once(child, 'close');
    try {
      const launched = () =>
        readdirSync(join(dir, 'machines/prod')).map((name) =>
          JSON.parse(readFileSync(join(dir, 'machines/prod', name), 'utf8')),
        );
      await eventually(
        () =>
          assert.deepEqual(
            launched().map(({ image }) => image),
            ['debian-13'],
          ),
        { timeout: 120_000 },
      );
    } finally {
      child.kill();
      await ended;
    }
  });

  it('writes a project that installs, builds, passes its tests and deploys', async () => {
    await assert.rejects(poolwright(fromTarball, 'init operator node_modules'), /not empty/);
    const project = join(folder(), 'My Pages');
    await run(fromTarball, join(fromTarball, 'node_modules/.bin/poolwright'), 'init', 'operator', project);
    await npm(project, 'install');
    assert.match(await run(project, 'npm', 'test'), /3 passing/);

    const client = await connect({ kubeconfig: plane().kubeconfig });
    const operator = await deployOperator({ client, controlPlane: plane() }, [join(project, 'dist/main.js')]);
    try {
      const path = '/apis/example.com/v1/namespaces/default/sites';
      await client.request({
        method: 'POST',
        path,
        body: { apiVersion: 'example.com/v1', kind: 'Site', metadata: { name: 'a' }, spec: { body: '' } },
      });
      await eventually(async () =>
        assert.equal((await client.request({ path: `${path}/a` })).status.conditions[0].reason, 'NoLayout'),
      );
      assert.ok(await client.get(Deployment, 'my-pages', 'my-pages'));
    } finally {
      await operator.stop();
      client.close();
    }
  });

  it('runs the demo to its end', async () => {
    assert.match(await demo, /Done in /);
  });
});
