import { existsSync } from 'node:fs';
import path from 'node:path';
import { runTethered } from '../process.js';
import type { ProgramCache } from './cache.js';
import { condaPackages, type Program } from './sources.js';

/** The programs, and any libraries that one needs, are moved out of the environment, which is then dropped. */
export async function installWithConda(
  installer: string,
  wanted: readonly Program[],
  cache: ProgramCache,
  { known, env, signal }: { known: readonly Program[]; env: NodeJS.ProcessEnv; signal?: AbortSignal },
): Promise<void> {
  await cache.stage(async (dir) => {
    const prefix = path.join(dir, 'env');
    const args = ['create', '--yes', '--prefix', prefix, '--override-channels', '--channel', 'conda-forge'];
    await runTethered(installer, [...args, ...condaPackages(wanted)], {
      log: path.join(dir, 'install.log'),
      // Downloads of its own, so that a killed or concurrent install cannot spoil them.
      env: { ...env, CONDA_PKGS_DIRS: path.join(dir, 'packages') },
      signal,
    });
    // Keep the other known programs that the packages hold, which saves a later install.
    for (const program of known) {
      if (program.needsLibraries && !wanted.includes(program)) continue;
      const file = path.join(prefix, 'bin', program.name);
      if (existsSync(file)) await cache.publish(program, file);
      else if (wanted.includes(program)) throw new Error(`its package holds no ${program.name}`);
    }
  });
}
