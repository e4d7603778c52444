// `-k`: templates and pools as the real kustomize renders them.
import { execFile } from 'node:child_process';
import { readdirSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { promisify } from 'node:util';
import { refuseBuild } from '../../../gitops/kustomize/files.js';
import { limits, parseRendered, type Loaded, type ManifestOptions } from '../../../gitops/load/index.js';
import { refuseSize } from '../../../gitops/load/limits.js';
import { refuse } from '../../../gitops/load/problem.js';
import { isKustomization } from '../../../gitops/load/unrendered.js';

const timeoutMinutes = 5;

export const isOverlay = (path: string): boolean =>
  statSync(path, { throwIfNoEntry: false })?.isDirectory() === true &&
  readdirSync(path).some(isKustomization);

/** `name` is what messages call the folder. `root` is left out of kustomize's own. */
export async function readOverlay(
  folder: string,
  options: ManifestOptions,
  { name = folder, root = process.cwd() } = {},
): Promise<Loaded> {
  if (!isOverlay(folder))
    refuse(
      { file: name },
      'this is no folder with a kustomization.yaml',
      'name one that is, or leave out -k',
    );
  const onProgress = (message: string): void => void process.stderr.write(`${message}\n`);
  // It brings in the SDK, which a plan of plain files does not need.
  const { findPrograms } = await import('../../sandbox/programs/find.js');
  const { kustomize } = await findPrograms(['kustomize'], { onProgress });
  // An absolute path is neither a flag nor a URL.
  const { stdout } = await promisify(execFile)(kustomize, ['build', resolve(folder)], {
    encoding: 'buffer',
    maxBuffer: limits.folderBytes,
    timeout: timeoutMinutes * 60_000,
    env: { ...process.env, GIT_TERMINAL_PROMPT: '0' },
  }).catch((error: unknown) => {
    const { code, killed, stderr, message } = error as NodeJS.ErrnoException & {
      killed?: boolean;
      stderr?: Buffer;
    };
    if (code === 'ERR_CHILD_PROCESS_STDIO_MAXBUFFER')
      refuseSize(name, limits.folderBytes, 'render fewer objects');
    if (killed)
      refuse({ file: name }, `kustomize took over ${timeoutMinutes} minutes`, 'check its remote bases');
    refuseBuild(name, stderr?.length ? String(stderr) : message, root);
  });
  return parseRendered({ path: `<kustomize build ${name}>`, bytes: stdout }, options);
}
