import type { Folder, Overlay } from '../load/index.js';

export type Ref = { branch: string } | { tag: string } | { commit: string };

/** A Secret's content. */
export interface Keys {
  name: string;
  data: Readonly<Record<string, string>>;
}

export interface Remote {
  /** Names this remote's cache. Calls for one key must not overlap. */
  key: string;
  url: string;
  ref: Ref;
  credentials?: Keys;
  /** The deadline of each call, in milliseconds. */
  timeout?: number;
}

/** All that the sync needs of Git. Every call ends within a deadline, and fails with a GitError. */
export interface Git {
  /** The commit that the ref names now. At most one cheap call to the remote. */
  resolve(remote: Remote, signal: AbortSignal): Promise<string>;
  /**
   * The YAML and JSON files at or under `path` in a commit, or undefined if it has no such path. Asks the
   * remote only for what is not cached. Never gives a part of the files: that would prune the rest.
   */
  read(remote: Remote, commit: string, path: string, signal: AbortSignal): Promise<Folder | undefined>;
  /** As `read`, for the files that the kustomization at `path` names. Refuses one that needs more than the commit. */
  readOverlay(
    remote: Remote,
    commit: string,
    path: string,
    signal: AbortSignal,
  ): Promise<Overlay | undefined>;
  /** Why none of `signers` vouches for the commit, or undefined if one has signed it. */
  distrust(remote: Remote, commit: string, signers: Keys, signal: AbortSignal): Promise<string | undefined>;
  /** Drops a cache. */
  forget(key: string): Promise<void>;
  /** Drops every cache but those of `keys()`, which is asked after the caches have been listed. */
  keepOnly(keys: () => readonly string[]): Promise<void>;
}

/** The message holds no credentials, and there is no `cause`, as that might. */
export class GitError extends Error {
  override readonly name = 'GitError';

  constructor(
    readonly reason:
      | 'InvalidURL'
      | 'InvalidRef'
      | 'RefNotFound'
      | 'FetchFailed'
      | 'RenderFailed'
      | 'SecretNotFound'
      | 'InvalidSecret',
    message: string,
  ) {
    super(message);
  }
}

export function invalidSecret({ name }: Pick<Keys, 'name'>, problem: string): GitError {
  return new GitError('InvalidSecret', `The Secret ${name} ${problem}`);
}
