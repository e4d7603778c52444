import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createGitCache } from '../../../gitops/git/cache.js';
import { createRepo } from '../../support/git.js';

/** A new repository, and an empty cache that may read it. */
export function createCachedRepo(objectFormat?: string) {
  const repo = createRepo(objectFormat);
  const cacheDir = mkdtempSync(join(tmpdir(), 'poolwright-cache-'));
  return {
    repo,
    cacheDir,
    git: createGitCache({ cacheDir, allowLocalGit: true }),
    remote: { key: 'pools', url: repo.url, ref: { branch: 'main' } },
    remove: () => {
      repo.remove();
      rmSync(cacheDir, { recursive: true, force: true });
    },
  };
}
