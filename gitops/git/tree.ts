// Reads a commit's files from Git's objects. Nothing is checked out, so no path or link can touch the disk.
import { posix } from 'node:path';
import { checkFolderSize, isHidden, isManifestName, type InputFile } from '../load/index.js';
import { refuse } from '../load/problem.js';

/** Runs git in a repository that has the commit. */
export type Run = (args: string[], input?: string) => Promise<Buffer>;

interface Entry {
  type: 'folder' | 'file' | 'link' | 'submodule';
  id: string;
  size: number;
  children: string[];
}

const types: Record<string, Entry['type']> = { '040000': 'folder', '120000': 'link', '160000': 'submodule' };

async function listTree(run: Run, commit: string): Promise<Map<string, Entry>> {
  const entries = new Map<string, Entry>([['.', { type: 'folder', id: commit, size: 0, children: [] }]]);
  const listing = await run(['ls-tree', '-rtz', '--long', '--full-tree', '--end-of-options', commit]);
  for (const line of listing.toString().split('\0').slice(0, -1)) {
    const tab = line.indexOf('\t');
    const [mode = '', , id = '', size] = line.slice(0, tab).split(/ +/);
    const path = line.slice(tab + 1);
    entries.set(path, { type: types[mode] ?? 'file', id, size: Number(size) || 0, children: [] });
    entries.get(posix.dirname(path))?.children.push(path);
  }
  return entries;
}

async function readBlobs(run: Run, ids: readonly string[]): Promise<Buffer[]> {
  if (ids.length === 0) return [];
  const output = await run(['cat-file', '--batch'], `${ids.join('\n')}\n`);
  let at = 0;
  return ids.map((id) => {
    const start = output.indexOf('\n', at) + 1;
    const size = Number(/^\w+ blob (\d+)\n$/.exec(output.toString('latin1', at, start))?.[1]);
    at = start + size + 1;
    if (!(at <= output.length)) throw new Error(`the object ${id} is missing or damaged`);
    return output.subarray(start, start + size);
  });
}

/** The same files as `readManifests` would take from a checkout, named from the repository's root. */
export async function readTree(run: Run, commit: string, path: string): Promise<InputFile[] | undefined> {
  const entries = await listTree(run, commit);

  /** Follows links as a file system would. `escapes` stands for any path outside the repository. */
  async function follow(start: string): Promise<{ path: string; entry: Entry } | 'escapes' | undefined> {
    const steps = start.split('/');
    let here = '.';
    let hops = 0;
    for (let step = steps.shift(); step !== undefined; step = steps.shift()) {
      const next = posix.join(here, step);
      if (next === '..') return 'escapes';
      const entry = entries.get(next);
      if (!entry || hops > 40 || (entry.type === 'link' && entry.size > 4096)) return undefined;
      if (entry.type === 'link') {
        const target = String((await readBlobs(run, [entry.id]))[0]);
        if (target.startsWith('/')) return 'escapes';
        steps.unshift(...target.split('/'));
        hops++;
      } else {
        here = next;
      }
    }
    const entry = entries.get(here);
    return entry && { path: here, entry };
  }

  const root = await follow(path);
  if (root === 'escapes') refuse({ file: path }, 'the path leads out of the repository', 'correct spec.path');
  if (!root) return undefined;
  if (root.entry.type === 'submodule') {
    refuse(
      { file: path },
      'this is a submodule, which is not fetched',
      'give its repository a GitSource of its own',
    );
  }

  const found: { path: string; entry: Entry }[] = [];
  const seen = new Set<string>();
  const links: string[] = [];
  function add(path: string, entry: Entry): void {
    if (seen.has(path)) return;
    seen.add(path);
    if (entry.type === 'file') found.push({ path, entry });
    for (const child of entry.children) {
      const next = entries.get(child);
      const name = posix.basename(child);
      if (!next || isHidden(name)) continue;
      if (next.type === 'link') links.push(child);
      else if (next.type === 'folder' || isManifestName(name)) add(child, next);
    }
  }
  add(root.path, root.entry);
  for (const link of links) {
    const target = await follow(link);
    const manifest = isManifestName(posix.basename(link));
    if (typeof target === 'object') {
      if (manifest || target.entry.type === 'folder') add(target.path, target.entry);
    } else if (manifest || (target === 'escapes' && posix.extname(link) === '')) {
      const cause = target ? 'the link leads out of the repository' : 'the link leads nowhere';
      refuse({ file: link }, cause, 'point it at a file of the repository, or remove it');
    }
  }

  checkFolderSize(
    path,
    found.map(({ entry }) => entry.size),
  );
  const blobs = await readBlobs(
    run,
    found.map(({ entry }) => entry.id),
  );
  return blobs.map((bytes, index) => ({ path: found[index]?.path ?? '', bytes }));
}
