// The YAML and JSON files under a path of a commit.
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
import { CommitTree, type Located, type Repository } from './commit-tree.js';
import type { TreeEntry } from './objects.js';

interface Reached extends Located {
  /** From the path that was asked for, by way of any links. */
  name: string;
}

/**
 * The same files as `readManifests` would take from a checkout, with their paths from the repository's root. Gives
 * nothing only if the commit plainly lacks the path, and refuses one that a link or a submodule hides.
 */
export async function readTree(
  repository: Repository,
  commit: string,
  path: string,
): Promise<Folder | undefined> {
  const tree = await CommitTree.open(repository, commit);
  const root = await tree.rootAt(path);
  if (!root) return undefined;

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
  const idsOf = (entries: readonly TreeEntry[]): string[] => entries.map(({ id }) => id);
  await repository.fetchFiles?.(links.length > 1 ? idsOf(links) : []);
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

  const sizeOf = await tree.sizes(idsOf([...manifests, ...others]));
  checkFolderSize(path, idsOf(manifests).map(sizeOf));
  const isShort = (id: string): boolean => sizeOf(id) < longestLink;
  const contentOf = await tree.contents([...idsOf(manifests), ...idsOf(others).filter(isShort)]);
  for (const other of others) {
    const text = isShort(other.id) ? String(contentOf(other.id)) : undefined;
    skip(other, judgeOtherFile(other.name, sizeOf(other.id), text));
  }
  return { files: manifests.map(({ path, name, id }) => ({ path, name, bytes: contentOf(id) })), skipped };
}
