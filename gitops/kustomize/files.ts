// What the sync and `-k` share in running kustomize: its input on the disk, and its errors in our form.
import { mkdir, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Overlay } from '../load/index.js';
import { refuse } from '../load/problem.js';

const longestError = 500;

/** `root` must be new. Links go last, so that nothing is written through one. */
export async function writeOverlay({ folders, files, links }: Overlay, root: string): Promise<void> {
  for (const folder of ['.', ...folders]) await mkdir(join(root, folder), { recursive: true });
  for (const [path, bytes] of files) await writeFile(join(root, path), bytes);
  for (const [path, target] of links) await symlink(target, join(root, path));
}

/** `root` is left out of the paths that it names. */
export function refuseBuild(file: string, stderr: string, root: string): never {
  const said = (/^Error: (.*)/ms.exec(stderr)?.[1] ?? stderr)
    .replaceAll(`${root}/`, '')
    .replaceAll(root, '.');
  const text = said.replace(/\s+/g, ' ').trim();
  // Its errors run from the outermost kustomization to the cause.
  const cause = text.length > longestError ? `...${text.slice(-longestError)}` : text;
  refuse({ file }, `kustomize failed: ${cause}`, 'correct the overlay');
}
