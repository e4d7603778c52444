import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { devNull, tmpdir } from 'node:os';
import { dirname, join } from 'node:path';

/** File contents by path. `null` removes a file or folder, and `{link}` makes a symbolic link. */
export type Files = Record<string, string | Uint8Array | { link: string } | null>;

export function writeFiles(dir: string, files: Files) {
  for (const [name, content] of Object.entries(files)) {
    const path = join(dir, name);
    rmSync(path, { recursive: true, force: true });
    if (content === null) continue;
    mkdirSync(dirname(path), { recursive: true });
    if (typeof content === 'object' && 'link' in content) symlinkSync(content.link, path);
    else writeFileSync(path, content);
  }
}

/** A repository in a temporary folder, on the branch main, untouched by the user's Git settings. */
export function createRepo(objectFormat = 'sha1') {
  const dir = mkdtempSync(join(tmpdir(), 'poolwright-repo-'));
  const env = { PATH: process.env.PATH, GIT_CONFIG_GLOBAL: devNull, GIT_CONFIG_NOSYSTEM: '1' };
  const identity = ['-c', 'user.name=Test', '-c', 'user.email=test@example.com'];
  const git = (...args: string[]) =>
    execFileSync('git', [...identity, ...args], { cwd: dir, env, encoding: 'utf8', stdio: 'pipe' }).trim();
  git('init', '--initial-branch=main', `--object-format=${objectFormat}`);
  return {
    dir,
    url: dir,
    git,
    /** Commits these changes on top of the files so far, and gives the commit's id. */
    commit(files: Files, message = 'Change the pools') {
      writeFiles(dir, files);
      git('add', '--all');
      git('commit', '--allow-empty', '--message', message);
      return git('rev-parse', 'HEAD');
    },
    /** Has it serve partial fetches, as the forges do. */
    allowFilters: () => void git('config', 'uploadpack.allowFilter', 'true'),
    remove: () => rmSync(dir, { recursive: true, force: true }),
  };
}

export type Repo = ReturnType<typeof createRepo>;
