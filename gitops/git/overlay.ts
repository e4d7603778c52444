// Follows a kustomization through a commit, and gathers the files that it names.
import { posix } from 'node:path';
import { checkFolderSize, limits, type Overlay } from '../load/index.js';
import {
  kustomizationNames,
  parseAsKustomize,
  pluginReferences,
  referencesOf,
  type Reference,
} from '../load/kustomization.js';
import { refuseSize } from '../load/limits.js';
import { quote, refuse } from '../load/problem.js';
import { decode } from '../load/text.js';
import { isRemote } from '../load/unrendered.js';
import { CommitTree, type Located, type OnStep, type Repository } from './commit-tree.js';

export interface GatherOptions {
  /** Refuses all that lies outside the commit: addresses, programs and paths. Otherwise that is left to kustomize. */
  confined: boolean;
}

/** A file to read. Its references are from `folder`, which is its kustomization's. */
interface Wanted {
  file: Located;
  role: Reference['role'] | 'kustomization';
  folder: string;
}

/** Why a reference cannot be followed. */
type Obstacle = readonly [cause: string, fix: string];

async function kustomizationIn(tree: CommitTree, folder: Located, onStep?: OnStep): Promise<Wanted[]> {
  const found: Wanted[] = [];
  // kustomize refuses a folder that has several.
  for (const name of kustomizationNames) {
    const file = await tree.follow(posix.join(folder.path, name), onStep);
    if (file.type === 'file') found.push({ file, role: 'kustomization', folder: folder.path });
  }
  return found;
}

export async function hasKustomization(
  repository: Repository,
  commit: string,
  path: string,
): Promise<boolean> {
  const tree = await CommitTree.open(repository, commit);
  const root = await tree.rootAt(path);
  return root !== undefined && (await kustomizationIn(tree, root)).length > 0;
}

/** Gives nothing only if the commit plainly lacks the path. Fetches once for each level of kustomizations. */
export async function gatherOverlay(
  repository: Repository,
  commit: string,
  path: string,
  { confined }: GatherOptions,
): Promise<Overlay | undefined> {
  const tree = await CommitTree.open(repository, commit);
  const root = await tree.rootAt(path);
  if (!root) return undefined;
  const files = new Map<string, Buffer>();
  const resources = new Set<string>();
  const folders = new Set<string>();
  const links = new Map<string, string>();
  const onStep: OnStep = (step, target) =>
    target === undefined ? folders.add(step) : links.set(step, target);

  async function follow(
    { role, text }: Reference,
    folder: string,
  ): Promise<{ found: Wanted[] } | { obstacle: Obstacle }> {
    const stop = (...obstacle: Obstacle): { obstacle: Obstacle } => ({ obstacle });
    if (role === 'program')
      return stop(`this would run ${text}, and the sync runs no other program`, 'commit its output');
    // kustomize fetches a URL even if a file has that name.
    const file = /^\/|^https?:/i.test(text) ? undefined : await tree.follow(posix.join(folder, text), onStep);
    // An address may hold a password, so it is not shown.
    if (isRemote(text) && file?.type !== 'file')
      return stop(
        'this address is remote, and the sync reads only the commit',
        'commit a copy of what it names',
      );
    if (!file || file.type === 'outside')
      return stop(`${quote(text)} leads out of the repository`, 'name something in the repository');
    if (file.type === 'nowhere')
      return stop(`${quote(text)} is not in the commit`, 'restore it, or take it off the list');
    if (file.type === 'submodule')
      return stop(`${quote(text)} is in a submodule, which is not fetched`, 'commit a copy of it');
    if (file.type === 'file') return { found: [{ file, role, folder }] };
    // What a folder renders could configure any plugin, and is known only to kustomize.
    if (role === 'file' || (role === 'plugin' && confined))
      return stop(`${quote(text)} is a folder`, 'name its files');
    const found = await kustomizationIn(tree, file, onStep);
    return found.length > 0
      ? { found }
      : stop(`${quote(text)} is a folder with no kustomization`, 'add one, or name its files');
  }

  let level = await kustomizationIn(tree, root, onStep);
  if (!level[0])
    refuse(
      { file: path },
      'this is no folder with a kustomization.yaml',
      'correct spec.path, or remove spec.kustomize',
    );
  const kustomization = posix.join(
    root.path,
    kustomizationNames.find((name) => links.has(posix.join(root.path, name))) ??
      posix.basename(level[0].file.path),
  );
  const seen = new Set<string>();
  const sizes: number[] = [];
  while (level.length > 0) {
    const ids = level.map(({ file }) => file.id);
    const sizeOf = await tree.sizes(ids);
    for (const id of ids) sizes.push(sizeOf(id));
    checkFolderSize(path, sizes);
    const contentOf = await tree.contents(ids);
    const next: Wanted[] = [];
    for (const { file, role, folder } of level) {
      const bytes = contentOf(file.id);
      files.set(file.path, bytes);
      if (role === 'resource') resources.add(file.path);
      if (role !== 'kustomization' && role !== 'plugin') continue;
      if (bytes.length > limits.manifestBytes)
        refuseSize(file.path, limits.manifestBytes, 'split it into several files');
      const documents = parseAsKustomize(file.path, decode(file.path, bytes));
      for (const reference of documents.flatMap(role === 'plugin' ? pluginReferences : referencesOf)) {
        const result = await follow(reference, folder);
        if ('obstacle' in result && confined) refuse(reference.place, ...result.obstacle);
        for (const it of 'found' in result ? result.found : []) {
          const key = JSON.stringify([it.file.path, it.role, it.folder]);
          if (!seen.has(key)) next.push(it);
          seen.add(key);
        }
      }
    }
    level = next;
  }
  return { kustomization, files, resources, folders, links };
}
