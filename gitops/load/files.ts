import { readdir, readFile, readlink, realpath, stat } from 'node:fs/promises';
import { createReadStream } from 'node:fs';
import { basename, join, posix } from 'node:path';
import { checkFolderSize, refuseSize } from './limits.js';
import { InputError, refuse } from './problem.js';
import { danglingLink, judgeOtherFile, longestLink, type Skipped } from './skipped.js';

export interface InputFile {
  /** As messages name it. */
  path: string;
  /** Its path from the root of the input, by way of any links, or `.` if it is the root. Default: `path`. */
  name?: string;
  bytes: Uint8Array;
}

/** The YAML and JSON files at or under a path, and what lies beside them unread. */
export interface Folder {
  files: InputFile[];
  skipped: Skipped[];
}

/** Whether a file or folder of this name is passed over, as `.github` and editors' `.#pool.yaml` are. */
export function isHidden(name: string): boolean {
  return name.startsWith('.') || name === 'node_modules';
}

export function isManifestName(name: string): boolean {
  return /\.(ya?ml|json)$/i.test(name) || name === 'Kustomization';
}

async function readStream(
  path: string,
  stream: AsyncIterable<Buffer>,
  limit: number,
  fix: string,
): Promise<InputFile> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream) {
    size += chunk.length;
    if (size > limit) refuseSize(path, limit, fix);
    chunks.push(chunk);
  }
  return { path, name: '.', bytes: Buffer.concat(chunks) };
}

async function readFolder(root: string): Promise<Folder> {
  const found: { name: string; size: number }[] = [];
  const skipped: Skipped[] = [];
  const seen = new Set([await realpath(root)]);
  // Links go last, so that a file which is reached both ways is read once, under its own name.
  const links: string[] = [];

  async function add(name: string): Promise<void> {
    const file = join(root, name);
    const isManifest = isManifestName(basename(name));
    const stats = await stat(file).catch((error: unknown) => {
      const { code = '' } = error as NodeJS.ErrnoException;
      if (isManifest || !['ENOENT', 'ENOTDIR', 'ELOOP'].includes(code)) throw error;
    });
    if (!stats) {
      skipped.push({ file, name, ...danglingLink(name, await readlink(file)) });
    } else if (stats.isDirectory() || (stats.isFile() && isManifest)) {
      const real = await realpath(file);
      if (seen.has(real)) return;
      seen.add(real);
      if (stats.isDirectory()) await list(name);
      else found.push({ name, size: stats.size });
    } else {
      const text =
        stats.isFile() && stats.size < longestLink ? await readFile(file, 'utf8').catch(() => '') : undefined;
      const finding = judgeOtherFile(name, stats.size, text);
      if (finding) skipped.push({ file, name, ...finding });
    }
  }
  async function list(folder: string): Promise<void> {
    for (const entry of await readdir(join(root, folder), { withFileTypes: true })) {
      if (isHidden(entry.name)) continue;
      if (entry.isSymbolicLink()) links.push(posix.join(folder, entry.name));
      else await add(posix.join(folder, entry.name));
    }
  }

  await list('.');
  for (const link of links) await add(link);
  checkFolderSize(
    root,
    found.map(({ size }) => size),
  );
  const files = [];
  for (const { name } of found)
    files.push({ path: join(root, name), name, bytes: await readFile(join(root, name)) });
  return { files, skipped };
}

/** Reads a file, the YAML and JSON files under a folder, or standard input for `-`. `fix` is for one over the limit. */
export async function readInput(
  path: string,
  limit: number,
  fix = 'split it into several files',
): Promise<Folder & { folder: boolean }> {
  try {
    if (path === '-')
      return { files: [await readStream('<stdin>', process.stdin, limit, fix)], skipped: [], folder: false };
    const stats = await stat(path);
    if (stats.isDirectory()) return { ...(await readFolder(path)), folder: true };
    if (stats.size > limit) refuseSize(path, limit, fix);
    // A pipe, as from `<(kustomize build)`, has no size to check beforehand.
    const file = stats.isFile()
      ? { path, name: '.', bytes: await readFile(path) }
      : await readStream(path, createReadStream(path), limit, fix);
    return { files: [file], skipped: [], folder: false };
  } catch (error) {
    if (error instanceof InputError) throw error;
    const { code, message, path: file = path } = error as NodeJS.ErrnoException;
    if (code === 'ENOENT' || code === 'ENOTDIR') refuse({ file }, 'no such file or folder', 'check the path');
    if (code === 'EACCES') refuse({ file }, 'permission denied', 'make it readable');
    refuse({ file }, `cannot be read: ${message}`, 'check the path');
  }
}
