// The old templates and pools, from the Git repository that holds the new ones. The work tree and the index stay as they are.
import { statSync } from 'node:fs';
import { mkdtemp, realpath, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join, posix, relative, resolve, sep } from 'node:path';
import type { Run } from '../../../gitops/git/objects.js';
import { gatherOverlay, hasKustomization } from '../../../gitops/git/overlay.js';
import { runGit } from '../../../gitops/git/run.js';
import { readTree } from '../../../gitops/git/tree.js';
import { writeOverlay } from '../../../gitops/kustomize/files.js';
import {
  InputError,
  parseManifests,
  type Folder,
  type Loaded,
  type ManifestOptions,
} from '../../../gitops/load/index.js';
import { quote } from '../../../gitops/load/problem.js';
import { readOverlay } from './overlay.js';

/** Unlike the sync's, this git has the user's settings, so that a partial clone can fetch what it lacks. */
function gitIn(baseDir: string): Run {
  // CI systems and Git's own hooks pass settings in GIT_CONFIG_* variables, which simple-git refuses by default.
  const options = { baseDir, allowConfig: ['*'], unsafe: { allowUnsafeConfigEnvCount: true } };
  // A hook's variables name its repository from the top of the work tree. Anywhere else, git would take that folder for the top.
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^GIT_(DIR|WORK_TREE|INDEX_FILE|PREFIX)$/.test(name),
  );
  const env = { ...Object.fromEntries(inherited), GIT_TERMINAL_PROMPT: '0', GIT_NO_REPLACE_OBJECTS: '1' };
  return (args, input) =>
    runGit(args, options, env, input).catch((cause: unknown) => {
      const message = (cause as Error).message.trim().replace(/^fatal: /, '');
      throw new Error(message.includes('spawn git ENOENT') ? 'git is not installed' : message, { cause });
    });
}

/** A path on the disk, where it need not exist any more, in the repository that holds it. */
export class Checkout {
  /** Runs git in the path, or in the nearest folder above it. */
  readonly git: Run;
  /** The path, from where `git` runs. */
  readonly below: string;
  readonly #inside: string;

  private constructor(git: Run, prefix: string, below: string) {
    this.git = git;
    this.below = below;
    this.#inside = posix.join(prefix, below);
  }

  static async open(path: string): Promise<Checkout> {
    let folder = resolve(path);
    while (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) folder = dirname(folder);
    const git = gitIn(folder);
    const prefix = String(await git(['rev-parse', '--show-prefix'])).replace(/\n$/, '');
    return new Checkout(git, prefix, posix.join('.', ...relative(folder, resolve(path)).split(sep)));
  }

  commitOf(ref: string): Promise<string | undefined> {
    return this.git(['rev-parse', '--verify', '--end-of-options', `${ref}^{commit}`]).then(
      (output) => String(output).trim(),
      () => undefined,
    );
  }

  /** The path, or a file of it, as the sync would read it in that commit. Nothing, if the commit lacks it. */
  read(commit: string, name = '.'): Promise<Folder | undefined> {
    return readTree({ run: this.git }, commit, posix.join(this.#inside, name));
  }

  /** The path as an overlay in that commit. The files that it names are copied to a temporary folder. */
  async render(commit: string, options: ManifestOptions): Promise<Loaded | undefined> {
    const repository = { run: this.git };
    // The change may be the one that makes an overlay of a plain folder.
    const overlay =
      (await hasKustomization(repository, commit, this.#inside)) &&
      (await gatherOverlay(repository, commit, this.#inside, { confined: false }));
    if (!overlay) return this.read(commit).then((files) => files && parseManifests(files, options));
    const root = await realpath(await mkdtemp(join(tmpdir(), 'poolwright-base-')));
    try {
      await writeOverlay(overlay, root);
      return await readOverlay(join(root, dirname(overlay.kustomization)), options, {
        name: this.#inside,
        root,
      });
    } finally {
      await rm(root, { recursive: true, force: true });
    }
  }
}

/** Nothing, if the commit has no such path. */
export async function readBase(
  ref: string,
  path: string,
  { kustomize = false, ...options }: ManifestOptions & { kustomize?: boolean } = {},
): Promise<Loaded | undefined> {
  const checkout = await Checkout.open(path).catch((error: unknown) => {
    throw new Error(
      `--base cannot read the repository of ${path}: ${(error as Error).message}; give --base-path instead`,
    );
  });
  const commit = await checkout.commitOf(ref);
  if (commit === undefined)
    throw new Error(
      `--base ${quote(ref)} names no commit here; check the name, or fetch it if this clone is shallow`,
    );
  try {
    if (kustomize) return await checkout.render(commit, options);
    const folder = await checkout.read(commit);
    return folder && parseManifests(folder, options);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    throw new InputError(error.problems.map((problem) => ({ ...problem, file: `${ref}:${problem.file}` })));
  }
}
