import {
  chmod,
  cp,
  mkdir,
  mkdtemp,
  readdir,
  realpath,
  rename,
  rm,
  stat,
  symlink,
  writeFile,
} from 'node:fs/promises';
import { homedir } from 'node:os';
import path from 'node:path';
import type { Program } from './sources.js';

const abandonedAfterMs = 6 * 3600_000;

export const quoted = (word: string): string => `'${word.replaceAll("'", "'\\''")}'`;

/**
 * Installed programs. Each install works in a folder of its own and publishes a program with one rename,
 * so a program in the cache is always whole, and concurrent installs need no lock.
 */
export class ProgramCache {
  readonly dir: string;

  constructor(env: NodeJS.ProcessEnv) {
    const base = env.XDG_CACHE_HOME || path.join(env.HOME || homedir(), '.cache');
    this.dir = path.resolve(base, 'poolwright');
  }

  pathOf({ name, conda }: Program): string {
    const folder = `${conda?.replace('=', '-') ?? name}-${process.platform}-${process.arch}`;
    return path.join(this.dir, 'programs', folder, name);
  }

  async publish(program: Program, file: string): Promise<void> {
    const target = this.pathOf(program);
    await mkdir(path.dirname(target), { recursive: true });
    await chmod(file, 0o755);
    if (!program.needsLibraries) return rename(await realpath(file), target);

    // The program loads its libraries from ../lib, relative to its real path, so both go into one folder.
    const home = await mkdtemp(`${target}-`);
    await cp(path.resolve(file, '../../lib'), path.join(home, 'lib'), {
      recursive: true,
      verbatimSymlinks: true,
    });
    await cp(file, path.join(home, 'bin', program.name), { dereference: true });
    await program.complete?.(path.resolve(file, '../..'), home, program.name);
    await symlink(path.join(path.basename(home), 'bin', program.name), path.join(home, 'link'));
    await rename(path.join(home, 'link'), target);
  }

  /** Keeps all of `root`, and publishes a script that runs `file`, in it, with these variables of folders in it. */
  async publishTree(
    program: Program,
    root: string,
    file: string,
    env: Record<string, string[]>,
  ): Promise<void> {
    const target = this.pathOf(program);
    await mkdir(path.dirname(target), { recursive: true });
    const home = await mkdtemp(`${target}-`);
    await rename(root, home);
    const settings = Object.entries(env).map(
      ([name, folders]) => `${name}=${quoted(folders.map((folder) => path.join(home, folder)).join(':'))}`,
    );
    const script = `#!/bin/sh\n${settings.join(' ')} exec ${quoted(path.join(home, file))} "$@"\n`;
    await writeFile(path.join(home, 'run'), script, { mode: 0o755 });
    await rename(path.join(home, 'run'), target);
  }

  /** Lends a scratch folder on the cache's file system, and clears away those of installs that were killed. */
  async stage(install: (dir: string) => Promise<void>): Promise<void> {
    const staging = path.join(this.dir, 'staging');
    await mkdir(staging, { recursive: true });
    for (const name of await readdir(staging)) {
      const old = path.join(staging, name);
      const changed = (await stat(old).catch(() => undefined))?.mtimeMs ?? Infinity;
      if (Date.now() - changed > abandonedAfterMs) await rm(old, { recursive: true, force: true });
    }
    const dir = await mkdtemp(path.join(staging, 'install-'));
    try {
      await install(dir);
    } finally {
      await rm(dir, { recursive: true, force: true, maxRetries: 3 });
    }
  }
}
