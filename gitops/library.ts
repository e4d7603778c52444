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
import type { Kind, KubeObject, Operator, Versions } from '../operator/sdk/index.js';
import { AnyKinds, type OtherVersion } from './load/any-kinds.js';
import type { References } from './load/references.js';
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

/** Deleting a Namespace deletes all in it, so it waits for what any GitSource has applied there. The cluster's own objects have a uid. */
const namespaceOf: References = ({ metadata }) => {
  const isSynced =
    !('uid' in metadata) || Object.keys(metadata.annotations ?? {}).some((it) => it.endsWith('/git-source'));
  return metadata.namespace && isSynced
    ? [{ kind: 'Namespace', name: metadata.namespace, path: ['metadata', 'namespace'] }]
    : [];
};

function otherVersionsOf(versions: Versions): OtherVersion[] {
  const [hub, ...others] = versions.all;
  return others.map((kind) => ({
    kind,
    convert: (object) => ({ ...versions.convert(object as unknown as KubeObject, hub as Kind) }),
  }));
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
      manifests: new AnyKinds([...source.kinds, source], source.versions.flatMap(otherVersionsOf), {
        group: source.group,
      }),
      onlyNamespace,
      references: source.kinds.some(({ kind }) => kind === 'Namespace') ? namespaceOf : () => [],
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
