import { readdir, readFile, realpath, stat } from 'node:fs/promises';
import { createReadStream } from 'node:fs';
import { join } from 'node:path';
import { checkFolderSize, refuseSize } from './limits.js';
import { InputError, refuse } from './problem.js';

export interface InputFile {
  /** As messages name it. */
  path: string;
  bytes: Uint8Array;
}

/** Whether a file or folder of this name is passed over, as `.github` and editors' `.#pool.yaml` are. */
export function isHidden(name: string): boolean {
  return name.startsWith('.') || name === 'node_modules';
}

export function isManifestName(name: string): boolean {
  return /\.(ya?ml|json)$/i.test(name) || name === 'Kustomization';
}

async function readStream(path: string, stream: AsyncIterable<Buffer>, limit: number): Promise<InputFile> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream) {
    size += chunk.length;
    if (size > limit) refuseSize(path, limit, 'split it into several files');
    chunks.push(chunk);
  }
  return { path, bytes: Buffer.concat(chunks) };
}

async function readFolder(root: string): Promise<InputFile[]> {
  const found: { path: string; size: number }[] = [];
  const seen = new Set([await realpath(root)]);
  // Links go last, so that a file which is reached both ways is read once, under its own name.
  const links: string[] = [];

  async function add(path: string): Promise<void> {
    const stats = await stat(path).catch((error: unknown) => {
      if (isManifestName(path) || (error as NodeJS.ErrnoException).code !== 'ENOENT') throw error;
    });
    if (!stats || !(stats.isDirectory() || (stats.isFile() && isManifestName(path.replace(/.*[/\\]/, '')))))
      return;
    const real = await realpath(path);
    if (seen.has(real)) return;
    seen.add(real);
    if (stats.isDirectory()) await list(path);
    else found.push({ path, size: stats.size });
  }
  async function list(folder: string): Promise<void> {
    for (const entry of await readdir(folder, { withFileTypes: true })) {
      if (isHidden(entry.name)) continue;
      if (entry.isSymbolicLink()) links.push(join(folder, entry.name));
      else if (entry.isDirectory() || isManifestName(entry.name)) await add(join(folder, entry.name));
    }
  }

  await list(root);
  for (const link of links) await add(link);
  checkFolderSize(
    root,
    found.map(({ size }) => size),
  );
  const files = [];
  for (const { path } of found) files.push({ path, bytes: await readFile(path) });
  return files;
}

/** Reads a file, the YAML and JSON files under a folder, or standard input for `-`. */
export async function readInput(
  path: string,
  limit: number,
): Promise<{ files: InputFile[]; folder: boolean }> {
  try {
    if (path === '-') return { files: [await readStream('<stdin>', process.stdin, limit)], folder: false };
    const stats = await stat(path);
    if (stats.isDirectory()) return { files: await readFolder(path), folder: true };
    if (stats.size > limit) refuseSize(path, limit, 'split it into several files');
    // A pipe, as from `<(kustomize build)`, has no size to check beforehand.
    const file = stats.isFile()
      ? { path, bytes: await readFile(path) }
      : await readStream(path, createReadStream(path), limit);
    return { files: [file], folder: false };
  } catch (error) {
    if (error instanceof InputError) throw error;
    const { code, message, path: file = path } = error as NodeJS.ErrnoException;
    if (code === 'ENOENT' || code === 'ENOTDIR') refuse({ file }, 'no such file or folder', 'check the path');
    if (code === 'EACCES') refuse({ file }, 'permission denied', 'make it readable');
    refuse({ file }, `cannot be read: ${message}`, 'check the path');
  }
}
