import { resolve } from 'node:path';
import { untilAborted } from '../../../controllers/shared/jobs.js';
import { bold, dim, type Line } from '../../../report/lines.js';
import { startSandbox } from '../../../sandbox/index.js';
import { print } from '../../output.js';
import { readCatalog } from '../../read/catalog.js';
import { shellWord } from '../../shell.js';
import { stopSignal } from '../../signals.js';

export interface SandboxOptions {
  readonly dir: string;
  readonly catalog?: string;
  readonly machines: 'simulated' | 'real';
  readonly image?: readonly string[];
}

export async function sandbox(options: SandboxOptions): Promise<void> {
  if (options.image && options.machines !== 'real')
    throw new Error('Simulated machines run no image. Add --machines real, or leave out --image.');
  const signal = stopSignal();
  const say = (...lines: Line[]): void => print(lines, process.stderr);
  const catalog = options.catalog === undefined ? undefined : await readCatalog(options.catalog);
  const running = await startSandbox({
    dir: options.dir,
    machines: options.machines,
    images: options.image,
    catalog,
    signal,
    onProgress: (text) => say([dim(text)]),
  }).catch((error: unknown) => {
    if (!signal.aborted) throw error;
  });
  if (!running) return;

  const sameCatalog =
    options.catalog === undefined ? '' : ` --catalog ${shellWord(resolve(options.catalog))}`;
  say(
    [bold('The sandbox is ready.'), ' Ctrl-C stops it. In another terminal:'],
    [],
    [`  export KUBECONFIG=${shellWord(running.kubeconfig)}`],
    [`  poolwright run --cloud local --allow-local-git${sameCatalog}`],
  );
  const failure = await Promise.race([untilAborted(signal), running.failed]);
  await running.stop();
  if (failure instanceof Error) throw failure;
}
