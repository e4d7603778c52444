import { execFile } from 'node:child_process';
import { cp, readFile, writeFile } from 'node:fs/promises';
import { devNull } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';

/** The demo's pools in a Git repository that the user's hooks, signing and other settings do not reach. */
export class Repo {
  private constructor(readonly dir: string) {}

  static async create(dir: string, from: string): Promise<Repo> {
    const repo = new Repo(dir);
    await cp(from, dir, { recursive: true });
    await repo.git('init');
    await repo.git('symbolic-ref', 'HEAD', 'refs/heads/main');
    // For commits made by hand, with --keep, as well.
    await repo.git('config', 'user.name', 'poolwright demo');
    await repo.git('config', 'user.email', 'demo@example.com');
    await repo.commit('Add the pools');
    return repo;
  }

  async git(...args: string[]): Promise<string> {
    const env = { PATH: process.env.PATH, GIT_CONFIG_GLOBAL: devNull, GIT_CONFIG_NOSYSTEM: '1', LC_ALL: 'C' };
    try {
      return (await promisify(execFile)('git', args, { cwd: this.dir, env })).stdout.trim();
    } catch (cause) {
      if ((cause as NodeJS.ErrnoException).code !== 'ENOENT') throw cause;
      throw new Error('The demo needs git, which is not on PATH. Install it.', { cause });
    }
  }

  async edit(file: string, before: string, after: string): Promise<void> {
    const path = join(this.dir, file);
    const text = await readFile(path, 'utf8');
    if (!text.includes(before))
      throw new Error(`examples/pools/${file} lacks "${before}", which the demo changes. Restore it.`);
    await writeFile(path, text.replace(before, after));
  }

  async commit(message: string): Promise<void> {
    await this.git('add', '--all');
    await this.git('commit', '--message', message);
  }
}
