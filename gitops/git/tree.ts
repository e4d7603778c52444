// Reads a commit's files from Git's objects. Nothing is checked out, so no path or link can touch the disk.
import { posix } from 'node:path';
import {
  checkFolderSize,
  isHidden,
  isManifestName,
  limits,
  type Folder,
  type Skipped,
} from '../load/index.js';
import { refuse } from '../load/problem.js';
import { danglingLink, judgeOtherFile, longestLink, submodule, type Finding } from '../load/skipped.js';
import { parseTree, readObjects, readSizes, rootTreeOf, type Run, type TreeEntry } from './objects.js';

interface Located extends TreeEntry {
  /** From the repository's root, with no link in it. */
  path: string;
}

interface Reached extends Located {
  /** From the path that was asked for, by way of any links. */
  name: string;
}

/** Where a path leads. `through` is the last link on the way, and a submodule ends the way early. */
type Destination = Located | { type: 'outside' } | { type: 'nowhere'; through: string | undefined };

/** A commit's folders, each read when it is first needed. */
class CommitTree {
  readonly #run: Run;
  readonly #root: Located;
  readonly #folders = new Map<string, Map<string, TreeEntry>>();

  constructor(run: Run, id: string) {
    this.#run = run;
    this.#root = { type: 'folder', id, path: '.' };
  }

  /** Reads these folders with one run of git. */
  async load(folders: readonly TreeEntry[]): Promise<void> {
    const ids = folders.map(({ id }) => id).filter((id) => !this.#folders.has(id));
    const contentOf = await readObjects(this.#run, 'tree', ids);
    for (const id of ids) this.#folders.set(id, parseTree(id, contentOf(id)));
  }

  async entries(folder: TreeEntry): Promise<Map<string, TreeEntry>> {
    await this.load([folder]);
    return this.#folders.get(folder.id) ?? new Map();
  }

  /** What a link holds. One that is too long to be a path holds nothing. */
  async target({ id }: TreeEntry): Promise<string> {
    if ((await readSizes(this.#run, [id]))(id) > 4096) return '';
    return String((await readObjects(this.#run, 'blob', [id]))(id));
  }

  /** Follows links as a file system would. */
  async follow(path: string): Promise<Destination> {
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
        above.push(here);
        here = next;
        continue;
      }
      through = next.path;
      const target = await this.target(next);
      if (target.startsWith('/')) return { type: 'outside' };
      if (target === '' || ++hops > 40) return { type: 'nowhere', through };
      steps.unshift(...target.split('/'));
    }
    return here;
  }
}

/**
 * The same files as `readManifests` would take from a checkout, with their paths from the repository's root. Gives
 * nothing only if the commit plainly lacks the path, and refuses one that a link or a submodule hides.
 */
export async function readTree(run: Run, commit: string, path: string): Promise<Folder | undefined> {
  const tree = new CommitTree(run, await rootTreeOf(run, commit));
  const root = await tree.follow(path);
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

  const manifests: Reached[] = [];
  const others: Reached[] = [];
  const links: Reached[] = [];
  const skipped: Skipped[] = [];
  const skip = ({ path, name }: Reached, finding: Finding | undefined): void => {
    if (finding) skipped.push({ file: path, name, ...finding });
  };
  const seen = new Set<string>();
  let count = 0;

  /** Goes through the folders a level at a time. */
  async function add(start: Reached): Promise<void> {
    for (let level = [start]; level.length > 0;) {
      const folders: Reached[] = [];
      for (const entry of level) {
        const isManifest = entry.name === '.' || isManifestName(posix.basename(entry.name));
        if (entry.type === 'file' && !isManifest) others.push(entry);
        else if (entry.type === 'submodule') skip(entry, submodule(entry.id));
        else if (!seen.has(entry.path)) {
          seen.add(entry.path);
          ({ file: manifests, folder: folders, link: links })[entry.type].push(entry);
        }
      }
      await tree.load(folders);
      level = [];
      for (const folder of folders) {
        for (const [name, entry] of await tree.entries(folder)) {
          if (isHidden(name)) continue;
          if (++count > limits.treeEntries) {
            const cause = `more than the limit of ${limits.treeEntries} files and folders`;
            refuse({ file: path }, cause, 'name a folder that holds only the pools');
          }
          level.push({ ...entry, path: posix.join(folder.path, name), name: posix.join(folder.name, name) });
        }
      }
    }
  }
  await add({ ...root, name: '.' });
  // Links go last, so that a file which is reached both ways is read once, under its own name.
  for (const link of links) {
    const target = await tree.follow(link.path);
    const isManifest = isManifestName(posix.basename(link.name));
    if ('id' in target && !(isManifest && target.type === 'submodule')) {
      await add({ ...target, name: link.name });
    } else if (isManifest || (target.type === 'outside' && posix.extname(link.name) === '')) {
      const cause = `the link leads ${target.type === 'nowhere' ? 'nowhere' : 'out of the repository'}`;
      refuse({ file: link.path }, cause, 'point it at a file of the repository, or remove it');
    } else {
      skip(link, danglingLink(link.name, await tree.target(link)));
    }
  }

  const idsOf = (entries: readonly TreeEntry[]): string[] => entries.map(({ id }) => id);
  const sizeOf = await readSizes(run, idsOf([...manifests, ...others]));
  checkFolderSize(path, idsOf(manifests).map(sizeOf));
  const isShort = (id: string): boolean => sizeOf(id) < longestLink;
  const contentOf = await readObjects(run, 'blob', [...idsOf(manifests), ...idsOf(others).filter(isShort)]);
  for (const other of others) {
    const text = isShort(other.id) ? String(contentOf(other.id)) : undefined;
    skip(other, judgeOtherFile(other.name, sizeOf(other.id), text));
  }
  return { files: manifests.map(({ path, name, id }) => ({ path, name, bytes: contentOf(id) })), skipped };
}
