import { once } from 'node:events';
import { lstat, rename, rm, writeFile } from 'node:fs/promises';
import { refuse } from '../../gitops/load/problem.js';

/** Writes to `--file`, or to standard output for none or `-`. A reader sees the old file or the new one, never a part. */
export async function writeOutput(file: string | undefined, text: Iterable<string>): Promise<void> {
  if (file === undefined || file === '-') {
    for (const chunk of text) if (!process.stdout.write(chunk)) await once(process.stdout, 'drain');
    return;
  }
  const draft = `${file}.${process.pid}.tmp`;
  try {
    // A device, a pipe or a link is written to, never replaced: /dev/stdout is a link.
    if ((await lstat(file).catch(() => undefined))?.isFile() === false) {
      await writeFile(file, text);
      return;
    }
    await writeFile(draft, text);
    await rename(draft, file);
  } catch (error) {
    await rm(draft, { force: true }).catch(() => undefined);
    const { code = 'unknown cause' } = error as NodeJS.ErrnoException;
    refuse({ file }, `cannot be written (${code})`, 'name a file in a folder that exists and is writable');
  }
}
