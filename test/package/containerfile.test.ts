// This needs neither root nor buildah, unlike test/image, so the steps are carried out in folders. What needs the
// network is stood in for: `npm ci` and `npm prune` by links to the installed packages, and `apk add` not at all.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { replayHtml } from '../../operator/report/replay/html.js';
import { useFolders } from '../support/cli.js';
import { replay } from '../support/replays.js';
import { pageFrom } from './page.js';

const run = promisify(execFile);
const linesOf = (file: string) =>
  readFileSync(file, 'utf8')
    .split('\n')
    .filter((line) => /^[^#]/.test(line));

function linkPackages(dir: string, { dev }: { dev: boolean }) {
  const { packages } = JSON.parse(readFileSync(join(dir, 'package-lock.json'), 'utf8'));
  rmSync(join(dir, 'node_modules'), { recursive: true, force: true });
  for (const [path, entry] of Object.entries<{ dev?: boolean }>(packages)) {
    if (path.lastIndexOf('node_modules/') !== 0 || (entry.dev && !dev) || !existsSync(path)) continue;
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    symlinkSync(resolve(path), join(dir, path));
  }
  if (dev) symlinkSync(resolve('node_modules/.bin'), join(dir, 'node_modules/.bin'));
}

describe('the Containerfile', () => {
  const folder = useFolders();

  it('builds, from the files that it copies, a poolwright that runs without development packages', async () => {
    const context = linesOf('.containerignore').flatMap((line) =>
      line.startsWith('!') ? line.slice(1) : [],
    );
    const stages: string[] = [];
    const settings: Record<string, string> = {};
    let [root, cwd] = ['', ''];
    for (const line of linesOf('Containerfile')) {
      const [step, ...words] = line.split(' ');
      const rest = words.join(' ');
      if (step === 'FROM') stages.push((root = cwd = folder()));
      else if (step === 'WORKDIR') mkdirSync((cwd = join(root, rest)), { recursive: true });
      else if (step === 'COPY') {
        const fromBuild = words[0] === '--from=build';
        const target = words.at(-1)!;
        for (const source of words.slice(fromBuild ? 1 : 0, -1)) {
          assert.ok(fromBuild || context.includes(source), `.containerignore hides ${source}`);
          const to = join(cwd, target, target.endsWith('/') ? source.split('/').at(-1)! : '');
          cpSync(fromBuild ? join(stages[0], source) : source, to, { recursive: true });
          // COPY keeps a file's mode, and these are the modes of a clone that was made with umask 077.
          if (!fromBuild) await run('chmod', ['-R', 'go=', to]);
        }
      } else if (step !== 'RUN') settings[step] = rest;
      else if (/^npm (ci|prune)/.test(rest)) linkPackages(cwd, { dev: !rest.includes('--omit=dev') });
      else if (rest.startsWith('apk add')) settings.packages = rest;
      else {
        mkdirSync(join(root, 'usr/local/bin'), { recursive: true });
        // Types are checked elsewhere.
        const command =
          rest.replaceAll(' /', ` ${root}/`) + (rest.startsWith('npm run build') ? ' --noCheck' : '');
        await run('sh', ['-c', `umask 022 && ${command}`], {
          cwd,
          env: { ...process.env, npm_config_update_notifier: 'false' },
        });
      }
    }

    assert.match(settings.USER, /^[1-9]\d*:[1-9]\d*$/);
    for (const name of ['git', 'kustomize', 'openssh-client', 'tini'])
      assert.ok(settings.packages.split(' ').includes(name), name);
    assert.ok(!existsSync(join(cwd, 'node_modules/typescript')));
    const unreadable = await run('find', ['.', '-type', 'f', '!', '-perm', '-004'], { cwd });
    assert.equal(unreadable.stdout, '', "The image's user cannot read these files");
    assert.equal(await pageFrom(cwd), replayHtml(replay()));
    const program = join(root, 'usr/local/bin', JSON.parse(settings.ENTRYPOINT).at(-1));
    const env = { PATH: dirname(process.execPath), HOME: root, KUBECONFIG: join(root, 'none') };
    await Promise.all([
      run(program, JSON.parse(settings.CMD), { env }).then(({ stdout }) =>
        assert.match(stdout, /^Usage: poolwright/),
      ),
      // It gets as far as looking for a cluster, so all of the operator has been loaded.
      assert.rejects(run(program, ['run', '--cloud=local'], { env }), /kubeconfig/i),
    ]);
  }).timeout(240_000);
});
