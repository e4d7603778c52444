// The old templates and pools, from the Git repository that holds the new ones. Nothing is checked out.
import { execFile } from 'node:child_process';
import { statSync } from 'node:fs';
import { dirname, posix, relative, resolve, sep } from 'node:path';
import { readTree, type Run } from '../../../gitops/git/tree.js';
import { InputError, parseManifests, type Manifests } from '../../../gitops/load/index.js';
import { quote } from '../../../gitops/load/problem.js';

/** Unlike the sync's, this git has the user's settings, so that a partial clone can fetch what it lacks. */
function gitIn(cwd: string): Run {
  return (args, input) =>
    new Promise((done, fail) => {
      const env = { ...process.env, GIT_TERMINAL_PROMPT: '0' };
      const child = execFile(
        'git',
        args,
        { cwd, env, encoding: 'buffer', maxBuffer: 2 ** 30 },
        (error, stdout, stderr) => {
          if (!error) done(stdout);
          else if (error.code === 'ENOENT') fail(new Error('git is not installed'));
          else
            fail(
              new Error(
                stderr
                  .toString()
                  .trim()
                  .replace(/^fatal: /, '') || error.message,
              ),
            );
        },
      );
      child.stdin?.on('error', () => undefined).end(input);
    });
}

/** Nothing, if the commit has no such path. `path` is as on the disk, where it need not exist any more. */
export async function readBase(ref: string, path: string): Promise<Manifests | undefined> {
  let folder = resolve(path);
  while (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) folder = dirname(folder);
  const git = gitIn(folder);
  const prefix = await git(['rev-parse', '--show-prefix']).catch((error: unknown) => {
    throw new Error(
      `--base cannot read the repository of ${path}: ${(error as Error).message}; give --base-path instead`,
    );
  });
  const commit = await git(['rev-parse', '--verify', '--end-of-options', `${ref}^{commit}`]).catch(() => {
    throw new Error(
      `--base ${quote(ref)} names no commit here; check the name, or fetch it if this clone is shallow`,
    );
  });
  const inside = posix.join(String(prefix).replace(/\n$/, ''), ...relative(folder, resolve(path)).split(sep));
  try {
    const files = await readTree(git, String(commit).trim(), inside);
    return files && parseManifests(files);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    throw new InputError(error.problems.map((problem) => ({ ...problem, file: `${ref}:${problem.file}` })));
  }
}
