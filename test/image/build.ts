// Builds the project's Containerfile with buildah, and with no registry. The base is a stand-in for node:26-alpine:
// this machine's Node.js and npm, on Debian's packages.
import { execFile } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, realpathSync, rmSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { findSystemProgram } from '../../operator/sandbox/programs/find.js';
import { writeFiles } from '../support/git.js';
import { findPrograms } from '../support/programs.js';

export const image = { repository: 'localhost/poolwright', tag: 'test' };

const project = fileURLToPath(new URL('../..', import.meta.url));
const apk = fileURLToPath(new URL('apk.sh', import.meta.url));
const base = 'localhost/stand-in:test';
/** What Node.js, the Containerfile's commands and apk.sh need. */
const basePackages = ['coreutils', 'dash', 'dpkg', 'libstdc++6', 'tar'];
/** What `apk add` may name. */
const packages = ['ca-certificates', 'git', 'gnupg', 'openssh-client', 'tini'];

const run = async (program: string, args: string[], env = process.env) =>
  (await promisify(execFile)(program, args, { env, maxBuffer: 2 ** 26 })).stdout.trim();

const npmDir = () => join(dirname(realpathSync(process.execPath)), '../lib/node_modules/npm');

/** Throws an error that says what this machine lacks, and how to get it. */
export function checkBuilder() {
  const needs = [
    process.getuid?.() !== 0 && 'root. Run: sudo env "PATH=$PATH" npm run test:image',
    !findSystemProgram('buildah') && 'buildah. Run: apt-get install buildah',
    !findSystemProgram('apt-get') && "Debian's packages. Run it on Debian.",
    !existsSync(npmDir()) && `npm in ${npmDir()}. Use a Node.js from nodejs.org.`,
  ].filter(Boolean);
  if (needs.length > 0) throw new Error(needs.map((need) => `The image's test needs ${need}`).join('\n'));
}

/** With an empty list of installed packages, apt also fetches all that they depend on. It installs nothing. */
async function download(names: string[], dir: string) {
  mkdirSync(join(dir, 'partial'), { recursive: true });
  const settings = [
    ...['Dir::State::status=/dev/null', `Dir::State::extended_states=${dir}/states`, 'Debug::NoLocking=true'],
    ...[`Dir::Cache=${dir}`, `Dir::Cache::archives=${dir}`],
  ].flatMap((setting) => ['-o', setting]);
  const flags = ['--yes', '--download-only', '--no-install-recommends'];
  await run('apt-get', ['install', ...flags, ...settings, ...names]).catch((cause) => {
    throw new Error(`Could not download ${names.join(', ')}. Run: apt-get update\n${cause.stderr}`, {
      cause,
    });
  });
}

async function assembleBase(root: string, debs: string) {
  for (const folder of ['bin', 'sbin', 'lib', 'lib64']) {
    mkdirSync(join(root, 'usr', folder), { recursive: true });
    symlinkSync(`usr/${folder}`, join(root, folder));
  }
  await run(apk, ['add', 'base'], { ...process.env, PACKAGES: debs, ROOT: root });
  cpSync(apk, join(root, 'usr/sbin/apk'));
  cpSync(realpathSync(process.execPath), join(root, 'usr/local/bin/node'));
  cpSync(npmDir(), join(root, 'usr/local/lib/node_modules/npm'), { recursive: true, verbatimSymlinks: true });
  writeFiles(root, {
    'usr/local/bin/npm': { link: '../lib/node_modules/npm/bin/npm-cli.js' },
    'etc/passwd': 'root:x:0:0::/root:/bin/sh\nnode:x:1000:1000::/home/node:/bin/sh\n',
    'etc/group': 'root:x:0:\nnode:x:1000:\n',
    // npm's cache is keyed by the registry's address.
    'root/.npmrc': `offline=true\nupdate-notifier=false\nregistry=${await npmSetting('registry')}\n`,
  });
  mkdirSync(join(root, 'tmp'));
  // The image's user must read it, whatever the umask.
  await run('chmod', ['-R', 'a+rX', root]);
  await run('chmod', ['1777', join(root, 'tmp')]);
}

const npmSetting = (name: string) => run('npm', ['config', 'get', name]);

/**
 * Runs buildah with no network, and with mounts that end with it. Whatever its flags, it keeps a cache in
 * /var/lib/containers, so that folder is covered.
 */
function buildah(dir: string, ...args: string[]) {
  const script = 'mkdir -p /var/lib/containers && mount -t tmpfs cache /var/lib/containers && exec "$@"';
  const storage = ['--root', join(dir, 'storage'), '--runroot', join(dir, 'run'), '--storage-driver', 'vfs'];
  const command = ['sh', '-c', script, 'sh', findSystemProgram('buildah')!, ...storage, ...args];
  return run('unshare', ['--net', '--mount', ...command], { PATH: process.env.PATH, HOME: dir, TMPDIR: dir });
}

/** Builds the image in the empty folder `dir`, and gives the path of its archive. */
export async function buildImage(dir: string) {
  const work = join(dir, 'work');
  const [root, debs] = [join(work, 'root'), join(work, 'packages')];
  await download(basePackages, join(debs, 'base'));
  for (const name of packages) await download([name], join(debs, name));
  // Debian has no kustomize.
  cpSync((await findPrograms(['kustomize'])).kustomize, join(debs, 'kustomize/program'), {
    dereference: true,
  });
  await assembleBase(root, debs);

  const container = await buildah(work, 'from', '--pull=never', 'scratch');
  await buildah(work, 'copy', container, root, '/');
  await buildah(work, 'config', '--env', 'PATH=/usr/local/bin:/usr/sbin:/usr/bin', container);
  await buildah(work, 'commit', '--rm', container, base);

  const name = `${image.repository}:${image.tag}`;
  await buildah(
    work,
    ...['build', '--pull=never', '--isolation=chroot'],
    // By default buildah raises these, which root may not do in a container.
    ...['--ulimit=nofile=4096:4096', '--ulimit=nproc=4096:4096'],
    ...[`--build-arg=BASE=${base}`, `--tag=${name}`, `--volume=${debs}:/mnt/packages:ro`],
    // An overlay, so the user's cache is left as it is.
    `--volume=${await npmSetting('cache')}/_cacache:/root/.npm/_cacache:O`,
    project,
  ).catch((cause) => {
    if (!cause.stderr?.includes('ENOTCACHED')) throw new Error(`${cause.stdout}\n${cause.stderr}`);
    throw new Error("npm's cache lacks a package, and the build has no network. Run: npm ci", { cause });
  });
  const archive = join(dir, 'poolwright.tar');
  await buildah(work, 'push', name, `docker-archive:${archive}:${name}`);
  rmSync(work, { recursive: true });
  return archive;
}
