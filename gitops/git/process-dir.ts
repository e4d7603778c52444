import { mkdtemp, readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { isAlive } from '../../operator/sdk/process.js';

/**
 * A private folder under `parent` for this process's caches. Call it once. It removes the folders of
 * operators that were killed, which in a restarted container had this very process id.
 */
export async function createProcessDir(parent: string): Promise<string> {
  for (const name of await readdir(parent)) {
    const pid = Number(/^poolwright-git-(\d{1,9})-\w{6}$/.exec(name)?.[1]);
    if (!pid || (pid !== process.pid && isAlive(pid, { ofAnyUser: true }))) continue;
    // Another user's folder cannot be removed, and need not be.
    await rm(join(parent, name), { recursive: true, force: true }).catch(() => undefined);
  }
  return mkdtemp(join(parent, `poolwright-git-${process.pid}-`));
}
