import { execFile } from 'node:child_process';
import { cp, mkdir, mkdtemp, readdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { printable, refuse } from '../../../../gitops/load/problem.js';
import { packagePath } from '../../package-path.js';
import { projectFiles, tarball } from './project.js';

interface Package {
  files: string[];
  dependencies: Record<string, string>;
  devDependencies: Record<string, string>;
}

/** Packs a copy without its scripts, which would build it again. */
async function packSelf(own: Package, target: string): Promise<void> {
  const dir = await mkdtemp(join(tmpdir(), 'poolwright-pack-'));
  try {
    for (const folder of new Set(own.files.map((it) => it.replace(/\/\*.*/, ''))))
      await cp(packagePath(folder), join(dir, folder), { recursive: true });
    await writeFile(join(dir, 'package.json'), JSON.stringify({ ...own, scripts: undefined }, null, 2));
    const { stdout } = await promisify(execFile)('npm', ['pack', '--silent'], { cwd: dir });
    await cp(join(dir, stdout.trim()), target);
  } finally {
    await rm(dir, { recursive: true, force: true });
  }
}

export async function initOperator(given: string): Promise<void> {
  const dir = resolve(given);
  const present = await readdir(dir).catch((error: unknown) => {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return [];
    refuse({ file: given }, 'this is not a folder that can be read', 'name a new folder');
  });
  if (present.some((name) => name !== '.git'))
    refuse({ file: given }, 'this folder is not empty', 'name a new folder');
  const words = basename(dir)
    .toLowerCase()
    .replace(/[^a-z\d]+/g, '-');
  const name = /[a-z]([-a-z\d]{0,40}[a-z\d])?/.exec(words)?.[0] ?? 'operator';

  const own = JSON.parse(await readFile(packagePath('package.json'), 'utf8')) as Package;
  const files = projectFiles(name, { ...own.dependencies, ...own.devDependencies });
  for (const file of await readdir(packagePath('examples/operator')))
    files[`src/${file}`] = (await readFile(packagePath(`examples/operator/${file}`), 'utf8')).replace(
      "name: 'sites', declare",
      `name: '${name}', declare`,
    );

  // Everything is made first, so that a failure leaves no half of a project.
  await mkdir(dir, { recursive: true });
  const staged = await mkdtemp(join(dir, '.init-'));
  try {
    await packSelf(own, join(staged, tarball));
    for (const [path, text] of Object.entries(files)) {
      await mkdir(dirname(join(staged, path)), { recursive: true });
      await writeFile(join(staged, path), text);
    }
    for (const entry of await readdir(staged)) await rename(join(staged, entry), join(dir, entry));
  } finally {
    await rm(staged, { recursive: true, force: true });
  }
  process.stdout.write(
    `${printable(`Wrote the operator ${name} to ${given}.`)} In that folder, run: npm install && npm test\n`,
  );
}
