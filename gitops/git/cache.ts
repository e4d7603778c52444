// Git through bare caches that are thrown away at any sign of trouble, so no lock or half pack outlives it.
import { createHash } from 'node:crypto';
import { mkdir, readdir, rm, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { InputError, printable } from '../load/index.js';
import { isCommitId, parseAddress, refName } from './address.js';
import { accessTo, type Access, type Store } from './credentials.js';
import type { Repository } from './commit-tree.js';
import { fetchCommit, fetchFiles, hasCommit, type Fetcher } from './fetch.js';
import { GitError, type Git, type Remote } from './git.js';
import { AppTokens } from './github-app.js';
import { gatherOverlay } from './overlay.js';
import { runLocal, runOnline } from './run.js';
import { distrust, type Verifier } from './signature.js';
import { readTree } from './tree.js';

export interface GitCacheOptions {
  cacheDir: string;
  /** Whether a URL may be a path on this machine. */
  allowLocalGit?: boolean;
  /** The deadline of each call, in milliseconds, unless the remote has its own. Default: one minute. */
  timeout?: number;
  /** Default: the system's time. */
  now?: () => number;
}

type Session = Verifier & Omit<Fetcher, 'local'>;

/** Each partial fetch adds a pack, and git cannot repack without the files that it left out. */
const mostPacks = 200;

const repositoryIn = (git: Session): Repository => ({
  run: git.local,
  fetchFiles: (ids) => fetchFiles(git, ids),
});

function gitWords(error: unknown, secrets: readonly string[]): string {
  let text = error instanceof Error ? error.message : String(error);
  const missing = /spawn (git|gpg) ENOENT/.exec(text)?.[1];
  if (missing) return `${missing} is not installed`;
  for (const secret of secrets) if (secret) text = text.replaceAll(secret, '***');
  const lines = text.split(/[\r\n]+/).map((line) => line.replace(/^(Error: )?(fatal|error): /, '').trim());
  // ssh frames its warnings in "@".
  const telling = lines.map((line) => line.replace(/^@+\s*|\s*@+$/g, '')).filter(Boolean);
  return printable(telling.slice(0, 3).join(' ').slice(0, 500).replace(/\.$/, ''));
}

const remove = (path: string): Promise<void> => rm(path, { recursive: true, force: true, maxRetries: 3 });
const idOf = (key: string): string => createHash('sha256').update(key).digest('hex').slice(0, 24);

export function createGitCache(options: GitCacheOptions): Git {
  const { cacheDir, allowLocalGit = false, now = Date.now } = options;
  const tokens = new AppTokens(now);
  const root = resolve(cacheDir);
  const dirOf = (key: string): string => join(root, `${idOf(key)}.git`);
  const forget = (key: string): Promise<void> => remove(dirOf(key));
  const countPacks = async (key: string): Promise<number> =>
    (await readdir(join(dirOf(key), 'objects/pack')).catch(() => [])).filter((it) => it.endsWith('.pack'))
      .length;

  /** Runs `work` under one deadline, and turns its failures into a GitError that is safe to show. */
  async function bounded<T>(
    remote: Remote,
    stop: AbortSignal,
    work: (git: Session) => Promise<T>,
  ): Promise<T> {
    const address = parseAddress(remote.url, allowLocalGit);
    const timeout = remote.timeout ?? options.timeout ?? 60_000;
    const deadline = new AbortController();
    const abort = (): void => deadline.abort(new Error(`no answer within ${timeout / 1000}s`));
    const timer = setTimeout(abort, timeout);
    stop.addEventListener('abort', abort);
    const { signal } = deadline;
    const dir = dirOf(remote.key);
    const limits = { allowLocal: allowLocalGit, stallSeconds: Math.ceil(timeout / 1000) + 1 };

    // Keys are on the disk only while git runs. The name is the same each time, and so are git's messages.
    const keysDir = join(root, `${idOf(remote.key)}.keys`);
    const store: Store = async (name, content) => {
      await mkdir(keysDir, { recursive: true, mode: 0o700 });
      await writeFile(join(keysDir, name), content, { mode: 0o700 });
      return join(keysDir, name);
    };
    let access: Access | undefined;
    try {
      stop.throwIfAborted();
      await mkdir(root, { recursive: true, mode: 0o700 });
      await remove(keysDir);
      return await work({
        local: (args, input, settings) => runLocal(args, { dir, signal, input, ...settings }),
        // What is cached needs no credentials, and so no token from a forge that is down.
        async online(args, input) {
          access ??= await accessTo(address, remote.credentials, store, (app) =>
            tokens.of(remote.key, app, signal),
          );
          return runOnline(args, { dir, signal, input, config: access.config, env: access.env, ...limits });
        },
        url: address.url,
        store,
        signal,
      });
    } catch (error) {
      stop.throwIfAborted();
      if (error instanceof GitError || error instanceof InputError) throw error;
      // It may have been revoked.
      tokens.forget(remote.key);
      const words = gitWords(signal.aborted ? signal.reason : error, access?.secrets ?? []);
      throw new GitError(
        'FetchFailed',
        `Cannot read ${address.url}: ${words}; check the URL, the access and the server${signal.aborted ? ', or raise spec.timeout' : ''}`,
      );
    } finally {
      clearTimeout(timer);
      stop.removeEventListener('abort', abort);
      await remove(keysDir);
    }
  }

  /**
   * Runs `work` on a cache that has the commit. After a failure it tries again on a new cache, and last
   * with the whole commit, as a server may refuse our filter, or a file by its id.
   */
  function withCommit<T>(
    remote: Remote,
    commit: string,
    stop: AbortSignal,
    work: (git: Session) => Promise<T>,
  ): Promise<T> {
    return bounded(remote, stop, async (git) => {
      if (!isCommitId(commit)) {
        throw new GitError('InvalidRef', `${JSON.stringify(commit)} is not a commit id; give all its digits`);
      }
      for (let triesLeft = 2; ; triesLeft--) {
        try {
          if (!(await hasCommit(git, commit))) {
            if ((await countPacks(remote.key)) > mostPacks) await forget(remote.key);
            await fetchCommit(git, remote.ref, commit, triesLeft > 0);
          }
          return await work(git);
        } catch (error) {
          if (error instanceof InputError || error instanceof GitError) throw error;
          await forget(remote.key);
          if (triesLeft === 0 || git.signal.aborted) throw error;
        }
      }
    });
  }

  return {
    forget(key) {
      tokens.forget(key);
      return forget(key);
    },

    async keepOnly(keys) {
      await mkdir(root, { recursive: true, mode: 0o700 });
      const names = await readdir(root);
      const kept = new Set(keys().map(idOf));
      for (const name of names) {
        const id = /^([\da-f]{24})\.(git|keys)$/.exec(name)?.[1];
        if (id && !kept.has(id)) await remove(join(root, name));
      }
    },

    resolve: (remote, stop) =>
      bounded(remote, stop, async ({ online, url }) => {
        if ('commit' in remote.ref) return remote.ref.commit;
        const name = refName(remote.ref);
        const scope = 'branch' in remote.ref ? '--heads' : '--tags';
        const list = (): Promise<Buffer> => online(['ls-remote', scope, '--', url, name, `${name}^{}`]);
        // Git reads the cache's settings even for this, and names the cache if they are damaged.
        const listing = await list().catch(async (error: unknown) => {
          if (!String(error).includes(dirOf(remote.key))) throw error;
          await forget(remote.key);
          return list();
        });
        const rows = listing
          .toString()
          .split('\n')
          .map((line) => line.split('\t'));
        // An annotated tag is listed twice: as itself, and peeled to its commit.
        const [commit] =
          rows.find(([, ref]) => ref === `${name}^{}`) ?? rows.find(([, ref]) => ref === name) ?? [];
        if (commit !== undefined) return commit;
        const wanted = 'branch' in remote.ref ? `branch ${remote.ref.branch}` : `tag ${remote.ref.tag}`;
        throw new GitError('RefNotFound', `${url} has no ${wanted}; push it, or correct spec.ref`);
      }),

    read: (remote, commit, path, stop) =>
      withCommit(remote, commit, stop, (git) => readTree(repositoryIn(git), commit, path)),

    readOverlay: (remote, commit, path, stop) =>
      withCommit(remote, commit, stop, (git) =>
        gatherOverlay(repositoryIn(git), commit, path, { confined: true }),
      ),

    distrust: (remote, commit, signers, stop) =>
      withCommit(remote, commit, stop, (git) => distrust(git, commit, signers)),
  };
}
