// Renders an overlay for the sync, with the real kustomize, in a folder that holds nothing else.
import { mkdir, mkdtemp, readFile, realpath, rm, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { GitError } from '../git/git.js';
import { runGroup } from '../git/group.js';
import { InputError, limits, parseOverlay, type Content, type Overlay } from '../load/index.js';
import type { ManifestKinds } from '../load/kinds.js';
import { refuseSize } from '../load/limits.js';
import { refuse } from '../load/problem.js';
import { repeatedFields } from '../load/rendered.js';
import { refuseBuild, writeOverlay } from './files.js';

export interface RenderOptions {
  /** In milliseconds. */
  timeout: number;
  signal: AbortSignal;
}

const memoryMiB = 512;
const notInstalled = 'kustomize is not installed';
/** With no PATH, kustomize can start neither git nor Helm. */
const script = `kustomize=$(command -v kustomize) || { echo ${notInstalled} >&2; exit 1; }
ulimit -d ${memoryMiB * 1024}; PATH=/nonexistent exec "$kustomize" "$@"`;

export class Renderer {
  readonly #dir: string;
  readonly #kinds: ManifestKinds;
  #turn: Promise<unknown> = Promise.resolve();

  /** Each render has a folder of its own under `dir` while it lasts. */
  constructor(dir: string, kinds: ManifestKinds) {
    this.#kinds = kinds;
    this.#dir = dir;
  }

  /** Renders run one at a time, so that the cap on memory holds for all sources together. */
  render(overlay: Overlay, options: RenderOptions): Promise<Content> {
    const result = this.#turn.then(async () =>
      parseOverlay(overlay, await this.#build(overlay, options), this.#kinds),
    );
    this.#turn = result.catch(() => undefined);
    return result;
  }

  async #build(overlay: Overlay, { timeout, signal }: RenderOptions): Promise<Buffer> {
    const file = overlay.kustomization;
    await mkdir(this.#dir, { recursive: true, mode: 0o700 });
    const scratch = await realpath(await mkdtemp(join(this.#dir, 'render-')));
    const [root, output] = [join(scratch, 'tree'), join(scratch, 'output.yaml')];
    try {
      await writeOverlay(overlay, root);
      const deadline = AbortSignal.timeout(timeout);
      await runGroup('sh', ['-c', script, 'sh', 'build', '--output', output, join(root, dirname(file))], {
        cwd: scratch,
        env: { PATH: process.env.PATH, HOME: scratch, GOMEMLIMIT: `${memoryMiB / 2}MiB`, GOMAXPROCS: '2' },
        signal: AbortSignal.any([signal, deadline]),
      }).catch((error: unknown) => {
        signal.throwIfAborted();
        const { message } = error as Error;
        // These say nothing of the commit, which is tried again.
        if (deadline.aborted)
          throw new GitError(
            'RenderFailed',
            `kustomize took over ${timeout / 1000}s; render less, or raise spec.timeout`,
          );
        if (message.startsWith(notInstalled))
          throw new GitError('RenderFailed', `${notInstalled}; put it on the operator's PATH`);
        if (/^(fatal error|runtime).*(out of memory|cannot allocate memory|pthread_create)/m.test(message))
          refuse(
            { file },
            `kustomize needs over the limit of ${memoryMiB} MiB of memory`,
            'render fewer or smaller objects',
          );
        if (message.startsWith('sh ended with SIG'))
          throw new GitError('RenderFailed', "kustomize was killed; check the operator's memory limit");
        const repeated = /mapping key .* already defined/.test(message)
          ? repeatedFields(overlay, this.#kinds)
          : [];
        if (repeated.length > 0) throw new InputError(repeated);
        refuseBuild(file, message, root);
      });
      if ((await stat(output)).size > limits.folderBytes)
        refuseSize(file, limits.folderBytes, 'render fewer objects');
      return await readFile(output);
    } finally {
      await rm(scratch, { recursive: true, force: true });
    }
  }
}
