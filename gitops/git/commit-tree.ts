// A commit as a file system. Nothing is checked out, so no path or link can touch the disk.
import { posix } from 'node:path';
import { refuse } from '../load/problem.js';
import { submodule } from '../load/skipped.js';
import { parseTree, readObjects, readSizes, rootTreeOf, type Run, type TreeEntry } from './objects.js';

export interface Repository {
  run: Run;
  /** Fetches those of these files that a partial fetch left out. Without it, that is up to git. */
  fetchFiles?: (ids: readonly string[]) => Promise<void>;
}

export interface Located extends TreeEntry {
  /** From the repository's root, with no link in it. */
  path: string;
}

/** Where a path leads. `through` is the last link on the way, and a submodule ends the way early. */
type Destination = Located | { type: 'outside' } | { type: 'nowhere'; through: string | undefined };

/** Is told of each folder on a way, and of each link with what it holds. */
export type OnStep = (path: string, target?: string) => void;

/** A commit's folders, each read when it is first needed. */
export class CommitTree {
  readonly #repository: Repository;
  readonly #root: Located;
  readonly #folders = new Map<string, Map<string, TreeEntry>>();

  private constructor(repository: Repository, id: string) {
    this.#repository = repository;
    this.#root = { type: 'folder', id, path: '.' };
  }

  static async open(repository: Repository, commit: string): Promise<CommitTree> {
    return new CommitTree(repository, await rootTreeOf(repository.run, commit));
  }

  /** Has the files at hand, by one fetch at most, and gives a function from each id to its size. */
  async sizes(ids: readonly string[]): Promise<(id: string) => number> {
    await this.#repository.fetchFiles?.(ids);
    return readSizes(this.#repository.run, ids);
  }

  /** Call `sizes` first. */
  contents(ids: readonly string[]): Promise<(id: string) => Buffer> {
    return readObjects(this.#repository.run, 'blob', ids);
  }

  /** Reads these folders with one run of git. */
  async load(folders: readonly TreeEntry[]): Promise<void> {
    const ids = folders.map(({ id }) => id).filter((id) => !this.#folders.has(id));
    const contentOf = await readObjects(this.#repository.run, 'tree', ids);
    for (const id of ids) this.#folders.set(id, parseTree(id, contentOf(id)));
  }

  async entries(folder: TreeEntry): Promise<Map<string, TreeEntry>> {
    await this.load([folder]);
    return this.#folders.get(folder.id) ?? new Map();
  }

  /** What a link holds. One that is too long to be a path holds nothing. */
  async target({ id }: TreeEntry): Promise<string> {
    if ((await this.sizes([id]))(id) > 4096) return '';
    return String((await this.contents([id]))(id));
  }

  /** Follows links as a file system would. */
  async follow(path: string, onStep?: OnStep): Promise<Destination> {
    const steps = path.split('/');
    const above: Located[] = [];
    let here = this.#root;
    let through: string | undefined;
    let hops = 0;
    for (let step = steps.shift(); step !== undefined && here.type !== 'submodule'; step = steps.shift()) {
      if (step === '' || step === '.') continue;
      if (step === '..') {
        const parent = above.pop();
        if (!parent) return { type: 'outside' };
        here = parent;
        continue;
      }
      // A file in the middle of a path is most likely a link that was checked in as text.
      if (here.type !== 'folder') return { type: 'nowhere', through: here.path };
      const entry = (await this.entries(here)).get(step);
      if (!entry) return { type: 'nowhere', through };
      const next = { ...entry, path: posix.join(here.path, step) };
      if (next.type !== 'link') {
        if (next.type === 'folder') onStep?.(next.path);
        above.push(here);
        here = next;
        continue;
      }
      through = next.path;
      const target = await this.target(next);
      if (target.startsWith('/')) return { type: 'outside' };
      if (target === '' || ++hops > 40) return { type: 'nowhere', through };
      onStep?.(next.path, target);
      steps.unshift(...target.split('/'));
    }
    return here;
  }

  /** As `follow`, for a source's own path. Gives nothing only if the commit plainly lacks it. */
  async rootAt(path: string): Promise<Located | undefined> {
    const root = await this.follow(path);
    if (root.type === 'outside')
      refuse({ file: path }, 'the path leads out of the repository', 'correct spec.path');
    if (root.type === 'nowhere') {
      if (root.through === undefined) return undefined;
      refuse(
        { file: root.through },
        `the way to ${path} leads nowhere from here`,
        'correct the link, or spec.path',
      );
    }
    if (root.type === 'submodule')
      refuse({ file: root.path }, submodule(root.id).cause, submodule(root.id).fix);
    return root;
  }
}
