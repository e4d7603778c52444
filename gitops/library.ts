/**
 * Syncs any kinds from Git, as poolwright does its pools. docs/sdk-gitops.md has an example.
 *
 *     const GitSource = defineGitSource({ group: 'example.com', kinds: [Site] });
 *     addGitSync(operator, { source: GitSource });
 */
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Operator } from '../operator/sdk/index.js';
import { ManifestKinds } from './load/kinds.js';
import { addSync } from './sync/controller.js';
import type { GitSourceResource } from './sync/source.js';

export { defineGitSource, type GitSourceResource } from './sync/source.js';

/** For `addGitSync`. */
export interface GitSyncOptions {
  /** From `defineGitSource`. */
  source: GitSourceResource;
  /** The only namespace whose Secrets are read. Default: the operator's home. */
  secretsNamespace?: string;
  /** Whether a URL may be a path on this machine, as in a test. Default: false. */
  allowLocalGit?: boolean;
  /** Where to receive a forge's webhooks, at `/hook/NAME`. The host defaults to 127.0.0.1. Default: nowhere. */
  webhook?: { port: number; host?: string };
}

/** Keeps the cluster's objects of the source's kinds as each GitSource's repository has them. It needs git on PATH. */
export function addGitSync(operator: Operator, options: GitSyncOptions): void {
  const { source, secretsNamespace: namespace = operator.home, allowLocalGit, webhook } = options;
  const cacheDir = join(tmpdir(), `git-sync-${randomUUID()}`);
  const onlyNamespace = operator.namespace;
  addSync(
    operator,
    {
      source,
      manifests: new ManifestKinds([...source.kinds, source], { group: source.group }),
      onlyNamespace,
      references: () => [],
      missingReason: 'ReferenceMissing',
      check: (objects) =>
        objects
          .filter(
            ({ object: { metadata } }) =>
              onlyNamespace && (metadata.namespace ?? onlyNamespace) !== onlyNamespace,
          )
          .map((it) => ({
            ...it.placeOf(['metadata', 'namespace']),
            cause: `this operator keeps to the namespace ${onlyNamespace ?? ''}`,
            fix: 'name that one',
          })),
      ownsSpec: false,
    },
    { cacheDir, namespace, allowLocalGit, webhook },
  );
  operator.task(async (signal) => {
    if (!signal.aborted) await once(signal, 'abort');
    await rm(cacheDir, { recursive: true, force: true, maxRetries: 3 });
  });
}
